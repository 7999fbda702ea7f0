#!/usr/bin/env bats
# pt-capture's hardware trace and triggers. The PMU is a stand-in: see tests/support/standin.h.
# shellcheck disable=SC2016,SC2030,SC2031,SC2094,SC2154
load common
load capture

# played NAME [MKTRACE_OPTION]...: makes NAME.data, a trace of sort, once for the suite.
played() {
    need_shared
    need qemu-x86_64
    [[ $(uname -m) == x86_64 ]] || skip "needs x86-64 programs"
    recording=$BATS_FILE_TMPDIR/$1.data
    [[ -e $recording.truth ]] && return
    seq 1 7 30000 | rev >words
    mktrace --slice 40000 "${@:2}" -o "$recording" -- sort words >/dev/null
}

# play [SETTING]... -- OPTION...: leaves the stand-in's own counts in ./seen.
play() {
    unit standin play="$recording" "$@" >seen
}

seen() {
    awk -v name="$1" '$1 == name { print $2 }' seen
}

decodes_to_truth() {
    pt-aux-decode out.pt >flow.pt
    same "$(stat_of gaps flow.pt)" 0
    same "$(stat_of branches flow.pt)" "$(awk 'NR > 1 { sum += $3 } END { print sum }' "$recording.truth")"
    [[ ${1-} == branches ]] ||
        same "$(stat_of instructions flow.pt)" "$(awk 'NR > 1 { sum += $2 } END { print sum }' "$recording.truth")"
}

# staged OPTION... -- ARGUMENT: the stages of the workload that are in the captured "trace".
staged() {
    intel_pmus
    rm -f trace
    standin trace-file=trace -- -q -o out.pt "${@:1:$#-2}" -- ./workload stages "${*: -1}" || echo "status $?"
    stages_in out.pt
}

stages_in() {
    records aux "$1" | sed -E 's/.* data=(\w+).*/\1/' | tr -d '\n' | tr a-f A-F | basenc --base16 -d
}

@test "type, config and exclude bits equal perf's for the shared sysfs" {
    need_shared
    need perf
    need_root
    export SYSFS_PATH=$SHARED/data/sysfs-intel
    for event in intel_pt//u intel_pt// intel_pt/cyc,noretcomp/k intel_pt/mtc=0,psb_period=5/u \
        intel_pt/cyc,cyc_thresh=2,mtc_period=6/u intel_pt/branch=0,tsc=0/u intel_bts//u; do
        standin -- -e "$event" -o out.pt true
        { perf record -vv --no-bpf-event -N -B -e "$event" -o perf.data true 2>&1 || true; } |
            awk '/^perf_event_attr:/ { block++ } block == 1 && /^  / { print $1 "=" $NF }' >theirs
        for field in config exclude_user exclude_kernel exclude_hv exclude_guest; do
            opened "$(grep '^type=' theirs)" "$(grep "^$field=" theirs || echo "$field=0")"
        done
    done
}

@test "the other fields equal those of a real Intel PT recording" {
    need_shared
    need perf
    need_root
    SYSFS_PATH=$SHARED/data/sysfs-intel standin -- -e intel_pt// -o out.pt true
    real=$(perf evlist -v -i "$SHARED/data/intel-pt/perf.data.intel_pt-4.14" | grep '^intel_pt//')
    [[ $real == *"sample_freq }: 1, sample_type: IP|TID|TIME|CPU|IDENTIFIER,"* && $real != *" freq: 1"* ]]
    mapfile -t fields < <(grep -oE '(config|disabled|inherit|enable_on_exec|sample_id_all|exclude_\w+): \w+' <<<"$real")
    same "${#fields[@]}" 6
    opened type=4001 sample_period=1 freq=0 sample_type=0x10087 use_clockid=0 "${fields[@]/: /=}"
    opened type=1 config=0x9 sample_type=0x10087 context_switch=1 exclude_kernel=1
    opened type=1 config=0x9 sample_type=0x10087 mmap=1 comm=1 task=1 enable_on_exec=1
    opened text_poke=1
}

