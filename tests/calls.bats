#!/usr/bin/env bats
# Call stacks from flow, and the tree that gathers them.
load common

# flow_of COMMAND...: the command's flow, in flow.pt.
flow_of() {
    need qemu-x86_64
    trace trace.pt "$@"
    pt-aux-decode -o flow.pt trace.pt
}

# probes: each stack of flow.pt that ends in `probe`, from main on, with how many times it ran.
probes() {
    local calls
    calls=$(pt-report --latency --symbol probe --format json flow.pt | jq '.[0].calls')
    unit calltree plain --symbol probe flow.pt | sed 's/^.*;main;/main;/' |
        awk -v calls="$calls" '{ weight[$1] += $2; all += $2 }
            END { for (stack in weight) print stack, weight[stack] * calls / all }' | sort
}

# expect_probes LINE...: all that `probes` prints.
expect_probes() {
    same "$(probes)" "$(printf '%s\n' "$@" | sort)"
}

@test "random programs give back their stacks and branches, however the flow is cut" {
    unit calls
}

@test "a tail call takes its caller's frame, and a loop of them does not pile up" {
    program unwinding -O2
    flow_of ./unwinding tail
    expect_probes 'main;probe 1' 'main;tail;tail_last;probe 20' 'main;tail;even;probe 20'
}

@test "longjmp leaves the frames that it skips" {
    program unwinding -O2
    flow_of ./unwinding jump
    expect_probes 'main;probe 1' 'main;jump;probe 20'
}

@test "a C++ exception leaves the frames that it skips" {
    need g++
    g++ -O2 -g -o throwing "$ROOT/tests/programs/throwing.cc"
    flow_of ./throwing
    # GCC may move the handlers into parts of their own.
    same "$(probes | sed -E 's/;[a-z]+\.cold//g' | sort)" \
        "$(printf '%s\n' 'main;catcher;cleaner;probe 20' 'main;catcher;probe 20' 'main;probe 1')"
}

@test "a signal handler nests in what it interrupted, and may return or jump out" {
    program unwinding -O2
    flow_of ./unwinding signals
    same "$(probes | sed -E 's/;_*(GI_*)?kill;/;kill;/')" \
        "$(printf '%s\n' 'main;probe 1' 'main;signals;kill;handler;probe 40' 'main;signals;probe 40')"
}

@test "each coroutine keeps its own stack" {
    program unwinding -O2
    flow_of ./unwinding coroutines
    expect_probes 'main;probe 1' 'main;coroutines;probe 20' 'ping;probe 60' 'pong;probe 60'
}

@test "a preempted goroutine does not become the caller of the next one" {
    need go
    go build -o goroutines "$ROOT/tests/programs/goroutines.go"
    GOMAXPROCS=2 flow_of ./goroutines
    pt-export --to folded -o stacks flow.pt
    grep -q asyncPreempt stacks
    # One that was stopped at the first instruction of a function is misplaced until that returns.
    awk '/ping/ && /pong/ { mixed += $NF } /p[io]ng/ { all += $NF } END { print mixed, all; exit !(100 * mixed < all) }' stacks
}

@test "retpolines and return thunks are seen through" {
    [[ $(uname -m) == x86_64 ]] || skip "needs x86-64"
    need gcc
    for kind in thunk thunk-inline; do
        gcc -O2 -fcf-protection=none -mindirect-branch=$kind -mfunction-return=$kind -o unwinding \
            "$ROOT/tests/programs/unwinding.c"
        flow_of ./unwinding indirect
        expect_probes 'main;probe 1' 'main;indirect;tail_last;probe 20'
    done
}

@test "a function's cold part nests in it and is no call" {
    program unwinding -O2
    nm unwinding | grep -F split.cold || skip "the compiler did not split the function"
    flow_of ./unwinding split
    probes | grep '^main;split;split.cold;rarely;probe '
    same "$(probes | grep -v cold)" $'main;probe 1\nmain;split;probe 20'
    same "$(pt-report --latency --format json flow.pt | jq -c '[.[] | select(.sym | test("^split")) | .calls]')" '[20]'
}

@test "stacks recover in a program without symbols" {
    program unwinding -O2 -s
    flow_of ./unwinding jump
    # Unrecovered, each of the 20 rounds would add 8 frames.
    (($(unit calltree plain --dso unwinding flow.pt | awk -F';' 'NF > most { most = NF } END { print most }') < 16))
}

@test "a forked child starts from the function that runs" {
    program unwinding -O2
    flow_of ./unwinding forks
    expect_probes 'main;probe 1' 'main;forks;probe 20' 'forks;tail_last;probe 20'
}

