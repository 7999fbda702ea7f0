#!/usr/bin/env bats
# pt-export --to perf-data, read by perf.
load common
load report
load export

setup() {
    set -o pipefail
    cd "$BATS_TEST_TMPDIR" || return
    need perf
    export HOME=$PWD
}

# perf_rows KEY,... ARGUMENT...: "KEY... PERIOD" for each row of perf report, sorted.
perf_rows() {
    perf report --stdio -q --no-children -g none -t $'\t' --sort "$1" -F "$1,period" "${@:2}" |
        sed 's/\[[.k]\] //' | awk 'NF { period = $NF; NF--; sums[$0] += period }
            END { for (key in sums) printf "%s %.0f\n", key, sums[key] }' | sort
}

# our_rows KEY,... ARGUMENT...: the same from pt-report.
our_rows() {
    columns "$1,self" --sort "$1" "${@:2}" | sed 's/; /\n/g' | awk NF | sort
}

# same_rows RECORDING PROGRAM: perf shows the export, as a file and from a pipe, as pt-report shows the recording.
same_rows() {
    pt-export --to perf-data -o perf.data "$1"
    same "$(perf_rows comm,dso -i perf.data)" "$(our_rows comm,dso "$1")"
    same "$(pt-export --to perf-data "$1" | perf_rows comm,dso -i -)" "$(our_rows comm,dso "$1")"
    same "$(perf_rows dso,sym -i perf.data | grep -E "^$2 (main|work|mix) ")" \
        "$(our_rows dso,sym "$1" | grep -E "^$2 (main|work|mix) ")"
    same "$(our_rows comm,tid,dso,sym perf.data)" "$(our_rows comm,tid,dso,sym "$1")"
}

script_of() {
    perf script -f "$@" | awk 'NF { $1 = $1; print }'
}

@test "samples keep their rows, their chains and their build IDs, in a private file" {
    need_sampling
    need readelf
    program example
    pt-capture -q -e cpu-clock:u -g -F 5000 -o app.pt -- sh -c './example 5000; ./example 5000' >/dev/null
    same_rows app.pt example
    same "$(pt-export --to folded perf.data)" "$(pt-export --to folded app.pt)"
    has "$(script_of -F ip,sym -i perf.data | cut -d' ' -f2 | xargs)" 'work main'
    has "$(perf buildid-list -i perf.data)" "$(readelf -n example | awk '/Build ID/ { print $3 }') $(realpath example)"
    same "$(stat -c %a perf.data)" 600
}

@test "copied stacks become chains" {
    need_sampling
    program example -fomit-frame-pointer
    pt-capture -q -e cpu-clock:u --call-graph dwarf -F 1000 -o app.pt -- ./example 10000 >/dev/null
    same_rows app.pt example
    has "$(script_of -F ip,sym -i perf.data | cut -d' ' -f2 | xargs)" 'work main'
    same "$(pt-export --to folded perf.data)" "$(pt-export --to folded app.pt)"
    (($(wc -c <perf.data) < $(wc -c <app.pt) / 4))
}

@test "flow gives perf the exact count of each function, also of a selection" {
    example_flow 3 flow.pt
    same_rows flow.pt example
    pt-export --to perf-data --symbol mix -o mix.data flow.pt
    same "$(perf_rows sym -i mix.data)" "$(our_rows sym --symbol mix flow.pt)"
    # Its first instruction runs once for each call.
    same "$(script_of -F period,ip -i mix.data | head -1 | cut -d' ' -f1)" 15000
    run -0 --separate-stderr perf report --stdio -i perf.data
    [[ -z ${stderr-} ]]
}

@test "flow follows a process through exec" {
    example_flow 1 flow.pt
    pt-capture --emulate -- sh -c './example 1; exec ./example 2' | pt-aux-decode >shell.pt
    same_rows shell.pt example
}

@test "an address that is mapped anew names what was there then" {
    made m.pt <<END
event 1 pt trace
block 0x1100 3 0
flow 1 0 0 +10
at 200 10 10 0
map 0x1000 0x1000 /no/other
block 0x1100 5 0
flow 1 2 +10
END
    pt-export --to perf-data -o perf.data m.pt
    same "$(perf_rows dso -i perf.data | xargs)" 'app 6 other 5'
}

@test "synthesized samples keep their chains and branch stacks" {
    example_flow 3 flow.pt
    pt-aux-decode --itrace=i997igl8 -o samples.pt flow.pt.raw
    same_rows samples.pt example
    has "$(script_of -F ip,sym -i perf.data | cut -d' ' -f2 | xargs)" 'mix work main'
    same "$(script_of -G -F brstack -i perf.data | grep -oE '0x[0-9a-f]+/0x[0-9a-f]+' | cksum)" \
        "$(pt-script -G -F brstack samples.pt | grep -oE '0x[0-9a-f]+/0x[0-9a-f]+' | cksum)"
    has "$(perf report -b --stdio --sort symbol_from,symbol_to -i perf.data | xargs)" '[.] work [.] mix'
}

