#!/usr/bin/env bats
# pt-sort, and the ordering that it shares with pt-script. `pt-script --raw` lists records as they come.
load common

# samples COUNT FIRST STEP DISORDER [watermarks]
samples() {
    unit order samples "$@"
}

# listed [FILE]: the time and address of each sample, in the stream's own order.
listed() {
    pt-script --raw "$@" | sed -n 's/^sample .* time=\([^ ]*\) .* ip=\([^ ]*\) .*/\1 \2/p'
}

by_time() {
    sort -s -n -k1,1
}

@test "the order is that of a stable sort, in memory and through a scratch file" {
    samples 30000 1000 1 5000 >in.pt
    listed in.pt | by_time >expected
    same "$(wc -l <expected)" 30000
    pt-sort in.pt | listed | cmp - expected
    mkdir scratch
    TMPDIR=scratch pt-sort --memory 1M in.pt | listed | cmp - expected
    rmdir scratch
}

@test "side-band comes first at equal times" {
    samples 3 1000 0 1 | pt-sort | pt-script --raw >listing
    same "$(grep -o '^comm\|^sample' listing | xargs)" 'comm sample sample sample'
}

@test "watermarks spare the scratch file, by file and by pipe" {
    samples 60000 1000 1 500 watermarks >in.pt
    listed in.pt | by_time >expected
    TMPDIR=missing pt-sort --memory 1M in.pt | listed | cmp - expected
    TMPDIR=missing pt-sort --memory 1M < <(cat in.pt) | listed | cmp - expected
}

@test "sorted output has watermarks of its own, and sorting it again changes nothing" {
    samples 60000 1000 1 100000 | pt-sort >once.pt
    TMPDIR=missing pt-sort --memory 1M once.pt | cmp - once.pt
    unit order flow-stream | pt-sort >once.pt
    pt-sort once.pt | cmp - once.pt
}

@test "records come out while the pipe is still open" {
    samples 6000 1000 1 5 watermarks >in.pt
    mkfifo pipe
    pt-sort -o out.pt pipe 2>log 3>&- &
    exec {fd}>pipe
    head -c -100 in.pt >&"$fd"
    for _ in {1..1200}; do
        [[ ! -s out.pt ]] || break
        sleep 0.05
    done
    [[ -s out.pt ]]
    tail -c 100 in.pt >&"$fd"
    exec {fd}>&-
    wait $!
    same "$(stat_of samples out.pt)" 6000
}

@test "a scratch file that cannot be made is an error with the remedy" {
    samples 30000 1000 1 5000 >in.pt
    echo old >out.pt
    run -1 env TMPDIR=missing pt-sort --memory 1M -o out.pt in.pt
    [[ $output == *'set TMPDIR'* ]]
    same "$(<out.pt)" old
}

@test "ten times --memory is sorted within it" {
    if sanitized; then skip "the sanitizer has memory of its own"; fi
    need /usr/bin/time
    samples 2300000 1000 1 100000000 | /usr/bin/time -f %M -o peak pt-sort --memory 24M | stat_of samples >count
    same "$(<count)" 2300000
    (($(<peak) <= 24 * 1024))
}

@test "several inputs merge, named or concatenated, and keep their processes apart" {
    samples 200 1000 10 1 watermarks >a.pt
    samples 200 1005 10 1 watermarks >b.pt
    cat a.pt b.pt >both.pt
    listed both.pt | by_time >expected
    pt-sort a.pt b.pt | listed | cmp - expected
    pt-sort both.pt | listed | cmp - expected
    pt-sort < <(cat both.pt) | listed | cmp - expected
    # Each names its process 1 after its first time.
    same "$(pt-sort <(samples 2 1000 10 1) <(samples 2 1005 10 1) | pt-script -F comm | xargs)" '1000 1005 1000 1005'
}

@test "long concatenated streams merge from a file; a pipe that cannot says so and loses nothing" {
    samples 20000 1000 10 1 watermarks >a.pt
    cat a.pt <(samples 20000 1005 10 1 watermarks) >both.pt
    pt-sort --memory 1M both.pt | listed | cmp - <(listed both.pt | by_time)
    run -1 pt-sort --memory 1M -o out.pt < <(cat both.pt)
    [[ $output == *'name them as files'* ]]
    same "$(stat_of samples out.pt)" 40000
}

@test "the sorter is stable for any sizes, disorder and memory" {
    unit order sorter
}

@test "flow is split only where threads interleave, and every branch keeps its target and time" {
    unit order flow
}

@test "sorting a trace, before or after decoding, changes no report" {
    need_shared
    need qemu-x86_64
    program sorter
    mktrace --cpus 2 --cyc --slice 20000 -o trace.data -- ./sorter 3 1000 >/dev/null
    report() {
        pt-report --format tsv --sort tid,sym
    }
    pt-aux-decode trace.data | report >expected
    pt-aux-decode trace.data | pt-sort | report | cmp - expected
    pt-sort trace.data | pt-aux-decode | report | cmp - expected
    pt-aux-decode trace.data | pt-sort | pt-script --format tsv -F time | tail -n +2 >listing
    sort -c -n listing
    (($(wc -l <listing) >= $(awk '{ sum += $3 } END { print sum }' trace.data.truth)))
}

@test "a late copy of a file overtakes the samples that are waiting" {
    unit order late_file
}

@test "usage errors" {
    run -2 pt-sort --memory lots
    run -2 pt-sort --memory 1K
    run -2 pt-sort - -
}
