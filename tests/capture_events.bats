#!/usr/bin/env bats
# pt-capture's events, tracepoints and call chains.
# shellcheck disable=SC2016,SC2154
load common
load capture

# halves FILE: which halves the chains of kernel samples have, as the kernel's markers tell.
halves() {
    records sample "$1" | grep ' mode=1 ' |
        awk '/ffffffffffffff80/ { kernel = "kernel" } /fffffffffffffe00/ { user = "user" } END { print kernel "+" user }'
}

@test "events are encoded as perf encodes them" {
    need perf
    need_root
    for event in cycles instructions:u branch-misses:k L1-dcache-load-misses:uh LLC-stores dTLB-prefetch-misses \
        r1a8:upp faults:G cs:H task-clock:GH ref-cycles:D 'cpu-clock/period=12345/u' 'software/config=2/'; do
        standin counters precision=3 -- -e "$event" -o out.pt true
        { perf stat -vv -e "$event" true 2>&1 || true; } |
            awk '/^perf_event_attr:/ { block++ } block == 1 && /^  / { print $1 "=" $NF }' >theirs
        for field in type config exclude_user exclude_kernel exclude_hv exclude_host precise_ip pinned; do
            opened cpu=0 mmap=0 "$(grep "^$field=" theirs || echo "$field=0")"
        done
    done
}

@test "terms, aliases and split fields come from sysfs" {
    pmu core type=4010 format/event=config:0-7,32-35 format/umask=config:8-15 format/edge=config:18 \
        format/ldlat=config1:0-15 events/mem-loads=event=0xcd,umask=0x1,ldlat=3 events/mem-loads.scale=1
    standin -- -e 'core/event=0x1c2,umask=4,edge/u' -o out.pt true
    opened type=4010 config=0x1000404c2 exclude_kernel=1
    standin -- -e 'core/mem-loads,ldlat=30,period=77,name=slow/u,mem-loads:u' -o out.pt true
    opened config=0x1cd config1=0x1e sample_period=77 freq=0
    opened config=0x1cd config1=0x3 freq=1
    records event out.pt | has 'name="slow"'
    run -2 pt-capture -e core/umask=256/ true
    [[ $output == *"umask: 256 does not fit in 8 bits" ]]
    run -2 pt-capture -e core/umsak=1/ true
    [[ $output == *"did you mean umask?" ]]
    same "$(pt-capture --list pmu | xargs)" "core/mem-loads/ pmu"
}

@test "on a hybrid CPU, an event is opened for each kind of core, on its own CPUs" {
    pmu cpu_core type=4 cpus=0
    pmu cpu_atom type=10 cpus=1
    standin counters -- -e '{cycles,instructions}:u' -o out.pt true
    # linux/perf_event.h: the PMU's type is in the upper half of config.
    opened cpu=0 member=0 type=0 config=0x400000000
    opened cpu=0 member=1 type=0 config=0x400000001
    opened cpu=1 member=0 type=0 config=0xa00000000
    opened cpu=1 member=1 type=0 config=0xa00000001
    same "$(grep -c ' type=0 ' log)" 4
    records event out.pt | has 'name="cpu_atom/instructions/"'
}

@test "the default is trace, never BTS, then cycles, then cpu-clock; sampling options mean sampling" {
    pmu intel_bts type=4002
    run -0 standin -- -o out.pt true
    [[ $output == "pt-capture: recording cpu-clock"* || $output == *": recording cpu-clock"* ]]
    run -0 standin counters -- -o out.pt true
    [[ $output == *": recording cycles"* ]]
    coresight_pmu
    run -0 standin counters -- -o out.pt true
    [[ $output == *": recording cs_etm//u" ]]
    intel_pmus
    run -0 standin counters -- -o out.pt true
    [[ $output == *": recording intel_pt//u" ]]
    for option in -g -F99 -c100000; do
        run -0 standin counters -- $option -o out.pt true
        [[ $output == *": recording cycles"* ]]
    done
}

@test "the modifier P takes the highest precision that there is" {
    standin counters precision=2 -- -e cycles:uP -o out.pt true
    opened type=0 precise_ip=2
    run -1 standin counters precision=2 -- -e cycles:uppp -o out.pt true
    [[ $output == *"use the modifier P" ]]
}

@test "a misspelt name suggests the nearest, and bad syntax is named" {
    for pair in cyclez:cycles cpuclock:cpu-clock page-fault:page-faults l1-dcache-load-miss:L1-dcache-load-misses; do
        run -2 pt-capture -e "${pair%:*}:u" true
        [[ $output == *"did you mean ${pair#*:}?" ]]
    done
    for text in '' ',' 'cycles,' '{cycles' 'cycles}' 'cycles/period=1' 'cycles/period=x/' 'cycles:q' 'cycles:pppp' \
        'mem:nowhere' '{{cycles}}' 'cycles faults'; do
        run -2 pt-capture -o out.pt -e "$text" true
        same "${#lines[@]}" 1
    done
}

@test "options that contradict each other are usage errors" {
    for options in '-F 1 -c 1' '--all-user --all-kernel' '-a -p 1' '-a --per-thread' '-F 0' '--call-graph x' \
        '--call-graph dwarf,70000' '--filter a' '-e cs --filter a' '-C 8000' '-m 0' '-i x' '--duration soon' \
        '-e cs -S' '-a --trigger main' '-b --call-graph lbr'; do
        # shellcheck disable=SC2086
        run -2 pt-capture -o out.pt $options true
    done
    [[ ! -e out.pt ]]
}

