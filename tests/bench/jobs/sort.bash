# shellcheck shell=bash
# perf has no sort of its own: `inject --build-ids` is its cheapest command that orders and writes a recording.
for name in fp tracepoints; do
    peer="perf inject --build-ids -i $name.data -o /dev/null"
    compare "$name: pt-sort / perf inject" 2 "pt-sort $name.data" "$peer"
    compare "$name: pt-sort from a pipe / perf inject" 2 "cat $name.data | pt-sort" "$peer"
done
