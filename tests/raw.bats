#!/usr/bin/env bats
# pt-capture --raw
load common
load hardware

# bare_trace COMPILER FLAG...: builds ./slowcall, and writes its stream to whole.pt and its packets to trace.bin.
bare_trace() {
    need "$1" "qemu-${1%%-*}" python3
    "$@" -O1 -o slowcall "$ROOT/tests/programs/slowcall.c"
    trace whole.pt ./slowcall
    pt-aux-decode --dump whole.pt | cut -f3 |
        python3 -c 'import sys; sys.stdout.buffer.write(bytes.fromhex(sys.stdin.read()))' >trace.bin
}

# reports_as_whole OPTION...
reports_as_whole() {
    same "$(pt-capture -i trace.bin "$@" | pt-aux-decode | pt-report --format tsv --dso slowcall --sort sym | cut -f2,3)" \
        "$(pt-aux-decode whole.pt | pt-report --format tsv --dso slowcall --sort sym | cut -f2,3)"
}

@test "Intel PT with an ELF file has the names and counts of the whole recording" {
    bare_trace x86_64-linux-gnu-gcc -static
    reports_as_whole --raw intel_pt --image slowcall
}

@test "an ELF file's address is its load bias" {
    local bias
    bare_trace aarch64-linux-gnu-gcc -static-pie
    bias=$(pt-script --raw whole.pt | sed -nE '/^map.*slowcall/ s/.* start=(0x[0-9a-f]+) .* offset=(0x[0-9a-f]+|0) .*/\1 - \2/p' | head -1)
    reports_as_whole --raw cs_etm --unformatted --image "slowcall@$((bias))"
}

@test "memory dumps travel in the stream, which is the same from a pipe" {
    local options
    model_trace pt
    read -ra options < <(unit mkraw pt)
    pt-capture -i - "${options[@]:1}" <trace.bin >piped.pt
    rm ./*.bin
    same "$(pt-aux-decode raw.pt | stat_of instructions)" "${options[0]}"
    same "$(pt-aux-decode piped.pt | pt-script -F ip,addr | cksum)" "$(pt-aux-decode raw.pt | pt-script -F ip,addr | cksum)"
}

@test "code that no image covers is a gap" {
    unit mkraw etm4 >/dev/null
    pt-capture -i trace.bin --raw cs_etm --image aaaa0001fd00.bin@0xaaaa0001fd00 | pt-aux-decode >flow.pt
    (($(stat_of gaps flow.pt) > 0 && $(stat_of instructions flow.pt) > 0))
}

@test "a dump of zeros is no code" {
    unit mkraw etm4 >/dev/null
    truncate -s 16M zeros
    pt-capture -i trace.bin --raw cs_etm --image zeros@0xaaaa00000000 | pt-aux-decode >flow.pt
    same "$(stat_of instructions flow.pt)" 0
    pt-script flow.pt | grep 'zeros has no known instruction'
}

@test "each source in the frames is a CPU with its own thread" {
    model_decodes etm4
    same "$(pt-script --format tsv -F cpu,tid flow.pt | tail -n +2 | sort -u | xargs)" '16 17 17 18'
    model_decodes ptm
    same "$(pt-script --format tsv -F cpu flow.pt | tail -n +2 | sort -u | xargs)" '0 1'
}

@test "--counter-rate turns timestamps into seconds" {
    # Both models start at a million ticks, and the Arm one takes a tick for each instruction.
    model_decodes ete --counter-rate 1000000
    same "$(pt-script --format tsv -F time flow.pt | sed -n '2p; $p' | xargs printf '%.2f ')" '1.00 1.30 '
    model_decodes pt --counter-rate 1000000 --cpu-model 6,85,4 \
        --pt-timing mtc_period=3,tsc_ctc_numerator=80,tsc_ctc_denominator=1,max_nonturbo_ratio=20
    same "$(pt-script --format tsv -F time flow.pt | sed -n 2p | xargs printf '%.2f')" 1.00
    pt-script --raw raw.pt | grep GenuineIntel,6,85,4
}

@test "guest code is looked up like any other" {
    # PSB, MODE.Exec, PIP with its non-root bit, PSBEND; then tracing is on for a nop and a syscall.
    printf '\x02\x82%.0s' {1..8} >trace.bin
    printf '\x99\x01\x02\x43\x01\x01\0\0\0\0\x02\x23\x71\0\x10\0\0\0\0\x01' >>trace.bin
    printf '\x90\x0f\x05' >guest@1.bin
    pt-capture -i trace.bin --raw intel_pt --image guest@1.bin@0x1000 | pt-aux-decode >flow.pt
    same "$(stat_of instructions flow.pt) $(stat_of gaps flow.pt)" '2 0'
}

@test "options that do not fit are usage errors that say why" {
    local options message
    echo trace >trace.bin
    while IFS='|' read -r options message; do
        # shellcheck disable=SC2086
        run -2 pt-capture -o out.pt $options
        [[ $output == *"$message"* && ! -e out.pt ]]
    done <<-'END'
	-i trace.bin --raw etm|expected intel_pt, intel_bts, cs_etm or arm_spe
	-i trace.bin --image trace.bin@0|need --raw
	--raw intel_pt true|-i
	-i trace.bin --raw intel_pt --unformatted|need --raw cs_etm
	-i trace.bin --raw cs_etm --cpu-model 6,85|need --raw intel_pt
	-i trace.bin --raw intel_pt --cpu-model 6|expected FAMILY,MODEL
	-i trace.bin --raw intel_pt --pt-timing mtc_period=3|needs --counter-rate
	-i trace.bin --raw intel_pt --counter-rate 0|ticks a second
	-i trace.bin --raw cs_etm --unit TRCIDR7=1|'TRCIDR7' is not one of its names
	-i trace.bin --raw cs_etm --unit TRCIDR0=0x100000000|32-bit number
	-i trace.bin --raw cs_etm --unit ETMCR=0|need all of ETMIDR, ETMCR and ETMCCER
	-i trace.bin --raw cs_etm --unit TRCTRACEIDR=1 --unit TRCTRACEIDR=1|a trace ID of their own
	END
}

@test "a bad input is named, and leaves the old output alone" {
    local options message
    echo trace >trace.bin
    echo old >out.pt
    touch empty
    while IFS='|' read -r options message; do
        # shellcheck disable=SC2086
        run -1 pt-capture --raw intel_pt -o out.pt $options
        [[ $output == *"$message"* ]]
        same "$(<out.pt)" old
    done <<-'END'
	-i absent|absent
	-i empty|it is empty
	-i trace.bin --image absent@0|absent
	-i trace.bin --image trace.bin|give its address
	-i trace.bin --image empty@0|from 1 byte to 1 GiB
	-i trace.bin --image trace.bin@0xfffffffffffffffe|within the address space
	END
}

@test "ETMv3: exceptions that cancel more than ran do no harm" {
    # b . at 0x1000. The trace starts there, takes the branch, and has a hundred cancels that lead back to it.
    printf '\xfe\xff\xff\xea' >code
    {
        printf '\0\0\0\0\0\x80\x08\x00\x00\x10\x00\x00\x84'
        printf '\x81\x90\x80\x80\x48\x20%.0s' {1..100}
        printf '\x84\x84\x84'
    } >trace
    pt-capture -i trace --raw cs_etm --unformatted --unit ETMIDR=0x410cf250,ETMCR=0,ETMCCER=0 --image code@0x1000 |
        pt-aux-decode >flow.pt
    same "$(stat_of instructions flow.pt) $(stat_of gaps flow.pt)" '3 0'
}
