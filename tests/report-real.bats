#!/usr/bin/env bats
# pt-report on recordings of real programs, against perf, objdump and what the programs are known to do.
# shellcheck disable=SC2154
load common
load report

# perf_rows KEY FILE: name, samples and period over all events, as perf has it.
perf_rows() {
    perf report -f -i "$2" --stdio --no-children --no-group --no-branch-stack -g none --sort "$1" \
        -F "sample,period,$1" -t $'\t' </dev/null 2>/dev/null |
        awk -F'\t' '!/^#/ && NF >= 3 { gsub(/^ *(\[[.k]\] )?| +$/, "", $3); print $3 "\t" $1 "\t" $2 }' | add_up
}

our_rows() {
    pt-report --format tsv --sort "$1" "$2" 2>/dev/null | awk -F'\t' 'NR > 1 { print $3 "\t" $4 "\t" $2 }' | add_up
}

add_up() {
    awk -F'\t' '{ samples[$1] += $2; period[$1] += $3 }
        END { for (name in samples) printf "%s\t%d\t%.0f\n", name, samples[name], period[name] }' | sort
}

line_of() {
    grep -n "/\* $1 \*/" "$ROOT/tests/programs/hot.c" | cut -d: -f1
}

@test "live: the pipeline names the hot function" {
    need_sampling
    program hot
    pt-capture -e cpu-clock -- ./hot 200000000 | pt-aux-decode | pt-report >report
    has "$(grep -m1 % report)" leaf
}

