#!/usr/bin/env bats
# Call stacks from chains, LBR call stacks and copies of the user stack.
load common
load symbols

# What the C library puts between _start and main depends on its version and on its debug file.
WHOLE='^leaf middle outer main( [^ ]+)+ _start$'

@test "a copied stack is unwound to the outermost frame, whatever the linker" {
    local flags
    for flags in -pie -no-pie -static -fuse-ld=lld; do
        [[ $flags != *lld ]] || need ld.lld
        program layers -fomit-frame-pointer "$flags"
        sample app.pt --call-graph dwarf -- ./layers
        [[ $(stacks_in leaf app.pt) =~ $WHOLE ]]
    done
}

@test "a stack is unwound through a signal handler" {
    program layers -fomit-frame-pointer
    # The frame of a signal holds all vector registers.
    sample app.pt --call-graph dwarf,32768 -- ./layers signal
    [[ $(stacks_in leaf app.pt) =~ ^leaf\ handler\ .*raise\ middle\ outer\ main\ .*_start$ ]]
    same "$(pt-symbolize app.pt | pt-script)" "$(pt-script app.pt)"
}

@test "code without an unwind table is unwound by its frame pointers" {
    program layers -fno-asynchronous-unwind-tables -O0
    sample app.pt --call-graph dwarf -- ./layers
    pt-script -F tid,ip,sym app.pt | chains | grep '^leaf' | sort | uniq -c | sort -rn | sed -n '1s/^ *[0-9]* //p' >usual
    [[ $(<usual) =~ $WHOLE ]]
}

@test "code with neither .eh_frame nor frame pointers is unwound by .debug_frame, wherever that is" {
    local flags=(-O1 -g -fomit-frame-pointer -fno-asynchronous-unwind-tables) compiler
    for compiler in cc 'clang -gdwarf-4'; do
        need "${compiler% *}"
        $compiler "${flags[@]}" -o layers "$ROOT/tests/programs/layers.c"
        sample app.pt --call-graph dwarf -- ./layers
        [[ $(stacks_in leaf app.pt) =~ $WHOLE ]]
        pt-script --inline app.pt >whole
        objcopy --only-keep-debug --compress-debug-sections layers layers.debug
        objcopy --strip-all --add-gnu-debuglink=layers.debug layers
        pt-script --inline app.pt | diff - whole
    done
}

@test "a Go program is named and unwound by its own table, stripped or not" {
    need go
    local build
    for build in exe: 'exe:-s -w' 'pie:-s -w' 'pie:-s -w -linkmode=external'; do
        go build -buildmode="${build%:*}" -ldflags="${build#*:}" -o layers "$ROOT/tests/programs/layers.go"
        sample app.pt --call-graph dwarf -- ./layers
        [[ $(stacks_in main.leaf app.pt) =~ ^main.leaf\ main.middle\ main.main\ runtime.main\ runtime.goexit(.abi0)?$ ]]
    done
}

@test "the table of Go 1.20 is read too" {
    cc -nostdlib -static -s -o gotable "$ROOT/tests/programs/gotable.S"
    sample app.pt --call-graph dwarf -- ./gotable
    same "$(stacks_in go.leaf app.pt 2>&1)" "go.leaf go.middle go.top"
}

@test "a stack deeper than its copy is marked, and the copy is dropped" {
    program layers
    sample app.pt --call-graph dwarf,2048 -- ./layers deep
    [[ $(stacks_in leaf app.pt) =~ ^leaf(\ middle)+$ ]]
    pt-symbolize -o named.pt app.pt
    (($(stat -c %s named.pt) < $(stat -c %s app.pt) / 2))
    pt-report -g named.pt 2>&1 | grep 'could not be unwound'
}

@test "a copy that stops in a missing file is kept, and is unwound once the file is there" {
    program layers -fomit-frame-pointer
    sample app.pt --call-graph dwarf -- ./layers
    mv layers away
    pt-symbolize -o partly.pt app.pt
    mv away layers
    [[ $(stacks_in leaf partly.pt) =~ $WHOLE ]]
    same "$(pt-symbolize partly.pt | pt-script --symfs /nowhere)" "$(pt-script app.pt)"
}

@test "chains and symbols equal perf's, by frame pointer and by unwinding" {
    need perf
    need_sampling
    program layers
    local method
    for method in fp dwarf; do
        perf record -q -N -e cpu-clock:u -F 2000 --call-graph $method --user-callchains -o perf.data ./layers
        # Outside the program, perf 6.1 takes PLT stubs for _init, and loses the stack in the dynamic linker.
        perf script --no-inline -F tid,ip,sym | chains | grep '^leaf' >theirs
        pt-script -F tid,ip,sym perf.data | chains | grep '^leaf' >ours
        (($(wc -l <ours) > 10))
        diff ours theirs
    done
}

@test "samples by symbol equal perf's, in the kernel and the C library too" {
    need perf
    need_root
    perf record -q -N -e cpu-clock -F 10000 -o perf.data sh -c 'seq 200000 | sort -R | wc' >/dev/null
    perf script -F tid,ip,sym | awk '{ print $3 }' >theirs
    pt-script -F tid,ip,sym perf.data | awk '{ print $3 }' >ours
    # perf leaves stripped code unnamed, misses or misnames PLT stubs, and stretches labels over them.
    paste ours theirs | awk '$2 != "[unknown]" && $1 !~ /^sub_|@plt$/ && $2 !~ /@plt$/' >named
    (($(wc -l <named) > 50))
    same "differences: $(awk '$1 != $2' named)" "differences: "
}

@test "chains, LBR call stacks, JIT code and other architectures" {
    run -0 unit stacks
    [[ $output == *"cannot unwind the copied stacks of another architecture"* ]]
}

@test "an unwind table that names a register which does not exist is not used" {
    cc -O1 -fno-omit-frame-pointer -o odd -xc - <<<'int main(void) {
        __asm__(".cfi_register 3, 100000000");
        for (volatile int i = 0; i < 100000000; i++) {} }'
    sample app.pt --call-graph dwarf -- ./odd
    pt-export --to folded app.pt | grep -cE '[^;]*;main [0-9]+$'
}
