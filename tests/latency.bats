#!/usr/bin/env bats
# pt-report --latency
load common

setup_file() {
    need qemu-x86_64
    cd "$BATS_FILE_TMPDIR" || return
    program slowcall
    trace trace.pt ./slowcall
    pt-aux-decode -o flow.pt trace.pt
    export FLOW=$PWD/flow.pt
}

# figure SYMBOL FILTER [ARGUMENT]...: a jq filter on the symbol's row, by default from $FLOW.
figure() {
    (($# > 2)) || set -- "$@" "$FLOW"
    pt-report --latency --format json "${@:3}" | jq -cr --arg name "$1" ".[] | select(.sym == \$name) | $2"
}

@test "calls are counted exactly" {
    same "$(figure handle '[.calls, .cut]')" '[1000,0]'
    same "$(figure step .calls)" 3000
    same "$(figure stall .calls)" 1
    same "$(figure fibonacci .calls)" 177
}

@test "one slow call among a thousand is found, and --time selects it" {
    same "$(figure handle '.min == .median and .median == .p99 and .max > 100 * .p99')" true
    period=$(figure handle .slowest_time)
    same "$(figure stall '.calls + .cut' --time "$period" "$FLOW")" 1
    (($(stat_of instructions --time "$period" "$FLOW") < $(figure handle '.max + 100 * .median')))

    run -0 pt-report --latency --symbol handle "$FLOW"
    [[ $output == *'resolution is 1'* && $output == *' 999  ########'* && $output == *" 1  #"$'\n'* ]]
    same "$(grep -A1 Slowest <<<"$output" | awk 'END { print $NF }')" "$period"
}

@test "self and total add up, and a recursive call counts once" {
    for name in handle step fibonacci; do
        same "$(figure $name .self)" "$(stat_of instructions --symbol $name "$FLOW")"
    done
    same "$(figure handle .total)" "$(stat_of instructions --symbol handle,step,stall "$FLOW")"
    same "$(figure fibonacci '.total == .max and .total == .self')" true
}

@test "calls cut by the trace's edge are counted apart" {
    same "$(figure _start '[.calls, .cut, .max]' --dso slowcall "$FLOW")" '[0,1,null]'
    until=$(figure stall '.slowest_time | split(",")[0]')
    same "$(figure main '[.calls, .cut]' --time ",$until" "$FLOW")" '[0,1]'
}

@test "a call includes the function that it ends by jumping to" {
    program unwinding -O2
    pt-capture --emulate -- ./unwinding tail | pt-aux-decode -o flow.pt
    same "$(figure tail_first '[.calls, .total - .self]' flow.pt)" "$(figure tail_last '[.calls, .total]' flow.pt)"
    same "$(figure even .calls flow.pt)" $((20 * 501))
}

@test "tsv has the figures of json" {
    same "$(pt-report --latency --symbol handle --format tsv "$FLOW")" \
        "$(figure handle '(keys_unsorted | @tsv), ([.[]] | @tsv)')"
}

@test "samples are refused with the remedy" {
    pt-aux-decode --itrace=i1000i -o samples.pt "$BATS_FILE_TMPDIR/trace.pt"
    run -1 pt-report --latency samples.pt
    [[ $output == *'no flow'*--emulate* ]]
}

@test "a timed trace gives nanoseconds and its resolution; gaps cut calls" {
    need_shared
    need qemu-x86_64
    mktrace --cyc -o timed.data -- "$BATS_FILE_TMPDIR/slowcall"
    pt-aux-decode -o timed.pt timed.data
    same "$(figure handle '[.calls, .unit, .resolution > 0, .max > 100 * .p99]' timed.pt)" '[1000,"ns",true,true]'
    pt-report --latency timed.pt | grep "resolution of the trace's clock is about"

    mktrace --overflow -o gaps.data -- "$BATS_FILE_TMPDIR/slowcall"
    pt-aux-decode -o gaps.pt gaps.data
    same "$(figure step '.cut > 0 and .calls < 3000 and .calls + .cut >= 3000' gaps.pt)" true
}
