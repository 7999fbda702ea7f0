#!/usr/bin/env bats
# Sizes, counts and depths at and past their limits, under caps on memory and CPU time.
load common
load report

MIB=$((1024 * 1024))

# capped MEBIBYTES COMMAND...: the sanitizers reserve more than any cap, so they get only the one on time.
capped() (
    ulimit -t 30
    sanitized || ulimit -d $(($1 * 1024))
    "${@:2}"
)

@test "frames of the largest size are read and passed on in the memory of a few" {
    unit mkframes 12 $((64 * MIB)) $((64 * MIB)) >large.pt
    same "$(capped 128 pt-script --raw large.pt | grep -c 28673)" 12
    capped 128 pt-report --stats large.pt
    for tool in pt-aux-decode pt-jit-inject pt-sort pt-symbolize; do
        same "$(capped 400 "$tool" large.pt | pt-script --raw | grep -c 28673)" 12
    done
}

@test "a larger frame is refused by its limit" {
    for claimed in $((64 * MIB + 8)) 0xfffffff8; do
        unit mkframes 1 64 "$claimed" >large.pt
        run -1 capped 32 pt-report --stats large.pt
        has "$output" 'limit of 64 MiB'
    done
}

@test "a frame is never unpacked beyond the size that it gives" {
    unit mkframes 200 $((200 * MIB)) 4096 >bomb.pt
    run -1 capped 32 pt-report --stats bomb.pt
    has "$output" 'cannot be decompressed'
}

@test "no length or count in a perf.data asks for more memory than the file justifies" {
    run -0 capped 128 unit perfdata bomb
    has "$output" 'limit of 4096 times'
    capped 128 unit perfdata mutations
    capped 128 unit perfdata cuts
}

@test "a stack of a million calls is followed, and a deeper one is refused" {
    calls() {
        { echo 'event 1 pt trace' && echo 'block 0x1200 3 2' && yes "flow 1$(printf ' 1%.0s' {1..1000})" |
            head -n "$1" || true; } | made "$1.pt"
    }
    calls 1000
    capped 400 pt-report --latency 1000.pt | grep -w work
    same "$(capped 400 pt-export --to folded 1000.pt | awk '{ sum += $NF } END { print sum }')" 3000000
    calls 1100
    run -1 capped 400 pt-report -g 1100.pt
    has "$output" 'more than 1048576 frames deep'
}
