#!/usr/bin/env bats
# pt-export --to lcov, bolt and autofdo, read by gcov, genhtml, BOLT and llvm-profgen.
load common
load report
load export

# Under another name, such as perf2bolt-19, it acts as llvm-bolt.
PERF2BOLT=/usr/lib/llvm-19/bin/perf2bolt

# branching FLAG...: builds ./branching, and writes its trace to trace.pt and its flow to flow.pt.
branching() {
    need "qemu-$(uname -m)"
    program branching "$@"
    trace trace.pt ./branching >result
    pt-aux-decode -o flow.pt trace.pt
}

calls_in() {
    sed -n 's/^FNDA:\(.*\),\(.*\)/\2 \1/p' "$@" | sort | xargs
}

CALLS='choose 1000 compare 1 count_down 3 descend 177 main 1 never 0 rare 10'

@test "lcov: lines and functions have gcov's counts at -O0" {
    need gcov
    program branching -O0 --coverage
    ./branching >/dev/null
    gcov -t ./*.gcda | awk -F: '$1 ~ /[0-9#]/ { sub(/#+/, 0, $1); print "DA:" $2 + 0 "," $1 + 0 }' | sort >expected
    branching -O0
    pt-export --to lcov -o coverage.info flow.pt
    same "$(grep -c ^SF: coverage.info)" 1
    same "$(calls_in coverage.info)" "$CALLS"
    grep ^DA: coverage.info | sort | join -t, - expected >both
    same "$(awk -F, '$2 != $3' both | wc -l)" 0
    # gcov also counts lines without code: labels, and the names of functions. It leaves braces out.
    same "$(grep ^DA: coverage.info | sort | join -t, -v2 - expected | cut -d: -f2 | cut -d, -f1 |
        xargs -I@ sed -n @p "$ROOT/tests/programs/branching.c" | grep -cvE '^KEPT|^int main|case|default|do$')" 0
    (($(wc -l <both) >= 25 && $(grep -c ',0,0$' both) == 3))
}

@test "lcov: genhtml makes pages of it, and runs add up" {
    need genhtml
    branching -O0
    pt-export --to lcov -o coverage.info flow.pt flow.pt
    has "$(calls_in coverage.info)" 'choose 2000 compare 2'
    run -0 genhtml -o html coverage.info
    has "$output" '(6 of 7 functions)'
    has "$output" "($(sed -n 's/^LH://p' coverage.info) of $(sed -n 's/^LF://p' coverage.info) lines)"
    [[ $output != *WARNING* ]]
    grep -rqE 'lineNoCov"> *0 : +value \*= 7;' html
}

@test "lcov: a loop to a function's start is no call, and AArch64 counts alike" {
    branching -O1
    same "$(pt-export --to lcov flow.pt | calls_in)" "$CALLS"
    same "$(pt-export --to lcov --symbol rare,never flow.pt | calls_in)" 'never 0 rare 10'
    need qemu-aarch64 aarch64-linux-gnu-gcc
    aarch64-linux-gnu-gcc -O1 -g -static -o arm "$ROOT/tests/programs/branching.c"
    same "$(pt-capture --emulate -- ./arm | pt-aux-decode | pt-export --to lcov --dso arm | calls_in)" "$CALLS"
}

@test "lcov: a symbolized stream serves without the program only if it has all lines" {
    branching -O0
    pt-export --to lcov -o expected flow.pt
    pt-symbolize --lines --unused -o all.pt flow.pt
    pt-symbolize --lines -o used.pt flow.pt
    rm branching
    pt-export --to lcov all.pt | diff - expected
    run -1 pt-export --to lcov used.pt
    has "$output" 'without pt-symbolize --unused'
}

@test "lcov: says why there is no coverage" {
    stacks s.pt
    run -1 pt-export --to lcov s.pt
    has "$output" 'samples cannot tell that a line never ran'
    branching -g0
    run -0 pt-export --to lcov flow.pt
    has "$output" 'branching: it has no line table; build it with -g'
}

@test "lcov: hostile names of functions and files stay in their fields" {
    need "qemu-$(uname -m)" objcopy genhtml
    printf '%s\n' 'void plain(void) {}' 'int main(void) { plain(); }' '#line 1 "/no/a\nend_of_record\033.c"' \
        'void other(void) {}' >hostile.c
    cc -g -o hostile hostile.c
    objcopy --redefine-sym plain=$'</script><script>alert(1)</script><!--"\';\t\n\e[31m\xff,&amp' hostile
    pt-capture --emulate -- ./hostile | pt-aux-decode >flow.pt
    pt-export --to lcov -o coverage.info flow.pt
    grep -qxF "FNDA:1,${HOSTILE_SHOWN//,/\\x2c}" coverage.info
    grep -qxF 'SF:/no/a\x0aend_of_record\x1b.c' coverage.info
    genhtml -q --ignore-errors source -o html coverage.info
    grep -rqF '&lt;/script&gt;&lt;script&gt;alert(1)' html
}

# Each instruction's count, as "ADDRESS COUNT", from ranges "FIRST LAST COUNT" and the program's disassembly.
instruction_counts() {
    python3 -c '
import re, subprocess, sys
code = [int(address, 16) for address in re.findall(r"(?m)^ *([0-9a-f]+):\t", subprocess.check_output(
    ["objdump", "-d", "--no-show-raw-insn", "branching"], text=True))]
ranges = [(int(first, 16), int(last, 16), int(count)) for first, last, count in map(str.split, sys.stdin)]
assert all(first in code and last in code for first, last, _ in ranges)
for address in code:
    if count := sum(count for first, last, count in ranges if first <= address <= last):
        print(f"{address:x} {count}")'
}

@test "bolt: branches and ranges are those that ran" {
    need objdump
    branching -static -O2
    pt-export --to bolt -o profile flow.pt
    pt-script --format tsv -F ip,addr flow.pt | tail -n +2 | sort | uniq -c >taken
    same "$(grep ^B profile | total_weight <(cut -d' ' -f1-4))" "$(stat_of branches flow.pt)"
    awk '/^B/ && !/X/ { print $4, $2, $3 }' profile | sort | comm -23 - <(awk '{ $1 = $1; print }' taken | sort) >extra
    [[ ! -s extra ]]
    grep -i ^f profile | cut -d' ' -f2- | instruction_counts >counts
    same "$(total_weight counts)" "$(columns self --sort dso --dso branching flow.pt)"
    pt-aux-decode --itrace=i1i trace.pt | pt-script --format tsv -F ip --dso branching | tail -n +2 | sort | uniq -c |
        awk '{ print $2, $1 }' | diff - <(sort counts)
}

@test "bolt: perf2bolt takes every trace, and the optimized program runs" {
    need "$PERF2BOLT" llvm-bolt-19
    for kind in -pie -no-pie; do
        branching "$kind" -Wl,--emit-relocs
        pt-export --to bolt --symbol main,choose,rare,descend,compare,count_down -o profile flow.pt
        run -0 "$PERF2BOLT" --pa -p profile -o profile.fdata branching
        has "$output" 'traces mismatching disassembled function contents: 0 '
        grep -qE '^1 main [0-9a-f]+ 1 choose[^ ]* 0 0 1000$' profile.fdata
        grep -qE '^1 choose[^ ]* [0-9a-f]+ 1 rare[^ ]* 0 0 10$' profile.fdata
        pt-export --to bolt -o profile flow.pt
        "$PERF2BOLT" --pa -p profile -o profile.fdata branching
        run -0 llvm-bolt-19 branching -data profile.fdata -reorder-blocks=ext-tsp -o optimized
        [[ $output != *'invalid (possibly stale) profile'* ]]
        same "$(./optimized)" "$(<result)"
    done
}

@test "autofdo: llvm-profgen finds the exact calls, and clang takes the profile" {
    need llvm-profgen-19 clang
    for kind in -pie -no-pie; do
        branching "$kind"
        pt-export --to autofdo -o profile flow.pt
        llvm-profgen-19 --binary branching --unsymbolized-profile profile --format text -o profile.txt
        same "$(grep '^[a-z]' profile.txt | cut -d: -f1,3 | sort | xargs)" \
            'choose:1000 compare:1 count_down:150 descend:177 main:1 rare:10'
        grep -qE '^ [0-9.]+: 10 rare:10$' profile.txt
    done
    clang -O2 -g -fprofile-sample-use=profile.txt -S -emit-llvm -o - "$ROOT/tests/programs/branching.c" |
        grep -c 'function_entry_count", i64 1001'
}

@test "from branch stacks, both give what their tools make of the same samples" {
    need llvm-profgen-19 "$PERF2BOLT" perf
    export HOME=$PWD
    branching -no-pie
    pt-aux-decode --itrace=i50il16 trace.pt | pt-export --to perf-data --symbol choose,descend -o perf.data
    llvm-profgen-19 --binary branching --perfdata perf.data --format text -o expected
    pt-export --to autofdo -o profile perf.data
    llvm-profgen-19 --binary branching --unsymbolized-profile profile --format text -o actual
    grep -q '^choose:' expected
    diff actual expected

    "$PERF2BOLT" -p perf.data -o expected.fdata branching
    pt-export --to bolt -o profile perf.data
    "$PERF2BOLT" --pa -p profile -o profile.fdata branching
    same "$(grep -E '^1 (choose|descend)' profile.fdata | sort)" "$(grep -E '^1 (choose|descend)' expected.fdata | sort)"
}

@test "bolt: mispredictions are counted, and a range never spans branches that were left out" {
    branching -no-pie
    start=0x$(nm branching | awk '$3 == "choose" { print $1 }') other=0x$(nm branching | awk '$3 == "main" { print $1 }')
    made s.pt <<END
map 0x400000 0x10000 $PWD/branching
sample 0 $start 1 branch $((start + 9)),$start,1,$((start + 9)),$start,0,$((start + 9)),$start,1
sample 0 $start 1 branch $other,0x8100,0,0x8100,$start,0
END
    printf -v expected 'B %x %x 3 2,B %x X:0 1 0,B X:0 %x 1 0,F %x %x 2' $((start + 9)) "$start" "$other" "$start" "$start" $((start + 9))
    same "$(pt-export --to bolt --dso branching s.pt | paste -sd,)" "$expected"
}

@test "bolt and autofdo never guess the binary, its layout or its branches" {
    branching
    program example
    pt-capture --emulate -- sh -c './example 1; ./branching' | pt-aux-decode >shell.pt
    stacks s.pt
    for format in bolt autofdo; do
        run -1 pt-export --to "$format" shell.pt
        has "$output" 'is for one binary, and 3 ran; choose with --dso'
        same "$(pt-export --to "$format" --dso branching shell.pt)" "$(pt-export --to "$format" flow.pt)"
        run -1 pt-export --to "$format" --dso none flow.pt
        has "$output" 'no branches were recorded in the file that --dso names'
        run -1 pt-export --to "$format" s.pt
        has "$output" 'the samples have no branch stacks'
    done
    pt-symbolize -o kept.pt flow.pt
    pt-export --to bolt -o expected flow.pt
    rm branching
    pt-export --to bolt kept.pt | diff - expected
    run -1 pt-export --to bolt flow.pt
    has "$output" 'branching: not found'
}
