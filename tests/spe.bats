#!/usr/bin/env bats
# Arm SPE: against what the records were made from, and perf reading the same file.
load common

# sampled KIND: writes spe.data, its truth, and its samples in spe.pt.
sampled() {
    unit mkspe "$1" >spe.data 2>truth
    pt-aux-decode spe.data >spe.pt
}

equals_truth() {
    pt-script --format tsv -F ip,addr,trace spe.pt | tail -n +2 |
        sed -E 's/\top=([a-z]+) latency=([0-9]+) .*/\t\1\t\2/; s/\t\t/\t0\t/' | diff - <(cut -f1-4 truth)
}

# total KEY VALUE [OPTION]...: the weight of one row.
total() {
    pt-report --format tsv --sort "$1" "${@:3}" spe.pt | awk -F'\t' -v value="$2" '$3 == value { print $2 }'
}

@test "each record is a sample with its address, data address or target, operation and latency" {
    sampled timed
    same "$(stat_of samples spe.pt) $(stat_of gaps spe.pt)" '2000 0'
    equals_truth
}

@test "without timestamps the samples keep their order and their mapping, and are marked" {
    sampled timeless
    equals_truth
    same "$(pt-sort spe.pt | pt-report --format tsv --sort comm,dso | tail -n +2 | cut -f3,4)" $'sampled\tprogram'
    same "$(pt-script --raw spe.pt | grep '^sample' | grep -c estimated)" 2000
}

@test "fields work in --sort and --weight, and a sample's period is the event's" {
    sampled timed
    same "$(total op load --weight latency)" "$(awk '$3 == "load" { sum += $4 } END { print sum }' truth)"
    same "$(total op branch)" "$(($(grep -c branch truth) * 4096))"
    same "$(total cache memory)" "$(awk '$5 >= 512 { sum += 4096 } END { print sum }' truth)"
    same "$(total tlb miss)" "$(awk '$5 % 64 >= 32 { sum += 4096 } END { print sum }' truth)"
}

@test "threads, times, addresses and latencies are perf's" {
    need perf
    sampled timed
    perf script -i spe.data --itrace=i1i --ns -F tid,time,addr,weight,ip |
        awk '{ print $1, $2, $5, $3, $4 }' | tr -d : >expected
    # perf has no target in its samples.
    pt-script --format tsv -F tid,time,ip,trace spe.pt | tail -n +2 |
        sed -E 's/op=.* latency=([0-9]+) .* data_address=0x([0-9a-f]+) .*/\2 \1/' | tr '\t' ' ' | diff - expected
    same "$(wc -l <expected)" 2000
}

@test "misses are those that perf makes events of" {
    local pair
    need perf
    sampled timed
    perf script -i spe.data -F event,ip >events
    for pair in l1d-miss:l1_miss llc-miss:llc_miss tlb-miss:tlb_miss branch-miss:branch_miss; do
        same "$(total "${pair#*:}" 1)" "$(($(grep -c " ${pair%:*}:" events) * 4096))"
    done
}

@test "a damaged record is a gap, a cut one is dropped, and the others are kept" {
    sampled damaged
    same "$(stat_of gaps spe.pt)" 4
    equals_truth
}

@test "bare records decode too, and --time selects among them" {
    unit mkspe raw >trace.bin 2>truth
    pt-capture -i trace.bin --raw arm_spe --counter-rate 1000000 -o raw.pt
    pt-aux-decode raw.pt >spe.pt
    equals_truth
    same "$(pt-aux-decode --time 1.0001,1.0501 raw.pt | stat_of samples)" 100
}

@test "--dump lists the packets" {
    sampled timed
    pt-aux-decode --dump spe.data | cut -f4 >packets
    sed -n 's/^ADDRESS 0 0x8000000000//p' packets | diff - <(cut -f1 truth)
    same "$(grep -c '^TIMESTAMP' packets) $(grep -c 'BAD\|UNKNOWN' packets)" '2000 0'
}
