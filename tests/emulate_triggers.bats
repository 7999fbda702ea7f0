#!/usr/bin/env bats
# Snapshots and regions under --emulate. The program calls first, second, third and second again.
# shellcheck disable=SC2016,SC2034,SC2154,SC2317
load common
load emulate

stages() {
    echo "$(entries first) $(entries second) $(entries third)"
}

@test "--start-at and --stop-at trace one region, to the instruction" {
    check() {
        "$cc" -nostdlib -static -o counted "$ROOT/tests/programs/counted.S"
        for case in '--start-at leaf=5002' '--stop-at leaf=2' '--start-at finish=3' '--stop-at finish=5001' \
            '--start-at leaf --stop-at leaf=5' '--start-at leaf --stop-at finish=4999' '--start-at _start=5004'; do
            # shellcheck disable=SC2086
            emulate ${case%=*} -- ./counted
            same "$(stat_of instructions flow.pt)" "${case#*=}"
            peers_agree
        done
    }
    on_each check
}

@test "a stop counts only after the start, and the command runs on to its end" {
    check() {
        emulate --start-at third --stop-at second -- ./emulated phases 50000
        same "$(stages) $(entries step)" "0 0 1 200"
        same "$(stat_of command_failed flow.pt)" 0
    }
    on_each check
}

@test "a region may start in a library, in a child, and holds for every thread" {
    emulate --start-at pthread_barrier_init --stop-at exit -- sh -c './emulated threads 3; ./emulated'
    same "$(entries step) $(entries main) $(entries exit) $(entries third)" "1200 0 0 0"
}

@test "--trigger writes the trace up to the function's first entry" {
    check() {
        "$cc" -nostdlib -static -o counted "$ROOT/tests/programs/counted.S"
        emulate --trigger finish -- ./counted
        same "$(stat_of instructions flow.pt)" 5001
        emulate --trigger second -- ./emulated
        same "$(stages) $(entries step)" "1 0 0 200"
    }
    on_each check
}

@test "wherever a trace is divided, the parts add up to the whole" {
    check() {
        emulate -- ./emulated phases 3000
        whole=$(stat_of instructions flow.pt)
        mapfile -t names < <(pt-report --format tsv --sort symoff flow.pt | cut -f3 | sed -n 's/+0x0$//p' | grep -x '\w*' | sort -u)
        RANDOM=7
        for name in step "${names[RANDOM % ${#names[@]}]}" "${names[RANDOM % ${#names[@]}]}"; do
            echo "at $name"
            pt-capture --emulate --stop-at "$name" -o before.pt -- ./emulated phases 3000
            emulate --start-at "$name" -- ./emulated phases 3000
            same $(($(unit peer_count before.pt) + $(stat_of instructions flow.pt))) "$whole"
        done
    }
    on_each check
}

@test "a name stands for every function that has it: overloads and a compiler's clones" {
    namesakes
    for order in '' reversed; do
        # shellcheck disable=SC2086
        emulate --start-at twin -- ./namesakes $order
        same "$(entries twin)" 2
    done
    emulate --start-at _Z4twini -- ./namesakes
    same "$(entries twin)" 1
    objcopy --redefine-sym third=third.constprop.0 --redefine-sym first=third.cold emulated
    emulate --start-at third -- ./emulated
    same "$(entries step)" 400
}

@test "a snapshot keeps only the most recent trace" {
    check() {
        emulate --trigger third --snapshot-size 64K -- ./emulated phases 300000
        between "$(stat_of undecoded_bytes trace.pt)" 48000 65536
        same "$(stages) $(entries _start)" "1 1 0 0"
        peers_agree
        emulate -S64K -- ./emulated phases 300000
        same "$(stages) $(entries _start)" "1 2 1 0"
    }
    on_each check
}

@test "-S shows the last calls before a crash" {
    check() {
        run -0 --separate-stderr sh -c \
            'pt-capture --emulate -S -- ./emulated crash 100000 | pt-aux-decode | pt-script --call-trace | tail'
        [[ ${lines[-1]} == *" doomed "* ]]
    }
    on_each check
}

@test "--trigger writes the trace on a fatal signal, also in a child" {
    run -139 pt-capture --emulate --trigger third -o trace.pt -- ./emulated crash
    decode
    same "$(stages)" "1 1 0"
    emulate --trigger third -- sh -c './emulated kill; true'
    same "$(stages)" "1 1 0"
}

@test "SIGUSR2 takes a snapshot, and tracing goes on" {
    pt-capture --emulate -S32K -o trace.pt -- ./emulated spin 3>&- &
    started=($!)
    eventually test -e spinning
    kill -USR2 $!
    has_trace() { [[ -n $(records aux trace.pt) ]]; }
    eventually has_trace
    touch enough
    ended $!
    same "$status" 0
    pt-aux-decode -o flow.pt trace.pt
    same "$(entries exit)" 1
    between "$(stat_of gaps flow.pt)" 0 1
}

@test "a function that is never entered is named, and one that does not exist is an error" {
    run -0 pt-capture --emulate --trigger doomed -o trace.pt -- ./emulated
    [[ $output == *"doomed was never entered, so there is no trace" ]]
    run -0 pt-capture --emulate --start-at doomed -o trace.pt -- ./emulated
    [[ $output == *"doomed was never entered, so there is no trace" ]]
    same "$(stat_of undecoded_bytes trace.pt)" 0
    run -1 pt-capture --emulate --stop-at absent -o trace.pt -- ./emulated
    [[ $output == *"no function absent in ./emulated or in anything that it loaded" ]]
}
