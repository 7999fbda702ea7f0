# shellcheck shell=bash disable=SC2154
# pt-capture against perf record: the time to a first report, and the recorder's own cost at a high rate.
compare 'capture: -g -- true, and its report' 10 \
    'pt-capture -q -g -- true | pt-report' \
    'perf record -q -N -g -o - -- true | perf report --stdio -i -'

cc -O1 -D_GNU_SOURCE -fno-omit-frame-pointer -pthread -o "$scratch/workload" "$ROOT/tests/programs/workload.c"

# own_cpu RECORDER...: the seconds of CPU time that it takes, without those of the workload.
own_cpu() (
    cd "$scratch" || return
    TIMEFORMAT='%3U + %3S'
    { time "$@" -- bash -c "TIMEFORMAT='$TIMEFORMAT'; { time ./workload spin 5000; } 2>inner" >/dev/null 2>&1; } 2>outer
    awk 'NR == 1 { all = $1 + $3 } NR == 2 { print all - $1 - $3 }' outer inner
)

row 'capture: own CPU time, 5 s at 20 kHz with -g' 2 \
    "$(own_cpu pt-capture -g -F 20000 -o capture.pt)" "$(own_cpu perf record -N -g -F 20000 -o capture.data)"

# lost KIND FILE: see enum lost_kind. A kernel may drop samples whoever reads them; a full ring is the reader's fault.
lost() {
    pt-script --raw "$scratch/$2" |
        awk -v kind="kind=$1" '$1 == "lost" && $NF == kind { sum += substr($(NF - 1), 7) } END { print sum + 0 }'
}
printf '%-44s %9d %9d\n' 'capture: lost in that run, to a full ring' "$(lost 0 capture.pt)" "$(lost 0 capture.data)" \
    'capture: lost in that run, by the kernel' "$(lost 1 capture.pt)" "$(lost 1 capture.data)"
