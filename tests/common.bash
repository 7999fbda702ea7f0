# shellcheck shell=bash
# Loaded by every suite: finds the tools, and gives each test an empty working folder.
bats_require_minimum_version 1.5.0

ROOT=$(cd "$BATS_TEST_DIRNAME/.." && pwd)
PT_BUILD=${PT_BUILD:-$ROOT/build}
SHARED=${PT_SHARED:-$ROOT/../shared}
export ROOT PT_BUILD SHARED
export PATH=$PT_BUILD/bin:$PATH LC_ALL=C
# A sanitizer finding must not pass for the exit status of a clean error.
export ASAN_OPTIONS=exitcode=99 UBSAN_OPTIONS=exitcode=99:print_stacktrace=1
export LSAN_OPTIONS="suppressions='$ROOT/tests/support/leaks.supp':print_suppressions=0"
unset DEBUGINFOD_URLS

setup() {
    set -o pipefail
    cd "$BATS_TEST_TMPDIR" || return
}

need_shared() {
    [[ -d $SHARED/data ]] || skip "needs the shared recordings and mktrace in ../shared"
}

# need COMMAND...: skips the test unless every command is installed.
need() {
    local name
    for name; do
        command -v "$name" >/dev/null || skip "needs $name"
    done
}

need_root() {
    ((EUID == 0)) || skip "needs root"
}

need_sampling() {
    ((EUID == 0 || $(</proc/sys/kernel/perf_event_paranoid) <= 2)) || skip "perf_event_paranoid forbids sampling"
}

sanitized() {
    [[ $PT_BUILD == */sanitize ]]
}

# program NAME [FLAG]...: compiles tests/programs/NAME.c to ./NAME.
program() {
    cc -O1 -g -D_GNU_SOURCE -fno-omit-frame-pointer -pthread -o "$1" "$ROOT/tests/programs/$1.c" "${@:2}"
}

# unit NAME [ARGUMENT]...: runs the program built from tests/unit/NAME.c.
unit() {
    "$PT_BUILD/tests/$1" "${@:2}"
}

mktrace() {
    "$SHARED/tools/mktrace/mktrace" "$@"
}

# trace FILE COMMAND...: writes the exact, undecoded trace of an x86-64 or AArch64 COMMAND to FILE.
trace() {
    pt-capture --emulate -o "$1" -- "${@:2}"
}

# stat_of NAME [FILE]: one figure of `pt-report --stats`.
stat_of() {
    pt-report --stats "${@:2}" | awk -F'\t' -v name="$1" '$1 == name { print $2 }'
}

# same ACTUAL EXPECTED: fails, showing both, unless they are equal and not empty.
same() {
    [[ -n $1 && $1 == "$2" ]] || {
        printf 'actual:   %s\nexpected: %s\n' "$1" "$2" >&2
        return 1
    }
}
