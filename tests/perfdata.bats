#!/usr/bin/env bats
# The one reader: perf.data in all its forms, and what it says about other input.
load common

# record FILE [OPTION]...: perf's own recording of two busy threads.
record() {
    need perf
    need_sampling
    program sorter
    # Recent kernels refuse perf's call chains to other users unless it leaves the kernel's out.
    ((EUID == 0)) || set -- "$@" --user-callchains
    perf record -q -N --no-bpf-event -e cpu-clock -F 2000 -o "$@" -- sh -c './sorter 2 300000 >/dev/null'
}

perf_samples() {
    perf script -i "$1" -G -F tid,time,ip --ns | awk '{ print $1, $2, $3 }' | sort
}

our_samples() {
    pt-script -G -F tid,time,ip --ns "$@" | awk '{ print $1, $2, $3 }' | sort
}

# set_word FILE OFFSET VALUE: overwrites a byte, and the seven after it with zeros.
set_word() {
    printf '%b\0\0\0\0\0\0\0' "\\x$3" | dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}

@test "every shared recording gives its count, by file and by pipe" {
    need_shared
    local file count note expected_status
    while IFS=$'\t' read -r file count _ note; do
        echo "$file"
        expected_status=0
        [[ $note != *stray* && $note != *stderr* ]] || expected_status=1
        run "-$expected_status" --separate-stderr stat_of samples "$SHARED/data/perf-data/$file"
        same "$output" "$count"
        run "-$expected_status" --separate-stderr stat_of samples < <(cat "$SHARED/data/perf-data/$file")
        same "$output" "$count"
    done < <(tail -n +2 "$SHARED/data/perf-data/expected.tsv")
    [[ -n $expected_status ]]
}

@test "old recordings without rounds give perf's threads, events and files" {
    need_shared
    need perf
    local name file
    for name in forkexit-3.8 remmap-3.2 i686-3.4 armv7-3.4 piped.hw_and_sw-3.4 piped.lost_samples-4.4; do
        file=$SHARED/data/perf-data/quipper/perf.data.$name
        same "$(pt-script -G -F comm,tid,event,ip,dso "$file" | tr -d ' ' | sort)" \
            "$(perf script -f -i "$file" -G -F comm,tid,event,ip,dso 2>/dev/null | tr -d ' ' | sort)"
    done
}

@test "a hybrid CPU's recording keeps the event of each kind of core" {
    need_shared
    run -0 pt-script --raw "$SHARED/data/perf-data/quipper/perf.data.hybrid_topology"
    [[ $output == *'name="cpu_core/cycles'*'name="cpu_atom/cycles'* ]]
}

