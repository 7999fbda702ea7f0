# shellcheck shell=bash
# Reports whose cost is finding names: very large binaries. Then pt-symbolize itself.
flat='perf report --stdio --no-children -g none -i'
perf_record() {
    [[ -s $1 ]] || perf record -q -N -e cpu-clock -o "$@" >/dev/null
}

perf_record node.data -g -- node -e 'for (let i = 0; i < 3e5; i++) JSON.stringify({ i })'
perf_record clang.data --call-graph dwarf -- clang++ -O2 -S -o - "$ROOT/tests/programs/throwing.cc"
perf_record cc1plus.data --call-graph dwarf -- g++ -O2 -S -o - "$ROOT/tests/programs/throwing.cc"
for name in node clang cc1plus; do
    compare "$name: flat / perf report" 2 "pt-report $name.data" "$flat $name.data"
done
compare 'fp: pt-symbolize / perf inject' 2 'pt-symbolize fp.data' 'perf inject --build-ids -i fp.data -o /dev/null'
compare 'dwarf: pt-symbolize / perf script' 2 'pt-symbolize dwarf.data' 'perf script --no-inline -i dwarf.data'
