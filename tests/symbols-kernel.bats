#!/usr/bin/env bats
# Names and code of the kernel, its modules and the vDSO.
load common
load symbols

TEXT=0xffffffff81000000
MOVED=0xffffffff9a000000
OTHER_ID=00112233445566778899aabbccddeeff00112233

kernel() {
    symtool -k 3 "${@:1:$#-2}" "${@: -2:1}" '[kernel.kallsyms]_text' "${@: -1}"
}

# vmlinux NAME ADDRESS: a kernel with `first` at 0x10 and `second` at 0x20, which also passes for a kcore file.
vmlinux() {
    cc -nostdlib -static -Wl,-Ttext="$2",-e,_text,--build-id -o "$1" -xassembler - <<'END'
.globl _text
_text: .skip 16
first: .long 0x44332211; .skip 12
second: .skip 0x3fdf; .long 0xddccbbaa
END
}

write_kallsyms() {
    printf '%s\n' 'ffffffff81000000 T _text' 'ffffffff81000010 T alias' 'ffffffff81000010 t first' \
        'ffffffff81000020 W second' $'ffffffffc0001040 t later\t[snd_pcm]' $'ffffffffc0001000 t earlier\t[snd_pcm]' >"$1"
}

# running NAME: the address of a function of the running kernel.
running() {
    local address
    address=$(awk -v name="$1" '$3 == name && !found++ { print $1 }' /proc/kallsyms)
    [[ $address == *[1-9a-f]* ]] && echo "0x$address"
}

@test "--kallsyms names the kernel, wherever address randomization put it" {
    write_kallsyms list
    same "$(kernel --kallsyms list -s $TEXT find 0xffffffff81000014)" first+4
    same "$(kernel --kallsyms list -s $MOVED find 0xffffffff9a000021)" second+1
    same "$(kernel --kallsyms list -s $TEXT find 0xffffffff90000000)" "? no symbol"
}

@test "a kallsyms file may have a BOM, CRLF or CR, blank lines and no last newline" {
    printf '\xef\xbb\xbfffffffff81000000 T _text\r\n\r\nFFFFFFFF8100001A t first' >list
    same "$(kernel --kallsyms list find 0xffffffff81000001)" _text+1
    same "$(kernel --kallsyms list find 0xffffffff8100001b)" first+1
    tr -d '\n' <list >old-mac
    same "$(kernel --kallsyms old-mac find 0xffffffff8100001b)" first+1
}

@test "a kallsyms file that is missing or has no addresses is an error" {
    echo '0000000000000000 T _text' >hidden
    run -1 pt-symbolize --kallsyms hidden -o out.pt /dev/null
    [[ $output == *hidden*kptr_restrict* ]]
    run -1 pt-symbolize --vmlinux absent -o out.pt /dev/null
    [[ $output == *"--vmlinux absent: No such file"* ]]
}

@test "a module is named from kallsyms, or from its own file, packed or not" {
    write_kallsyms list
    same "$(symtool -k 4 -s 0xffffffffc0001000 --kallsyms list find /lib/snd-pcm.ko 0xffffffffc0001044)" later+4
    cc -c -o mod.ko -xassembler - <<'END'
.section .init.text, "ax"; setup: .skip 64
.text; usual: .skip 20
.section .text.unlikely, "ax"; .balign 16; rare: .skip 8
END
    xz -k mod.ko
    gzip -k mod.ko
    local name
    for name in mod.ko mod.ko.xz mod.ko.gz; do
        same "$(symtool -k 4 -s 0x7000 find $name 0x7003 0x7021 | xargs)" "usual+3 rare+1"
    done
    [[ $(symtool -k 4 -s 0x7000 code mod.ko 0x7000) == *--kcore* ]]
}

@test "a BPF program is named by its mapping" {
    same "$(symtool -k 5 -s 0x7000 find bpf_prog_filter 0x7010)" bpf_prog_filter+10
}

