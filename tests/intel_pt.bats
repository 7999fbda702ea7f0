#!/usr/bin/env bats
# Intel PT: against mktrace's truth, perf and libipt.
load common
load hardware

# sorted FILE [MKTRACE OPTION]...: traces three threads.
sorted() {
    need_shared
    need qemu-x86_64
    program sorter
    mktrace -o "$@" -- ./sorter 3 3000 >/dev/null
}

# equals_truth [MKTRACE OPTION]...
equals_truth() {
    sorted trace.data "$@"
    decodes_to_truth trace.data
    same "$(stat_of gaps flow.pt)" "$(pt-aux-decode --dump trace.data | grep -c OVF)"
}

@test "a per-thread trace equals the truth" {
    equals_truth
    same "$(stat_of gaps flow.pt)" 0
}

@test "a per-CPU trace with migration equals the truth" {
    equals_truth --cpus 2 --slice 20000
}

@test "a trace with CYC packets equals the truth" {
    equals_truth --cpus 3 --cyc
}

@test "a trace without return compression equals the truth" {
    equals_truth --noretcomp
}

@test "each overflow is one gap, and nothing else is lost" {
    need perf
    equals_truth --overflow
    same "$(stat_of gaps flow.pt)" "$(perf report -D -i trace.data 2>/dev/null | grep -c ' OVF$')"
    (($(stat_of gaps flow.pt) > 3))
}

@test "each symbol that perf names has perf's count of instructions" {
    need_shared
    need perf qemu-x86_64
    program sorter -static
    mktrace -o trace.data --cpus 2 -- ./sorter 2 300 >/dev/null
    # perf stretches _init, which has no size, over the PLT stubs after it.
    perf script -i trace.data --itrace=i1i -F ip,sym | awk '$2 != "[unknown]" && $2 != "_init" { count[$2]++ }
        END { for (name in count) print name, count[name] }' | sort >perf.txt
    pt-aux-decode trace.data | pt-report --format tsv --sort sym | awk -F'\t' '{ print $3, $2 }' | sort >ours.txt
    (($(wc -l <perf.txt) > 50))
    run -0 comm -23 perf.txt ours.txt
    [[ -z $output ]]
}

@test "listings and reports are the same for any -j, and from a file or a pipe" {
    sorted trace.data --cpus 2 --cyc --slice 100000
    pt-aux-decode -j1 trace.data >one.pt
    pt-capture -i trace.data | pt-aux-decode -j5 >five.pt
    same "$(pt-script five.pt | cksum)" "$(pt-script one.pt | cksum)"
    same "$(pt-report -g five.pt)" "$(pt-report -g one.pt)"
}

@test "decoding twice equals decoding once" {
    sorted trace.data
    pt-aux-decode trace.data >once.pt
    same "$(pt-aux-decode once.pt | pt-script --raw | cksum)" "$(pt-script --raw once.pt | cksum)"
}

@test "--tid and --time in the decoder give what they give in the report" {
    local from to selection
    sorted trace.data --cpus 2 --slice 100000
    pt-aux-decode trace.data >flow.pt
    read -r from to < <(pt-script --format tsv -F time flow.pt | sed -n '100000p; 200000p' | xargs)
    for selection in --tid=4243 "--time=$from,$to"; do
        same "$(pt-aux-decode "$selection" trace.data | pt-report --format tsv)" \
            "$(pt-report --format tsv "$selection" flow.pt)"
    done
}

@test "trace that a selection cannot hold is not decoded" {
    local selection
    sorted trace.data --cpus 2 --slice 100000
    pt-aux-decode trace.data | pt-script --raw | grep -c ^paths
    for selection in --tid=1 --pid=1 --cpu=7 '--time=5000,'; do
        run -1 grep -c ^paths <(pt-aux-decode "$selection" trace.data | pt-script --raw)
    done
}

@test "a deleted program is a gap that names it, and its libraries still decode" {
    sorted trace.data
    rm sorter
    pt-aux-decode trace.data >flow.pt
    (($(stat_of gaps flow.pt) > 0 && $(stat_of instructions flow.pt) > 100000))
    run -0 pt-report flow.pt
    [[ $output == *sorter* ]]
}

@test "real traces without their code read in both forms, with only missing-code gaps" {
    local file
    need_shared
    for file in "$SHARED"/data/intel-pt/perf.data*; do
        pt-aux-decode "$file" >flow.pt
        same "$(pt-script --raw flow.pt | grep -w gap | grep -o 'reason=[0-9]*' | sort -u)" reason=3
    done
}

@test "--dump finds the packets that perf finds in a real trace" {
    need_shared
    pt-aux-decode --dump "$SHARED"/data/intel-pt/perf.data.intel_pt-4.14 | cut -f4 | cut -d' ' -f1 >names
    same "$(grep -cx PSB names) $(grep -cx TNT names) $(grep -cx TIP names)" "10 69516 12039"
}

@test "random programs decode as libipt decodes them: long TNT, deferred TIPs, modes, interrupts, TSX" {
    unit ipt_random libipt
}

@test "splitting the trace anywhere, with watermarks between, changes nothing" {
    unit ipt_random split
}

@test "snapshots may overlap, and start inside a packet" {
    unit ipt_random overlap
    unit ipt_random snapshot
}

@test "threads that migrate come out in their own order" {
    unit ipt_random migrate
}

@test "the published errata are handled" {
    unit ipt_cases bdm70 bdm64 skd007 skd010 skd022 skl014 apl11 apl12
}

@test "address filters end blocks at the right branch" {
    unit ipt_cases filter
}

@test "missing code, a mismatch, lost data and a bad packet are gaps, and decoding resumes" {
    unit ipt_cases missing_file mismatch lost_data bad_packet
}

@test "a jump to itself ends in a gap" {
    unit ipt_cases endless
}

@test "packets that say nothing about flow are passed over" {
    unit ipt_cases other_packets
}

@test "code follows mappings in mid-trace, reuse, fork, exec and text pokes" {
    unit ipt_cases address_reused mapping_after_timestamp mapped_twice fork_and_exec text_poke
}

@test "time never runs backwards with CYC and MTC" {
    unit ipt_cases time_is_monotonic
}
