#!/usr/bin/env bats
# pt-jit-inject, on a JIT whose behaviour is known and on real runtimes.
# bats sets $stderr, and `pid` is both a word of the test JIT and a file.
# shellcheck disable=SC2094,SC2154
load common

setup_file() {
    cd "$BATS_FILE_TMPDIR" && program toyjit
}

setup() {
    [[ $(uname -m) == x86_64 ]] || skip "the test JIT writes x86-64 code"
    need_sampling
    set -o pipefail
    cd "$BATS_TEST_TMPDIR" || return
    TOYJIT=$BATS_FILE_TMPDIR/toyjit
}

# Each test that makes a perf map in /tmp leaves its pid in ./pid.
teardown() {
    [[ ! -s $BATS_TEST_TMPDIR/pid ]] || rm -f "/tmp/perf-$(head -n 1 "$BATS_TEST_TMPDIR/pid").map"
}

# capture [OPTION]... -- COMMAND...
capture() {
    pt-capture -q -e "cpu-clock$( ((EUID == 0)) || echo :u)" -F 2000 "$@"
}

# record WORD...: samples the test JIT into app.pt.
record() {
    capture -o app.pt -- "$TOYJIT" "$@" pid >pid
}

# The JIT functions of the stream on standard input, in the order that they ran.
sequence() {
    pt-script --format tsv -F dso,sym 2>/dev/null | awk -F'\t' '$1 == "[jit]" { print $2 }' | uniq | paste -sd' '
}

# weight_of NAME: from `pt-report --format tsv --sort sym` on standard input.
weight_of() {
    awk -F'\t' -v name="$1" '$3 == name { print $2 }'
}

@test "a reused address resolves by time, live, with no clock option and no file written" {
    capture -- "$TOYJIT" dump load 0 first run 0 60 load 0 second run 0 180 load 1 third run 1 30 |
        pt-jit-inject >out.pt
    same "$(sequence <out.pt)" "first second third"
    pt-report --format tsv --sort sym out.pt >rows
    local first second
    first=$(weight_of first <rows) second=$(weight_of second <rows)
    ((2 * second > 3 * first && second < 9 * first))
    same "$(printf '%s\n' * | sed 's/[0-9]\+/N/' | paste -sd' ')" "jit-N.dump out.pt rows"
}

@test "moved code keeps its name, and its old address loses it" {
    record dump load 0 mover load 2 other move 0 1 run 1 30 run 2 30 run 0 30
    same "$(pt-jit-inject app.pt | sequence)" "mover other"
}

@test "a forked child inherits code, and its own does not reach the parent" {
    record dump load 0 shared fork run 0 30 load 0 childs run 0 30 exit run 0 30
    same "$(pt-jit-inject app.pt | sequence)" "shared childs shared"
    record dump load 0 shared fork dump run 0 30 load 0 childs run 0 30 exit run 0 30
    same "$(pt-jit-inject <(cat app.pt) | sequence)" "shared childs shared"
}

@test "a later mapping, or one from a memfd, hides nothing" {
    record dump load 0 before remap run 0 30
    same "$(pt-jit-inject app.pt | sequence)" before
    record memfd dump load 0 twice run 0 30 remap load 0 again run 0 30
    same "$(pt-jit-inject app.pt | sequence)" "twice again"
    record memfd map load 0 mapped remap run 0 30
    same "$(pt-jit-inject app.pt | sequence)" mapped
}

@test "a dump in the other byte order is read" {
    record swapped dump load 0 first run 0 30 load 0 second run 0 30
    same "$(pt-jit-inject app.pt | sequence)" "first second"
}

@test "TSC timestamps are converted, or the clock is said to be the problem" {
    record tsc dump load 0 first run 0 30 load 0 second run 0 30
    run --separate-stderr pt-jit-inject app.pt -o out.pt
    if [[ $(pt-script --raw app.pt) == *$'\ntsc '* ]]; then
        same "$status $(sequence <out.pt)" "0 first second"
    else
        [[ $status == 1 && $stderr == *"cannot match the clock"*TSC* ]]
    fi
}