@test "-c counts events exactly, and a group's leader can read the others" {
    pt-capture -e faults/period=1/u,minor-faults:u -c 4 --per-thread -o out.pt -- ./workload spin 4
    pt-report --format tsv --sort comm out.pt | awk -F'\t' 'NR > 1 { print $2 }' >totals
    between "$(tail -1 totals)" $(($(head -1 totals) - 12)) $(($(head -1 totals) + 4))
    between "$(rows comm out.pt | awk 'END { print $1 * 4 }')" "$(tail -1 totals)" "$(tail -1 totals)"
    pt-capture -e '{cpu-clock,task-clock}:uS' -o out.pt -- ./workload spin 40
    records sample out.pt >samples
    grep -q ' values=' samples
    run -1 grep -v ' event=0 ' samples
}

@test "a breakpoint event counts each time that an instruction runs" {
    cc -O1 -no-pie -pthread -D_GNU_SOURCE -o fixed "$ROOT/tests/programs/workload.c"
    pt-capture -e "mem:0x$(nm fixed | awk '$3 == "second" { print $1 }'):x:u" -o out.pt -- ./fixed stages once
    same "$(rows sym out.pt)" "2 second"
}

@test "tracepoint counts equal perf's, with wildcards and filters" {
    need_tracepoints
    need perf
    perf record -q -N -B --no-bpf-event -m 8M -e 'syscalls:sys_e*_lseek' -o perf.data ./workload calls 3000
    pt-capture -e 'syscalls:sys_e*_lseek' -o out.pt -- ./workload calls 3000
    same "$(stat_of samples out.pt)" "$(perf script -i perf.data -F event | wc -l)"
    same "$(stat_of samples out.pt)" 6000
    pt-capture -e syscalls:sys_enter_lseek --filter 'offset >= 100' --filter 'offset < 110 || offset == 5' -o out.pt \
        -- ./workload calls 3000
    same "$(stat_of samples out.pt)" 10
    run -1 pt-capture -e syscalls:sys_enter_lseek --filter 'absent == 1' -o out.pt true
    [[ $output == *"refuses the filter 'absent == 1'"* ]]
    run -2 pt-capture -e syscalls:sys_enter_lsek true
    [[ $output == *"did you mean syscalls:sys_enter_lseek?" ]]
    same "$(pt-capture --list 'syscalls:sys_enter_lsee?' | xargs)" "syscalls:sys_enter_lseek tracepoint"
}

@test "a tracepoint's format and the names of its call sites travel in the stream" {
    need_tracepoints
    pt-capture -e kmem:kmalloc -o out.pt -- ls / >/dev/null
    echo "ffffffff00000000 T other" >kallsyms
    pt-report --kallsyms kallsyms out.pt >report
    grep -qE ' (perf_event_mmap|load_elf_|d_alloc|single_open)' report
    records event out.pt | has 'field:size_t bytes_alloc'
}

@test "--user-callchains and --kernel-callchains imply -g, together mean both, and keep the sampled address" {
    need_root
    for case in -g=kernel+user --user-callchains=+user --kernel-callchains=kernel+ \
        '--user-callchains --kernel-callchains=kernel+user' '--all-kernel --user-callchains=+user'; do
        # shellcheck disable=SC2086
        pt-capture -e cpu-clock ${case%=*} -o out.pt -- ./workload kernel 40
        same "$(halves out.pt)" "${case##*=}"
        same "$(top dso out.pt)" "[kernel.kallsyms]"
    done
    pt-capture -e cpu-clock --kernel-callchains -o out.pt -- ./workload spin 60
    same "$(top sym out.pt)" hot
}

@test "--all-user with --kernel-callchains is a usage error that says why" {
    run -2 pt-capture --all-user --kernel-callchains -o out.pt true
    [[ $output == *"would record empty chains"* ]]
    run -2 pt-capture -e cpu-clock:u --kernel-callchains -o out.pt true
    [[ $output == *"would record empty chains"* ]]
}

@test "--call-graph dwarf copies user stacks, but not with --kernel-callchains" {
    need_root
    pt-capture -e cpu-clock -F 1000 --call-graph dwarf,4096 -o out.pt -- ./workload kernel 60
    records sample out.pt >samples
    grep -q ' stack=' samples
    pt-script out.pt >listing
    grep -qw in_kernel listing
    pt-capture -e cpu-clock --call-graph dwarf --kernel-callchains -o out.pt -- ./workload kernel 40
    records sample out.pt >samples
    run -1 grep -E ' (stack|regs)=' samples
    same "$(halves out.pt)" kernel+
}

@test "--max-stack cuts chains, and a depth beyond the kernel's limit names it" {
    pt-capture -e cpu-clock:u --max-stack 2 -o out.pt -- ./workload spin 40
    # The marker of user code, and two frames.
    same "$(records sample out.pt | grep -oE 'chain=\S+' | awk -F, 'NF > most { most = NF } END { print most }')" 3
    run -1 pt-capture -e cpu-clock:u --max-stack 65535 -o out.pt true
    [[ $output == *kernel.perf_event_max_stack ]]
}

@test "-b, -j and --call-graph lbr ask for the branch recorder" {
    standin counters -- -e cycles:u -b -o out.pt true
    opened type=0 branch_sample_type=0x8
    standin counters -- -e cycles:u -j any_call,u -o out.pt true
    opened type=0 branch_sample_type=0x11
    standin counters -- -e cycles:u --call-graph lbr -o out.pt true
    opened type=0 branch_sample_type=0xc801
}
