#!/usr/bin/env bats
# Work that is spread over processes and machines.
load common
load examples

setup_file() {
    make_examples
}

setup() {
    set -o pipefail
    cd "$BATS_TEST_TMPDIR" || return
    use_examples
    pt-report --format tsv flow.pt >whole.tsv
}

@test "shards from GNU parallel add up to the whole, and each has a part" {
    need parallel
    PARALLEL_HOME=$PWD parallel --will-cite 'pt-aux-decode -j1 --shard {}/3 trace.pt | pt-symbolize -z' ::: 1 2 3 >all.pt
    pt-report --format tsv all.pt | diff - whole.tsv
    same "$(pt-script --raw all.pt | awk '$1 == "header" { n++ } $1 == "flow" { seen[n] } END { for (k in seen) c++; print c }')" 3
}

@test "a missing or repeated shard is an error that names it" {
    local k
    for k in 1 2 3; do
        pt-aux-decode --shard "$k/3" -o "$k.pt" trace.pt
    done
    run -1 pt-report 1.pt 3.pt
    [[ $output == *"shard 2/3 is missing"* ]]
    run -1 pt-report 1.pt 2.pt 2.pt 3.pt
    [[ $output == *"shard 2/3 is repeated"* ]]
}

@test "ordinary samples are counted once over all shards" {
    same "$(for k in 1 2; do pt-aux-decode --shard "$k/2" app.pt; done | stat_of samples)" "$(stat_of samples app.pt)"
}

@test "trees need the shards merged in time order, and then equal the whole" {
    pt-aux-decode --shard 1/2 -o 1.pt trace.pt
    pt-aux-decode --shard 2/2 -o 2.pt trace.pt
    run -1 pt-report -g 1.pt 2.pt
    [[ $output == *pt-sort* ]]
    same "$(pt-sort 1.pt 2.pt | pt-export --to folded)" "$(pt-export --to folded flow.pt)"
}

@test "the Makefile of pt-tools(7) gives the whole, and a failed shard leaves no file" {
    sed -n '/^\.\\" not run: a Makefile/,/^\.EE/{/^\./d; s/\\-/-/g; s/\\&//; s/\\e/\\/g; p}' "$ROOT/man/pt-tools.7" >Makefile
    make -s -j4 report.tsv
    diff report.tsv whole.tsv
    rm report.tsv shard*.pt
    truncate -s -100 trace.pt
    run -2 make -s -k -j4 report.tsv
    run -2 ls shard*.pt report.tsv
}

@test "symbolized streams from two machines make one report, though their processes share a number" {
    need unshare
    unshare -rupf --mount-proc true || skip "needs namespaces"
    local host
    program sorter
    for host in 'one ./program 3' 'two ./sorter 1 500'; do
        # shellcheck disable=SC2016,SC2086
        unshare -rupf --mount-proc sh -c 'hostname "$0"; pt-capture --emulate -o "$0.raw" -- "$@"' $host >/dev/null
        pt-aux-decode "${host%% *}.raw" | pt-symbolize -z -o "${host%% *}.pt"
    done
    rm program sorter
    pt-sort one.pt two.pt | pt-report --format tsv --sort host,pid,sym >both.tsv
    same "$(awk -F'\t' '$5 == "mix" { print $3 } $5 == "fold" { print $3 }' both.tsv | sort | xargs)" 'one two'
    same "$(tail -n +2 both.tsv | cut -f4 | sort -u | wc -l)" 1
    same "$(stat_of instructions one.pt two.pt)" "$(($(stat_of instructions one.pt) + $(stat_of instructions two.pt)))"
}
