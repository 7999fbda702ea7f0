# shellcheck shell=bash
# Reports whose cost is finding names: very large binaries. Then pt-symbolize itself.
flat='perf report --stdio --no-children -g none -i'
sample node -e cpu-clock -g -- node -e 'for (let i = 0; i < 3e5; i++) JSON.stringify({ i })'
sample clang -e cpu-clock --call-graph dwarf -- clang++ -O2 -S -o - "$ROOT/tests/programs/throwing.cc"
sample cc1plus -e cpu-clock --call-graph dwarf -- g++ -O2 -S -o - "$ROOT/tests/programs/throwing.cc"
for name in node clang cc1plus; do
    compare "$name: flat / perf report" 2 "pt-report $name.data" "$flat $name.data"
done
compare 'fp: pt-symbolize / perf inject' 2 'pt-symbolize fp.data' 'perf inject --build-ids -i fp.data -o /dev/null'
compare 'dwarf: pt-symbolize / perf script' 2 'pt-symbolize dwarf.data' 'perf script --no-inline -i dwarf.data'
