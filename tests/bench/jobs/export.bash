# shellcheck shell=bash
# Each export, against the least that perf or libipt must do before a converter can start.
compare 'fp: folded / perf script' 5 'pt-export --to folded fp.data' 'perf script -i fp.data'
for format in flamegraph chrome pprof; do
    compare "fp: $format / perf script" 2 "pt-export --to $format fp.data" 'perf script -i fp.data'
done
compare 'fp: perf-data / perf inject' 2 'pt-export --to perf-data fp.data' 'perf inject --build-ids -i fp.data -o /dev/null'
for format in folded lcov flamegraph pprof bolt autofdo perf-data 'chrome --min-duration 100us'; do
    compare "pt-python: ${format%% *} / ipt-count" 2 "pt-aux-decode pt-python.data | pt-export --to $format" \
        './ipt-count pt-python.data'
done
