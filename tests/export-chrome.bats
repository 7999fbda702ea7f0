#!/usr/bin/env bats
# pt-export --to chrome.
load common
load report
load export

TRACE_READER=$ROOT/build/npm/node_modules/@paulirish/trace_engine

# slices [FILE]: checks the JSON, its nesting and its times, and prints "PID STACK START DURATION ARGUMENT..."
# for each slice as it ends. Times are nanoseconds.
slices() {
    python3 -c '
import collections, decimal, json, sys
stacks, times = collections.defaultdict(list), collections.defaultdict(int)
for event in json.load(open(sys.argv[1], encoding="utf-8"), parse_float=decimal.Decimal)["traceEvents"]:
    if event["ph"] not in "BE":
        continue
    track, time = (event["pid"], event["tid"]), int(event["ts"] * 1000)
    assert time >= times[track], event
    times[track] = time
    if event["ph"] == "B":
        stacks[track].append((event["name"], time))
        continue
    stack = ";".join(name for name, _ in stacks[track])
    name, start = stacks[track].pop()
    assert name == event["name"], event
    print(event["pid"], stack, start, time - start, *event["args"].values())
assert not any(stacks.values())' "${1:-/dev/stdin}"
}

# main calls work, which takes 10 ns, and again, when it takes 200.
calls() {
    made "$1" <<END
event 1 pt trace
block 0x1100 3 2
block 0x1200 5 3
block 0x110c 1 1
flow 1 1 +10 3 5 +10 1 +200 3 +5 4
${2-}
END
}

@test "flow gives a slice for each call, with its time and its instructions" {
    calls c.pt
    same "$(pt-export --to chrome c.pt | slices | paste -sd,)" \
        '10 main;work 100 10 5,10 main;work 120 200 5,10 main 100 225 18 end'
    same "$(pt-export --to chrome --symbol work c.pt | slices | paste -sd,)" '10 work 100 10 5,10 work 120 200 5'
    same "$(pt-export --to chrome c.pt | jq -c '[.traceEvents[] | select(.ph == "M") | [.name, .args.name]]')" \
        '[["process_name","app"],["thread_name","app"]]'
}

@test "a gap ends the calls and is marked, and so are lost events" {
    calls c.pt $'gap 1\nlost 3\nat 500 10 10 0\nflow 1 2 +7'
    pt-export --to chrome -o t.json c.pt
    same "$(slices t.json | tail -2 | paste -sd,)" '10 main 100 225 18 end,10 work 500 7 5 end'
    same "$(jq -c '[.traceEvents[] | select(.ph == "I") | [.name, .ts, .args[]]]' t.json)" \
        '[["gap",0.325,"the trace unit overflowed"],["lost events",0.325,3]]'
}

@test "recordings with the same thread get tracks of their own" {
    calls c.pt
    same "$(cat c.pt c.pt | pt-export --to chrome | slices | cut -d' ' -f1 | sort | uniq -c | xargs)" '3 10 3 4194305'
}

@test "a real trace has every call and all instructions, and --min-duration only leaves short calls out" {
    example_flow 3 flow.pt
    pt-export --to chrome flow.pt | slices >all
    same "$(grep -c ';main;work ' all) $(grep -c ';main;work;mix ' all)" '3 15000'
    same "$(awk '$2 !~ /;/ { sum += $5 } END { print sum }' all)" "$(stat_of instructions flow.pt)"
    for least in 1 6 100 20000; do
        pt-export --to chrome --min-duration "${least}ns" flow.pt | slices | diff - <(awk -v least="$least" '$4 >= least' all)
    done
}

@test "threads, longjmp and signals keep the nesting balanced" {
    need "qemu-$(uname -m)"
    cat >tangled.c <<'END'
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
static __thread jmp_buf back;
static void handler(int number) { (void)number; }
static void deep(int depth) { if (depth) deep(depth - 1); else raise(SIGUSR1), longjmp(back, 1); }
static void *run(void *none) { for (volatile int i = 0; i < 20; i++) if (!setjmp(back)) deep(3); return none; }
int main(void)
{
    pthread_t threads[3];
    signal(SIGUSR1, handler);
    for (int i = 0; i < 3; i++) pthread_create(&threads[i], 0, run, 0);
    for (int i = 0; i < 3; i++) pthread_join(threads[i], 0);
}
END
    cc -pthread -o tangled tangled.c
    pt-capture --emulate -- ./tangled | pt-aux-decode | pt-export --to chrome >t.json
    slices t.json >all
    same "$(grep -c ';run;deep;deep;deep;deep ' all) $(grep -c ';handler ' all)" '60 60'
    same "$(jq '[.traceEvents[] | select(.name == "thread_name")] | length' t.json)" 4
}

