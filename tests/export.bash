# shellcheck shell=bash
# What the suites of pt-export share.

# Names that would end a script, a string, a frame, a line or a field, or steer a terminal: as mkstream takes
# them, and as they read wherever a format has no quoting of its own.
HOSTILE_CODED='</script><script>alert(1)</script><!--%22%27;%09%0a%1b[31m%ff,&amp'
# shellcheck disable=SC2034
HOSTILE_SHOWN='</script><script>alert(1)</script><!--"'\'';\x09\x0a\x1b[31m\xff,&amp'

# hostile FILE: a recording with such a name for everything, and a weight of 7 in main;HOSTILE.
hostile() {
    made "$1" <<END
event 0 $HOSTILE_CODED
comm $HOSTILE_CODED
map 0x20000 0x1000 /no/${HOSTILE_CODED//\//}
symbol 0x20100 0x100 $HOSTILE_CODED
sample 0 0x20110 7 chain 0x1110
END
}

# stacks FILE: main;work;leaf 50, main;work 20, main;copy 20 and main 10.
stacks() {
    made "$1" <<END
sample 0 0x1310 30 chain 0x1210,0x1110
sample 0 0x1320 20 chain 0x1220,0x1110
sample 0 0x1230 20 chain 0x1110
sample 0 0x8110 20 chain 0x1120
sample 0 0x1130 10
END
}

# random_stacks FILE SEED: random samples, and in FILE.expected their folded lines, sorted.
random_stacks() {
    awk -v seed="$2" -v expected="$1.unsorted" 'BEGIN {
        srand(seed)
        split("main work leaf copy", names)
        split("0x1110 0x1210 0x1310 0x8110", addresses)
        for (sample = 0; sample < 300; sample++) {
            stack = "app"
            chain = ""
            for (depth = 1 + int(rand() * 5); depth; depth--) {
                pick = 1 + int(rand() * 4)
                stack = stack ";" names[pick]
                if (depth > 1)
                    chain = addresses[pick] (chain ? "," chain : "")
            }
            weight = 1 + int(rand() * 1000)
            weights[stack] += weight
            printf "at %d 10 10 0\nsample 0 %s %d%s\n", 100 + sample, addresses[pick], weight, chain ? " chain " chain : ""
        }
        for (stack in weights)
            print stack, weights[stack] >expected
    }' | made "$1"
    sort "$1.unsorted" >"$1.expected"
}

# example_flow ROUNDS FILE: the decoded trace of ./example, which calls work ROUNDS times and mix 5000 times in each.
example_flow() {
    need "qemu-$(uname -m)"
    [[ -e example ]] || program example
    trace "$2.raw" ./example "$1" >/dev/null
    pt-aux-decode -o "$2" "$2.raw"
}

total_weight() {
    awk '{ sum += $NF } END { printf "%.0f\n", sum }' "$@"
}
