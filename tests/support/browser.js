// node browser.js PAGE STEP...: opens a flame graph in headless Chromium and uses it with mouse and keyboard.
// Chromium is driven through a pipe. After each step, a line says what the page shows.
//   move:X,ROW  click:X,ROW   X is a percentage of the width, and ROW counts from 0 at the bottom
//   type:TEXT  key:NAME  size:WIDTH,HEIGHT  shot:FILE  colour:X,ROW
const { spawn } = require("child_process");
const fs = require("fs");
const { pathToFileURL } = require("url");

const ROW = 19;
const chromium = spawn("chromium", [
  "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
  "--disable-component-update", "--disable-sync", `--user-data-dir=${fs.mkdtempSync("chromium-")}`,
  ...(process.getuid() === 0 ? ["--no-sandbox"] : []), "--remote-debugging-pipe", "about:blank",
], { stdio: ["ignore", "ignore", "ignore", "pipe", "pipe"] });

const waiting = new Map(); // by the number of a command, or the name of an event
let sessionId, unread = "", commands = 0;
const wait = (key) => new Promise((resolve) => waiting.set(key, resolve));

function notice({ id, method, params, result, error }) {
  const isRequest = method === "Network.requestWillBeSent" && params.type !== "Document";
  if (error || isRequest || method === "Runtime.exceptionThrown" || method === "Page.javascriptDialogOpening") {
    console.error(JSON.stringify(error ?? params));
    process.exitCode = 1;
  }
  if (method === "Page.javascriptDialogOpening") send("Page.handleJavaScriptDialog", { accept: false });
  waiting.get(id ?? method)?.(result);
}

chromium.stdio[4].setEncoding("utf8").on("data", (text) => {
  const messages = (unread + text).split("\0");
  unread = messages.pop();
  for (const message of messages) notice(JSON.parse(message));
});
chromium.on("exit", (status) => process.exit(process.exitCode || (status === 0 ? 0 : 1)));

function send(method, params = {}) {
  chromium.stdio[3].write(JSON.stringify({ id: ++commands, sessionId, method, params }) + "\0");
  return wait(commands);
}

const evaluate = async (expression) =>
  (await send("Runtime.evaluate", { expression, returnByValue: true, awaitPromise: true })).result.value;
const settle = () => evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))");

async function spot(text) {
  const [percent, row] = text.split(",").map(Number);
  const box = await evaluate("document.querySelector('canvas').getBoundingClientRect().toJSON()");
  return { x: box.left + box.width * percent / 100, y: box.bottom - (row + 0.5) * ROW, box };
}

const steps = {
  async move(where) {
    const { x, y } = await spot(where);
    await send("Input.dispatchMouseEvent", { type: "mouseMoved", x, y });
  },
  async click(where) {
    const { x, y } = await spot(where);
    for (const type of ["mousePressed", "mouseReleased"])
      await send("Input.dispatchMouseEvent", { type, x, y, button: "left", clickCount: 1 });
  },
  async key(key) {
    const windowsVirtualKeyCode = { Tab: 9, ArrowDown: 40 }[key];
    for (const type of ["rawKeyDown", "keyUp"]) await send("Input.dispatchKeyEvent", { type, key, windowsVirtualKeyCode });
  },
  async type(text) {
    await steps.key("/");
    await evaluate("document.activeElement.select()");
    await send("Input.insertText", { text });
  },
  async size(text) {
    const [width, height] = text.split(",").map(Number);
    await send("Emulation.setDeviceMetricsOverride", { width, height, deviceScaleFactor: 1, mobile: false });
  },
  async shot(file) {
    fs.writeFileSync(file, (await send("Page.captureScreenshot")).data, "base64");
  },
  async colour(where) {
    const { x, y, box } = await spot(where);
    return evaluate(`document.querySelector("canvas").getContext("2d")
      .getImageData(${x - box.left}, ${y - box.top}, 1, 1).data.join()`);
  },
};

const shown = () => evaluate(`["h1", "#total", "#notes", "#name", "#weight", "#matched"]
  .map((selector) => document.querySelector(selector).textContent).join("|")`);

async function main([page, ...script]) {
  const { targetId } = await send("Target.createTarget", { url: "about:blank" });
  ({ sessionId } = await send("Target.attachToTarget", { targetId, flatten: true }));
  for (const domain of ["Page", "Runtime", "Network"]) await send(`${domain}.enable`);
  await send("Emulation.setFocusEmulationEnabled", { enabled: true });
  await steps.size("1000,600");
  await send("Page.navigate", { url: pathToFileURL(page).href });
  while (!(await evaluate("location.protocol === 'file:' && document.readyState === 'complete'").catch(() => false)))
    await new Promise((resolve) => setTimeout(resolve, 50));
  await settle();
  console.log(await shown());
  for (const step of script) {
    const answer = await steps[step.split(":")[0]](step.slice(step.indexOf(":") + 1));
    await settle();
    console.log(answer ?? await shown());
  }
}

main(process.argv.slice(2)).catch((error) => {
  console.error(error);
  process.exitCode = 1;
}).finally(() => {
  sessionId = undefined;
  send("Browser.close");
});
