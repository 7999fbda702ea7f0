# shellcheck shell=bash
# Every tool on inputs that are tiny, large or of an unusual shape.
# shellcheck source=tests/bench/shapes.bash
source "${here:?}/shapes.bash"

# The peer's column holds the limit.
for command in 'pt-capture -i' pt-aux-decode pt-jit-inject pt-sort pt-symbolize pt-report 'pt-report -g' pt-script \
    'pt-export --to folded'; do
    row "tiny: $command / 10 ms" 1 "$(seconds "$command tiny.data" 20)" 0.010
done
row 'tiny: pt-report by pipe / 10 ms' 1 "$(seconds 'cat tiny.data | pt-report' 20)" 0.010
row 'pt-tiny: pt-aux-decode / 10 ms' 1 "$(seconds 'pt-aux-decode pt-tiny.data' 20)" 0.010

for name in fp-10 processes threads cpus mappings remappings deep deep-dwarf; do
    flat="perf report --stdio --no-children -g none -i $name.data"
    tree="perf report --stdio --max-stack 1024 -i $name.data"
    script="perf script --max-stack 1024 -i $name.data"
    compare "$name: flat / perf report" 2 "pt-report $name.data" "$flat"
    compare "$name: flat by pipe" 2 "cat $name.data | pt-report" "$(by_pipe "$name.data" "$flat")"
    compare "$name: tree / perf report" 2 "pt-report -g $name.data" "$tree"
    compare "$name: tree by pipe" 2 "pt-capture -i $name.data | pt-report -g" "$tree"
    compare "$name: pt-symbolize / perf report" 2 "pt-symbolize $name.data" "$tree"
    compare "$name: pt-script / perf script" 2 "pt-script $name.data" "$script"
    compare "$name: folded / perf script" 2 "pt-export --to folded $name.data" "$script"
    compare "$name: pt-sort / perf inject" 2 "pt-sort -o ${scratch:?}/ours $name.data" \
        "perf inject --build-ids -i $name.data -o $scratch/theirs"
done

for name in pt-250-threads pt-32-cpus pt-mappings pt-deep; do
    peer="perf report --stdio --itrace=b -i $name.data"
    compare "$name: flat / perf report" 2 "pt-aux-decode $name.data | pt-report" "$peer"
    compare "$name: flat by pipe" 2 "cat $name.data | pt-aux-decode | pt-report" "$peer"
    compare "$name: flat, sorted" 2 "pt-aux-decode $name.data | pt-sort | pt-report" "$peer"
    compare "$name: tree" 2 "pt-aux-decode $name.data | pt-report -g" "$peer"
done

# megabytes COMMAND: the peak memory of its largest process.
megabytes() {
    /usr/bin/time -o "${scratch:?}/memory" -f %M bash -o pipefail -c "$1" >/dev/null 2>&1
    jq '. / 1024' "$scratch/memory"
}

# growth NAME SMALL LARGE COMMAND: what COMMAND takes on LARGE for {}, against SMALL scaled to the same size.
growth() {
    local scale
    scale=$(jq -n "$(stat -Lc %s "$3") / $(stat -Lc %s "$2")")
    row "$1: time / linear" 1 "$(seconds "${4//\{\}/$3}" 3)" "$(jq -n "$scale * $(seconds "${4//\{\}/$2}" 3)")"
    row "$1: MB / linear" 1 "$(megabytes "${4//\{\}/$3}")" "$(jq -n "$scale * $(megabytes "${4//\{\}/$2}")")"
}

for command in 'pt-report -g' pt-script pt-sort pt-symbolize; do
    growth "fp-10, $command" fp.data fp-10.data "$command {}"
done
for name in emulated-processes emulated-threads emulated-mappings emulated-remappings; do
    growth "$name, tree" "$name-1.pt" "$name-10.pt" 'pt-aux-decode {} | pt-report -g'
done
