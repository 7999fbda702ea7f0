#!/usr/bin/env bats
# pt-capture --emulate: the trace is exact, whatever the program does.
# shellcheck disable=SC2016,SC2034,SC2154,SC2317
load common
load emulate

@test "an assembly program gives its known count, in our decoder and in libipt and OpenCSD" {
    check() {
        "$cc" -nostdlib -static -o counted "$ROOT/tests/programs/counted.S"
        emulate -- ./counted
        same "$(stat_of instructions flow.pt) $(stat_of branches flow.pt)" "5004 2999"
        same "$(executed sym leaf)" 2000
        same "$(unit peer_count trace.pt)" 5004
    }
    on_each check
}

@test "a crash keeps the trace up to the instruction that faulted" {
    check() {
        "$cc" -nostdlib -static -DFAULT -o counted "$ROOT/tests/programs/counted.S"
        run -139 trace trace.pt ./counted
        decode
        same "$(stat_of instructions flow.pt)" 5003
        same "$(unit peer_count trace.pt)" 5003
    }
    on_each check
}

@test "a recursion without a condition keeps each of its calls, up to the crash" {
    check() {
        run -139 trace trace.pt ./emulated descend
        decode
        same "$(entries descend) $(entries descend_further)" "513 512"
        peers_agree
    }
    on_each check
}

@test "SIGKILL keeps the trace" {
    check() {
        run -137 trace trace.pt ./emulated kill 1000
        decode
        same "$(entries step) $(entries raise) $(entries third)" "2400 1 0"
    }
    on_each check
}

@test "libipt and OpenCSD decode a long trace, of many chunks, to the same count" {
    check() {
        emulate -- ./emulated phases 100000
        same "$(entries step)" 200800
        (($(stat_of undecoded_bytes trace.pt) > 400000))
        peers_agree
    }
    on_each check
}

@test "counts agree with mktrace on real programs" {
    need_shared
    need qemu-x86_64 qemu-aarch64 aarch64-linux-gnu-gcc xz bzip2
    [[ $(uname -m) == x86_64 ]] || skip "needs x86-64 programs"
    seq 1 7 60000 | rev >words
    aarch64-linux-gnu-gcc -O2 -static -pthread -o sorter "$ROOT/tests/programs/sorter.c"
    for command in 'xz -0 -c words' 'bzip2 -c words' 'sort words' './sorter 1 20000'; do
        # shellcheck disable=SC2046,SC2086
        mktrace $([[ $command != ./sorter* ]] || echo --etm) -o theirs.data -- $command >theirs
        # shellcheck disable=SC2086
        QEMU_CPU=$([[ $command == ./sorter* ]] && echo cortex-a72 || echo max) emulate -- $command >ours
        cmp ours theirs
        read -r _ instructions branches < <(sed -n 2p theirs.data.truth)
        # The loader reads the environment, which is not quite the same.
        between "$(stat_of instructions flow.pt)" $((instructions - 5000)) $((instructions + 5000))
        between "$(stat_of branches flow.pt)" $((branches - 1000)) $((branches + 1000))
    done
}

@test "the stream says that its clock counts instructions, and reports label it so" {
    emulate -- ./emulated phases 1000
    pt-report flow.pt | has 'the clock counts instructions'
    instructions=$(stat_of instructions flow.pt)
    # Each record of side-band takes a tick too.
    between "$(records end flow.pt | sed -E 's/.* time=0\.0*([0-9]+).*/\1/')" "$instructions" $((instructions + 100))
}

@test "threads are followed, with their names" {
    check() {
        emulate -- ./emulated threads 20
        for number in 1 7 20; do
            same "$(entries step --comm "worker-$number")" $((200 * number))
        done
        same "$(entries step)" 42000
        same "$(records fork trace.pt | wc -l) $(records exit trace.pt | wc -l)" "20 21"
        peers_agree
    }
    on_each check
}

