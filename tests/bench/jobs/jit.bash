# shellcheck shell=bash
# perf writes a file for each piece of code, beside the dump and in its cache.
folder=${scratch:?}/jit
mkdir -p "$folder"
perf_jit="perf --buildid-dir $folder/cache"
compare "jit: inject and report / perf" 10 "pt-jit-inject jit.data | pt-report" \
    "$perf_jit inject --jit -i jit.data -o $folder/injected.data && $perf_jit report -i $folder/injected.data --stdio"
rm -f jitted-*.so

# Ten times the loads should take about ten times as long.
cc -O1 -D_GNU_SOURCE -o "$folder/toyjit" "$ROOT/tests/programs/toyjit.c"
for loads in 20000 200000; do
    (cd "$folder" && pt-capture -e cpu-clock -F 10000 -o "$loads.pt" -- ./toyjit dump many "$loads")
done
compare "jit: 20,000 loads / 200,000 loads" '~10' "pt-jit-inject $folder/20000.pt | pt-report" \
    "pt-jit-inject $folder/200000.pt | pt-report"
