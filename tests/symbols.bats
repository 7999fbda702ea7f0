#!/usr/bin/env bats
# Names, lines and code of files, against binutils.
load common
load symbols

# listed FILE [NM]: "ADDRESS SIZE NAME" of each function that has a size.
listed() {
    "${2:-nm}" -S --defined-only "$1" | awk 'NF == 4 && $3 ~ /[tT]/ { sub(/^0+/, "", $1); sub(/^0+/, "", $2); print $1, $2, $4 }' | sort
}

# all_found FILE [NM]: every function of nm is ours too.
all_found() {
    listed "$@" >expected
    grep -q ' leaf$' expected
    same "$(symtool functions "$1" | sort | comm -12 - expected)" "$(<expected)"
}

# stubs_match FILE [OBJDUMP]
stubs_match() {
    same "$(symtool functions "$1" | awk '/@plt$/ { print $1, $3 }')" \
        "$("${2:-objdump}" -d "$1" | sed -n 's/^0*\([0-9a-f]*\) <\([a-z_A-Z0-9]*@plt\)>:$/\1 \2/p')"
}

# lines_match FILE
lines_match() {
    symtool lines "$1" | grep -v ':0\b' >ours
    grep -q 'layers.c:[0-9]* layers.c' ours
    cut -d' ' -f1 ours | addr2line -ais -e "$1" |
        awk '/^0x/ { sub(/^0x0*/, ""); printf "%s%s", (NR > 1 ? "\n" : ""), $0; next } { printf " %s", $1 } END { print "" }' >theirs
    diff ours theirs
}

split_debug() {
    objcopy --only-keep-debug layers layers.debug
    strip layers
}

@test "functions equal nm's, in position-independent and fixed executables" {
    program layers
    all_found layers
    program layers -no-pie
    all_found layers
    same "$(symtool find layers "$(($(offset_of leaf layers) + 5))")" leaf+5
}

@test "lld's segments, which share pages of the file, do not shift symbols" {
    need ld.lld
    program layers -fuse-ld=lld
    all_found layers
    same "$(symtool find layers "$(offset_of leaf layers)")" leaf+0
    stubs_match layers
}

@test "32-bit and AArch64 files are read" {
    need aarch64-linux-gnu-gcc
    aarch64-linux-gnu-gcc -O1 -o arm "$ROOT/tests/programs/layers.c"
    all_found arm aarch64-linux-gnu-nm
    stubs_match arm aarch64-linux-gnu-objdump
    echo 'int puts(const char *); int leaf(void) { return puts("") + 1; }' | cc -m32 -fPIC -shared -nostdlib -o small -xc -
    all_found small
    stubs_match small
}

@test "Thumb functions start at even addresses, and big-endian files are read" {
    need clang ld.lld
    echo 'int puts(const char *); int leaf(void) { return puts("") + 1; }' >small.c
    clang --target=thumbv7-linux-gnueabihf -mthumb -fuse-ld=lld -fPIC -shared -nostdlib -o thumb small.c
    same "$(symtool lookup thumb leaf)" "$(printf %x $((0x$(readelf -s thumb | awk '/ leaf$/ { print $2; exit }') - 1)))"
    symtool functions thumb | grep ' c puts@plt$'
    clang --target=aarch64_be-linux-gnu -fuse-ld=lld -fPIC -shared -nostdlib -o big small.c
    all_found big
}

@test "PLT stubs equal objdump's, in every layout" {
    program layers
    stubs_match layers
    program layers -fcf-protection -Wl,-z,ibtplt
    stubs_match layers
    program layers -Wl,-z,now
    stubs_match layers
}

@test "of aliases, the one is shown that perf prefers" {
    cat >aliases.c <<'END'
#define ALIAS(name, target) void name(void) __attribute__((alias(#target)))
static void local_and_long(void) {}
ALIAS(global, local_and_long);
void strong(void) {}
__attribute__((weak)) ALIAS(weak_and_long, strong);
void __underscored(void) {}
ALIAS(plain, __underscored);
void brief(void) {}
ALIAS(lengthy, brief);
END
    cc -shared -nostdlib -o aliases aliases.c
    same "$(symtool functions aliases | cut -d' ' -f3 | xargs)" "global strong plain lengthy"
    same "$(symtool lookup aliases brief)" "$(symtool lookup aliases lengthy)"
}

@test "labels reach to the next symbol, and a function within another takes only its own bytes" {
    cc -shared -nostdlib -o nested -xassembler - <<'END'
bare: .skip 16
.type outer, @function; .type inner, @function; .type second, @function
outer: .skip 4
label: .skip 4
inner: .skip 8
.size inner, 8
.skip 4
second: .skip 4
.size second, 4
.skip 8
.size outer, 32
END
    same "$(symtool functions nested | cut -d' ' -f2,3 | xargs)" "10 bare 8 outer 8 inner 4 outer 4 second 8 outer"
}