@test "source lines are right, whether or not the runtime shifts them for perf" {
    for how in flush biased; do
        record "$how" dump load 0 loop run 0 40
        same "$(pt-jit-inject app.pt | pt-report --format tsv --sort srcline | sed -n 2p | cut -f3)" loop.toy:20
    done
}

@test "a copied stack unwinds through JIT code by the dump's tables" {
    capture --call-graph dwarf -- "$TOYJIT" unwinding dump load 0 leaf run 0 60 | pt-jit-inject >out.pt
    same "$(pt-script --format tsv -F callchain --max-stack 3 --symbol leaf out.pt | sed 1d | sort -u)" \
        "leaf;run_code;main"
}

@test "held records come out whole and in order, and a full disk loses none" {
    { printf '%s\n' recording 'event 0 cycles' 'at 1 7 7 0' 'map 0x1000 0x100000 //anon' &&
        seq -f 'sample 0 %.0f 1' 4096 154095 && echo end; } | unit mkstream >app.pt
    (($(stat -c %s app.pt) > 12000000))
    echo "1000 100000 all" >perf-7.map
    pt-jit-inject --perf-map perf-7.map app.pt | pt-script --format tsv -F ip,sym >expected
    same "$(grep -c all expected)" 150000
    pt-jit-inject --perf-map perf-7.map <(cat app.pt) | pt-script --format tsv -F ip,sym | cmp - expected
    TMPDIR=$PWD/missing run --separate-stderr pt-jit-inject <(cat app.pt) -o out.pt
    [[ $status == 1 && $stderr == *"could not be held back"* ]]
    same "$(stat_of samples out.pt)" "$(stat_of samples app.pt)"
}

@test "live output does not wait for the end once the dump has caught up" {
    capture -- timeout 60 "$TOYJIT" dump load 0 early run 0 50 load 1 late flush await seen |
        pt-jit-inject | pt-script --raw | { grep -m 1 -q 'name="\[jit\]"' && touch seen && cat >/dev/null; }
}

@test "a dump is found in a PID and mount namespace, and a perf map too" {
    need_root
    unshare --pid --fork --mount true || skip "cannot make namespaces"
    # The program waits until the injector has seen it, as only a running process leads into its namespace.
    inside() {
        rm -f seen
        # shellcheck disable=SC2016
        capture -- timeout 60 unshare --pid --fork --mount sh -c \
            'exec 3<"$0" 4<. && mount -t tmpfs none /tmp && cd /tmp && exec /proc/self/fd/3 "$@"' "$TOYJIT" "$@" |
            pt-jit-inject | tee out.pt | pt-script --raw |
            { grep -m 1 -q "$MARK" && touch seen && cat >/dev/null; }
    }
    MARK=jit-1.dump inside dump await /proc/self/fd/4/seen load 0 first run 0 30 load 0 second run 0 30
    same "$(sequence <out.pt)" "first second"
    MARK=memfd:toyjit inside memfd map await /proc/self/fd/4/seen load 0 mapped run 0 30
    same "$(sequence <out.pt)" mapped
}

@test "a compressed perf.data from a PID namespace is injected" {
    need perf
    need_root
    unshare --pid --fork true || skip "cannot make namespaces"
    perf record -q -z -k mono -e cpu-clock -- unshare --pid --fork "$TOYJIT" dump load 0 first run 0 30 load 0 second run 0 30
    [[ -f jit-1.dump ]]
    same "$(pt-jit-inject perf.data | sequence)" "first second"
}

