#!/usr/bin/env bats
# pt-export: the command line, and the formats that are made of stacks.
load common
load report
load export

FLAMEGRAPH_PL=/usr/share/perl5/Devel/NYTProf/flamegraph.pl

flamegraph_pl() {
    perl "$FLAMEGRAPH_PL" --minwidth 0 "$@"
}

need_flamegraph_pl() {
    [[ -e $FLAMEGRAPH_PL ]] || skip "needs flamegraph.pl from libdevel-nytprof-perl"
}

browse() {
    HOME=$PWD timeout 300 node "$ROOT/tests/support/browser.js" "$@"
}

pprof() {
    HOME=$PWD go tool pprof -nodefraction=0 "$@"
}

# pprof_rows ARGUMENT...: "NAME FLAT CUMULATIVE" for each row of -top, sorted and joined by semicolons.
pprof_rows() {
    pprof -top "$@" | awk 'rows { print $6 $7, $1, $4 } /flat%/ { rows = 1 }' | sort | paste -sd';'
}

@test "the format is required, and options belong to their formats" {
    stacks s.pt
    run -2 pt-export s.pt
    has "$output" 'give --to with folded, flamegraph'
    run -2 pt-export --to svg s.pt
    has "$output" "no format 'svg'"
    run -2 pt-export --to folded --min-duration 1us s.pt
    run -2 pt-export --to chrome --min-duration soon s.pt
    run -2 pt-export --to chrome --inline s.pt
    run -2 pt-export --to lcov --root tid s.pt
    run -2 pt-export --to folded --root cpu s.pt
}

@test "no format touches an old output when the trace is not decoded" {
    made raw.pt <<<$'event 1 pt trace\naux 1'
    echo precious >old
    for format in folded flamegraph chrome pprof lcov perf-data bolt autofdo; do
        run -1 pt-export --to "$format" -o old raw.pt
        has "$output" pt-aux-decode
        same "$(<old)" precious
    done
}

@test "every format fails on a full disk" {
    example_flow 1 flow.pt
    for format in folded flamegraph chrome pprof lcov perf-data bolt autofdo; do
        run -1 pt-export --to "$format" -o /dev/full flow.pt
        has "$output" 'No space left on device'
    done
}

@test "folded: a line for each stack, weighted by period, with the chosen root" {
    stacks s.pt
    same "$(pt-export --to folded s.pt | paste -sd,)" 'app;main 10,app;main;work 20,app;main;work;leaf 50,app;main;copy 20'
    same "$(pt-export --to folded --root none --symbol leaf s.pt)" 'main;work;leaf 50'
    same "$(pt-export --to folded --root tid --dso lib.so s.pt)" 'app-10/10;main;copy 20'
}

@test "folded: random samples give the stacks that they were made from" {
    for seed in 1 2 3 4 5; do
        random_stacks r.pt "$seed"
        pt-export --to folded r.pt | sort | diff - r.pt.expected
    done
}

@test "folded: events stay apart, and code without a name keeps its file" {
    made s.pt <<END
event 1 faults
sample 0 0x1210 40 chain 0x1110 counter 1,3
sample 0 0x1900 5
sample 0 0x99000 2
END
    same "$(pt-export --to folded --root none s.pt | paste -sd,)" \
        'cycles;main;work 40,cycles;app+0x900 5,cycles;0x99000 2,faults;main;work 3'
}

@test "folded: flamegraph.pl reads all the weight of a trace" {
    need_flamegraph_pl
    example_flow 3 flow.pt
    pt-export --to folded -o folded flow.pt
    total=$(stat_of instructions flow.pt)
    same "$(total_weight folded)" "$total"
    grep -qE '^example;_start;.*;main;work;mix [0-9]+$' folded
    flamegraph_pl folded 2>errors | tr -d , >graph.svg
    grep -qF "<title>all ($total samples" graph.svg
    [[ ! -s errors ]]
}

