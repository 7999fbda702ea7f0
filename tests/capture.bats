#!/usr/bin/env bats
# pt-capture on this machine's kernel: commands, targets, pipes, signals and limits.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154
load common
load capture

@test "a command's samples are as many as its CPU time, and in its functions" {
    pt-capture -e cpu-clock -F 2000 -- ./workload spin 400 | pt-aux-decode >out.pt
    same "$(top comm,dso,sym out.pt)" "workload workload hot"
    between "$(samples_in hot out.pt)" 300 1500
    between "$(samples_in warm out.pt)" 80 600
}

@test "sample counts and top symbols agree with perf" {
    need perf
    # One run for both, so that whatever else the machine does affects them alike.
    pt-capture -e cpu-clock:u -F 1000 -o out.pt -- \
        perf record -q -N -B --no-bpf-event -e cpu-clock:u -F 1000 -o perf.data ./workload spin 600
    perf script -i perf.data -F ip,sym | awk '{ print $2 }' | sort | uniq -c | sort -rn >theirs
    same "$(rows sym --comm workload out.pt | awk 'NR <= 2 { print $2 }')" "$(awk 'NR <= 2 { print $2 }' theirs)"
    theirs=$(awk 'NR == 1 { print $1 }' theirs)
    between "$(samples_in hot out.pt)" $((theirs * 8 / 10)) $((theirs * 12 / 10))
}

@test "the default event is named in one line, which -q leaves out" {
    run -0 --separate-stderr pt-capture -g -o out.pt true
    [[ $stderr =~ ^pt-capture:\ recording\ [^$'\n']*(cycles|cpu-clock)[^$'\n']*$ ]]
    need_root
    run -0 pt-capture -q -g -o out.pt true
    [[ -z $output ]]
}

@test "children and threads are followed, unless --no-inherit" {
    touch go
    pt-capture -e cpu-clock -o out.pt -- sh -c './workload threads 100; true'
    rows comm,sym out.pt >table
    grep -q ' workload hot$' table
    grep -q ' second warm$' table
    pt-capture -e cpu-clock --no-inherit -o out.pt -- ./workload threads 100
    (($(samples_in hot out.pt) > 0 && $(samples_in warm out.pt) == 0))
}

@test "the command keeps its input, and its output stays out of the stream" {
    echo word | pt-capture -e cpu-clock:u -- cat 2>messages >out.pt
    same "$(<messages)" word
    same "$(stat_of command_failed out.pt)" 0
    same "$(pt-capture -e cpu-clock:u -o out.pt -- echo word)" word
    pt-capture -e cpu-clock:u -o /dev/stdout -- echo word 2>messages | pt-report --stats
    same "$(<messages)" word
}

@test "the command keeps its signal mask and limits, and gets no descriptor of the capture" {
    script='grep -E "^Sig(Blk|Ign)" /proc/$$/status; ulimit -Sn; ls /proc/$$/fd'
    ulimit -Sn 200
    pt-capture -e cpu-clock -o out.pt -- sh -c "exec >ours; $script"
    sh -c "exec >plain; $script"
    diff <(grep -v SigBlk ours) <(grep -v SigBlk plain)
    same "$(pt-capture -e cpu-clock -o out.pt -- grep SigBlk /proc/self/status)" "$(grep SigBlk /proc/self/status)"
}

@test "pt-capture exits as the command did, and the stream says how" {
    run -7 pt-capture -e cpu-clock -o out.pt -- sh -c 'exit 7'
    [[ $(records end out.pt) == *"flags=0x2 status=7"* ]]
    run -137 pt-capture -e cpu-clock -o out.pt -- sh -c 'kill -KILL $$'
    [[ $(records end out.pt) == *"flags=0x4 status=9"* ]]
}

@test "a failed start leaves the old file untouched" {
    echo precious >out.pt
    run -127 pt-capture -e cpu-clock -o out.pt -- ./absent
    [[ $output == *"cannot run ./absent: No such file or directory" ]]
    run -126 pt-capture -e cpu-clock -o out.pt -- /dev/null
    run -2 pt-capture -e nonsense -o out.pt -- touch ran
    run -1 pt-capture -e cpu-clock -p 2147483647 -o out.pt
    run -1 pt-capture -e cpu-clock -b -o out.pt -- touch ran
    run -1 pt-capture -i absent -o out.pt
    same "$(<out.pt)" precious
    run -1 pt-capture -e cpu-clock -o absent/out.pt -- touch ran
    [[ ! -e ran ]]
}

@test "files have mode 0600" {
    install -m 644 /dev/null old.pt
    pt-capture -e cpu-clock -o old.pt true
    pt-capture -z -i old.pt -o new.pt
    same "$(stat -c %a old.pt new.pt | xargs)" "600 600"
}

