#!/usr/bin/env bats
# pt-symbolize: what travels, and that nothing else changes.
load common
load symbols

# alike FILE SYMBOLIZED TOOL [OPTION]...: the tool says the same of both, without any file for the second.
alike() {
    "${@:3}" "$1" >before 2>before.errors
    "${@:3}" --symfs /nowhere "$2" >after 2>after.errors
    [[ -s before ]]
    diff before after
    diff before.errors after.errors
}

# lacks OPTION TOOL [ARGUMENT]...: without the files, the tool fails and names the option.
lacks() {
    run -1 --separate-stderr "${@:2}" --symfs /nowhere
    # shellcheck disable=SC2154
    [[ $stderr == *"without pt-symbolize $1,"* ]]
}

flow() {
    need qemu-x86_64
    program layers
    trace trace.pt ./layers short
    pt-aux-decode -o flow.pt trace.pt
}

@test "samples report the same with no binaries, with or without -z and pt-sort" {
    program layers
    local method
    for method in fp dwarf; do
        sample app.pt --call-graph $method -- ./layers
        pt-symbolize -o named.pt app.pt
        pt-symbolize -z app.pt | pt-sort -z >packed.pt
        (($(stat -c %s packed.pt) < $(stat -c %s named.pt) / 2))
        alike app.pt named.pt pt-report
        alike app.pt named.pt pt-report -g
        alike app.pt packed.pt pt-report -g
        alike app.pt packed.pt pt-script
    done
}

@test "a perf.data with kernel code and a stripped program reports the same" {
    need perf
    need_root
    perf record -q -N -e cpu-clock -g -o perf.data sh -c 'seq 100000 | sort -R | wc' >/dev/null
    pt-symbolize <perf.data >named.pt
    alike perf.data named.pt pt-script
    alike perf.data named.pt pt-report -g
    pt-script --raw named.pt | grep -c '^symbols'
}

@test "running it twice equals running it once, with or without the files" {
    program layers
    sample app.pt --call-graph dwarf -- ./layers
    local options
    for options in -z --inlines '--code --unused'; do
        # shellcheck disable=SC2086
        {
            pt-symbolize $options -o once.pt app.pt
            pt-symbolize $options once.pt | cmp - once.pt
            pt-symbolize $options --symfs /nowhere once.pt | cmp - once.pt
        }
    done
}

@test "lines and inlined calls travel on request, and asking for them without names the option" {
    program layers -O2
    sample app.pt -g -- ./layers
    pt-symbolize -o names.pt app.pt
    pt-symbolize --lines -o lines.pt names.pt
    pt-symbolize --inlines -o inlines.pt lines.pt
    lacks --lines pt-report --sort srcline names.pt
    [[ -z $output ]]
    lacks --lines pt-symbolize --lines -o more.pt names.pt
    run -1 pt-report more.pt
    lacks --inlines pt-script --inline lines.pt
    same "$(pt-report --sort srcline names.pt)" "$(pt-report --sort srcline app.pt)"
    alike app.pt lines.pt pt-report --sort srcline
    alike app.pt inlines.pt pt-report --sort srcline
    alike app.pt inlines.pt pt-script --inline -F +srcline
    grep -q stir after
}

@test "a program without debug information lacks nothing" {
    program layers -g0 -static
    strip -g layers
    sample app.pt -- ./layers
    pt-symbolize -o named.pt app.pt
    alike app.pt named.pt pt-report --sort srcline
}

@test "--code carries what --annotate shows" {
    program layers
    sample app.pt -- ./layers
    pt-symbolize --lines -o lines.pt app.pt
    pt-symbolize --code -o code.pt app.pt
    lacks --code pt-report --annotate leaf lines.pt
    alike app.pt code.pt pt-report --annotate leaf
    grep -q 'clock@plt' after
}

@test "names travel mangled, so that the reader can choose" {
    program layers -Dleaf=_ZN5space4leafEv
    sample app.pt -- ./layers
    pt-symbolize -o named.pt app.pt
    rm layers
    same "$(hottest sym named.pt)" space::leaf
    same "$(hottest sym --no-demangle named.pt)" _ZN5space4leafEv
}

@test "flow reports and lists the same with no binaries" {
    flow
    pt-symbolize -o named.pt flow.pt
    pt-symbolize --inlines --code -z -o full.pt flow.pt
    alike flow.pt named.pt pt-report
    alike flow.pt named.pt pt-report -g
    alike flow.pt named.pt pt-script
    alike flow.pt named.pt pt-script --call-trace
    alike flow.pt full.pt pt-report --sort srcline
    alike flow.pt full.pt pt-report -g --inline
    alike flow.pt full.pt pt-report --annotate middle
    pt-symbolize named.pt | cmp - named.pt
}

