// node read_trace.mjs PACKAGE_FOLDER FILE: reads a timeline with the engine of Chrome's Performance panel, and
// prints each stack that it finds with how often, as "COUNT THREAD;OUTER;INNER".
import fs from "node:fs";

const [folder, file] = process.argv.slice(2);
globalThis.DOMRect ??= class {};
Promise.withResolvers ??= () => {
  const parts = {};
  parts.promise = new Promise((resolve, reject) => Object.assign(parts, { resolve, reject }));
  return parts;
};
console.error = (...words) => {
  throw new Error(words.join(" "));
};

const { TraceModel } = await import(`${folder}/models/trace/trace.js`);
const model = TraceModel.Model.createWithAllHandlers();
await model.parse(JSON.parse(fs.readFileSync(file, "utf8")).traceEvents);

const counts = new Map();
function visit(node, above) {
  const stack = `${above};${node.entry.name}`;
  counts.set(stack, (counts.get(stack) ?? 0) + 1);
  for (const child of node.children) visit(child, stack);
}
for (const { threads } of model.parsedTrace().data.Renderer.processes.values())
  for (const thread of threads.values())
    for (const root of thread.tree?.roots ?? []) visit(root, thread.name);
for (const [stack, count] of counts) console.log(count, stack);