@test "Chrome's own trace engine finds the same tree of calls" {
    need node
    [[ -d $TRACE_READER ]] || skip "needs @paulirish/trace_engine in build/npm, as .ci/run installs it"
    example_flow 2 flow.pt
    pt-export --to chrome -o t.json flow.pt
    node "$ROOT/tests/support/read_trace.mjs" "$TRACE_READER" t.json >tree
    grep -qE '^2 example;_start;.*;main;work$' tree
    grep -qE '^10000 example;_start;.*;main;work;mix$' tree
    same "$(awk '{ sum += $1 } END { print sum }' tree)" "$(slices t.json | wc -l)"
}

@test "a trace without times is laid out by instructions" {
    need_shared
    need qemu-aarch64 aarch64-linux-gnu-gcc
    aarch64-linux-gnu-gcc -O1 -static -o example "$ROOT/tests/programs/example.c"
    mktrace --etm -o etm.data -- ./example 2 >/dev/null
    pt-aux-decode etm.data | pt-export --to chrome 2>errors | slices >all
    grep -q 'the trace has no times' errors
    same "$(awk '$2 ~ /;work$/ && $4 == $5 && $4 > 5000' all | wc -l)" 2
}

@test "samples of a clock make slices that end when the thread stops running, and keep their weight" {
    need_sampling
    program example
    pt-capture -q -e cpu-clock -g -F 5000 -o app.pt -- sh -c './example 5000; sleep 0.3; ./example 5000' >/dev/null
    pt-export --to chrome app.pt | slices >all
    same "$(awk '$2 !~ /;/ { sum += $5 } END { printf "%.0f", sum }' all)" "$(pt-export --to folded app.pt | total_weight)"
    grep -q 'main;work ' all
    same "$(awk '$4 > 2 * $5' all | wc -l)" 0
}

@test "samples that stand for no time are instants, tracepoints with their text" {
    printf 'name: tick\nID: 7\nformat:\n\tfield:int common_type;\toffset:0;\tsize:4;\tsigned:1;\n\n\tfield:int count;\toffset:4;\tsize:4;\tsigned:1;\n\nprint fmt: "n=%%d", REC->count\n' >format
    made s.pt <<<$'event 1 test:tick format\nsample 0 0x1210 40\nsample 1 0x1310 1 raw 7,5'
    same "$(pt-export --to chrome s.pt | jq -c '[.traceEvents[] | select(.ph == "I") | [.name, .args[]]]')" \
        '[["cycles",40,"work"],["test:tick",1,"leaf","n=5"]]'
}

@test "hostile names come back from the JSON as they were" {
    made h.pt <<END
event 1 pt trace
comm $HOSTILE_CODED
symbol 0x1400 0x100 $HOSTILE_CODED
block 0x1400 1 0
flow 1 0 +5
gap 3 $HOSTILE_CODED
sample 0 0x1400 1
END
    pt-export --to chrome -o t.json h.pt
    python3 - <<'END'
import json
text = open("t.json", encoding="ascii").read()
name = "</script><script>alert(1)</script><!--\"';\t\n\x1b[31m\ufffd,&amp"
events = json.loads(text)["traceEvents"]
assert "<" not in text and len(events) == 6
assert all(name in (event["name"], *event.get("args", {}).values()) for event in events)
END
}

@test "a cut trace still gives whole JSON" {
    example_flow 200 flow.pt
    head -c $(($(wc -c <flow.pt) / 2)) flow.pt >cut.pt
    run -1 pt-export --to chrome --min-duration 1us -o t.json cut.pt
    slices t.json | grep -c ';main;work '
}