@test "Intel PT's defaults follow its caps, and what they rule out is refused" {
    intel_pmus
    standin -- -e intel_pt//u -o out.pt true
    opened type=4001 config=0x300e601
    [[ $(records pt_info out.pt) == *"flags=0x13 mtc_period=3 tsc_ctc_numerator=80 tsc_ctc_denominator=1 max_nonturbo_ratio=20"* ]]
    run -2 standin -- -e intel_pt/mtc_period=4/u -o out.pt true
    [[ $output == *"does not take mtc_period=4, only 0, 3, 6, 9" ]]
    run -2 standin -- -e intel_pt/ptw/u -o out.pt true
    run -2 standin -- -e intel_pt//u,intel_bts//u -o out.pt true
    pmu intel_pt caps/mtc=0 caps/psb_cyc=0
    standin -- -e intel_pt//u -o out.pt true
    opened type=4001 config=0x2401
}

@test "CoreSight gets its sink, timestamps and context IDs, and each unit is described" {
    coresight_pmu
    pmu cs_etm cpu1/mgmt/trcdevarch=0x47705a13
    standin -- -e cs_etm/@tmc_etr0,retstack/u -o out.pt true
    opened type=4003 config=0x30004000 config2=0x5e3a9c11 sample_period=1
    records etm_unit out.pt >units
    grep -q 'cpu=0 .*protocol=3 trace_id=0x10 flags=0x1 config=0x1840 idr0=0x28000ea1 idr1=0x4100f403 idr2=0x488' units
    grep -q 'cpu=1 .*protocol=4 trace_id=0x12 ' units
    standin -- -e cs_etm//u --per-thread -o out.pt true
    opened type=4003 cpu=-1 config=0 inherit=0
    run -2 standin -- -e cs_etm/@tmc_etr1/u -o out.pt true
    [[ $output == *"no such sink; did you mean tmc_etr0?" ]]
}

@test "SPE is opened on each of its PMUs, with timestamps and the shortest interval" {
    pmu arm_spe_0 type=4004 cpumask=0 format/ts_enable=config:0 format/load_filter=config:33 caps/min_interval=1024
    pmu arm_spe_1 type=4005 cpumask=1 format/ts_enable=config:0 format/load_filter=config:33 caps/min_interval=256
    standin -- -e arm_spe/load_filter/u -o out.pt true
    opened cpu=0 type=4004 config=0x200000001 sample_period=1024
    opened cpu=1 type=4005 config=0x200000001 sample_period=256
    standin -- -e arm_spe_0//u -c 5000 -o out.pt true
    opened type=4004 sample_period=5000 freq=0
}

@test "a busy PMU is explained, and is no longer the default" {
    intel_pmus
    run -1 standin busy -- -e intel_pt//u -o out.pt true
    [[ $output == *"the PMU is busy: Intel PT, BTS and LBR exclude each other"* ]]
    run -0 standin busy -- -o out.pt true
    [[ $output == *"recording cpu-clock"*"the PMU is busy"* ]]
}

@test "a default AUX ring shrinks to the memory that may be locked, and a chosen one names the limit" {
    intel_pmus
    standin lock-kb=600 -- -e intel_pt//u -o out.pt true
    run -1 standin lock-kb=600 -- -e intel_pt//u -m ,4M -o out.pt true
    [[ $output == *"kernel.perf_event_mlock_kb"*"ulimit -l"* ]]
}

@test "address filters name functions by their place in the file" {
    intel_pmus
    place() { objdump -dF workload | sed -nE "s/.* <$1> \(File Offset: (0x\w+)\):/\1/p"; }
    size() { printf '%#x' "0x$(nm -S workload | awk -v name="$1" '$4 == name { print $2 }')"; }
    standin -- -e intel_pt//u --filter 'filter hot @ workload , tracestop warm@./workload' -o out.pt true
    expected="filter $(place hot)/$(size hot)@$PWD/workload,stop $(place warm)/$(size warm)@$PWD/workload"
    same "$(grep -m1 '^filter' log)" "filter $expected"
    records pt_info out.pt | has -F "$expected"
    standin -- -e intel_pt//u --filter 'filter hot / warm @ workload' --filter 'start 0x10 @workload' -o out.pt true
    span=$(printf '%#x' $(($(place warm) + $(size warm) - $(place hot))))
    same "$(grep -m1 '^filter' log)" "filter filter $(place hot)/$span@$PWD/workload,start 0x10@$PWD/workload"
    for filter in 'filter absent@workload' 'filter 0x10@workload' 'keep hot@workload' 'filter hot@absent' \
        'filter *@workload filter *@workload filter *@workload'; do
        run -2 standin -- -e intel_pt//u --filter "$filter" -o out.pt true
    done
}

