# shellcheck shell=bash
# Writes the recordings and peers that the current folder lacks.

shared_recordings() {
    "$SHARED/tools/mkbench" .
    [[ -x ipt-count ]] || cc -O2 -o ipt-count "$SHARED/tools/peers/ipt-count.c" -lipt
    [[ -x opencsd-count ]] || cc -O2 -o opencsd-count "$SHARED/tools/peers/opencsd-count.c" -lopencsd_c_api
}

# record NAME RECORDER...: one that cannot be made is left out, and so are the jobs that read it.
record() {
    [[ -s $1.data ]] || "${@:2}" >/dev/null || {
        rm -f "$1.data"
        echo "$1.data cannot be recorded here" >&2
    }
}

# emulate NAME COMMAND...
emulate() {
    record "$1" pt-capture --emulate -o "$1.data" -- "${@:2}"
}

# traced NAME OPTION... -- COMMAND...: by mktrace, whose options they are; without it, by emulation.
traced() {
    if [[ -x $SHARED/tools/mktrace/mktrace ]]; then
        record "$1" "$SHARED/tools/mktrace/mktrace" -o "$1.data" "${@:2}"
    else
        local name=$1
        while [[ $1 != -- ]]; do shift; done
        emulate "$name" "${@:2}"
    fi
}

# sample NAME OPTION... -- COMMAND...: in perf's own format where there is a perf to compare with.
sample() {
    if command -v perf >/dev/null; then
        record "$1" perf record -q -N -k mono -o "$1.data" "${@:2}"
    else
        record "$1" pt-capture -q -o "$1.data" "${@:2}"
    fi
}

# The same kinds of work under the same names. The traces are streams, which no peer reads; there is no BTS.
own_recordings() {
    local python='import json, re, sys
rows = [{"id": i, "name": "row%x" % (i * 7919), "tags": [str(i % 13)] * 3} for i in range(int(sys.argv[1]))]
for _ in range(3):
    text = json.dumps(sorted(rows, key=lambda row: row["name"]))
    print(len(re.findall(r"row[0-9a-f]*7", text)), len(json.loads(text)))'
    # shellcheck disable=SC2016
    local short_lived='for (let n = 0; n < 1500; n++) {
    const f = new Function(`return function phase${n}(k) {
        let s = ${n}; for (let i = 0; i < k; i++) s = (s * 31 + i) | 0; return s }`)();
    for (const end = performance.now() + 2; performance.now() < end; ) f(20000);
    if (n % 20 == 0) gc();
}'
    local programs=$ROOT/tests/programs
    [[ -s source.i ]] || cc -E -D_GNU_SOURCE "$programs/emulated.c" >source.i
    [[ -s text ]] || cat /usr/include/linux/[a-h]*.h >text
    [[ -x sorter ]] || cc -O2 -g -pthread -o sorter "$programs/sorter.c"
    [[ -x sorter-arm64 ]] || aarch64-linux-gnu-gcc -O2 -g -static -o sorter-arm64 "$programs/sorter.c" || true

    emulate pt-python /usr/bin/python3 -c "$python" 10000
    emulate pt-cc1 "$(cc -print-prog-name=cc1)" -quiet -fpreprocessed -O1 source.i -o /dev/null
    emulate pt-xz xz -3 -c text
    emulate pt-threads ./sorter 6 100000
    emulate etm ./sorter-arm64 2 200000
    sample fp -e cpu-clock -F 50000 -g -- sh -c "$FP_COMMAND"
    sample dwarf -e cpu-clock -F 8000 --call-graph dwarf -- /usr/bin/python3 -c "$python" 600000
    sample tracepoints -m 4096 -e kmem:kmalloc,kmem:kfree,raw_syscalls:sys_enter -- \
        find /usr/share /usr/include -type f -size +1
    sample jit -e cpu-clock -F 20000 -g -- \
        node --perf-prof --expose-gc --no-logfile-per-isolate --logfile=/dev/null -e "$short_lived"
}

# FP_COMMAND is what fp.data records.
if [[ -x $SHARED/tools/mkbench ]]; then
    FP_COMMAND='./sortwords 2 5000000'
    shared_recordings
else
    FP_COMMAND='./sorter 2 30000000'
    own_recordings
fi