@test "without -k mono, what is certain is named and a reused address is an error" {
    need perf
    perf record -q -e cpu-clock -- "$TOYJIT" dump load 0 first run 0 30 load 1 second run 1 30
    same "$(pt-jit-inject perf.data | sequence)" "first second"
    perf record -q -e cpu-clock -- "$TOYJIT" dump load 0 one run 0 30 load 0 two run 0 30 load 1 sure run 1 30
    run --separate-stderr pt-jit-inject perf.data -o out.pt
    [[ $status == 1 && $stderr == *"cannot match the clock"*"-k mono"* ]]
    same "$(sequence <out.pt)" "[ambiguous: one or two] sure"
}

@test "a dump from another clock or another run is refused" {
    record realtime dump load 0 first run 0 30
    run --separate-stderr pt-jit-inject app.pt -o out.pt
    [[ $status == 1 && $stderr == *"after the process had ended"*CLOCK_MONOTONIC* ]]
    rm jit-*.dump
    "$TOYJIT" dump load 0 stale && mv jit-*.dump stale.dump && sleep 0.1
    record dump load 0 first run 0 30
    run --separate-stderr pt-jit-inject --jitdump "$(<pid):stale.dump" app.pt -o out.pt
    [[ $status == 1 && $stderr == *"before the process had started"* && -z $(sequence <out.pt) ]]
}

@test "a missing dump is named; one that has moved is found beside the recording, or by --jitdump" {
    record dump load 0 first run 0 30
    local dump
    dump=jit-$(<pid).dump
    mkdir elsewhere && mv "$dump" elsewhere
    run --separate-stderr pt-jit-inject app.pt -o out.pt
    [[ $status == 1 && $stderr == *"$dump: No such file"*--jitdump* ]]
    run -1 pt-report --stats out.pt
    cp "elsewhere/$dump" renamed
    same "$(pt-jit-inject --jitdump renamed app.pt | sequence)" first
    cp app.pt elsewhere
    same "$(pt-jit-inject elsewhere/app.pt | sequence)" first
    mkfifo "$dump"
    run -1 timeout 20 pt-jit-inject app.pt -o out.pt
    [[ $output == *"not a regular file"* ]]
}

@test "a cut or damaged dump is named, and its whole records are used" {
    record dump load 0 first run 0 30 load 1 second run 1 30
    truncate -s -20 jit-*.dump
    run --separate-stderr pt-jit-inject app.pt -o out.pt
    [[ $status == 1 && $stderr == *"jit-$(<pid).dump is cut short"* ]]
    same "$(sequence <out.pt)" first
    echo "this is some other kind of file, and long enough for a header" >other
    run -1 pt-jit-inject --jitdump other app.pt -o new.pt
    [[ $output == *"it is no jitdump"* && ! -e new.pt ]]
}

@test "running twice equals running once, and names survive pt-symbolize and pt-sort" {
    record dump load 0 first run 0 30 load 0 second run 0 30
    pt-jit-inject app.pt >once.pt
    pt-sort app.pt | pt-jit-inject >sorted.pt
    rm jit-*.dump
    pt-jit-inject once.pt | pt-script --raw | cmp - <(pt-script --raw once.pt)
    same "$(pt-sort once.pt | pt-symbolize -z | sequence)" "first second"
    same "$(sequence <sorted.pt)" "first second"
    pt-script --raw sorted.pt | grep -v '^end' | grep -oP ' time=\K\S+' | sort -c -n
}

@test "recordings that follow one another each get their own code" {
    record dump load 0 first run 0 30 && mv app.pt a.pt
    record dump load 0 second run 0 30
    same "$(cat a.pt app.pt | pt-jit-inject | sequence)" "first second"
}

@test "a function's tiers are one row, unless they are kept" {
    record dump load 0 'JS:~f a.js:1' run 0 30 load 1 'JS:^f a.js:1' run 1 30 load 2 "JS:*'f a.js:1" run 2 30
    same "$(pt-jit-inject app.pt | pt-report --format tsv --sort sym --dso '[jit]' | sed 1d | cut -f3)" "JS:f a.js:1"
    same "$(pt-jit-inject --keep-tiers app.pt | sequence)" "JS:~f a.js:1 JS:^f a.js:1 JS:*'f a.js:1"
}

