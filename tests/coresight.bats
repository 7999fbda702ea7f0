#!/usr/bin/env bats
# CoreSight: against mktrace's truth, OpenCSD, perf, and a model.
load common
load hardware

arm_sorter() {
    need aarch64-linux-gnu-gcc qemu-aarch64
    aarch64-linux-gnu-gcc -O1 -static -pthread -o sorter "$ROOT/tests/programs/sorter.c"
}

# sorted COUNT [MKTRACE OPTION]...: traces three threads into etm.data.
sorted() {
    need_shared
    arm_sorter
    mktrace --etm -o etm.data "${@:2}" -- ./sorter 3 "$1" >/dev/null
}

@test "a timeless per-thread trace equals the truth, and its times are marked as estimated" {
    sorted 3000
    decodes_to_truth etm.data
    same "$(stat_of gaps flow.pt)" 0
    run ! grep -v estimated <(pt-script --raw flow.pt | grep '^flow')
}

@test "a timed per-CPU trace with migration equals the truth" {
    sorted 3000 --cpus 2 --slice 20000
    decodes_to_truth etm.data
    same "$(stat_of gaps flow.pt)" 0
    pt-script --format tsv -F tid,time flow.pt | awk 'NR > 1 && $2 < last[$1] { exit 1 } { last[$1] = $2 }'
}

@test "each symbol has perf's count of instructions" {
    need perf
    sorted 300
    perf script -i etm.data --itrace=i1i -F ip,sym | awk '{ count[$2]++ } END { for (name in count) print name, count[name] }' |
        grep -E '^(compare|fold|work|main|msort)' | sort >expected
    pt-aux-decode etm.data | pt-report --format tsv --sort sym | awk -F'\t' '{ print $3, $2 }' |
        grep -E '^(compare|fold|work|main|msort)' | sort | diff - expected
    (($(wc -l <expected) >= 4))
}

@test "-j, pipes, shards, --tid, --cpu and --time change nothing" {
    local from to
    sorted 5000 --cpus 2 --slice 20000
    listing_ignores_jobs etm.data
    shards_add_up etm.data
    read -r from to < <(pt-aux-decode etm.data | pt-script --format tsv -F time | sed -n '100000p; 200000p' | xargs)
    selections_agree etm.data --tid=4243 --cpu=1 "--time=$from,$to"
}

@test "a deleted program is a gap that names it" {
    sorted 100
    rm sorter
    run -0 pt-report <(pt-aux-decode etm.data)
    [[ $output == *"no code: $PWD/sorter"* ]]
}

@test "a real program's trace has OpenCSD's count, and a tree" {
    arm_sorter
    trace trace.pt ./sorter 2 3000 >/dev/null
    pt-aux-decode trace.pt >flow.pt
    same "$(stat_of instructions flow.pt) $(stat_of gaps flow.pt)" "$(unit peer_count trace.pt) 0"
    pt-export --to folded flow.pt | grep ';main;work;fold;fold;fold'
}

@test "ETMv3, PTM, ETMv4 in frames and ETE without them decode to what ran" {
    local protocol
    for protocol in etm3 ptm etm4 ete; do
        model_decodes $protocol
    done
}

@test "simpleperf's layout decodes: ETE without frames, notes after the trace, and its own index" {
    unit mksimpleperf >truth
    pt-aux-decode simple.data >flow.pt
    same "$(stat_of instructions flow.pt) $(stat_of gaps flow.pt)" "$(<truth) 0"
}

@test "one long record without frames is split for threads and shards" {
    model_trace ete
    listing_ignores_jobs raw.pt
    shards_add_up raw.pt
}

@test "--dump lists every byte of ETE, and the sources in frames" {
    model_trace ete
    pt-aux-decode --dump raw.pt >packets
    same "$(cut -f3 packets | tr -d ' \n' | cksum)" "$(od -An -v -tx1 trace.bin | tr -d ' \n' | cksum)"
    same "$(cut -f4 packets | cut -d' ' -f1 | sort -u | xargs)" \
        'ADDRESS ATOMS CONTEXT EXCEPTION OTHER SYNC TIMESTAMP TRACE_INFO TRACE_ON'
    model_trace ptm
    pt-aux-decode --dump raw.pt >packets
    same "$(grep -o 'SOURCE.*' packets | xargs)" 'SOURCE 0x10 SOURCE 0x11'
    grep -q ATOM packets
}

@test "a trace without a sync point says why nothing came of it" {
    head -c 1000 /dev/zero | tr '\0' '\367' >trace.bin
    pt-capture -i trace.bin --raw cs_etm --unformatted -o raw.pt
    run -0 pt-aux-decode -o flow.pt raw.pt
    [[ $output == *"nothing was decoded: 1000 bytes of trace have no sync point"* ]]
}

@test "random programs decode as OpenCSD's full decoder does: A64, A32, T32, every atom format, speculation" {
    unit etm_random opencsd
    unit etm_random atoms
}

@test "what OpenCSD 1.3.3 cannot read decodes too: commits in cycle counts, exceptions after a stacked return" {
    unit etm_random newer
}

@test "random programs in ETMv3 and PTM decode to what ran, in the right thread" {
    unit etm_random etm3
    unit etm_random ptm
}

@test "splitting the trace anywhere, with watermarks between, changes nothing" {
    unit etm_random split
}

@test "units that share frames come out in time order" {
    unit etm_random frames
}

@test "decoding starts afresh at each record, and at a barrier" {
    unit etm_random records
    unit etm_cases frames
}

@test "a context packet applies from where it stands, in CONTEXTIDR_EL1 or EL2" {
    unit etm_cases threads
}

@test "timestamps are used only if they are the kernel's" {
    unit etm_cases times
}

@test "an overflow, a bad packet, missing code and lost data are gaps, and decoding resumes" {
    unit etm_cases resumes
}

@test "code that disagrees with the trace is a gap that names it" {
    unit etm_cases disagrees
}

@test "Q elements and data trace are gaps, not guesses" {
    unit etm_cases refuses
}

@test "what is never committed never ran" {
    unit etm_cases speculates
}
