#!/usr/bin/env bats
# pt-script, on made-up recordings and beside perf script.
load common
load report

# rows FIELD,... [ARGUMENT]...: the tsv rows without their header, as "A B; A B".
rows() {
    pt-script --format tsv -F "$@" 2>/dev/null | sed 1d | tr '\t' ' ' | paste -sd';' | sed 's/;/; /g'
}

samples() {
    made app.pt <<-END
	at 2000001234 10 11 3
	sample 0 0x8110 5 weight 40 addr 0xbeef
	at 1500000999 10 10 0
	sample 0 0x1310 7 chain 0x1300,0x1120
	END
}

# main calls work, which loops once and returns; then a gap.
flow() {
    made flow.pt <<-END
	event 1 intel_pt// trace
	block 0x1100 2 2
	block 0x1200 3 1
	block 0x120c 1 3
	block 0x1108 1 0
	flow 1 1 +10 3 2 +5 5 6
	gap 1 the%20buffer%20overflowed
	END
}

@test "text has perf's columns, in time order, and names a return address by its call" {
    samples
    same "$(pt-script app.pt)" "app    10 [000]     1.500000:          7 cycles: "$'
\t             310 leaf+0x10 (/no/app)
\t             300 work+0x100 (/no/app)
\t             120 main+0x20 (/no/app)

             :11    11 [003]     2.000001:          5 cycles:              8110 copy+0x10 (/no/lib.so)'
}

@test "-F replaces, adds and removes fields, for all events or for one type" {
    samples
    same "$(pt-script -G -F pid,tid,sym app.pt | head -n 1)" "   10/10     leaf"
    same "$(pt-script -G -F -comm,-cpu,-period,-dso,-symoff -F +misc --ns app.pt | head -n 1)" \
        "   10 U         1.500000999: cycles:              1310 leaf"
    same "$(pt-script -F hw:tid -F sw:comm app.pt | paste -sd'|')" "   10 |   11 "
    same "$(pt-script --max-stack 1 -F ip app.pt | grep -c $'^\t')" 1
}

@test "tsv has a header, the fields in the order given, and empty cells for what is missing" {
    samples
    same "$(pt-script --format tsv -F time,ip,sym,addr,weight,callchain,cpu app.pt)" \
        $'time\tip\tsym\taddr\tweight\tcallchain\tcpu
1.500000999\t1310\tleaf\t\t\tleaf;work;main\t0
2.000001234\t8110\tcopy\tbeef\t40\tcopy\t3'
    same "$(pt-script --format tsv -F tid,ip --pid 99 app.pt 2>/dev/null)" $'tid\tip'
    same "$(rows time --reltime app.pt)" "0.000000000; 0.500000235"
}

@test "json has an object on each line" {
    need jq
    samples
    same "$(pt-script --format json app.pt | jq -c '[.tid, .ip, .addr, .period, [.callchain[] | .ip + .sym]]')" \
        '[10,"1310",null,7,["1310leaf","1300work","1120main"]]
[11,"8110","beef",5,["8110copy"]]'
}