@test "C++ names, and Rust's legacy and v0 names, are demangled" {
    local name
    # shellcheck disable=SC2016
    for name in _ZN5space5Thing4workEi '_ZN4core3ptr23drop_in_place$LT$u8$GT$17h0123456789abcdefE' \
        _RNvNtCs1234_7mycrate3foo3bar _Znonsense; do
        printf '.type "%s", @function\n"%s": .skip 4\n' "$name" "$name"
    done | cc -shared -nostdlib -o mangled -xassembler -
    same "$(symtool functions mangled | cut -d' ' -f3 | xargs)" \
        'space::Thing::work core::ptr::drop_in_place<u8> mycrate::foo::bar _Znonsense'
    symtool --no-demangle functions mangled | grep ' _RNvNtCs1234_7mycrate3foo3bar$'
    same "$(symtool lookup mangled mycrate::foo::bar)" "$(symtool lookup mangled _RNvNtCs1234_7mycrate3foo3bar)"
}

@test "a stripped file has one function for each entry of its unwind table" {
    program layers
    listed layers | awk '$3 ~ /^(leaf|middle|outer|main)$/ { print $1, $2, "sub_" $1 }' >expected
    strip layers
    same "$(symtool functions layers | sort | comm -12 - expected | wc -l)" 4
    # The same without section headers, whose count is at byte 60.
    printf '\0\0\0\0' | dd of=layers bs=1 seek=60 conv=notrunc status=none
    printf '\0\0\0\0\0\0\0\0' | dd of=layers bs=1 seek=40 conv=notrunc status=none
    same "$(symtool functions layers | sort | comm -12 - expected | wc -l)" 4
}

@test "a stripped program gives one row for its hot function, and the report says why it has no name" {
    program layers
    local address
    address=$(listed layers | awk '$3 == "leaf" { print $1 }')
    strip layers
    sample app.pt -- ./layers
    same "$(hottest sym app.pt 2>errors)" "sub_$address"
    grep "/layers.*: stripped" errors
}

@test "lines and inlined calls equal addr2line's" {
    local flags
    for flags in '-O2 -gdwarf-4' '-O2 -gdwarf-5 -gz' '-O2 -ffunction-sections -Wl,--gc-sections'; do
        # shellcheck disable=SC2086
        program layers $flags
        lines_match layers
    done
}

@test "lines are read from clang's DWARF, which has no address index, and from split DWARF" {
    need clang
    clang -O2 -gdwarf-4 -o layers "$ROOT/tests/programs/layers.c"
    lines_match layers
    program layers -O2
    symtool lines layers >whole
    program layers -O2 -gsplit-dwarf
    symtool lines layers | diff - whole
}

@test "lines are read from DWARF that dwz has shared out" {
    need dwz
    program layers -O2
    symtool lines layers >whole
    cp layers twin
    dwz -m shared.debug -M "$PWD/shared.debug" layers twin
    symtool lines layers | diff - whole
    rm shared.debug && mkfifo shared.debug
    symtool lines layers
}

@test "the rows of the line table are readelf's, with whole paths" {
    cp "$ROOT/tests/programs/layers.c" .
    cc -O0 -g -o layers layers.c
    same "$(symtool rows layers | sed 's/.* //' | sort -u)" \
        "$(readelf --debug-dump=decodedline layers | awk -v path="$PWD/layers.c" '$1 == "layers.c" && $2 ~ /^[0-9]/ { print path ":" $2 }' | sort -u)"
}

@test "--sort srcline names the hot line" {
    program layers
    sample app.pt -- ./layers
    [[ $(pt-report --sort srcline app.pt) == *"layers.c:$(grep -n 'the hot line' "$ROOT/tests/programs/layers.c" | cut -d: -f1)"* ]]
}

@test "a debug file is found by build ID, and serves even without the program" {
    program layers -O2
    symtool lines layers >whole
    local id offset
    id=$(build_id layers) offset=$(offset_of leaf layers)
    split_debug
    install -D layers.debug "root/usr/lib/debug/.build-id/${id:0:2}/${id:2}.debug"
    install -D layers root/bin/layers
    symtool --symfs root -b "$id" lines /bin/layers | diff - whole
    rm root/bin/layers
    same "$(symtool --symfs root -b "$id" find /bin/layers "$offset")" leaf+0
    same "$(symtool --symfs root -b "$id" code /bin/layers "$offset")" "root/bin/layers: No such file or directory"
}

@test "a debug link is followed only to the file that it was made for" {
    local flag offset
    for flag in sha1 none; do
        program layers -Wl,--build-id=$flag
        offset=$(offset_of leaf layers)
        split_debug
        objcopy --add-gnu-debuglink=layers.debug layers
        install -D layers.debug .debug/layers.debug
        rm layers.debug
        same "$(symtool find "$PWD/layers" "$offset")" leaf+0
        cc -O1 -g -Dleaf=other -Wl,--build-id=$flag -o .debug/layers.debug "$ROOT/tests/programs/layers.c" -DOTHER -O2
        [[ $(symtool find "$PWD/layers" "$offset") == sub_* ]]
    done
}

