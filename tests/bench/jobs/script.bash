# shellcheck shell=bash
compare "fp: pt-script / perf script" 3 "pt-script fp.data" "perf script -i fp.data"
compare "dwarf: pt-script / perf script" 2 "pt-script dwarf.data" "perf script -i dwarf.data"
compare "tracepoints: pt-script / perf script" 2 "pt-script tracepoints.data" "perf script -i tracepoints.data"
# perf shows no time for a per-thread trace.
PT_BENCH_PEER_RUNS=1 compare "pt-xz: pt-script / perf script --itrace=b" 5 "pt-aux-decode pt-xz.data | pt-script -F -time" \
    "perf script -i pt-xz.data --itrace=b"