@test "rows by dso equal perf's on the shared recordings that perf reads" {
    need_shared
    need perf
    local name note file actual expected compared=0
    while read -r name _ _ note; do
        file=$SHARED/data/perf-data/$name
        # perf calls the kernel after the file that a build ID names, and we never do.
        expected=$(perf_rows dso "$file" | sed 's/^\[kernel.vmlinux\]/[kernel.kallsyms]/') || continue
        [[ -n $expected ]] || continue
        actual=$(our_rows dso "$file") || has "$note" stray
        # simpleperf may map the kernel at every address, and perf then calls nearly all of it unknown.
        if [[ $name == simpleperf/* ]]; then
            expected=$(add_up <<<"${expected//\[unknown\]/[kernel.kallsyms]}")
            actual=$(add_up <<<"${actual//\[unknown\]/[kernel.kallsyms]}")
        fi
        same "$actual" "$expected"
        compared=$((compared + 1))
    done < <(tail -n +2 "$SHARED/data/perf-data/expected.tsv")
    ((compared >= 50))
}

@test "branch rows equal perf's" {
    need_shared
    need perf
    file=$SHARED/data/perf-data/quipper/perf.data.branch-4.14
    same "$(pt-report --format tsv -s dso_from,dso_to "$file" | awk 'NR > 1 { print $2, $3, $4 }' | sort)" \
        "$(perf report -f -i "$file" --stdio -n -s dso_from,dso_to | awk '/%/ && !/^#/ { print $2, $3, $4 }' | sort)"
}

@test "rows by symbol equal perf's on a fresh recording" {
    need_sampling
    need perf
    program hot -O0
    perf record -q -N -e cpu-clock:u -g --user-callchains -o perf.data -- ./hot 100000000
    same "$(our_rows sym perf.data | grep -w ^leaf)" "$(perf_rows sym perf.data | grep -w ^leaf)"
    same "$(columns sym --children --percent-limit 50 --dso hot perf.data | tr -d ';' | xargs -n1 | sort | xargs)" \
        'leaf main work'
}

# same_reports FILE OPTIONS...: each report is the same whichever stages come first.
same_reports() {
    pt-sort "$1" >sorted.pt
    pt-symbolize --code --inlines -z "$1" >symbolized.pt
    pt-sort -z symbolized.pt >both.pt
    local options file
    for options in "${@:2}"; do
        # shellcheck disable=SC2086
        pt-report $options "$1" >expected
        for file in sorted.pt symbolized.pt both.pt; do
            # shellcheck disable=SC2086
            same "$(pt-report $options <"$file")" "$(<expected)"
        done
    done
}

@test "samples report the same with and without pt-sort, pt-symbolize and -z" {
    need_sampling
    program hot
    for chains in fp dwarf; do
        pt-capture -e cpu-clock -F 2000 --call-graph "$chains" -o a.pt -- ./hot 50000000
        same_reports a.pt '' --stats '-s tid,srcline' '-g --percent-limit 0' '--children --inline' '--annotate leaf'
    done
}

@test "flow reports the same with and without them, and for every -j" {
    need qemu-x86_64
    program sorter
    trace trace.pt ./sorter 3 300
    pt-aux-decode -j1 trace.pt >one.pt
    views=('' '-s tid,srcline' -b '-g --percent-limit 0' '--annotate main')
    same_reports one.pt "${views[@]}"
    for options in "${views[@]}"; do
        # shellcheck disable=SC2086
        same "$(pt-aux-decode -j4 trace.pt | pt-report $options)" "$(pt-report $options one.pt)"
    done
}

@test "--annotate gives exact counts, taken ratios, source text and objdump's instructions" {
    need qemu-x86_64 objdump
    program hot -O0
    trace trace.pt ./hot 1000
    pt-aux-decode trace.pt >flow.pt
    pt-report --annotate leaf --format tsv flow.pt >listing
    same "$(awk -F'\t' -v line="hot.c:$(line_of rare)" '$5 == line { print $6 }' listing | sort -u)" 250
    same "$(awk -F'\t' -v line="hot.c:$(line_of common)" '$5 == line { print $6 }' listing | sort -u)" 1000
    same "$(tail -n +2 listing | cut -f8)" \
        "$(objdump --no-show-raw-insn --disassemble=leaf hot | awk '/^ +[0-9a-f]+:/ { print substr($1, 1, length($1) - 1) }')"
    same "$(awk 'NR > 1 { sum += $2 } END { print sum }' listing)" "$(columns self --symbol leaf flow.pt)"
    run -0 pt-report --annotate leaf flow.pt
    has "$output" 'sink += 3; /* rare */'
    has "$output" '75.0%'
    has "$output" 'push %rbp'
    has "$(pt-report --annotate work -M intel flow.pt)" 'push rbp'
    has "$(pt-report --annotate work flow.pt)" '<leaf>'
}

@test "--annotate disassembles JIT code" {
    [[ $(uname -m) == x86_64 ]] || skip "the test JIT writes x86-64 code"
    need_sampling
    program toyjit
    pt-capture -e cpu-clock -F 2000 -- ./toyjit dump load 0 ab run 0 60 | pt-jit-inject >a.pt
    # The test JIT writes a loop with a nop for each letter of the name.
    same "$(columns instruction --annotate ab -M intel a.pt)" \
        'sub rsp, 0x8; nop; nop; dec rdi; jnz 0x4; add rsp, 0x8; ret'
    same "$(($(columns self --annotate ab a.pt | tr ';' +)))" "$(columns self -s sym --symbol ab a.pt)"
}

@test "source text is read as people save it, and a FIFO in its place does not hang" {
    need qemu-x86_64
    cp "$ROOT/tests/programs/hot.c" .
    cc -O0 -g -o hot hot.c
    trace trace.pt ./hot 10
    pt-aux-decode trace.pt >flow.pt
    pt-report --annotate main flow.pt >expected
    { printf '\xef\xbb\xbf' && sed 's/$/\r/' "$ROOT/tests/programs/hot.c" | head -c -2; } >hot.c
    same "$(pt-report --annotate main flow.pt)" "$(<expected)"
    rm hot.c
    mkfifo hot.c
    has "$(pt-report --annotate leaf flow.pt)" "hot.c:$(line_of rare)"
}

@test "asking a symbolized stream for more than it carries names the option" {
    need qemu-x86_64
    program hot
    trace trace.pt ./hot 10
    pt-aux-decode trace.pt | pt-symbolize >flow.pt
    rm hot
    export HOME=$PWD # no cached copy either
    has "$(pt-report flow.pt)" leaf
    run --separate-stderr -1 pt-report -s srcline flow.pt
    [[ -z $output ]]
    has "$stderr" 'pt-symbolize --lines'
    run --separate-stderr -1 pt-report --annotate leaf flow.pt
    [[ -z $output ]]
    has "$stderr" 'pt-symbolize --code'
}

@test "the gate in a pipeline without pipefail: emulation has no noise, and a failed command fails it" {
    need qemu-x86_64
    program hot
    pt-capture --emulate -- ./hot 100000 0 | pt-aux-decode >baseline.pt
    gate() {
        sh -c "pt-capture --emulate -- ./hot $* | pt-aux-decode | pt-report --diff baseline.pt --fail-over 0"
    }
    gate 100000 0
    run -1 gate 100100 0
    has "$(grep -m1 -A1 Change <<<"$output")" leaf
    run -1 gate 100 3
    has "$output" 'exit status 3'
}
