# shellcheck shell=bash disable=SC2034,SC2154
# What the suites of pt-capture share.

setup_file() {
    cd "$BATS_FILE_TMPDIR" && program workload -Wl,--build-id
}

setup() {
    set -o pipefail
    need_sampling
    cd "$BATS_TEST_TMPDIR" && cp "$BATS_FILE_TMPDIR/workload" .
}

# Ends what a failed test has left running. `started` lists processes, and groups with a minus.
teardown() {
    local id
    for id in "${started[@]}"; do
        kill -KILL -- "$id" 2>/dev/null || true
    done
    [[ -z ${public-} ]] || rm -rf "$public"
}

# ended PID: waits for a process in `started`, and leaves its exit status in $status.
ended() {
    local i
    status=0
    wait "$1" || status=$?
    for i in "${!started[@]}"; do
        [[ ${started[i]} != "$1" ]] || unset 'started[i]'
    done
}

# eventually COMMAND...: tries for a minute.
eventually() {
    local try
    for ((try = 0; try < 1200; try++)); do
        "$@" >/dev/null 2>&1 && return
        sleep 0.05
    done
    echo "never happened: $*" >&2
    return 1
}

need_tracepoints() {
    need_root
    [[ -d /sys/kernel/tracing/events/syscalls/sys_enter_lseek ]] || skip "needs tracefs with system call events"
}

need_namespaces() {
    need_root
    unshare --pid --mount-proc --fork true || skip "needs namespaces"
}

# alone COMMAND...: in a PID namespace, where a system-wide capture sees the files of no other process.
alone() {
    unshare --pid --mount-proc --fork "$@"
}

# Moves to a folder where `as_nobody` can run ./pt-capture and ./workload.
become_public() {
    need_root
    need setpriv
    (($(</proc/sys/kernel/perf_event_paranoid) == 2)) || skip "needs perf_event_paranoid at its default, 2"
    public=$(mktemp -d /tmp/pt-test.XXXXXX)
    chmod 777 "$public"
    install -m 755 "$PT_BUILD/bin/pt-capture" workload "$public"
    cd "$public" || return
}

as_nobody() {
    setpriv --reuid 65534 --regid 65534 --clear-groups "$@"
}

# rows KEYS [ARGUMENT]...: the report's rows, heaviest first, as the number of samples and then the keys.
rows() {
    pt-report --format tsv --weight samples --sort "$1" "${@:2}" |
        awk -F'\t' -v keys="$1" 'BEGIN { count = split(keys, key, ",") }
            NR == 1 { for (i = 1; i <= NF; i++) column[$i] = i; next }
            { line = $column["self"]; for (i = 1; i <= count; i++) line = line " " $column[key[i]]; print line }'
}

# top KEYS [ARGUMENT]...: the keys of the heaviest row.
top() {
    rows "$@" | sed -n '1s/^[0-9]* //p'
}

# samples_in FUNCTION [ARGUMENT]...
samples_in() {
    rows sym "${@:2}" | awk -v name="$1" '$2 == name { sum += $1 } END { print sum + 0 }'
}

# has GREP_ARGUMENT...: as grep -q, but reads to the end, so that the pipeline's start gets no SIGPIPE.
has() {
    local found
    found=$(grep "$@") && [[ -n $found ]]
}

# between VALUE LOW HIGH
between() {
    (($2 <= $1 && $1 <= $3)) || {
        echo "$1 is not from $2 to $3" >&2
        return 1
    }
}

# records TYPE FILE: the raw listing of the records of one type.
records() {
    pt-script --raw "$2" | awk -v type="$1" '$1 == type'
}

# standin [SETTING]... -- OPTION...: pt-capture on a stand-in kernel; it lists the events it opens in ./log.
standin() {
    unit standin log=log "$@"
}

# opened FIELD=VALUE...: some event in ./log has all of these.
opened() {
    local lines field
    lines=$(<log)
    for field; do
        lines=$(grep -F " $field " <<<"$lines") || {
            printf 'no event has %s, among:\n%s\n' "$*" "$(<log)" >&2
            return 1
        }
    done
}

# pmu NAME FILE=TEXT...: adds a PMU to a made-up sysfs with two CPUs.
pmu() {
    local entry path
    export SYSFS_PATH=$PWD/sysfs
    mkdir -p sysfs/devices/system/cpu && echo 0-1 >sysfs/devices/system/cpu/online
    for entry in "${@:2}"; do
        path=sysfs/bus/event_source/devices/$1/${entry%%=*}
        mkdir -p "${path%/*}" && echo "${entry#*=}" >"$path"
    done
}

# The bits are those of IA32_RTIT_CTL in the Intel SDM; the ratios are mktrace's.
intel_pmus() {
    pmu intel_pt type=4001 nr_addr_filters=2 max_nonturbo_ratio=20 tsc_art_ratio=80:1 format/pt=config:0 \
        format/cyc=config:1 format/mtc=config:9 format/tsc=config:10 format/noretcomp=config:11 \
        format/ptw=config:12 format/branch=config:13 format/mtc_period=config:14-17 \
        format/psb_period=config:24-27 caps/mtc=1 caps/mtc_periods=249 caps/psb_cyc=1 caps/psb_periods=3f \
        caps/ptwrite=0
    pmu intel_bts type=4002
}

coresight_pmu() {
    local cpu
    pmu cs_etm type=4003 nr_addr_filters=4 format/cycacc=config:12 format/contextid=config:14 \
        format/timestamp=config:28 format/retstack=config:29 sinks/tmc_etr0=0x5e3a9c11
    for cpu in cpu0 cpu1; do
        pmu cs_etm $cpu/trcidr/trcidr0=0x28000ea1 $cpu/trcidr/trcidr1=0x4100f403 $cpu/trcidr/trcidr2=0x488 \
            $cpu/trcidr/trcidr8=0x0 $cpu/mgmt/trcauthstatus=0xcc $cpu/ts_source=1
    done
}

# Builds ./namesakes. It writes 1, 2 and 3 to ./trace, and calls one of two overloads of `twin` in between.
namesakes() {
    need g++
    g++ -o namesakes "$ROOT/tests/programs/namesakes.cc"
}