@test "MiniDebugInfo names what the dynamic symbols do not" {
    need xz
    program layers
    listed layers >all
    split_debug
    strip -g layers.debug
    xz layers.debug
    objcopy --add-section .gnu_debugdata=layers.debug.xz layers
    same "$(symtool functions layers | sort | comm -12 - all)" "$(<all)"
}

@test "perf's cache stands in for a file that is gone" {
    need perf
    need_sampling
    program layers
    perf record -q -e cpu-clock:u -o perf.data ./layers
    rm layers
    same "$(hottest sym perf.data)" leaf
    rm -r .debug
    [[ $(hottest sym perf.data 2>errors) == *0x* ]]
    grep '/layers.*: not found' errors
}

@test "debuginfod is asked only when DEBUGINFOD_URLS is set" {
    need python3
    program layers
    local id offset port
    id=$(build_id layers) offset=$(offset_of leaf layers)
    symtool code layers "$offset" >bytes
    split_debug
    install -D layers.debug "served/buildid/$id/debuginfo"
    install -D layers "served/buildid/$id/executable"
    mkfifo announced
    python3 -c 'import http.server as h, os
os.chdir("served")
server = h.HTTPServer(("127.0.0.1", 0), h.SimpleHTTPRequestHandler)
print(server.server_port, flush=True)
server.serve_forever()' >announced 2>log 3>&- &
    echo $! >server
    read -r port <announced
    [[ $(symtool -b "$id" find layers "$offset") == sub_* && ! -s log ]]
    export DEBUGINFOD_URLS=http://127.0.0.1:$port DEBUGINFOD_CACHE_PATH=$PWD/cache no_proxy=127.0.0.1
    same "$(symtool -b "$id" find layers "$offset")" leaf+0
    same "$(symtool -b "$id" code gone "$offset")" "$(<bytes)"
}

teardown() {
    [[ ! -s $BATS_TEST_TMPDIR/server ]] || kill "$(<"$BATS_TEST_TMPDIR/server")"
}

@test "after a rebuild, the new file is never used, and is named" {
    program layers
    sample app.pt -z -- ./layers
    same "$(hottest sym app.pt)" leaf
    program layers -Dleaf=never_ran -O2
    run -0 pt-report app.pt
    [[ $output == *"/layers: build ID differs"* && $output != *never_ran* ]]
    pt-symbolize app.pt 2>errors >named.pt
    grep '/layers: build ID differs' errors
    rm layers
    pt-report named.pt 2>&1 | grep '/layers: build ID differs'
}

@test "after a rebuild, a piped perf recording, which has no build IDs, does not use the new file" {
    need perf
    need_sampling
    program layers
    perf record -q -N -e cpu-clock:u -o - ./layers >piped.data
    same "$(hottest sym piped.data)" leaf
    # Where the file system tells generations, the new file may even have the old one's inode.
    lsattr -v layers || ln layers holds-the-inode
    program layers -Dleaf=never_ran
    run -0 pt-report piped.data
    [[ $output == *"/layers: not the file that was recorded"* && $output != *never_ran* ]]
    same "$(hottest sym --symfs / piped.data)" never_ran
}

@test "without a build ID or an inode, another machine's path is not taken for ours" {
    program layers
    same "$(symtool -i "hostname=$(uname -n)" find layers "$(offset_of leaf layers)")" leaf+0
    [[ $(symtool -i hostname=elsewhere find layers "$(offset_of leaf layers)") == "? not the file"* ]]
}

@test "a FIFO, a device, a folder, text or a huge file gives a reason at once" {
    mkfifo fifo
    echo text >text
    truncate -s 1T huge
    local name
    for name in fifo /dev/zero . text huge; do
        same "$(symtool find "$name" 0)" "? not a readable ELF file"
    done
    same "$(symtool code fifo 0)" "fifo: not a regular file"
}

@test "a sparse file that claims a huge symbol table, or a huge debug file, is soon done with" {
    program layers -Wl,--build-id=none
    local offset headers index
    offset=$(offset_of leaf layers)
    cp layers claims
    headers=$(readelf -h claims | awk '/Start of section headers/ { print $5 }')
    index=$(readelf -SW claims | sed -n 's/^ *\[ *\([0-9]*\)\] .symtab .*/\1/p')
    # The size is at byte 32 of a section's header; this one is 768 GiB.
    printf '\0\0\0\0\300\0\0\0' | dd of=claims bs=1 seek=$((headers + 64 * index + 32)) conv=notrunc status=none
    truncate -s 1T claims
    same "$(symtool find claims "$offset")" leaf+0
    split_debug
    objcopy --add-gnu-debuglink=layers.debug layers
    truncate -s 1T layers.debug
    [[ $(symtool find "$PWD/layers" "$offset") == sub_* ]]
}

@test "every one of thousands of mappings is named" {
    program mapper
    sample app.pt -- ./mapper 3000
    same "$(hottest sym app.pt)" spin
    pt-report --format tsv --sort dso,sym app.pt >rows
    run -1 grep -E $'\tmapper\t0x' rows
}

@test "carried names and lines are found in whatever order and pieces they come" {
    unit carried
}