@test "undecoded trace passes through, and samples made from trace are named" {
    flow
    same "$(pt-symbolize trace.pt | pt-aux-decode | pt-report)" "$(pt-report flow.pt)"
    pt-aux-decode --itrace=i500igl -o samples.pt trace.pt
    pt-symbolize -o named.pt samples.pt
    alike samples.pt named.pt pt-script -F tid,ip,sym,brstacksym
    pt-aux-decode --itrace=b -o branches.pt trace.pt
    pt-symbolize -o named.pt branches.pt
    alike branches.pt named.pt pt-script
}

@test "code addresses in tracepoint fields are named" {
    printf '%s\n' 'ffffffff81000000 T _text' 'ffffffff81000100 t wants_memory' 'ffffffff81000200 t deeper' >kallsyms
    printf '%s\n' 'name: kmalloc' 'ID: 1' 'format:' \
        $'\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;' '' \
        $'\tfield:unsigned long call_site;\toffset:8;\tsize:8;\tsigned:0;' \
        $'\tfield:unsigned long more[1];\toffset:16;\tsize:8;\tsigned:0;' '' \
        'print fmt: "%pS %ps", (void *)REC->call_site, (void *)REC->more[0]' >format
    unit mkstream >app.pt <<'END'
recording
event 0 kmem:kmalloc format
at 1 -1 -1 0
map 0xffffffff81000000 0x1000 [kernel.kallsyms]_text
at 2 10 10 0
sample 0 0xffffffff81000001 1 kernel raw 1,0,0x81000104,0xffffffff,0x81000208,0xffffffff
end
END
    pt-symbolize --kallsyms kallsyms -o named.pt app.pt
    same "$(pt-script named.pt)" "$(pt-script --kallsyms kallsyms app.pt)"
    pt-script named.pt | grep 'wants_memory+0x4.* deeper'
}

@test "concatenated streams are symbolized each for itself" {
    program layers
    sample one.pt -- ./layers
    cp layers first && program layers -Dleaf=other -o second
    sample two.pt -- ./second
    cat one.pt two.pt >both.pt
    pt-symbolize -o named.pt one.pt two.pt
    alike both.pt named.pt pt-report
    grep -q other after
}

# readers FILE: runs each tool that looks for a recording's files, and asks for all that they hold.
readers() {
    pt-symbolize --inlines --code --unused "$1"
    pt-report -g --inline "$1"
    pt-report --sort srcline "$1"
    pt-script -F +srcline "$1"
    pt-jit-inject "$1"
    pt-aux-decode "$1"
} >/dev/null

@test "a FIFO, a device or a huge file as a recording's code hangs no tool" {
    need qemu-x86_64
    program layers
    trace trace.pt ./layers short
    pt-aux-decode -o flow.pt trace.pt
    sample app.pt --call-graph dwarf -- ./layers
    local replace
    for replace in mkfifo 'ln -s /dev/zero' 'truncate -s 1T'; do
        rm layers && $replace layers
        readers app.pt
        readers flow.pt
        pt-report app.pt 2>&1 | grep '/layers: not a readable ELF file'
        pt-aux-decode -o again.pt trace.pt
        (($(stat_of gaps again.pt) > 0))
    done
}

@test "reading a recording runs nothing, and writes nothing but the output" {
    mkdir work && cd work
    # shellcheck disable=SC2016
    local name='$(touch ran);`touch ran`|touch ran' tool before
    program layers && mv layers "$name"
    sample app.pt --call-graph dwarf -- "./$name"
    before=$(find . -printf '%p %s %T@\n')
    HOME=$PWD TMPDIR=$PWD readers app.pt
    same "$(find . -printf '%p %s %T@\n')" "$before"
    for tool in "$PT_BUILD"/bin/pt-*; do
        [[ $tool != */pt-capture ]] || continue
        nm -Du "$tool" >../imports
        run -1 grep -E ' (f?exec[lv][a-z]*|system|popen|posix_spawnp?)@' ../imports
    done
}

@test "a cut input is passed on as far as it goes, and fails every stage" {
    program layers
    sample app.pt -g -- ./layers
    head -c -8 app.pt >cut.pt
    run -1 pt-symbolize -o named.pt cut.pt
    run -1 pt-report named.pt
}

@test "a failed start leaves the old output, and a full disk or a bad option is an error" {
    echo old >out.pt
    run -1 pt-symbolize -o out.pt absent.pt
    same "$(<out.pt)" old
    printf 'recording\nend\n' | unit mkstream >empty.pt
    run -1 pt-symbolize -o /dev/full empty.pt
    [[ $output == *"No space left"* ]]
    run -2 pt-symbolize --nonsense
}
