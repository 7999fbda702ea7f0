# shellcheck shell=bash
# pt-report on samples against perf, and the exact tree against libipt only counting.
flat='perf report --stdio --no-children -g none -i'
tree='perf report --stdio -i'
compare 'fp: flat / perf report' 3 'pt-report fp.data' "$flat fp.data"
compare 'fp: flat by pipe / perf report' 2 'cat fp.data | pt-report' "$(by_pipe fp.data "$flat fp.data")"
compare 'fp: tree / perf report' 5 'pt-report -g fp.data' "$tree fp.data"
compare 'fp: srcline / perf report by symbol' 0.5 'pt-report --sort srcline fp.data' "$flat fp.data --sort sym"
compare 'dwarf: tree / perf report' 8 'pt-report -g dwarf.data' "$tree dwarf.data"
compare 'tracepoints: flat / perf report' 4 'pt-report tracepoints.data' 'perf report --stdio -i tracepoints.data'
compare 'pt-python: tree / ipt-count' 3 'pt-aux-decode pt-python.data | pt-report -g' './ipt-count pt-python.data'
if command -v samply >/dev/null; then
    for name in fp dwarf; do
        compare "$name: tree / samply import" 2 "pt-report -g $name.data" \
            "samply import --save-only -o ${scratch:?}/profile.json $name.data"
    done
fi
