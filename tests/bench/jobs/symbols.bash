# shellcheck shell=bash
# Reports whose cost is finding names: very large binaries, and 50,000 mappings. Then pt-symbolize itself.
flat='perf report --stdio --no-children -g none -i'
record() {
    [[ -s $1 ]] || perf record -q -N -e cpu-clock -o "$@" >/dev/null
}

record node.data -g -- node -e 'for (let i = 0; i < 3e5; i++) JSON.stringify({ i })'
record clang.data --call-graph dwarf -- clang++ -O2 -S -o - "$ROOT/tests/programs/throwing.cc"
record cc1plus.data --call-graph dwarf -- g++ -O2 -S -o - "$ROOT/tests/programs/throwing.cc"
cc -O1 -o mapper "$ROOT/tests/programs/mapper.c"
record mappings.data -g -F 10000 -m 4096 -- ./mapper 50000
for name in node clang cc1plus mappings; do
    compare "$name: flat / perf report" 2 "pt-report $name.data" "$flat $name.data"
done
compare 'fp: pt-symbolize / perf inject' 2 'pt-symbolize fp.data' 'perf inject --build-ids -i fp.data -o /dev/null'
compare 'dwarf: pt-symbolize / perf script' 2 'pt-symbolize dwarf.data' 'perf script --no-inline -i dwarf.data'