@test "folded: hostile names, and names that end in a number, are one frame to flamegraph.pl" {
    need_flamegraph_pl
    hostile h.pt
    shown=${HOSTILE_SHOWN//;/\\x3b}
    same "$(pt-export --to folded h.pt)" "$shown;main;$shown 7"
    made n.pt <<<$'symbol 0x1400 0x100 worker%202\nsample 0 0x1410 7'
    for file in h.pt n.pt; do
        pt-export --to folded "$file" | flamegraph_pl >graph.svg
        python3 -c 'import xml.dom.minidom; xml.dom.minidom.parse("graph.svg")'
        grep -qF '<title>all (7 samples, 100%)' graph.svg
    done
    grep -qF '<title>worker_2 (7 samples' graph.svg
}

@test "--inline gives inlined functions frames, in folded and in pprof" {
    need "qemu-$(uname -m)" go
    cat >inlined.c <<'END'
static inline __attribute__((always_inline)) void inner(volatile int *at) { for (int i = 0; i < 100; i++) *at += i; }
int main(void) { volatile int sum = 0; inner(&sum); return 0; }
END
    cc -O1 -g -o inlined inlined.c
    pt-capture --emulate -- ./inlined | pt-aux-decode >flow.pt
    weight=$(pt-export --to folded --inline --symbol main flow.pt | grep ';main;inner ' | total_weight)
    whole=$(pt-export --to folded --symbol main flow.pt | total_weight)
    ((weight > 300 && whole > weight))
    pt-export --to pprof --inline --symbol main -o p.pb.gz flow.pt
    has "$(pprof_rows p.pb.gz)" "inner(inline) $weight $weight;main $((whole - weight)) $whole"
}

@test "flamegraph: in a browser, pointing, zooming, keys and searching work" {
    need chromium node
    stacks s.pt
    pt-export --to flamegraph -o page.html s.pt
    run -0 browse page.html move:60,3 colour:89,3 colour:95,3 click:80,3 move:95,3 key:ArrowLeft move:70,4 key:Escape \
        type:WORK colour:69,3 'type:/^(leaf|copy)$/' 'type:/(/' shot:page.png
    head='app|cycles: 100 events||'
    same "${lines[0]}" "$head||"
    same "${lines[1]}" "${head}work|70 events (70.00%), self 20 events (20.00%)|"
    # A frame is painted as far as its weight reaches, and after a zoom it fills the width.
    [[ ${lines[2]} == *,255 && ${lines[3]} == 0,0,0,0 ]]
    same "${lines[4]}" "${head}copy|20 events (20.00%), self 20 events (20.00%)|"
    same "${lines[5]}" "${lines[4]}"
    same "${lines[6]}" "${lines[1]}"
    same "${lines[7]}" "${head}leaf|50 events (50.00%), self 50 events (50.00%)|"
    same "${lines[8]}" "${lines[0]}"
    same "${lines[9]}" "$head||70.00% matched"
    same "${lines[10]}" 201,139,255,255
    same "${lines[11]}" "$head||70.00% matched"
    same "${lines[12]}" "$head||bad expression"
    (($(wc -c <page.png) > 5000))
}

@test "flamegraph: hostile names stay text, each event has a graph, and the page tells of loss" {
    need chromium node
    hostile h.pt
    made other.pt <<<$'sample 0 0x1210 3\nlost 2\nend exit 4'
    pt-export --to flamegraph -o page.html h.pt other.pt
    same "$(grep -o '<script' page.html | wc -l)" 2
    run -0 browse page.html click:50,3 key:Escape 'type:</script>' key:Escape key:Tab
    notes='the recorded command failed with exit status 4; events lost while recording: 2'
    same "${lines[1]}" "$HOSTILE_SHOWN|7 events|$notes|$HOSTILE_SHOWN|7 events (100.00%), self 7 events (100.00%)|"
    has "${lines[3]}" '|100.00% matched'
    same "$(sed -n '/id="profile"/,/<\/script>/p' page.html | sed 's/<[^>]*>//g' | jq -c .units)" '["events","events"]'
}

@test "flamegraph: the deepest stack loads, and a page without weight says so" {
    need chromium node
    made deep.pt <<<"sample 0 0x1310 9 chain $(yes 0x1210,0x1110 | head -4000 | paste -sd,)"
    pt-export --to flamegraph -o page.html deep.pt
    run -0 browse page.html move:50,2 type:work
    has "${lines[1]}" '|main|9 events (100.00%)'
    has "${lines[2]}" '|100.00% matched'
    pt-export --to flamegraph --pid 1 -o page.html deep.pt
    same "$(browse page.html)" '||nothing to show|||'
}

@test "pprof: go tool pprof shows the weights, counts and threads of samples" {
    need go
    stacks s.pt
    pt-export --to pprof --root tid -o p.pb.gz s.pt
    gzip -t p.pb.gz
    same "$(pprof_rows p.pb.gz)" 'copy 20 20;leaf 50 50;main 10 100;work 20 70'
    same "$(pprof_rows -sample_index=samples p.pb.gz)" 'copy 1 1;leaf 2 2;main 1 5;work 1 3'
    has "$(pprof -top p.pb.gz)" $'File: app\nType: cycles'
    same "$(pprof_rows -tagfocus=comm=app -tagfocus=tid=10 -focus=copy p.pb.gz)" 'copy 20 20;main 0 20'
}

@test "pprof: random stacks come back whole" {
    need go
    random_stacks r.pt 6
    pt-export --to pprof --root none -o p.pb.gz r.pt
    pprof -traces p.pb.gz | awk '
        /^-+\+-+$/ { if (stack) print "app;" stack, weight; stack = ""; inside = 1; next }
        inside && NF == 2 { weight = $1; stack = $2 }
        inside && NF == 1 { stack = $1 ";" stack }' | sort | diff - r.pt.expected
}

@test "pprof: a trace keeps its total and its build ID; events, hostile names and an empty profile are read" {
    need go readelf
    example_flow 2 flow.pt
    stacks s.pt
    hostile h.pt
    pt-export --to pprof -o p.pb.gz flow.pt
    run -0 pprof -top p.pb.gz
    has "$output" "100% of $(stat_of instructions flow.pt) total"
    has "$output" "Build ID: $(readelf -n example | awk '/Build ID/ { print $3 }')"

    pt-export --to pprof -o p.pb.gz s.pt h.pt
    same "$(pprof_rows -sample_index=cycles p.pb.gz)" 'copy 20 20;leaf 50 50;main 10 100;work 20 70'
    same "$(pprof_rows -sample_index=1 p.pb.gz)" "$HOSTILE_SHOWN 7 7;main 0 7"
    pt-export --to pprof --pid 1 -o p.pb.gz s.pt
    has "$(pprof -top p.pb.gz)" 'of 0 total'
}

@test "pprof: more events than the limit are refused" {
    seq 1025 | sed 's/.*/event & e&\nsample & 0x1110 1/' | made many.pt
    run -1 pt-export --to pprof -o p.pb.gz many.pt
    has "$output" 'the limit is 1024; choose some with --event'
}

@test "every export is the same for every -j, after sorting and after symbolizing" {
    example_flow 30 flow.pt
    for format in folded flamegraph chrome pprof lcov perf-data bolt autofdo; do
        echo "$format"
        expected=$(pt-aux-decode -j1 flow.pt.raw | pt-export --to "$format" | cksum)
        same "$(pt-aux-decode -j4 flow.pt.raw | pt-export --to "$format" | cksum)" "$expected"
        same "$(pt-sort flow.pt | pt-symbolize | pt-export --to "$format" | cksum)" "$expected"
    done
}

@test "memory does not follow the length of a trace" {
    ! sanitized || skip "the sanitizers hold freed memory"
    need /usr/bin/time
    # 24 MB and 96 MB of flow, in which main calls work.
    for batches in 600 2400; do
        {
            printf '%s\n' 'event 1 pt trace' 'block 0x1100 3 2' 'block 0x1200 5 3' 'block 0x110c 1 1'
            yes "flow 1 $(yes '1 3 5 +1' | head -2500 | paste -sd' ')" | head -"$batches"
        } | made "$batches.pt" || [[ -s $batches.pt ]]
    done
    for format in folded flamegraph pprof lcov perf-data 'chrome --min-duration 1ms'; do
        for batches in 600 2400; do
            # shellcheck disable=SC2002,SC2086
            cat "$batches.pt" | /usr/bin/time -f %M -o "$batches.kb" pt-export --to $format -o /dev/null
        done
        echo "$format: $(<600.kb) and $(<2400.kb) KB"
        (($(<2400.kb) < $(<600.kb) + 12000))
    done
}