@test "Ctrl-C on the pipeline gives the report of all that was captured" {
    env --default-signal=INT setsid bash -c \
        'trap : INT; pt-capture -e cpu-clock -- ./workload forever 100 | pt-aux-decode | pt-report >report
         echo "${PIPESTATUS[*]}" >statuses' 3>&- &
    started=("-$!")
    eventually test -e ready
    kill -INT -- "-$!"
    wait $!
    started=()
    same "$(<statuses)" "130 0 0"
    grep -q ' hot$' report
}

@test "a signal for pt-capture alone is passed on to the command" {
    pt-capture -e cpu-clock -o out.pt -- ./workload forever 50 3>&- &
    started=($!)
    eventually test -e ready
    kill -TERM $!
    ended $!
    same "$status" 143
    same "$(top sym out.pt)" hot
}

@test "after kill -9, all whole records are reported, with exit status 1" {
    setsid pt-capture -e cpu-clock -o out.pt -- ./workload forever 100 3>&- &
    started=("-$!")
    has_hot() { (($(samples_in hot out.pt) > 50)); }
    eventually has_hot
    kill -KILL -- "-$!"
    wait $! || true
    started=()
    run -1 pt-report out.pt
    [[ $output == *" hot"* ]]
    run -1 pt-capture -i out.pt -o copy.pt
    run -1 pt-report copy.pt
}

@test "a reader that leaves ends the capture and the command, quietly" {
    run -0 env --default-signal=PIPE bash -c \
        'pt-capture -e cpu-clock:u -- sh -c "echo \$\$ >pid; exec sleep 600" | { until [[ -s pid ]]; do sleep 0.02; done; }
         echo "${PIPESTATUS[0]}"'
    same "$output" 141
    [[ ! -e /proc/$(<pid) ]]
}

@test "a full disk ends the capture with status 1" {
    run -1 pt-capture -e cpu-clock -o /dev/full -- sleep 600
    [[ $output == *"cannot write /dev/full: No space left on device" ]]
}

@test "--duration ends the command, which is no failure" {
    pt-capture -e cpu-clock --duration 100ms -o out.pt -- sleep 600
    same "$(stat_of command_failed out.pt)" 0
}

@test "a perf.data is converted from a pipe" {
    need perf
    perf record -q -N -B --no-bpf-event -e cpu-clock -o perf.data ./workload spin 40
    # shellcheck disable=SC2002
    same "$(cat perf.data | pt-capture -i - | stat_of samples)" "$(perf script -i perf.data -F ip | wc -l)"
}

@test "-p describes the threads, names and mappings that exist, and ends with the process" {
    ./workload threads 100 3>&- &
    started=($!)
    eventually test -e ready
    pt-capture -e cpu-clock -p $! -o out.pt 3>&- &
    started+=($!)
    eventually test -s out.pt
    touch go
    wait "${started[@]}"
    started=()
    same "$(rows comm,dso,sym out.pt | sed -n '1,2s/^[0-9]* //p' | sort)" $'second workload warm\nworkload workload hot'
    id=$(readelf -n workload | awk '/Build ID/ { print $3 }')
    records map out.pt | grep '/workload"' | has "build_id=$id"
}