@test "--vmlinux gives names and code, unless its build ID differs" {
    vmlinux vmlinux $TEXT
    same "$(kernel --vmlinux vmlinux -b "$(build_id vmlinux)" -s $MOVED find 0xffffffff9a000011)" first+1
    same "$(kernel --vmlinux vmlinux -s $MOVED code 0xffffffff9a000010)" 11223344
    same "$(kernel --vmlinux vmlinux -b $OTHER_ID -s $MOVED find 0xffffffff9a000011)" "? build ID differs"
    same "$(kernel --vmlinux vmlinux -b $OTHER_ID -s $MOVED code 0xffffffff9a000010)" "vmlinux: build ID differs"
}

@test "an installed vmlinux is found by its release and build ID" {
    vmlinux vmlinux $TEXT
    install -D vmlinux root/usr/lib/debug/boot/vmlinux-9.9
    same "$(kernel --symfs root -i kernel=9.9 -b "$(build_id vmlinux)" -s $MOVED find 0xffffffff9a000011)" first+1
    [[ $(kernel --symfs root -i kernel=9.9 -s $MOVED find 0xffffffff9a000011) == "? not known"* ]]
}

@test "code comes from --kcore, or from the recording's kcore folder" {
    mkdir folder
    vmlinux folder/kcore $TEXT
    write_kallsyms folder/kallsyms
    same "$(kernel --kcore folder/kcore code 0xffffffff81000010)" 11223344
    same "$(kernel --kcore folder code 0xffffffff81003fff)" aabbccdd
    same "$(kernel -i kcore=folder code 0xffffffff81000010)" 11223344
    same "$(kernel -i kcore=folder find 0xffffffff81000010)" first+0
    [[ $(kernel --kcore folder code 0xffffffff91000000) == *"does not hold"* ]]
    [[ $(kernel code 0xffffffff81000010) == *"--kcore or --vmlinux" ]]
}

@test "this machine's kernel is used only when the boot ID or the build ID is its own" {
    local text address
    text=$(running _text) && address=$(running do_exit) || skip "the kernel hides its addresses"
    same "$(kernel -i "boot-id=$(</proc/sys/kernel/random/boot_id)" -s "$text" find "$address")" do_exit+0
    [[ $(kernel -s "$text" find "$address") == "? not known to be this machine's kernel"* ]]
    [[ $(kernel -i "kernel=$(uname -r)" -b $OTHER_ID -s "$text" find "$address") == "? not known"* ]]
    need perf
    same "$(kernel -b "$(perf buildid-list -k)" -s "$text" find "$address")" do_exit+0
}

@test "a recording cannot name /proc as its own copy of the kernel" {
    local text address
    text=$(running _text) && address=$(running do_exit) || skip "the kernel hides its addresses"
    [[ $(kernel -i kcore=/proc -s "$text" find "$address") == "? not known"* ]]
}

@test "this machine's vDSO is used only when the boot ID or the build ID is its own" {
    symtool -k 2 -s 0x7f0000000000 -i "boot-id=$(</proc/sys/kernel/random/boot_id)" functions '[vdso]' | grep clock_gettime
    # A 32-bit process has another.
    [[ $(symtool -k 2 -s 0xf7000000 -i "boot-id=$(</proc/sys/kernel/random/boot_id)" find '[vdso]' 0x900) == "? not known"* ]]
    [[ $(symtool -k 2 -s 0x7f0000000000 find '[vdso]' 0x900) == "? not known"* ]]
    [[ $(symtool -k 2 -s 0x7f0000000000 -b $OTHER_ID code '[vdso]' 0) == *"not known to be the same" ]]
}

@test "other machines' recordings get no kernel or vDSO names from this one" {
    need_shared
    local file
    while read -r file; do
        pt-report --format tsv --sort dso,sym "$file" 2>/dev/null || true
    done < <(find "$SHARED/data/perf-data" -type f -size -300k -name '*.data*') | grep -E '\[(kernel.kallsyms|vdso)\]' >rows
    (($(wc -l <rows) > 100))
    run -1 grep -vE $'\t0x[0-9a-f]+(\t|$)' rows
}