@test "a shell pipeline is followed through fork and exec" {
    same "$(trace trace.pt sh -c 'seq 99 | sort | tail -1')" 99
    decode
    for name in sh seq sort tail; do
        (($(executed comm "$name") > 50000))
    done
    same "$(pt-report --format tsv --sort pid flow.pt | wc -l)" 5
}

@test "a program that runs itself again is followed" {
    check() {
        emulate -- ./emulated again
        same "$(entries main) $(entries first) $(entries third)" "2 2 1"
    }
    on_each check
}

@test "scripts are followed, with their interpreter's argument and the kernel's name for them" {
    printf '#!/bin/sh -e\necho "$0 $# $1 $-"\n./inner "a b"\n./bare\n' >outer
    printf '#! %s phases \n' "$PWD/emulated" >inner
    echo 'echo bare' >bare
    chmod +x outer inner bare
    same "$(trace trace.pt ./outer 'x y')" "$(./outer 'x y')"
    decode
    same "$(entries third --comm inner)" 1
    (($(executed comm outer) > 0))
    same "$(trace trace.pt ./bare)" bare
}

@test "an exec that fails gives the program its error, and tracing goes on" {
    script='./absent; echo $?; /dev/null; echo $?; exec ./emulated'
    same "$(trace trace.pt sh -c "$script" 2>&1)" "$(sh -c "$script" 2>&1)"
    decode
    same "$(entries third)" 1
}

@test "a program for another architecture is said not to be traced" {
    [[ $(uname -m) == x86_64 ]] || skip "needs x86-64 programs"
    printf '.globl _start\n_start: mov $1, %%eax; mov $9, %%ebx; int $0x80\n' >old.s
    cc -m32 -nostdlib -static -o old old.s
    run ./old
    ((status == 9)) || skip "needs a kernel that runs 32-bit programs"
    run -9 trace trace.pt sh -c 'exec ./old'
    [[ $output == *"is not traced: ./old "* ]]
    same "$(pt-aux-decode trace.pt | stat_of gaps)" 1
    run -1 trace trace.pt ./old
    [[ $output == *"it is not a program for x86-64 or AArch64" ]]
}

@test "C++ exceptions decode without gaps" {
    need g++
    g++ -O1 -g -o throwing "$ROOT/tests/programs/throwing.cc"
    emulate -- ./throwing
    same "$(entries thrower) $(entries probe) $(entries __cxa_throw)" "100 41 20"
    peers_agree
}

@test "signals that come at any time lose no instruction, and add none" {
    check() {
        emulate -- ./emulated timer >truth
        read -r rounds handled <truth
        same "$(entries work) $(entries step) $(entries on_signal)" "$rounds $((rounds * 2000)) $handled"
        # Every instruction of `step` runs as often as the first, but for one side of a branch.
        pt-report --format tsv --sort symoff --symbol step flow.pt |
            awk -v all=$((rounds * 2000)) 'NR > 1 && $2 != all && $2 % (all / 2000) { print; exit 1 }'
        peers_agree
    }
    on_each check
}

@test "handlers that retry a fault, return, or jump away are followed" {
    check() {
        emulate -- ./emulated faults
        same "$(entries on_fault) $(entries on_signal) $(entries on_escape) $(entries first)" "10 11 1 1"
        same "$(pt-report --format tsv --sort symoff --symbol doomed flow.pt | sed 1d | cut -f2 | sort -u)" 10
        peers_agree
    }
    on_each check
}