@test "real Intel PT keeps every byte that the kernel announced" {
    need_shared
    need perf
    local file=$SHARED/data/intel-pt/perf.data.intel_pt-4.14 sizes
    sizes=$(perf report -f -D -i "$file" 2>/dev/null | grep -ao 'RECORD_AUX .* size: 0x[0-9a-f]*' | sed 's/.* //')
    same "$(stat_of undecoded_bytes "$file")" $((${sizes//$'\n'/+}))
}

@test "perf's file is read from a file, a pipe and a redirection" {
    record perf.data -g
    perf_samples perf.data >expected
    same "$(our_samples perf.data)" "$(<expected)"
    same "$(our_samples < <(cat perf.data))" "$(<expected)"
    same "$(our_samples - <perf.data)" "$(<expected)"
}

@test "perf's pipe form is read from a file and a pipe" {
    record - >perf.data
    perf_samples perf.data >expected
    same "$(our_samples perf.data)" "$(<expected)"
    same "$(our_samples < <(cat perf.data))" "$(<expected)"
}

@test "perf record -z is read, with stack copies" {
    record perf.data -z --call-graph dwarf,16384
    same "$(our_samples perf.data)" "$(perf_samples perf.data)"
}

@test "the folder of perf record --threads is read whole" {
    record perf.data --threads
    same "$(our_samples perf.data)" "$(perf_samples perf.data)"
    run -1 pt-report --stats perf.data/data
    [[ $output == *'name the folder'* ]]
}

@test "the folder of perf record --kcore tells where the kernel's code is" {
    mkdir -p perf.data/kcore_dir
    unit perfdata write sideband >perf.data/data
    run -0 pt-script --raw perf.data
    [[ $output == *"key=\"kcore\" value=\"$(pwd -P)/perf.data/kcore_dir\""* ]]
}

@test "a group's counters give what they gained, as in perf" {
    need perf
    need_sampling
    program sorter
    perf record -q -N --no-bpf-event --per-thread -T -e '{cpu-clock,page-faults}:S' -o perf.data -- ./sorter 1 300000 >/dev/null
    same "$(pt-script -F event,period perf.data | awk '$1 { print $1, $2 }' | sort)" \
        "$(perf script -i perf.data -F event,period | awk '{ print $1, $2 }' | sort)"
}

@test "mappings get the build IDs from the end of the file" {
    record perf.data
    need readelf
    pt-script --raw perf.data >listing
    grep "^map .*build_id=$(readelf -n sorter | awk '/Build ID/ { print $3 }') .*/sorter" listing
}

@test "tracepoints get their names and formats, in both forms" {
    need perf
    need_root
    perf record -q -N --no-bpf-event -e sched:sched_process_exec -o perf.data -- true || skip "perf cannot record tracepoints"
    perf record -q -N --no-bpf-event -e sched:sched_process_exec -o - -- true >pipe.data
    for file in perf.data pipe.data; do
        run -0 pt-script "$file"
        [[ $output == *sched:sched_process_exec:*filename=*true* ]]
    done
}

@test "a file that perf never finished gives all its samples, and status 1" {
    record perf.data
    count=$(perf_samples perf.data | wc -l)
    read -r offset size < <(od -An -tu8 -j40 -N16 perf.data)
    head -c $((offset + size)) perf.data >cut.data
    run -1 --separate-stderr stat_of samples cut.data
    same "$output" "$count"
    set_word cut.data 48 00
    run -1 --separate-stderr stat_of samples cut.data
    same "$output" "$count"
    # shellcheck disable=SC2154 # run sets it
    [[ $stderr == *'never finished'* ]]
}

@test "damage makes every later stage fail too" {
    unit perfdata write sideband | head -c -3 >cut.data
    run -1 pt-sort -o sorted.pt cut.data
    [[ $output == *'cut.data is damaged: it is cut short'* ]]
    run -1 pt-report --stats sorted.pt
    [[ $output == *$'samples\t1\n'* && $output == *'an earlier stage'* ]]
}

@test "two imports of one file are the same, and another file has another ID" {
    unit perfdata write layouts >a.data
    unit perfdata write sideband >b.data
    cmp <(pt-sort a.data) <(pt-sort < <(cat a.data))
    [[ $(pt-script --raw a.data | grep ^header) != "$(pt-script --raw b.data | grep ^header)" ]]
}

@test "input that is no recording is refused with the reason" {
    : >empty
    echo 'some text that is long enough' >text
    mkdir folder
    printf '2ELIFREP\0\0\0\0\0\0\0\150' >swapped
    printf 'PERFFILE\0\0\0\0\0\0\0\150' >old-swapped
    printf 'PERFILE2h' >short
    for pair in empty:empty text:neither folder:'a folder' swapped:big-endian old-swapped:big-endian \
        short:'cut short' missing:'No such file'; do
        run -1 pt-sort -o out.pt "${pair%:*}"
        [[ $output == "pt-sort: cannot read ${pair%:*}: "*"${pair#*:}"* && ! -e out.pt ]]
    done
}

@test "an input is never also the output" {
    unit perfdata write sideband >perf.data
    cp perf.data copy
    run -1 pt-sort -o ./perf.data perf.data
    [[ $output == *'also the output'* ]]
    cmp perf.data copy
}

@test "a later file that is no recording does not cost the others" {
    unit perfdata write sideband >perf.data
    echo text >text
    run -1 --separate-stderr stat_of samples perf.data text perf.data
    same "$output" 2
}

@test "any size of attr is read, and unknown records are skipped" {
    unit perfdata newer_writers
}

@test "the old magic and the old header are read" {
    unit perfdata old_magic
}

@test "both kinds of compressed record are read, split anywhere" {
    unit perfdata compression
}

@test "decompression stops at its limit" {
    run -0 unit perfdata bomb
    [[ $output == *'limit of 4096 times'* ]]
}

@test "events with different layouts give every field" {
    unit perfdata layouts
}

@test "deferred call chains are joined" {
    unit perfdata deferred_chains
}

@test "kernel, module, anonymous and data mappings, late build IDs, pokes and loss" {
    unit perfdata sideband
}

@test "side-band precedes what needs it, without rounds, sample IDs or times" {
    unit perfdata causal_order
}

@test "a file cut at any byte gives its whole records and never passes for whole" {
    unit perfdata cuts 2>log
}

@test "changed bytes give only well-formed records" {
    unit perfdata mutations 2>log
    unit perfdata_trace mutations 2>log
}

@test "trace loses its padding and is cut at AUX records" {
    unit perfdata_trace pieces
}

@test "side-band without times keeps its place between pieces of trace" {
    unit perfdata_trace untimed_sideband
}

@test "a long snapshot is flagged and continued" {
    unit perfdata_trace long_snapshot
}

@test "trace that is cut short is kept" {
    unit perfdata_trace cut_chunk
}

@test "CoreSight units of each header version, with the kernel's trace IDs" {
    unit perfdata_trace coresight
}
