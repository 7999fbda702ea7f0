# shellcheck shell=bash
# What the suites of --emulate share. They take the helpers of capture.bash, and need no perf_event_open(2).
load capture

ARCHITECTURES=(x86_64 aarch64)

setup_file() {
    local arch
    cd "$BATS_FILE_TMPDIR" || return
    for arch in "${ARCHITECTURES[@]}"; do
        command -v "$arch-linux-gnu-gcc" >/dev/null || continue
        "$arch-linux-gnu-gcc" -O1 -g -D_GNU_SOURCE -pthread -o "$arch" "$ROOT/tests/programs/emulated.c"
    done
}

setup() {
    set -o pipefail
    need "qemu-$(uname -m)"
    ulimit -c 0
    cd "$BATS_TEST_TMPDIR" && cp "$BATS_FILE_TMPDIR/$(uname -m)" emulated
}

# on_each FUNCTION [ARGUMENT]...: runs it in a folder for each architecture, with ./emulated, $arch and $cc.
on_each() {
    for arch in "${ARCHITECTURES[@]}"; do
        cc=$arch-linux-gnu-gcc
        need "qemu-$arch" "$cc"
        echo "on $arch"
        mkdir -p "$BATS_TEST_TMPDIR/$arch"
        cd "$BATS_TEST_TMPDIR/$arch" || return
        cp "$BATS_FILE_TMPDIR/$arch" emulated
        "$@"
    done
}

# decode: turns trace.pt into flow.pt, which must have no gap.
decode() {
    pt-aux-decode -o flow.pt trace.pt
    same "$(stat_of gaps flow.pt)" 0
}

# emulate [OPTION]... -- COMMAND...: writes trace.pt, and decodes it.
emulate() {
    pt-capture --emulate -o trace.pt "$@"
    decode
}

# executed KEY VALUE [OPTION]...: how many instructions of flow.pt are in that row.
executed() {
    pt-report --format tsv --sort "$1" "${@:3}" flow.pt |
        awk -F'\t' -v value="$2" '$3 == value { sum += $2 } END { print sum + 0 }'
}

# entries FUNCTION [OPTION]...: how often its first instruction ran.
entries() {
    executed symoff "$1+0x0" "${@:2}"
}

# peers_agree: libipt or OpenCSD finds as many instructions in trace.pt as there are in flow.pt.
peers_agree() {
    same "$(unit peer_count trace.pt)" "$(stat_of instructions flow.pt)"
}