@test "exec starts a new stack" {
    program unwinding -O2
    flow_of ./unwinding exec jump
    expect_probes 'main;probe 1' 'main;jump;probe 20'
    unit calltree plain flow.pt >stacks
    run ! grep 'execve;' stacks
}

@test "what runs below the tree's depth limit is charged to the deepest frame" {
    program unwinding -O2
    flow_of ./unwinding deep
    same "$(unit calltree plain --symbol probe flow.pt | awk -F';' '/descend/ { print NF }')" 8192
    same "$(pt-report --latency --symbol descend --format json flow.pt | jq '.[0].calls')" $((20 * 10001))
}

@test "a thread that changes its name keeps its stack" {
    program unwinding -O2
    flow_of ./unwinding renames
    unit calltree threads --symbol probe flow.pt | grep '^renamed;_start;.*;main;renames;probe '
}

@test "the tree holds every instruction, with and without inlined frames" {
    program slowcall -O2
    flow_of ./slowcall
    for shape in plain inlines threads; do
        same "$(unit calltree $shape flow.pt | awk '{ sum += $NF } END { print sum }')" "$(stat_of instructions flow.pt)"
    done
}

@test "an inlined function is a frame between its holder and what it calls" {
    printf '%s\n' 'volatile int sink;' '__attribute__((noinline)) void leaf(void) { sink++; }' \
        'static inline __attribute__((always_inline)) void middle(void) { leaf(); sink++; }' \
        'int main(void) { middle(); leaf(); return 0; }' >inlined.c
    cc -O1 -g -o inlined inlined.c
    flow_of ./inlined
    same "$(unit calltree inlines --symbol leaf flow.pt | sed 's/.*;main;//; s/ .*//' | sort)" $'leaf\nmiddle;leaf'
}

@test "a trace that starts deep in a stack starts from the function that runs" {
    program slowcall
    flow_of ./slowcall
    from=$(pt-report --latency --symbol stall --format json flow.pt | jq -r '.[0].slowest_time | split(",")[1]')
    unit calltree plain --time "$from," flow.pt | grep '^main;handle;step '
}

@test "Arm: tail calls, longjmp and coroutines" {
    need_shared
    need aarch64-linux-gnu-gcc qemu-aarch64
    aarch64-linux-gnu-gcc -O2 -static -o unwinding "$ROOT/tests/programs/unwinding.c"
    mktrace --etm -o tail.data -- ./unwinding tail
    pt-aux-decode -o flow.pt tail.data
    expect_probes 'main;probe 1' 'main;tail;tail_last;probe 20' 'main;tail;even;probe 20'
    mktrace --etm -o jump.data -- ./unwinding jump
    pt-aux-decode -o flow.pt jump.data
    expect_probes 'main;probe 1' 'main;jump;probe 20'
    mktrace --etm -o coroutines.data -- ./unwinding coroutines
    pt-aux-decode -o flow.pt coroutines.data
    expect_probes 'main;probe 1' 'main;coroutines;probe 20' 'ping;probe 60' 'pong;probe 60'
}

@test "BTS gives the stacks of Intel PT" {
    need_shared
    need qemu-x86_64
    program unwinding -O2
    mktrace --bts -o bts.data -- ./unwinding jump
    pt-aux-decode -o flow.pt bts.data
    expect_probes 'main;probe 1' 'main;jump;probe 20'
}

@test "the tree is the same for every -j, after sorting, and from merged shards; other shards are refused" {
    need_shared
    need qemu-x86_64 xz
    head -c 200000 "$PT_BUILD/bin/pt-report" >input
    mktrace --cpus 3 --cyc --slice 200000 -o xz.data -- xz -1 -T2 --block-size=50000 -c input >/dev/null
    pt-aux-decode -j1 xz.data | unit calltree threads >whole
    [[ -s whole ]]
    pt-aux-decode -j3 xz.data | pt-sort | unit calltree threads | cmp - whole
    for shard in 1 2 3; do
        pt-aux-decode --shard $shard/3 -o $shard.pt xz.data
    done
    pt-sort 3.pt 1.pt 2.pt | unit calltree threads | cmp - whole
    run -1 --separate-stderr unit calltree threads 1.pt 2.pt 3.pt
    # shellcheck disable=SC2154
    [[ -z $output && $stderr == *'shard 1 of 3'*pt-sort* ]]
    run -1 pt-aux-decode --shard 1/3 --itrace=il -o samples.pt xz.data
    [[ $output == *'g or l on a shard'* ]]
}