@test "a perf map that is written at exit names a live stream, and a child's code" {
    capture -- "$TOYJIT" pid map load 0 ab load 1 'with some spaces' run 0 30 fork run 1 30 exit 2>pid |
        pt-jit-inject >out.pt
    same "$(sequence <out.pt)" "ab with some spaces"
}

@test "overlapping map entries are not guessed at, and a jitdump wins over the map" {
    record map load 0 one run 0 30 load 0 two run 0 30 load 1 same load 1 same run 1 30
    run --separate-stderr pt-jit-inject app.pt -o out.pt
    [[ $status == 0 && $stderr == *"more than one function"* ]]
    same "$(sequence <out.pt)" "[ambiguous: one or two] same"
    teardown
    record map dump load 0 one run 0 30 load 0 two run 0 30
    same "$(pt-jit-inject app.pt 2>&1 >out.pt; sequence <out.pt)" "one two"
}

@test "a perf map is read as people save it, and a bad line is named" {
    record map load 0 first run 0 30 load 1 second run 1 30
    { printf '\xef\xbb\xbf\r\n' && sed -E 's/^(\S+) (\S+)(.*)/0x\1\t0x\2 \3\r/' "/tmp/perf-$(<pid).map" | head -c -2; } >saved
    same "$(pt-jit-inject --perf-map saved app.pt | sequence)" "first second"
    printf '\nnot a line\n' >>saved
    run --separate-stderr pt-jit-inject --perf-map saved app.pt -o out.pt
    [[ $status == 1 && $stderr == *"saved is damaged: line 4"* ]]
    same "$(sequence <out.pt)" "first second"
}

@test "a perf map is not used if it is stale, a link, or a stranger's" {
    record map load 0 first run 0 30
    local map
    map=/tmp/perf-$(<pid).map
    refused() {
        run --separate-stderr pt-jit-inject app.pt -o out.pt
        [[ $status == 0 && $stderr == *"not using $map: $1"* && -z $(sequence <out.pt) ]]
    }
    cp -p "$map" original
    touch -r original -d '-30 seconds' "$map"
    refused "it is left over"
    touch -r original -d '+1 hour' "$map"
    refused "it was written by a later process"
    same "$(pt-jit-inject --perf-map "$map" app.pt | sequence)" first
    touch -r original "$map"
    if ((EUID == 0)); then
        chown 65534 "$map"
        refused "it belongs neither"
    fi
    ln -sf "$PWD/original" "$map"
    refused "it is not a regular file"
}

@test "trace is followed through JIT code from the dump's bytes, also when it is replaced" {
    need qemu-x86_64
    trace app.pt "$TOYJIT" dump load 0 a count 0 1000 load 0 bcd count 0 500 move 0 1 count 1 10
    for filter in cat "unit drop_memory_copies"; do
        $filter <app.pt | pt-jit-inject | pt-aux-decode >flow.pt
        same "$(stat_of gaps flow.pt)" 0
        same "$(pt-report --format tsv --sort sym --dso '[jit]' flow.pt | sed 1d | cut -f2,3 | paste -sd' ')" \
            "$((3 + 1000 * 3))"$'\ta '"$((6 + 510 * 5))"$'\tbcd'
    done
    pt-jit-inject --emit-elf elf flow.pt >out.pt
    same "$(nm elf/* | awk 'NF == 3 { print $3 }' | sort | paste -sd' ')" "a bcd"
}

