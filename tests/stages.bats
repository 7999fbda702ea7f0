#!/usr/bin/env bats
# Whatever stages run, and in whatever order, the answers are the same.
load common

# answers FILE [OPTION]...: what the last tools say, where that does not depend on the order of records.
answers() {
    pt-report --format tsv --sort comm,pid,tid,dso,sym "$@"
    pt-report --format tsv --children "$@"
    pt-export --to folded "$@"
    pt-script --format tsv -F comm,tid,time,ip,sym,dso "$@" | sort | cksum
}

# any_stages FILE: tries seeded random pipelines. One with pt-symbolize must do without the binaries.
any_stages() {
    local stages=(pt-sort 'pt-sort --memory 4M' pt-symbolize 'pt-symbolize -z' pt-aux-decode pt-jit-inject 'pt-capture -i -')
    local round pipeline options
    answers "$1" >expected
    (($(wc -l <expected) > 10))
    mkdir -p nothing
    RANDOM=1
    for ((round = 0; round < 8; round++)); do
        pipeline="${stages[RANDOM % 7]} <$1 | ${stages[RANDOM % 7]} | ${stages[RANDOM % 7]}"
        echo "$pipeline"
        bash -o pipefail -c "$pipeline" >staged.pt
        options=()
        [[ $pipeline != *symbolize* ]] || options=(--symfs nothing)
        answers staged.pt "${options[@]}" | diff - expected
    done
}

@test "flow of a shell pipeline" {
    need "qemu-$(uname -m)"
    trace trace.pt sh -c 'seq 99 | sort | tail -1' >/dev/null
    pt-aux-decode -o flow.pt trace.pt
    any_stages flow.pt
}

@test "samples synthesized from threads" {
    need "qemu-$(uname -m)"
    program sorter
    trace trace.pt ./sorter 3 300 >/dev/null
    pt-aux-decode --itrace=i500igl -o samples.pt trace.pt
    any_stages samples.pt
}

@test "flow of an AArch64 program" {
    need qemu-aarch64 aarch64-linux-gnu-gcc
    aarch64-linux-gnu-gcc -O1 -D_GNU_SOURCE -pthread -o sorter "$ROOT/tests/programs/sorter.c"
    trace trace.pt ./sorter 2 100 >/dev/null
    pt-aux-decode -o flow.pt trace.pt
    any_stages flow.pt
}

@test "copied stacks of several processes" {
    need_sampling
    program example
    pt-capture -q --call-graph dwarf -F 5000 -o stacks.pt -- sh -c './example 5000 & seq 99999 | sort; wait' >/dev/null
    any_stages stacks.pt
}

@test "samples of JIT code" {
    need_sampling
    need node
    pt-capture -q -g -F 5000 -- node --perf-prof -e 'for (let i = 0; i < 3e5; i++) JSON.stringify({i})' |
        pt-jit-inject -o jit.pt
    rm jit-*.dump
    any_stages jit.pt
}