@test "timeless ETM, threads on several CPUs and BTS keep their rows" {
    need_shared
    need qemu-aarch64 qemu-x86_64 aarch64-linux-gnu-gcc
    aarch64-linux-gnu-gcc -O1 -static -o arm "$ROOT/tests/programs/example.c"
    program example
    mktrace --etm -o etm.data -- ./arm 3 >/dev/null
    mktrace --cpus 2 --slice 20000 -o cpus.data -- ./example 3 >/dev/null
    mktrace --bts -o bts.data -- ./example 3 >/dev/null
    for itrace in '' --itrace=i100i; do
        pt-aux-decode $itrace -o decoded.pt etm.data
        same_rows decoded.pt arm
    done
    for name in bts cpus; do
        pt-aux-decode -o decoded.pt "$name.data"
        same_rows decoded.pt example
    done
    same "$(our_rows cpu perf.data)" "$(our_rows cpu decoded.pt)"
}

@test "tracepoints keep their formats, and counters of a group become events" {
    printf '%s\n' 'name: tick' 'ID: 7' 'format:' $'\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;' '' \
        $'\tfield:int count;\toffset:4;\tsize:4;\tsigned:1;' '' 'print fmt: "n=%d", REC->count' >format
    made s.pt <<<$'event 1 test:tick format\nevent 2 faults\nsample 1 0x1310 1 raw 7,5\nsample 0 0x1210 40 counter 2,3'
    pt-export --to perf-data -o perf.data s.pt
    same "$(script_of -F period,event,trace -i perf.data 2>/dev/null | paste -sd,)" '1 test:tick: n=5,40 cycles:,3 faults:'
    has "$(pt-export --to perf-data s.pt | script_of -i -)" 'test:tick: n=5'
}

@test "equal process IDs of two recordings stay apart, and two kernels are refused" {
    stacks a.pt
    made b.pt <<<$'comm other\nmap 0x1000 0x1000 /no/other\nsample 0 0x1110 5'
    pt-export --to perf-data -o perf.data a.pt b.pt
    same "$(perf_rows comm,dso -i perf.data | paste -sd,)" 'app app 80,app lib.so 20,other other 5'

    need_shared
    run -1 pt-export --to perf-data -o perf.data "$SHARED"/data/perf-data/{autofdo/perf-vmlinux.data,simpleperf/perf_merge2.data}
    has "$output" 'export them one by one'
}

@test "names keep their bytes; loss, an empty selection and the longest chain are readable" {
    hostile h.pt
    pt-export --to perf-data -o perf.data h.pt
    same "$(our_rows comm,dso perf.data)" "$(our_rows comm,dso h.pt)"
    has "$(perf script -F comm -i perf.data)" $'</script><!--"\';\t\n\e[31m\xff,&amp'

    made s.pt <<<"sample 0 0x1310 9 chain $(yes 0x1210 | head -8190 | paste -sd,)"$'\nlost 4'
    run -0 pt-export --to perf-data -o perf.data s.pt
    has "$output" "lose their outer frames to perf's limit"
    same "$(perf_rows dso -i perf.data) $(stat_of lost perf.data)" 'app 9 4'
    pt-export --to perf-data --pid 1 -o perf.data s.pt
    has "$(perf script --show-mmap-events -i perf.data)" /no/app
}

@test "without room for its scratch file, it says so and leaves the output alone" {
    stacks s.pt
    TMPDIR=$PWD/none run -1 pt-export --to perf-data -o perf.data s.pt
    has "$output" TMPDIR
    [[ ! -e perf.data ]]
}

@test "other people's recordings keep every sample" {
    need_shared
    local count=0
    for file in "$SHARED"/data/perf-data/{quipper,linux-perf-data,autofdo}/*data*; do
        echo "$file"
        pt-export --to perf-data -o perf.data "$file" 2>/dev/null || continue
        same "x$(our_rows comm,pid,tid,cpu,dso perf.data 2>/dev/null)" "x$(our_rows comm,pid,tid,cpu,dso "$file" 2>/dev/null)"
        # perf is too old for some of the originals.
        script_of -G -F comm,tid,ip -i "$file" >expected 2>/dev/null || continue
        script_of -G -F comm,tid,ip -i perf.data | sort | diff - <(sort expected)
        count=$((count + 1))
    done
    ((count >= 25))
}