@test "--emit-elf writes only the code that was hit, at its address and with a build ID" {
    record dump load 0 hot load 1 cold run 0 30
    pt-jit-inject --emit-elf elf app.pt >out.pt
    local files=(elf/*)
    same "${#files[@]}" 1
    [[ $(readelf -n "${files[0]}" 2>&1) =~ Build\ ID:\ [0-9a-f]{40} ]]
    local ip
    ip=$(pt-script --format tsv -F ip --symbol hot out.pt | sed -n 2p)
    objdump -d "${files[0]}" >listing
    grep -q '<hot>:' listing && grep -q "$ip:" listing && grep -q 'dec  *%rdi' listing
}

@test "random dumps and maps parse as they were made, however they are split" {
    unit jit_formats
}

@test "the dumps of six real runtimes read whole" {
    need_shared
    record load 0 any run 0 10
    while read -r file loads; do
        run --separate-stderr pt-jit-inject -v --jitdump "$(<pid):$SHARED/data/jitdump/$file" app.pt -o out.pt
        [[ $stderr == *"$file: $loads code loads"* && $stderr != *damaged* && $stderr != *cut* ]]
    done < <(sed 1d "$SHARED/data/jitdump/expected.tsv")
}

PHASES='for (let n = 0; n < 30; n++) {
    const f = new Function("return function phase" + n + "(k) { let s = 0; for (let i = 0; i < k; i++) s = (s * 31 + i) | 0; return s }")();
    for (let i = 0; i < 300; i++) f(20000);
    gc();
}'
NODE=(node --expose-gc --no-logfile-per-isolate --logfile=/dev/null --no-concurrent-recompilation)

@test "Node.js: a live pipeline names each phase in rising order" {
    need node
    capture -g -- "${NODE[@]}" --perf-prof -e "$PHASES" | pt-jit-inject >out.pt
    sequence <out.pt | grep -oP 'JS:phase\K\d+' | uniq >phases
    sort -c -n -u phases
    (($(wc -l <phases) >= 20))
}

@test "Node.js: each sample has the name that perf inject gives it" {
    need node perf
    perf record -q -e cpu-clock -F 2000 -k mono -- "${NODE[@]}" --perf-prof -e "$PHASES"
    perf --buildid-dir "$PWD/cache" inject --jit -i perf.data -o injected.data
    perf --buildid-dir "$PWD/cache" script -i injected.data --ns -F time,ip,sym,dso | grep -F /jitted- | sed 's/ ([^(]*$//' >expected
    pt-jit-inject --keep-tiers perf.data | pt-script --ns -F time,ip,sym --dso '[jit]' >actual
    (($(grep -c phase expected) > 20))
    diff expected actual
}

@test "Node.js: --perf-basic-prof" {
    need node
    capture -- "${NODE[@]}" --perf-basic-prof -e 'console.error(process.pid.toString());
        function spin() { let s = 0; for (let i = 0; i < 1e5; i++) s = (s * 31 + i) | 0; return s }
        for (let i = 0; i < 3000; i++) spin()' 2>pid | pt-jit-inject >out.pt
    pt-report --format tsv --sort sym --dso '[jit]' out.pt | cut -f3 >names
    same "$(grep -c '^JS:spin ' names)" 1
}

@test "OpenJDK: a map written at exit gives one row for a method's compilations" {
    need java javac
    cat >Spin.java <<'EOF'
public class Spin {
    static int spin(int s) { for (int i = 0; i < 100000; i++) s = s * 31 + (s >> 3) + i; return s; }
    public static void main(String[] words) {
        System.out.println(ProcessHandle.current().pid());
        int s = 0;
        for (int i = 0; i < 4000; i++) s = spin(s);
        System.exit(s == 42 ? 1 : 0);
    }
}
EOF
    javac -J-XX:TieredStopAtLevel=1 Spin.java
    capture -- java -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit -XX:-Inline -Xbatch Spin 2>pid |
        pt-jit-inject >out.pt
    (($(grep -c 'Spin.spin' "/tmp/perf-$(head -n 1 pid).map") > 1))
    pt-report --format tsv --sort sym --dso '[jit]' out.pt | cut -f3 >names
    same "$(sed -n 2p names) $(grep -c Spin.spin names)" "int Spin.spin(int) 1"
}
