# shellcheck shell=bash
# The files that the man pages' examples and the tests of common rules start from.

# make_examples: writes them to the file's own folder, once.
make_examples() {
    need_sampling
    need "qemu-$(uname -m)"
    cd "$BATS_FILE_TMPDIR" || return
    program example
    mv example program
    pt-capture -q -g -F 10000 -o app.pt -- ./program 20000 >/dev/null
    trace trace.pt ./program 200 >/dev/null
    pt-aux-decode -o flow.pt trace.pt
    pt-export --to perf-data -o perf.data app.pt
}

use_examples() {
    cp "$BATS_FILE_TMPDIR"/{program,app.pt,trace.pt,flow.pt,perf.data} .
}
