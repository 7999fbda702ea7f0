# shellcheck shell=bash
# Shared by the suites of the symbols layer and pt-symbolize.

# A user's own cache of binaries must not answer for a file that a test has removed.
setup() {
    set -o pipefail
    cd "$BATS_TEST_TMPDIR" || return
    export HOME=$PWD
}

symtool() {
    unit symtool "$@"
}

build_id() {
    readelf -n "$1" | awk '/Build ID/ { print $3 }'
}

# offset_of FUNCTION FILE: its file offset.
offset_of() {
    objdump -dF --disassemble="$1" "$2" | awk '/File Offset.*:$/ { sub(/\):/, "", $NF); print $NF }'
}

# sample FILE [OPTION]... -- COMMAND...: a recording of user code.
sample() {
    need_sampling
    pt-capture -e cpu-clock:u -F 2000 -o "$@"
}

# hottest KEY [ARGUMENT]...: the first row of the report by KEY.
hottest() {
    pt-report --format tsv --sort "$@" |
        awk -F'\t' -v key="$1" 'NR == 1 { for (i = 1; i <= NF; i++) if ($i == key) at = i } NR == 2 { print $at }'
}

# chains: reads the text of pt-script or perf script with the fields tid, ip and sym, and writes each sample's
# functions on a line, innermost first. Functions without a name are all "?".
chains() {
    awk 'BEGIN { RS = ""; FS = "\n" }
        {
            line = ""
            for (i = 2; i <= NF; i++) {
                split($i, words, " ")
                line = line (i > 2 ? " " : "") (words[2] ~ /^(sub_|0x|\[unknown)/ ? "?" : words[2])
            }
            print line
        }'
}

# stacks_in FUNCTION [ARGUMENT]...: the distinct stacks of the samples in FUNCTION.
stacks_in() {
    pt-script -F tid,ip,sym "${@:2}" | chains | grep "^$1\( \|$\)" | sort -u
}
