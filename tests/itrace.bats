#!/usr/bin/env bats
# pt-aux-decode --itrace
load common

setup_file() {
    need qemu-x86_64
    cd "$BATS_FILE_TMPDIR" || return
    program slowcall
    trace trace.pt ./slowcall
    export TRACE=$PWD/trace.pt
}

# equals_perf FILE SPEC SCRIPT_OPTION...: our samples are those that perf injects.
equals_perf() {
    perf inject --itrace="$2" -i "$1" -o injected.data
    pt-script "${@:3}" injected.data >expected
    pt-aux-decode --itrace="$2" "$1" | pt-script "${@:3}" >actual
    (($(wc -l <expected) > 100))
    cmp actual expected
}

@test "letters that are not supported are refused by name" {
    for spec in G L o q i100ia; do
        run -2 pt-aux-decode --itrace=$spec -o out.pt "$TRACE"
        [[ $output == *"'${spec: -1}' is not supported"* ]]
    done
    for spec in i5x i99999999999999999999i i9999999999999999ms ig0 il1025 g; do
        run -2 pt-aux-decode --itrace=$spec -o out.pt "$TRACE"
        [[ $output == *"--itrace=$spec: "* ]]
    done
}

@test "a period in instructions gives one sample for each, and s skips the first" {
    instructions=$(pt-aux-decode "$TRACE" | stat_of instructions)
    same "$(pt-aux-decode --itrace=i1000i "$TRACE" | stat_of samples)" $((instructions / 1000))
    same "$(pt-aux-decode --itrace=i1000is7 "$TRACE" | stat_of samples)" $((instructions / 1000 - 7))
    same "$(pt-aux-decode --itrace=i1000i "$TRACE" | stat_of instructions)" 0
}

@test "a period of time follows the clock" {
    instructions=$(pt-aux-decode "$TRACE" | stat_of instructions)
    samples=$(pt-aux-decode --itrace=i10us "$TRACE" | stat_of samples)
    ((samples > instructions / 11000 && samples < instructions / 9000))
}

@test "a sample of every instruction reports as the flow does" {
    same "$(pt-aux-decode --itrace=i0 "$TRACE" | pt-report --format tsv --sort dso,sym | cut -f2-4)" \
        "$(pt-aux-decode "$TRACE" | pt-report --format tsv --sort dso,sym | cut -f2-4)"
}

@test "branch samples are the branches of the flow" {
    pt-aux-decode "$TRACE" | pt-script --format tsv -F tid,time,ip,addr,flags >expected
    pt-aux-decode --itrace=b "$TRACE" | pt-script --format tsv -F tid,time,ip,addr,flags | cmp - expected
}

@test "chains give the tree of the flow" {
    same "$(pt-aux-decode --itrace=i1ig "$TRACE" | unit calltree plain --dso slowcall | grep ';main')" \
        "$(pt-aux-decode "$TRACE" | unit calltree plain --dso slowcall | grep ';main')"
}

@test "Z alone keeps the flow, and a second run changes nothing" {
    same "$(pt-aux-decode --itrace=Z "$TRACE" | stat_of instructions)" "$(pt-aux-decode "$TRACE" | stat_of instructions)"
    pt-aux-decode --itrace=i1000igl -o once.pt "$TRACE"
    pt-aux-decode --itrace=i1000igl once.pt | pt-script | cmp - <(pt-script once.pt)
}

@test "transactions, PTWRITE and power events become samples" {
    unit itrace
}

@test "samples equal perf's, with chains and branch stacks" {
    need_shared
    need perf qemu-x86_64
    mktrace -o thread.data -- "$BATS_FILE_TMPDIR/slowcall"
    equals_perf thread.data i997igl -F tid,period,ip,brstack
    equals_perf thread.data i500ig3l5 -F tid,period,ip,brstack
    for spec in b c r bs1000; do
        equals_perf thread.data $spec --format tsv -F tid,ip,addr
    done
    mktrace --cpus 2 --cyc --slice 50000 -o cpus.data -- "$BATS_FILE_TMPDIR/slowcall"
    # perf forgets stacks and branches at each context switch, and we do not.
    equals_perf cpus.data i997i -F tid,cpu,period,ip
}

@test "CoreSight samples equal perf's" {
    need_shared
    need perf aarch64-linux-gnu-gcc qemu-aarch64
    aarch64-linux-gnu-gcc -O1 -static -o slowcall "$ROOT/tests/programs/slowcall.c"
    mktrace --etm -o etm.data -- ./slowcall
    equals_perf etm.data i997i --format tsv -F tid,period,ip
}

@test "a timeless trace reports the same after --itrace, saving and pt-sort" {
    need_shared
    need aarch64-linux-gnu-gcc qemu-aarch64
    aarch64-linux-gnu-gcc -O1 -static -o slowcall "$ROOT/tests/programs/slowcall.c"
    mktrace --etm -o thread.data -- ./slowcall
    mktrace --etm --cpus 2 --slice 50000 -o cpus.data -- ./slowcall
    for name in thread cpus; do
        pt-aux-decode --itrace=Zi100i $name.data | pt-report --format tsv >direct
        pt-aux-decode --itrace=Zi100i -o saved.pt $name.data
        pt-report --format tsv saved.pt | cmp - direct
        pt-sort saved.pt | pt-report --format tsv | cmp - direct
        grep -w stall direct
        run ! grep -F '[unknown]' direct
    done
}