@test "-t records one thread, with a buffer per CPU or its own" {
    for mode in --no-inherit --per-thread; do
        rm -f go ready
        ./workload threads 60 3>&- &
        started=($!)
        eventually test -e ready
        name=$(grep -lx second /proc/$!/task/*/comm)
        pt-capture -e cpu-clock $mode -t "$(basename "${name%/comm}")" -o "$mode.pt" 3>&- &
        started+=($!)
        eventually test -s "./$mode.pt"
        touch go
        wait "${started[@]}"
        started=()
        same "$(rows comm "./$mode.pt" | cut -d' ' -f2)" second
        same "$(top sym "./$mode.pt")" warm
    done
}

@test "-a sees processes that were already running, and -C only its CPUs" {
    need_namespaces
    cpu=$(taskset -cp $$ | sed 's/.*[ ,-]//')
    alone sh -c "taskset -c $cpu ./workload threads 100 &
        until [ -e ready ]; do sleep 0.02; done
        pt-capture -e cpu-clock -F 500 -C $cpu -o some.pt -- pt-capture -e cpu-clock -F 500 -a -o all.pt -- \
            sh -c \"touch go; tail -s 0.02 --pid \$! -f /dev/null\" & wait"
    (($(samples_in hot --comm workload all.pt) > 10 && $(samples_in warm --comm second some.pt) > 10))
    same "$(rows cpu some.pt | awk '{ print $2 + 0 }')" "$cpu"
}

@test "with no target, the whole system is recorded until Ctrl-C" {
    need_namespaces
    alone sh -c 'pt-capture -F 500 -o out.pt & until [ -s out.pt ]; do sleep 0.02; done
        ./workload spin 100; kill -INT $!; wait $!'
    (($(samples_in hot out.pt) > 10))
}

@test "a slow reader costs no data and does not hold up the command" {
    need_tracepoints
    # Rings that hold it all make the count exact; the pipe and the queue's memory hold far less.
    pt-capture -e syscalls:sys_enter_lseek -m 64M -- sh -c './workload calls 400000; touch done' |
        { eventually test -e "done" && cat; } >out.pt
    same "$(stat_of lost out.pt)" 0
    same "$(stat_of samples out.pt)" 400000
}

@test "the queue spills to disk in order, and past its limit drops only samples and trace, as a recorded loss" {
    mkdir scratch
    TMPDIR=$PWD/scratch unit spill
    [[ -z $(ls -A scratch) ]]
}

@test "what a full ring loses is counted, also at the very end" {
    need_tracepoints
    (($(uname -r | cut -d. -f1) >= 6)) || skip "needs Linux 6.0"
    pt-capture -e syscalls:sys_enter_lseek -m 1 -o out.pt -- \
        sh -c 'kill -STOP $PPID; ./workload calls 5000; kill -CONT $PPID'
    (($(stat_of lost out.pt) > 0))
    same $(($(stat_of samples out.pt) + $(stat_of lost out.pt))) 5000
}

@test "records come in causal order, and none is older than a watermark" {
    pt-capture -e cpu-clock --switch-events -o out.pt -- \
        sh -c 'for i in 1 2 3 4 5 6 7 8; do ./workload spin 12 & sleep 0.1; done; wait'
    pt-script --raw --format json out.pt | jq -rs '
        reduce (.[] | select(.time != null)) as $record ({mark: 0, marks: 0, latest: 0, faults: 0};
            ($record.time | tonumber) as $time
            | if $time < .mark then .faults += 1 else . end
            | if $record.record == "watermark" then .mark = $time | .marks += 1 else . end)
        | "\(.faults) \(.marks > 0)"' >verdict
    same "$(<verdict)" "0 true"
    (($(records switch out.pt | wc -l) >= 16))
    # Read in the order of the stream, each sample of the workload already has its program mapped.
    pt-script --raw out.pt | awk '
        { match($0, / pid=[0-9]+/); pid = substr($0, RSTART, RLENGTH) }
        $1 == "fork" { known[pid] = 1 } $1 == "comm" { known[pid] = 1 }
        $1 == "sample" && !known[pid] { exit 1 }'
}

@test "clock records pair the events' clock with CLOCK_MONOTONIC" {
    intel_pmus
    now() { python3 -c 'import time; print(time.monotonic_ns())'; }
    need python3
    for event in cpu-clock intel_pt//u,cpu-clock; do
        standin -- -e $event -F 1000 -o out.pt -- python3 -c '
import os, time
before = time.monotonic_ns(); child = os.fork() or os._exit(0); print(before, time.monotonic_ns(), child)' >truth
        read -r before after child <truth
        time_of() { sed -E 's/.* time=([0-9]+)\.([0-9]+).*/\1\2/; s/^0*//'; }
        pair=$(records clock out.pt | tail -1)
        monotonic=$(sed -E 's/.* monotonic=([0-9]+).*/\1/' <<<"$pair")
        forked=$(records fork out.pt | grep " tid=$child " | time_of)
        # The clocks drift apart by up to 500 parts in a million.
        slack=$(((monotonic - before) / 2000 + 20000))
        between $((forked + monotonic - $(time_of <<<"$pair"))) $((before - slack)) $((after + slack))
    done
}

@test "kernel symbols travel ahead of the samples that need them" {
    need_root
    pt-capture -e cpu-clock -g -o out.pt -- ./workload kernel 100
    ip=$(pt-script --format tsv -G -F ip out.pt | grep -E '^f{4}.{12}$' | sort | uniq -c | sort -rn | awk 'NR == 1 { print $2 }')
    start=$(awk -v ip="x$ip" '"x" $1 <= ip && "x" $1 > best { best = "x" $1 } END { print substr(best, 2) }' /proc/kallsyms)
    # With another list of symbols and none of this machine's, the names can only be the stream's.
    echo "ffffffff00000000 T other" >kallsyms
    name=$(pt-script --kallsyms kallsyms --format tsv -G -F ip,sym out.pt | awk -v ip="$ip" '$1 == ip { name = $2 } END { print name }')
    grep -qE "^$start . $name(\s|$)" /proc/kallsyms
    same "$(pt-script --raw out.pt | awk -v start="$start/" -v ip="ip=0x$ip" '
        $1 == "symbols" && index($0, start) { known = 1 } index($0, ip) && !done++ { print known }')" 1
    (($(stat -c %s out.pt) < 1000000))
}

@test "the vDSO travels with the stream" {
    pt-capture -e cpu-clock:u -o out.pt -- ./workload vdso 100
    image=$(records map out.pt | grep -F '[vdso]' | grep -oE 'image=\w+')
    records code out.pt | grep -F "$image" | has 'bytes=7f454c46'
    rows dso,sym out.pt >table
    grep -qE ' \[vdso\] \S*clock_gettime' table || has -F ' [vdso] ' table
}

@test "a program that is deleted or replaced during the capture is carried" {
    for change in 'rm copy' 'cp /bin/true other; mv other copy'; do
        cp workload copy
        # The program goes on until its samples are in the file, by when it has been seen.
        pt-capture -e cpu-clock:u -o out.pt -- sh -c "./copy forever 100 &
            until [ -e ready ] && pt-report out.pt 2>/dev/null | grep -q ' hot'; do sleep 0.1; done; kill \$!; $change"
        (($(samples_in hot --comm copy out.pt) > 100))
        rm out.pt ready
    done
}

@test "a program that stays in place is not carried" {
    pt-capture -e cpu-clock:u -o out.pt -- ./workload spin 20
    same "$(records code out.pt | wc -l)" 1
}

@test "a program in a memfd is carried" {
    pt-capture -e cpu-clock:u -o out.pt -- ./workload memfd ./workload spin 400
    [[ $(top dso,sym out.pt) == memfd:copy*" hot" ]]
}

@test "a program in another mount namespace is carried" {
    need_namespaces
    mkdir inside
    pt-capture -e cpu-clock:u -o out.pt -- unshare --mount sh -c \
        'mount -t tmpfs none inside && cp workload inside/hidden && inside/hidden spin 400'
    [[ ! -e inside/hidden ]]
    same "$(top dso,sym out.pt)" "hidden hot"
}

@test "the mapping of a jitdump is kept" {
    need python3
    pt-capture -e cpu-clock:u -o out.pt -- python3 -c '
import mmap
dump = open("jit-1.dump", "w+b"); dump.truncate(4096)
mmap.mmap(dump.fileno(), 4096, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_EXEC)'
    records map out.pt | has -F "$PWD/jit-1.dump"
}

@test "without privileges, -g falls back to user code, in one line" {
    become_public
    run -0 --separate-stderr as_nobody ./pt-capture -g -o out.pt -- ./workload spin 100
    same "${#stderr_lines[@]}" 1
    [[ $stderr == *"user code only, as kernel.perf_event_paranoid is 2" ]]
    same "$(top sym out.pt)" hot
    pt-script out.pt >listing
    grep -qw main listing
}

@test "without privileges, what cannot be recorded is refused with the remedy" {
    become_public
    run -1 as_nobody ./pt-capture -a -o out.pt true
    [[ $output == *"whole CPUs needs root, CAP_PERFMON or "*"perf_event_paranoid=0"* ]]
    run -1 as_nobody ./pt-capture -e cpu-clock:k -o out.pt true
    [[ $output == *"perf_event_paranoid=1"* ]]
    run -1 as_nobody ./pt-capture --kernel-callchains -o out.pt true
    [[ $output == *"perf_event_paranoid=1"* ]]
    run -1 as_nobody ./pt-capture -p $$ -o out.pt true
    [[ $output == *"may not observe thread $$"* ]]
    [[ ! -e out.pt ]]
}

@test "without privileges, default rings shrink to the memory that may be locked, and chosen ones name it" {
    become_public
    ulimit -l 2048
    as_nobody ./pt-capture --call-graph dwarf -F 500 -o out.pt -- ./workload spin 100
    same "$(top sym out.pt)" hot
    run -1 as_nobody ./pt-capture -m 1G -e cpu-clock -o out.pt true
    [[ $output == *"kernel.perf_event_mlock_kb"*"ulimit -l"* ]]
}

@test "without privileges, a program in a memfd is carried" {
    become_public
    as_nobody ./pt-capture -e cpu-clock:u -o out.pt -- ./workload memfd ./workload spin 400
    same "$(top sym out.pt)" hot
}

@test "an old kernel loses its newer features, and still gives mappings and build IDs" {
    standin old -- -g --max-stack 20 -o out.pt -- ./workload spin 100
    opened mmap=1 use_clockid=0
    same "$(top dso,sym out.pt)" "workload hot"
    standin old -- -e cpu-clock -o out.pt -- ./workload spin 400
    # Plain MMAP records have no inode; the file at the path is taken.
    records map out.pt | grep '/workload"' | has 'build_id_size=20'
}