@test "libraries that take turns at one address are told apart, also once they are deleted" {
    check() {
        calls='one();'
        for name in one two; do
            echo "static void $name(void) {} void entry(void) { $calls }" >"$name.c"
            "$cc" -shared -fPIC -Wl,-Ttext-segment=0x20000000 -o "$name.so" "$name.c"
            calls='two(); two();'
        done
        emulate -- ./emulated load ./one.so ./two.so ./one.so >addresses
        same "$(sort -u addresses | wc -l)" 1
        same "$(entries one) $(entries two)" "2 2"
        same "$(entries entry --dso one.so) $(entries entry --dso two.so)" "2 1"
    }
    on_each check
    cd "$BATS_TEST_TMPDIR" && cp "$(uname -m)"/*.so .
    emulate -- sh -c './emulated load ./one.so ./two.so; rm one.so two.so' >addresses
    same "$(entries one) $(entries two)" "1 2"
}

@test "a program that the command builds, runs and writes over travels with the stream" {
    emulate -- sh -c 'cp emulated copy; ./copy; cat /bin/true >copy; ./copy'
    same "$(entries third --comm copy)" 1
}

@test "generated code travels with the stream, each version of it, with no jitdump" {
    check() {
        emulate -- ./emulated generate
        same "$(executed dso '[anon]')" 5057
        emulate -- ./emulated stubs
        same "$(executed dso '[anon]')" 1022
    }
    on_each check
}

@test "a file's code that is patched is decoded as it was at the time" {
    check() {
        emulate -- ./emulated patch
        same "$(entries second) $(entries work)" "2 1"
    }
    on_each check
}

@test "Node.js decodes without gaps" {
    need node
    script='function spin(n) { let s = 0; for (let i = 0; i < n; i++) s = s * 31 + i | 0; return s }
        let sum = 0; for (let i = 0; i < 300; i++) sum += spin(5000); console.log(sum)'
    same "$(trace trace.pt node -e "$script")" "$(node -e "$script")"
    decode
    (($(records code trace.pt | wc -l) > 10))
}

@test "pids, names and build IDs are the real ones" {
    pid=$(trace trace.pt sh -c 'echo $$; exec ./emulated')
    same "$(records comm trace.pt | sed -E 's/.* pid=(\w+) tid=(\w+) .*name=/\1 \2 /' | xargs)" "$pid $pid sh $pid $pid emulated"
    records map trace.pt | grep -F "$PWD/emulated" | has "build_id=$(readelf -n emulated | awk '/Build ID/ { print $3 }')"
    same "$(trace trace.pt cat /proc/self/comm)" cat
}

@test "processes in PID namespaces of their own have the pids that pt-capture sees" {
    need_namespaces
    inside="unshare --pid --mount-proc --fork sh -c './emulated threads 2; true'"
    emulate -- sh -c "$inside & $inside; wait"
    same "$(entries step --comm worker-1) $(entries step --comm worker-2)" "400 800"
    # The shell; then twice unshare, a shell, and the program with its two threads.
    same "$(pt-report --format tsv --sort tid flow.pt | sed 1d | wc -l)" 11
    same "$(pt-report --format tsv --sort pid flow.pt | sed 1d | wc -l)" 7
}

@test "the command keeps its arguments, environment, input and descriptors" {
    same "$(trace trace.pt printf '[%s]' '' 'a b' -plugin a,b=c $'\n')" $'[][a b][-plugin][a,b=c][\n]'
    environment=(B=2 'A=1,2' C= "PATH=$PATH" "ASAN_OPTIONS=$ASAN_OPTIONS")
    for command in env 'env env'; do
        # shellcheck disable=SC2086
        same "$(env -i "${environment[@]}" pt-capture --emulate -o trace.pt -- $command)" "$(env -i "${environment[@]}" env)"
    done
    same "$(trace trace.pt bash -c 'exec -a other sh -c "echo \$0"')" other
    echo word | pt-capture --emulate -- cat 2>messages >trace.pt
    same "$(<messages)" word
    decode
    same "$(trace trace.pt ls /proc/self/fd)" "$(ls /proc/self/fd)"
}

@test "the command keeps its blocked and ignored signals, and its exit status" {
    script='kill -HUP $$; kill -USR1 $$; exec sh -c "kill -HUP \$\$; kill -USR1 \$\$; exit 7"'
    run -7 env --ignore-signal=HUP --block-signal=USR1 bash -c "$script"
    run -7 env --ignore-signal=HUP --block-signal=USR1 pt-capture --emulate -o trace.pt -- bash -c "$script"
    [[ $(records end trace.pt) == *"flags=0x2 status=7"* ]]
    run -143 trace trace.pt sh -c 'kill $$'
    run -0 env --default-signal=PIPE pt-capture --emulate -o trace.pt -- sh -c 'yes | head -1'
    same "$output" y
}

@test "a failed start leaves the old file untouched" {
    echo precious >trace.pt
    run -127 trace trace.pt ./absent
    run -126 trace trace.pt /dev/null
    run -2 pt-capture --emulate -g -o trace.pt -- true
    run -2 pt-capture --emulate -o trace.pt
    same "$(<trace.pt)" precious
}

@test "a QEMU that is missing, too old or without plugins is named, with the remedy" {
    # Away from any QEMU that `make qemu` has built.
    mkdir -p bin lib/pt-tools
    cp "$PT_BUILD/bin/pt-capture" bin
    cp "$PT_BUILD"/lib/pt-tools/*.so lib/pt-tools
    refused() {
        run -1 env PATH="$PWD/bin" bin/pt-capture --emulate -o trace.pt -- ./emulated
        [[ $output == *"$1"* && ! -e trace.pt ]]
    }
    fake() {
        printf '#!/bin/sh\necho "%s"\n' "$1" >"bin/qemu-$(uname -m)"
        chmod +x bin/*
    }
    refused "install the package qemu-user"
    fake "qemu version 6.2.0"
    refused "is QEMU 6.2, and 7.2 or later is needed"
    fake "qemu: unknown option 'plugin'"
    refused "built without plugins"
    fake "qemu version 99.0.0"
    refused "did not start it with the plugin"
}

@test "Ctrl-C on the pipeline gives the report of all that ran" {
    env --default-signal=INT setsid bash -c \
        'trap : INT; pt-capture --emulate -- ./emulated spin | pt-aux-decode | pt-report >report
         echo "${PIPESTATUS[*]}" >statuses' 3>&- &
    started=("-$!")
    eventually test -e spinning
    kill -INT -- "-$!"
    wait $!
    started=()
    same "$(<statuses)" "130 0 0"
    grep -q ' ld-linux' report
}

@test "a slow reader holds the command up and loses nothing" {
    pt-capture --emulate -- ./emulated phases 1000000 | { sleep 1 && cat; } >trace.pt
    decode
    same "$(entries step)" 2000800
}

@test "a reader that leaves ends the capture and the command, quietly" {
    run -0 env --default-signal=PIPE bash -c \
        'pt-capture --emulate -- sh -c "echo \$\$ >pid; exec ./emulated spin" | head -c 300000 >start
         echo "${PIPESTATUS[0]}"'
    same "$output" 141
    [[ ! -e /proc/$(<pid) ]]
}

@test "a command outlives a capture that is killed, and the trace so far can be read" {
    setsid pt-capture --emulate -o trace.pt -- sh -c './emulated spin; exec touch finished' 3>&- &
    started=("-$!")
    has_trace() {
        [[ -e spinning ]] && (($(stat_of undecoded_bytes trace.pt 2>/dev/null) > 1000))
    }
    eventually has_trace
    kill -KILL $!
    touch enough
    eventually test -e finished
    started=()
    run -1 pt-aux-decode -o flow.pt trace.pt
    (($(executed comm sh) > 0))
}

@test "no privileges are needed" {
    need_root
    need setpriv
    public=$(mktemp -d /tmp/pt-test.XXXXXX)
    mkdir "$public/bin"
    cp "$PT_BUILD/bin/pt-capture" emulated "$public/bin"
    cp -r "$PT_BUILD/lib" "$public"
    chmod -R a+rwX "$public"
    cd "$public"
    as_nobody bin/pt-capture --emulate -o trace.pt -- sh -c 'bin/emulated; true'
    decode
    same "$(entries third)" 1
}
