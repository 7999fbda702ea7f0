#!/usr/bin/env bats
# The rules of pt-tools(7), for every tool.
load common
load examples

FILTERS=(pt-aux-decode pt-jit-inject pt-sort pt-symbolize 'pt-capture -i -')
VIEWERS=(pt-report pt-script 'pt-export --to folded')

setup_file() {
    make_examples
}

setup() {
    set -o pipefail
    cd "$BATS_TEST_TMPDIR" || return
    use_examples
    mkdir scratch
    export TMPDIR=$PWD/scratch
}

no_scratch_files() {
    [[ -z $(ls -A scratch) ]]
}

@test "a wrong option is status 2, a missing file status 1, and the message starts with the tool's name" {
    local tool
    for tool in "${FILTERS[@]}" "${VIEWERS[@]}"; do
        # shellcheck disable=SC2086
        run -2 $tool --no-such-option
        [[ $output == "${tool%% *}: "* ]]
        # shellcheck disable=SC2086
        run -1 ${tool% -} no-such-file
        [[ $output == "${tool%% *}: "*"no-such-file: No such file"* ]]
        run -0 "${tool%% *}" --version
        [[ $output =~ ^${tool%% *}\ [0-9]+\.[0-9]+\.[0-9]+$ ]]
    done
}

@test "empty and foreign input is status 1, and leaves an old output alone" {
    local tool input
    echo precious >old
    for tool in "${FILTERS[@]}" "${VIEWERS[@]}"; do
        for input in /dev/null program; do
            run -1 bash -c "$tool -o old <$input"
            same "$(<old)" precious
        done
    done
}

@test "an input is never overwritten by its own output" {
    local tool before
    before=$(cksum <app.pt)
    for tool in "${FILTERS[@]}" "${VIEWERS[@]}"; do
        # shellcheck disable=SC2086
        run -1 ${tool% -} app.pt -o app.pt
        same "$(cksum <app.pt)" "$before"
    done
}

@test "binary never goes to a terminal" {
    local tool
    need script
    for tool in "${FILTERS[@]}" 'pt-export --to pprof'; do
        run -1 script -qec "$tool <app.pt" /dev/null
        [[ $output == *terminal* ]]
    done
}

@test "leaving a stage out, repeating it or compressing changes no report" {
    local tool file
    for file in app.pt flow.pt; do
        pt-report -g "$file" >expected
        for tool in "${FILTERS[@]}"; do
            echo "$tool $file"
            $tool <"$file" | $tool -z | pt-report -g | diff - expected
        done
    done
}

@test "sorted and then symbolized flow needs no binaries" {
    mkdir own && cp program own/ && trace own.pt own/program 3 >/dev/null
    pt-aux-decode own.pt | pt-report -g >expected
    pt-aux-decode own.pt | pt-sort | pt-symbolize >kept.pt
    rm own/program
    pt-report -g kept.pt | diff - expected
    grep -qw mix expected
}

@test "undecoded trace fails in the last tools, which name pt-aux-decode" {
    local tool
    for tool in "${VIEWERS[@]}"; do
        # shellcheck disable=SC2086
        run -1 $tool trace.pt
        [[ $output == *pt-aux-decode* ]]
    done
    pt-report --stats trace.pt | grep -q '^instructions'
    pt-script --raw trace.pt | grep -c '^aux'
}

@test "streams concatenate" {
    same "$(cat app.pt flow.pt app.pt | stat_of samples)" "$((2 * $(stat_of samples app.pt)))"
    same "$(cat trace.pt app.pt trace.pt | pt-aux-decode | pt-sort | stat_of instructions)" \
        "$((2 * $(stat_of instructions flow.pt)))"
}

@test "after a cut every stage exits 1, and what was readable is reported" {
    local viewer
    head -c $(($(wc -c <trace.pt) * 2 / 3)) trace.pt >cut.pt
    for viewer in "${VIEWERS[@]}"; do
        run -0 bash -c "pt-jit-inject cut.pt | pt-aux-decode | pt-sort | pt-symbolize | $viewer >result
            echo \"\${PIPESTATUS[*]}\""
        same "${lines[-1]}" '1 1 1 1 1'
        grep -q work result
    done
}

@test "a killed neighbour ends the later stages with status 1, and leaves no files" {
    mkfifo pipe
    # The first stage is killed once it has read half of its input, and waits for the rest.
    bash -c 'echo $$ >pid; exec pt-aux-decode pipe' | pt-sort --memory 4M | pt-report >result 2>errors &
    local last=$! status=0
    {
        head -c $(($(wc -c <trace.pt) / 2)) trace.pt
        kill -KILL "$(<pid)"
    } >pipe
    wait "$last" || status=$?
    ((status == 1))
    grep -qE 'cut short|empty|damaged' errors
    no_scratch_files
}

@test "a full disk is status 1 with its cause" {
    local tool
    for tool in "${FILTERS[@]}" "${VIEWERS[@]}"; do
        run -1 bash -c "$tool <flow.pt >/dev/full"
        [[ $output == *"No space left on device"* ]]
    done
    run -1 pt-capture -q -o /dev/full -- ./program
    run -1 pt-capture --emulate -o /dev/full -- ./program
    no_scratch_files
}

@test "head ends the whole pipeline quietly" {
    run -0 --separate-stderr bash -c 'pt-aux-decode trace.pt | pt-sort | pt-symbolize | pt-script | head -1'
    ((${#lines[@]} == 1))
    [[ -z ${stderr-} ]]
    no_scratch_files
}

@test "a FIFO, a device or a huge file in the place of a program hangs no tool" {
    local kind
    mkdir own && cp program own/ && trace own.pt own/program 1 >/dev/null
    for kind in 'mkfifo' 'ln -s /dev/zero' 'truncate -s 64G'; do
        rm own/program
        $kind own/program
        timeout 60 pt-aux-decode own.pt | timeout 60 pt-symbolize --lines | timeout 60 pt-report --stats >stats
        grep -qE '^gaps.[1-9]' stats
    done
}

@test "stream files are private" {
    touch old.pt && chmod 644 old.pt
    pt-sort -o old.pt app.pt
    pt-symbolize -o new.pt app.pt
    same "$(stat -c %a old.pt new.pt | xargs)" '600 600'
}