@test "names from a recording stay text in every format" {
    need jq
    made app.pt <<-END
	comm a%09b%0a%1b[2J
	symbol 0x1400 0x10 q"%5c%ff%0d
	sample 0 0x1400 1
	END
    same "$(pt-script -F comm,sym app.pt)" 'a\x09b\x0a\x1b[2J  q"\\xff\x0d'
    same "$(rows comm,sym app.pt)" 'a\tb\n\x1b[2J q"\\\xff\r'
    same "$(pt-script --format json app.pt | jq -r .comm)" $'a\tb\n\e[2J'
    same "$(pt-script --raw --format json app.pt | jq -r 'select(.record == "comm") | .name' | tail -n 2)" $'a\tb\n\e[2J'
}

@test "branch stacks and the counters of a group" {
    made app.pt <<-END
	event 1 misses
	sample 0 0x1310 7 branch 0x1204,0x1300,0x400051 counter 1,3
	END
    same "$(rows brstack,brstacksym,brstackoff,counters app.pt)" \
        "0x1204/0x1300/M/-/-/5/CALL work+0x4/leaf+0x0/M/-/-/5/CALL 0x204/0x300/M/-/-/5/CALL misses=3"
    same "$(pt-script -F period,event app.pt | tr -s ' ' | paste -sd'|')" " 7 cycles: | 3 misses: "
}

@test "flow lists its taken branches, and a gap where it lies" {
    flow
    same "$(rows time,ip,addr,sym,addr_sym flow.pt)" \
        "0.000000100 1104 1200 main work; 0.000000110 1208 1200 work work; 0.000000115 120c 1108 work main"
    same "$(rows flags,trace flow.pt)" "call ; jcc ; return ; gap the buffer overflowed"
    same "$(pt-script --ns flow.pt 2>/dev/null | tail -n 1)" "# gap: app    10 [000]     0.000000115: the buffer overflowed"
    same "$(rows ip --symbol work flow.pt)" "1208; 120c"
    same "$(rows time --deltatime flow.pt)" "0.000000000; 0.000000010; 0.000000005"
}

@test "--call-trace indents calls, and --call-ret-trace times them" {
    flow
    same "$(pt-script --call-trace -F dso flow.pt 2>/dev/null | grep -v '^#')" $'main (app)\n  work (app)'
    has "$(pt-script --call-ret-trace -F tid flow.pt)" $'   10   work {\n   10   } work 15 ns\n'
    same "$(rows flags,depth,sym --call-ret-trace --symbol work flow.pt | cut -d';' -f1,2)" "call 2 work; return 2 work"
}

@test "a real program's calls and source lines" {
    need qemu-x86_64
    cat >calls.c <<-END
	static volatile int sink;
	static inline __attribute__((always_inline)) void inner(void) { for (int i = 0; i < 3000; i++) sink++; }
	void leaf(void) { inner(); }
	void twice(void) { leaf(); leaf(); }
	int main(void) { twice(); return 0; }
	END
    cc -g -o calls calls.c
    trace trace.pt ./calls
    pt-aux-decode trace.pt >flow.pt
    same "$(rows sym --call-trace --symbol main,twice,leaf flow.pt)" "main; twice; leaf; leaf"
    same "$(pt-script --format tsv -F ip flow.pt | sed 1d | wc -l)" "$(stat_of branches flow.pt)"
    same "$(rows srcline,flags --symbol twice flow.pt)" "calls.c:4 call; calls.c:4 call; calls.c:4 return"
    pt-aux-decode --itrace=i1000ig trace.pt | pt-script --inline --symbol leaf --max-stack 2 -F ip,sym,srcline >chains
    has "$(tr -s ' \t\n' ' ' <chains | sed -E 's/ [0-9a-f]+ / /g')" "inner (inlined) calls.c:2 leaf calls.c:3 twice calls.c:4"
}

@test "undecoded trace is refused with the remedy, but --raw takes it" {
    made trace.pt <<<$'event 1 intel_pt// trace\naux 1'
    echo old >listing
    run -1 pt-script -o listing trace.pt
    has "$output" pt-aux-decode
    same "$(<listing)" old
    has "$(pt-script --raw trace.pt)" "aux source=0 time=0.000000100 pid=10 tid=10 cpu=0 queue=0 event=1 format=1"
}

@test "a cut stream lists what is whole and exits 1, and a full disk is an error" {
    samples
    cat app.pt app.pt | head -c -20 >cut.pt
    run -1 --separate-stderr pt-script -G cut.pt
    same "${#lines[@]}" 4
    run -1 pt-script --raw cut.pt
    run -1 pt-script -o /dev/full app.pt
    has "$output" "No space left"
}

@test "lost events show on request" {
    made app.pt <<<$'lost 12\nsample 0 0x1310 1'
    same "$(pt-script --show-lost-events app.pt 2>/dev/null | head -n 1)" "# lost: app    10 [000]     0.000000: 12 records"
    same "$(pt-script app.pt 2>/dev/null | wc -l)" 1
}

@test "mistakes in options are usage errors" {
    for options in "-F nothing" "-F ," "-F odd:ip" "--format xml" "--max-stack 0" "--raw --pid 1" "--format tsv -F sw:ip"; do
        # shellcheck disable=SC2086
        run -2 pt-script $options /dev/null
    done
}

@test "print formats give what C gives" {
    unit tracepoint
}

@test "a tracepoint reads by its format, or by its fields" {
    need jq
    printf '%s\n' 'name: t' 'ID: 1' 'format:' $'\tfield:int common_pid;\toffset:0;\tsize:4;\tsigned:1;' '' \
        $'\tfield:int ret;\toffset:4;\tsize:4;\tsigned:1;' $'\tfield:char tag[4];\toffset:8;\tsize:4;\tsigned:0;' '' \
        'print fmt: "%s gave %d", REC->tag, REC->ret' >format
    made app.pt <<<$'event 1 sys:t format\nsample 1 0x1310 1 raw 10,-2,0x0a6261'
    same "$(pt-script app.pt)" '             app    10 [000]     0.000000:  sys:t: ab\x0a gave -2'
    same "$(pt-script --format json app.pt | jq -c .fields)" '{"ret":-2,"tag":"ab\n"}'
}

@test "samples and their chains equal perf script's" {
    need perf
    need_sampling
    cat >spin.c <<-END
	#include <time.h>
	void leaf(void) { for (volatile int i = 0; i < 1000000; i++) ; }
	void work(void) { leaf(); }
	int main(void) { while (clock() < CLOCKS_PER_SEC / 5) work(); return 0; }
	END
    cc -g -fno-omit-frame-pointer -o spin spin.c
    perf record -q -N -e cpu-clock:u -F 2000 -g --user-callchains --sample-cpu -- ./spin
    for options in "--max-stack 3" -G "-G --ns -F comm,pid,tid,cpu,misc,time,period,event,ip,sym,dso"; do
        # shellcheck disable=SC2086
        perf script --symbols leaf $options >expected && pt-script --symbol leaf $options perf.data >actual
        (($(grep -c leaf expected) > 20))
        diff expected actual
    done
}

@test "kernel tracepoints equal perf script's" {
    need perf
    need_root
    [[ -d /sys/kernel/tracing/events/kmem/kfree ]] || skip "needs tracefs"
    perf record -q -N -m 1024 -e kmem:kmalloc,kmem:kfree,raw_syscalls:sys_enter,sched:sched_process_exec -- ls / >/dev/null
    # A function may have several names, and each tool picks its own.
    perf script | sed -E 's/call_site=[^ +]+\+/call_site=NAME+/' >expected
    pt-script perf.data | sed -E 's/call_site=[^ +]+\+/call_site=NAME+/' >actual
    grep -q 'filename=.*/ls' actual
    diff expected actual
}

@test "each thread's PT branches equal perf's, and their times agree" {
    need_shared
    need perf qemu-x86_64
    cc -O2 -pthread -o sortwords "$SHARED/tools/mktrace/sortwords.c"
    mktrace --cpus 2 --cyc --slice 100000 -o pt.data -- ./sortwords 3 100 >/dev/null
    perf script -i pt.data --itrace=b --ns -F tid,time,flags,ip,addr | sort -s -n -k1,1 >expected
    pt-aux-decode pt.data | pt-script --ns -F tid,time,flags,ip,addr | sort -s -n -k1,1 >actual
    (($(wc -l <expected) > 50000))
    cmp <(sed -E 's/ [0-9.]+: //' expected) <(sed -E 's/ [0-9.]+: //' actual)
    paste <(awk '{ print $2 + 0 }' OFMT=%.9f expected) <(awk '{ print $2 + 0 }' OFMT=%.9f actual) |
        awk '{ apart = ($1 - $2) * 1e9; if (apart > 1000 || apart < -1000) { print; exit 1 } }'
}

@test "a live capture is listed while it runs" {
    need_sampling
    pt-capture -e cpu-clock -F 100 -- timeout 60 sh -c 'until [ -e seen ]; do :; done' |
        pt-script -F tid | { read -r && touch seen && cat >/dev/null; }
}

@test "a print format that crashes libtraceevent leaves the fields" {
    for expression in '__print_symbolic(REC->nosuch, {1, "A"})' '__print_flags(REC->nosuch, "|", {1, "A"})'; do
        printf '%s\n' 'name: tick' 'ID: 7' 'format:' $'\tfield:int common_type;\toffset:0;\tsize:4;\tsigned:1;' '' \
            $'\tfield:int count;\toffset:4;\tsize:4;\tsigned:1;' '' "print fmt: \"%s\", $expression" >format
        printf '%s\n' recording 'event 0 test:tick format' 'at 1 7 7 0' 'sample 0 0x1310 1 raw 7,5' end | unit mkstream >a.pt
        pt-script -F trace -o listed a.pt
        same "$(xargs <listed)" count=5
    done
}
