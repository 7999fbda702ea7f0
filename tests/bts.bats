#!/usr/bin/env bats
# Intel BTS: against mktrace's truth, perf, and a model.
load common
load hardware

# Traces three threads into bts.data.
sorted() {
    need_shared
    need qemu-x86_64 x86_64-linux-gnu-gcc
    x86_64-linux-gnu-gcc -O1 -pthread -o sorter "$ROOT/tests/programs/sorter.c"
    mktrace --bts -o bts.data -- ./sorter 3 500 >/dev/null
}

@test "each thread has the truth's branches, and the instructions between them are filled in" {
    sorted
    decodes_to_truth bts.data 3
    same "$(stat_of instructions flow.pt) $(stat_of gaps flow.pt)" "$(awk '{ sum += $2 } END { print sum, 0 }' bts.data.truth)"
    pt-export --to folded flow.pt | grep ';work;fold;fold;fold'
}

@test "each branch has perf's source, target and kind" {
    need perf
    sorted
    perf script -i bts.data --itrace=b -F tid,ip,addr,flags |
        awk '$2 ~ /^(call|return|jcc|jmp)$/ && $NF != 0 { print $1, $2, $(NF - 2), $NF }' | sort -s -k1,1 >expected
    pt-aux-decode bts.data | pt-script --format tsv -F tid,flags,ip,addr |
        awk '$2 ~ /^(call|return|jcc|jmp)$/ { print $1, $2, $3, $4 }' | sort -s -k1,1 | cmp - expected
    (($(wc -l <expected) > 10000))
}

@test "without the program its branches still report, and a gap names it" {
    sorted
    pt-aux-decode bts.data | pt-report --format tsv --sort dso | cut -f2,3 >whole
    rm sorter
    pt-aux-decode bts.data >flow.pt
    pt-report --format tsv --sort dso flow.pt 2>notes | cut -f2,3 | diff - whole
    grep 'gap.*sorter' notes
}

@test "-j, pipes, shards and --tid change nothing" {
    sorted
    listing_ignores_jobs bts.data
    shards_add_up bts.data
    selections_agree bts.data --tid=4243
}

@test "user and kernel branches go to their own images" {
    model_decodes bts
    same "$(pt-report --format tsv --sort dso flow.pt | cut -f3 | sort | xargs)" '7f120000f800.bin dso ffffffff81000000.bin'
}

@test "--dump lists each record" {
    model_trace bts
    same "$(pt-aux-decode --dump raw.pt | awk '{ print $5, $6 }' | cksum)" \
        "$(od -An -v -w24 -tx8 trace.bin | awk '{ print $1, $2 }' | sed -E 's/\<0{16}/0/g; s/\<0*([1-9a-f])/0x\1/g' | cksum)"
}

@test "random programs give the instructions that ran, with the kernel, its ends, or only its returns" {
    unit bts_random whole
}

@test "splitting the trace anywhere, with watermarks and padding between, changes nothing" {
    unit bts_random split
}

@test "snapshots may overlap" {
    unit bts_random snapshots
}

@test "missing code leaves every branch, and other code is a gap that names it" {
    unit bts_random no_code
    unit bts_random other_code
}
