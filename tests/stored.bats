#!/usr/bin/env bats
# Streams of each released format version open whole. The files in streams/ are never rewritten.
# None needs a binary. Each figure is from the program's source, from perf or from the trace's generator.
load common
load report

STREAMS=$ROOT/tests/streams

@test "every stored stream passes through every filter, whole and without a change to its report" {
    for stream in "$STREAMS"/*.pt; do
        pt-aux-decode "$stream" | pt-report --format tsv >direct
        pt-capture -i "$stream" | pt-jit-inject | pt-aux-decode | pt-sort | pt-symbolize -z | pt-report --format tsv |
            diff - direct
        same "$(pt-aux-decode "$stream" | stat_of gaps)" 0
    done
}

@test "format 1: Intel PT and ETMv4 of counted.S, undecoded with their code, and as flow" {
    for stream in "$STREAMS"/1-{trace,flow}-{pt,etm}.pt; do
        pt-aux-decode "$stream" >flow.pt
        same "$(stat_of instructions flow.pt) $(stat_of branches flow.pt)" '5004 2999'
        same "$(columns sym,self --sort sym flow.pt)" '_start 3001; leaf 2000; finish 3'
        same "$(pt-script --call-trace flow.pt | grep -cw leaf)" 1000
    done
}

@test "format 1: samples of example.c, with their chains and lines" {
    same "$(columns srcline,samples --sort srcline "$STREAMS/1-samples.pt")" 'example.c:13 58; example.c:9 17; example.c:8 5'
    same "$(pt-export --to folded "$STREAMS/1-samples.pt" | grep -o 'main;[^;]*$' | sort | xargs)" \
        'main;mix 22000000 main;work 58000000'
}

@test "format 1: the one system call of counted.S, as a tracepoint with its format" {
    same "$(pt-script -F event,trace "$STREAMS/1-tracepoint.pt" | xargs)" 'raw_syscalls:sys_enter: NR 60 (0, 0, 0, 0, 0, 0)'
}

@test "format 1: two functions of toyjit.c at one address" {
    same "$(columns sym,self --sort sym --dso '[jit]' "$STREAMS/1-jit.pt")" 'second 1603; first 703'
}

@test "format 1: Arm SPE, with its latencies" {
    pt-aux-decode "$STREAMS/1-trace-spe.pt" >spe.pt
    same "$(columns self,samples --sort comm --weight latency spe.pt)" '498737 2000'
}