@test "a trace of the kernel carries its symbols, and its code from kcore" {
    need_root
    need python3
    intel_pmus
    mkdir proc
    printf '%s\n' 'ffffffff81000000 T _stext' 'ffffffff81000000 T _text' 'ffffffff81000010 T schedule' \
        'ffffffff81000020 T _etext' $'ffffffffc0000000 t mod_work\t[mod]' $'ffffffffc0000040 t bpf_prog_1\t[bpf]' >proc/kallsyms
    echo 'mod 32 0 - Live 0xffffffffc0000000' >proc/modules
    python3 -c '
import struct, sys
header = b"\x7fELF\2\1\1" + bytes(9) + struct.pack("<HHIQQQIHHHHHH", 4, 62, 1, 0, 64, 0, 0, 64, 56, 2, 0, 0, 0)
loads = b"".join(struct.pack("<IIQQQQQQ", 1, 7, offset, address, 0, 80, 80, 1)
                 for offset, address in ((176, 0xffffffff81000000), (256, 0xffffffffc0000000)))
sys.stdout.buffer.write(header + loads + b"\x11" * 80 + b"\x22" * 64 + b"\x33" * 16)' >proc/kcore
    standin proc=proc -- -e intel_pt//k --filter 'filter schedule' -o out.pt true
    same "$(grep -m1 '^filter' log)" "filter filter 0xffffffff81000010/0x10"
    records code out.pt >code
    image() { records map out.pt | grep -F "\"$1" | grep -oE 'image=\w+'; }
    grep -qE "$(image '[kernel') offset=0xffffffff81000000 .*bytes=(11){32}$" code
    grep -qE "$(image '[mod]') offset=0xffffffffc0000000 .*bytes=(22){32}$" code
    grep -qE "$(image '[kernel') offset=0xffffffffc0000040 .*bytes=(33){16}$" code
    records symbols out.pt | grep -F "$(image '[mod]')" | has mod_work
    rm proc/kcore
    run -0 standin proc=proc -- -e intel_pt//k -o out.pt true
    [[ $output == *"the kernel's code is not recorded, so decode with --vmlinux"* ]]
}

@test "Intel PT through small rings, with wraps and races, decodes to the truth" {
    played cpus --cpus 2
    intel_pmus
    for seed in 1 2 3 4; do
        play seed=$seed -- -e intel_pt//u -m 2,$((seed % 2 ? 2 : 4)) -o out.pt true
        (($(seen wraps) > 2 && $(seen watermarks) > 2))
        decodes_to_truth
    done
}

@test "trace whose announcement was lost is still taken" {
    played cpus --cpus 2
    intel_pmus
    for every in 2 7; do
        play seed=$every lose-every=$every -- -e intel_pt//u -m 8,128 -o out.pt true
        (($(stat_of lost out.pt) > 0))
        decodes_to_truth
    done
}

@test "a truncated ring is marked, restarted, and decoded with gaps" {
    played cpus --cpus 2
    intel_pmus
    play seed=1 overruns -- -e intel_pt//u -m 2,1 -o out.pt true
    # Without a restart, each CPU could be truncated only once.
    (($(seen truncations) > 2))
    pt-aux-decode out.pt >flow.pt
    between "$(stat_of gaps flow.pt)" 1 "$(seen truncations)"
    between "$(stat_of instructions flow.pt)" 1000 "$(awk 'NR == 2 { print $2 - 1 }' "$recording.truth")"
}

@test "system-wide, a quiet CPU is flushed, and watermarks wait for it" {
    need_namespaces
    played cpus --cpus 2
    intel_pmus
    for seed in 1 2; do
        alone "$PT_BUILD/tests/standin" play="$recording" seed=$seed -- -a -e intel_pt//u -m 8,64 -o out.pt true >seen
        (($(seen flushes) > 0 && $(seen watermarks) > 2))
        decodes_to_truth
    done
}

@test "system-wide trace reaches a pipe only once capture has stopped" {
    need_namespaces
    intel_pmus
    alone "$PT_BUILD/tests/standin" -- -a -e intel_pt//u -- sh -c 'sleep 0.4; touch ended' |
        { dd bs=1 count=1 status=none && test -e ended && cat; } >out.pt
    same "$(stat_of command_failed out.pt)" 0
}

@test "a thread's own buffer decodes to the truth" {
    played one --cpus 1
    intel_pmus
    play seed=5 -- -e intel_pt//u --per-thread -m 2,2 -o out.pt true
    decodes_to_truth
}

@test "BTS decodes to the truth" {
    played bts --bts --cpus 2
    intel_pmus
    play seed=6 -- -e intel_bts//u -m 2,256 -o out.pt true
    (($(seen wraps) > 0))
    decodes_to_truth branches
}

@test "CoreSight decodes to the truth" {
    need_shared
    need qemu-aarch64 aarch64-linux-gnu-gcc
    aarch64-linux-gnu-gcc -O1 -static -o arm "$SHARED/tools/mktrace/sortwords.c"
    recording=$PWD/etm.data
    mktrace --etm --cpus 2 --slice 20000 -o "$recording" -- ./arm 2 500 >/dev/null
    coresight_pmu
    play seed=7 -- -e cs_etm//u -m 2,16 -o out.pt true
    decodes_to_truth
}

@test "a snapshot at exit has the last bytes of each buffer, wrapped or not" {
    played cpus --cpus 2
    intel_pmus
    play seed=8 -- -S -o out.pt true
    same "$(seen wraps)" 0
    decodes_to_truth
    play seed=9 -- --snapshot-size 16K -o out.pt true
    (($(seen wraps) > 0))
    pt-aux-decode out.pt >flow.pt
    between "$(stat_of instructions flow.pt)" 1000 "$(awk 'NR == 2 { print $2 - 1 }' "$recording.truth")"
}

@test "SIGUSR2 takes a snapshot, and tracing goes on" {
    intel_pmus
    standin trace-file=trace -- -S -o out.pt -- sh -c 'printf early >trace; kill -USR2 $PPID
        until pt-script --raw out.pt 2>/dev/null | grep -q ^aux; do sleep 0.02; done; printf +late >>trace'
    same "$(stages_in out.pt)" earlyearly+late
}

@test "--trigger writes the trace up to the function's first entry" {
    same "$(staged --trigger third -- once)" "<first><second>"
    same "$(staged --trigger getppid --per-thread -- once)" "<first><second>"
}

@test "--trigger writes the trace on a fatal signal, and says when it never fired" {
    same "$(staged --trigger unused -- crash)" $'status 137\n<first><second><third><first><second><third>'
    run -0 staged --trigger unused -- once
    [[ $output == *"--trigger unused: the function was never entered" ]]
}

@test "--start-at and --stop-at trace one region" {
    same "$(staged --start-at second --stop-at third -- once)" "<second>"
    same "$(staged --start-at third --stop-at second -- once)" "<third><first>"
    same "$(staged --start-at second --stop-at second -- once)" "<second><third><first>"
    same "$(staged --stop-at second -- once)" "<first>"
    same "$(staged --start-at getppid -- once)" "<third><first><second><third>"
}

@test "a trigger holds for every function of its name, and an address filter refuses such a name" {
    intel_pmus
    namesakes
    standin trace-file=trace -- --trigger twin -o out.pt -- ./namesakes
    same "$(stages_in out.pt)" 1
    standin trace-file=trace -- --trigger twin -o out.pt -- ./namesakes reversed
    same "$(stages_in out.pt)" 1
    run -2 standin -- -e intel_pt//u --filter 'filter twin@namesakes' -o out.pt true
    [[ $output == *"has 2 functions twin; give a mangled name or an offset" ]]
}

@test "a trigger that names no function fails before the program runs" {
    intel_pmus
    run -1 standin -- --trigger absent -o out.pt -- ./workload stages once
    [[ $output == *"--trigger absent: no such function"* && ! -e trace && ! -e out.pt ]]
}

@test "--trigger on a running process ends the capture" {
    intel_pmus
    ./workload stages wait 3>&- &
    started=($!)
    eventually test -e ready
    standin trace-file=trace -- --trigger third -p $! -o out.pt 3>&- &
    started+=($!)
    eventually test -s out.pt
    touch go
    wait "${started[@]}"
    started=()
    [[ $(stages_in out.pt) == "<first><second>"* ]]
}
