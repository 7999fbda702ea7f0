#!/usr/bin/env bats
# pt-report's tables, on made-up recordings whose right answers can be added up by hand.
# shellcheck disable=SC2154
load common
load report

samples() {
    made a.pt <<-END
	sample 0 0x1210 5
	sample 0 0x1220 7
	sample 0 0x1110 3
	at 200 10 11 1
	comm helper
	sample 0 0x8110 20
	sample 0 0x1210 1
	END
}

# Blocks: 0 is 3 instructions of main, 1 is 5 of work, and 2 runs from work's last 2 into leaf's first 4.
flow() {
    made a.pt <<-END
	event 1 pt trace
	block 0x1100 3 1
	block 0x1200 5 1
	block 0x12f8 6 1
	$(cat)
	END
}

kmalloc_format() {
    local word=$1
    printf 'name: kmalloc\nID: 7\nformat:\n'
    printf '\tfield:%s;\toffset:%d;\tsize:%d;\tsigned:%d;\n' 'unsigned short common_type' 0 2 0 \
        'unsigned char common_flags' 2 1 0 'unsigned char common_preempt_count' 3 1 0 'int common_pid' 4 4 1
    echo
    printf '\tfield:%s;\toffset:%d;\tsize:%d;\tsigned:%d;\n' 'unsigned long call_site' 8 "$word" 0 \
        'const void * ptr' $((8 + word)) "$word" 0 'unsigned int bytes_alloc' $((8 + 2 * word)) 4 0 \
        'int pid' $((12 + 2 * word)) 4 1
    printf '\nprint fmt: "bytes=%%u", REC->bytes_alloc\n'
}

kmallocs() {
    kmalloc_format 8 >format
    made a.pt <<-END
	event 1 kmem:kmalloc format
	at 1 -1 -1 -1
	map 0xffffffff81000000 0x1000 [kernel.kallsyms]_text
	symbol 0xffffffff81000100 0x100 kmalloc
	symbol 0xffffffff81000200 0x100 open_file
	symbol 0xffffffff81000300 0x100 read_block
	at 100 10 10 0
	sample 1 0xffffffff81000110 1 kernel raw 7,10,0x81000210,-1,0x10,0,32,-5
	sample 1 0xffffffff81000110 1 kernel raw 7,10,0x81000210,-1,0x20,0,32,6
	sample 1 0xffffffff81000110 1 kernel raw 7,10,0x81000320,-1,0x30,0,4096,6
	END
}

@test "tsv has event, self and each key under its own name, the heaviest row first" {
    samples
    same "$(pt-report --format tsv --sort sym,dso a.pt)" "$(printf '%s\t%s\t%s\t%s\t%s\n' \
        event self sym dso samples cycles 20 copy lib.so 1 cycles 13 work app 3 cycles 3 main app 1)"
    same "$(columns self,comm,pid,tid,cpu -s comm,pid,tid,cpu a.pt)" '21 helper 10 11 1; 15 app 10 10 0'
    same "$(columns self,symbol -s symbol <a.pt)" '20 copy; 13 work; 3 main'
    same "$(columns self,symoff -s symoff --symbol work a.pt)" '7 work+0x20; 6 work+0x10'
}

@test "json carries the same as tsv" {
    need jq
    samples
    same "$(pt-report --format json -s tid,sym a.pt | jq -r '.[] | [.[]] | @tsv')" \
        "$(pt-report --format tsv -s tid,sym a.pt | tail -n +2)"
    same "$(pt-report --format json -s tid a.pt | jq -c '.[0]')" '{"event":"cycles","self":21,"tid":11,"samples":2}'
    same "$(pt-report --format json --stats a.pt | jq .samples)" 5
}

@test "the text report" {
    samples
    same "$(pt-report a.pt)" "
cycles: 5 samples of 36 events
  Self  Samples  Command  Object  Symbol
55.56%        1  helper   lib.so  copy
33.33%        2  app      app     work
 8.33%        1  app      app     main
 2.78%        1  helper   app     work"
    has "$(pt-report --percent-limit 10 a.pt)" '2 smaller rows are not shown'
    same "$(columns sym --percent-limit 10 a.pt)" 'copy; work'
}

@test "each selection option narrows the rows" {
    samples
    same "$(columns self,sym -s sym --tid 11 a.pt)" '20 copy; 1 work'
    same "$(columns self,sym -s sym --comm app a.pt)" '12 work; 3 main'
    same "$(columns self,sym -s sym --cpu 1 --dso app a.pt)" '1 work'
    same "$(columns self,comm -s comm --symbol main,copy a.pt)" '20 helper; 3 app'
    same "$(columns self,pid -s pid --pid 10 --time 150ns, a.pt)" '21 10'
    same "$(stat_of samples --dso /no/lib.so a.pt)" 1
}

@test "--symbol takes a name without its version or parameters, and leaves its PLT stub" {
    made a.pt <<-END
	symbol 0x1400 0x10 find@@LIB_2.3
	symbol 0x1410 0x10 find@plt
	symbol 0x1420 0x10 find(int)
	symbol 0x1430 0x10 finder
	$(printf 'sample 0 %s 1\n' 0x1400 0x1410 0x1420 0x1430)
	END
    same "$(columns sym -s sym --symbol find a.pt)" 'find(int); find@@LIB_2.3'
    same "$(columns sym -s sym --symbol find@plt a.pt)" find@plt
}

@test "rows by CPU say when it was not recorded" {
    made a.pt <<<$'at 100 10 10 -1\nsample 0 0x1210 1'
    run --separate-stderr -0 pt-report -s cpu a.pt
    has "$stderr" --sample-cpu
}

@test "an empty report says why, and still has its header" {
    samples
    run --separate-stderr -0 pt-report --format tsv -s sym --event nonesuch a.pt
    same "$output" $'event\tself\tsym\tsamples'
    has "$stderr" 'the selection matches nothing; the events are cycles'
    made empty.pt </dev/null
    run --separate-stderr -0 pt-report --format json empty.pt
    same "$output" $'[\n]'
    has "$stderr" 'the recording has no samples'
}

@test "rows of equal weight go by name, in whatever order the samples came" {
    printf 'sample 0 %s 1\n' 0x1200 0x1300 0x8100 0x1100 >lines
    made a.pt <lines
    tac lines | made b.pt
    same "$(columns sym -s sym a.pt)" 'copy; leaf; main; work'
    same "$(pt-report b.pt)" "$(pt-report a.pt)"
}

@test "several files add up, as does their concatenation" {
    samples
    made b.pt <<<'sample 0 0x1110 100'
    same "$(columns self,sym -s sym a.pt b.pt)" '103 main; 20 copy; 13 work'
    same "$(cat b.pt a.pt | pt-report)" "$(pt-report a.pt b.pt)"
}

@test "a reused address and a renamed thread resolve to what was there then" {
    made a.pt <<-END
	sample 0 0x8110 1
	at 200 10 10 0
	map 0x8000 0x1000 /no/other.so
	symbol 0x8100 0x100 later
	comm renamed
	sample 0 0x8110 2
	at 150 10 10 1
	sample 0 0x8110 4
	END
    same "$(columns self,comm,dso,sym a.pt)" '5 app lib.so copy; 2 renamed other.so later'
}

@test "every event is shown: both kinds of core, group counters, and those that never fired" {
    made a.pt <<-END
	event 1 cpu_atom/cycles/
	event 2 instructions
	event 3 faults
	sample 1 0x1110 9
	sample 0 0x1210 5 counter 2,40
	sample 0 0x1110 4 counter 2,0
	END
    same "$(columns event,self,sym -s sym a.pt)" \
        'cycles 5 work; cycles 4 main; cpu_atom/cycles/ 9 main; instructions 40 work'
    same "$(columns self --event instructions a.pt)" 40
    same "$(stat_of samples a.pt)" 3
    has "$(pt-report a.pt)" 'faults: no samples'
}

@test "code without a name shows its file and offset, and a summary says why" {
    made a.pt <<-END
	map 0x20000 0x1000 /no/gone.so
	sample 0 0x20040 2
	sample 0 0x77000 1
	END
    run --separate-stderr -0 columns dso,sym a.pt
    same "$output" 'gone.so 0x40; [unknown] 0x77000'
    has "$stderr" 'no names for 1 sample in /no/gone.so: not found'
    has "$stderr" 'no mapping'
    same "$(columns sym -s sym a.pt)" 'gone.so+0x40; 0x77000'
}

@test "JIT code without names names pt-jit-inject" {
    printf '%s\n' 'map 0x20000 0x1000 //anon' 'sample 0 0x20040 1' >anonymous
    made a.pt <anonymous
    printf '%s\n' 'map 0x20000 0x1000 /no/jit-10.dump' 'sample 0 0x1100 1' | made b.pt
    for file in a.pt b.pt; do
        run --separate-stderr -0 pt-report "$file"
        has "$stderr" pt-jit-inject
    done
    made c.pt jit-injected <anonymous
    run -0 pt-report c.pt
    [[ $output != *'put pt-jit-inject'* ]]
}

@test "undecoded trace fails and names pt-aux-decode, but --stats takes it" {
    printf '%s\n' 'event 1 intel_pt// trace' 'sample 0 0x1100 1' 'aux 1' | made a.pt
    echo kept >old
    for options in '' -g --children '--annotate main' '--diff a.pt'; do
        # shellcheck disable=SC2086
        run -1 pt-report $options -o old a.pt
        has "$output" pt-aux-decode
    done
    same "$(<old)" kept
    same "$(stat_of undecoded_bytes a.pt)" 8
    same "$(columns sym --event cycles a.pt)" main
}

@test "gaps and loss are counted and shown, and are no failure" {
    flow <<-END
	flow 1 1
	gap 1
	gap 3 no%20code%20in%20/no/x.so
	gap 1
	lost 12
	END
    run --separate-stderr -0 pt-report a.pt
    has "$output" '3 gaps'
    has "$output" '12 lost'
    has "$stderr" '2 gaps in the trace: the trace unit overflowed'
    has "$stderr" '1 gap in the trace: no code in /no/x.so'
    same "$(stat_of gaps a.pt) $(stat_of lost a.pt)" '3 12'
}

@test "reports say when the command failed, and what kind of clock they have" {
    printf '%s\n' 'sample 0 0x1100 1' 'end exit 3' | made a.pt emulated
    run --separate-stderr -0 pt-report a.pt
    has "$output" 'failed with exit status 3'
    has "$output" 'the clock counts instructions'
    printf '%s\n' 'sample 0 0x1100 1' 'end signal 11' | made a.pt
    run --separate-stderr -0 pt-report --format tsv a.pt
    has "$stderr" 'killed by signal 11'
    same "$(stat_of command_failed a.pt)" 1
}

@test "a cut stream is reported as far as it goes, with status 1" {
    flow <<<'flow 1 1 3'
    { cat a.pt && head -c 100 a.pt; } >cut.pt
    run --separate-stderr -1 pt-report cut.pt
    has "$output" 'cut short'
    has "$output" '8 instructions'
}

@test "a batch with undefined paths is left out, with status 1" {
    printf '%s\n' 'flow 1 1' 'flow 1 99' 'flow 1 3' | flow
    run --separate-stderr -1 columns self,sym a.pt
    same "$output" '5 work; 3 main'
    has "$stderr" 'never defined'
}

@test "shards add up, and a missing or repeated one is an error" {
    made 1.pt shard 1,2 <<<'sample 0 0x1100 1'
    made 2.pt shard 2,2 <<<'sample 0 0x1100 2'
    same "$(columns self 2.pt 1.pt)" 3
    run --separate-stderr -1 pt-report 1.pt
    [[ -z $output ]]
    has "$stderr" shard
    run -1 pt-report 1.pt 2.pt 2.pt
}

@test "flow counts instructions, also where a block runs into the next function" {
    flow <<-END
	flow 1 1 3 3 2 5
	at 200 10 11 0
	flow 1 5
	retire
	block 0x1200 1 1
	flow 1 0
	END
    same "$(columns self,sym -s sym a.pt)" '20 work; 8 leaf; 3 main'
    same "$(columns self,tid -s tid a.pt)" '24 10; 7 11'
    same "$(stat_of instructions a.pt) $(stat_of branches a.pt)" '31 5'
    same "$(stat_of instructions --symbol leaf a.pt) $(stat_of branches --symbol leaf a.pt)" '8 2'
    same "$(columns self,symoff -s symoff --symbol main a.pt)" '1 main+0x0; 1 main+0x4; 1 main+0x8'
}

@test "BTS flow weighs taken branches" {
    flow <<<'flow 1 bts 1 3 3 2 5'
    same "$(columns self,sym -s sym a.pt)" '2 work; 1 leaf; 1 main'
    has "$(pt-report a.pt)" 'pt: 4 branches'
}

@test "--time cuts inside a batch, and the branch at the cut keeps its target" {
    flow <<<'flow 1 1 +10 3 +10 3 +10 1'
    same "$(stat_of instructions --time ,109ns a.pt)" 3
    same "$(stat_of instructions --time 110ns,120ns a.pt)" 10
    same "$(stat_of instructions --time 121ns, a.pt)" 3
    same "$(columns self,sym_from,sym_to -s sym_from,sym_to --time ,109ns a.pt)" '1 main work'
}

@test "branch stacks by from and to" {
    made a.pt <<-END
	sample 0 0x1100 50 branch 0x1210,0x8100,0x51 branch 0x1110,0x1200,2
	sample 0 0x1100 50 branch 0x1210,0x8100,0x52
	END
    same "$(columns self,dso_from,sym_from,dso_to,sym_to -b a.pt)" '2 app work lib.so copy; 1 app main app work'
    same "$(columns self,addr_from,mispredict,cycles -s addr_from,mispredict,cycles --symbol copy a.pt)" \
        '1 work+0x10 N 5; 1 work+0x10 Y 5'
    samples
    run -0 pt-report -b a.pt
    has "$output" 'no branch stacks'
}

@test "tracepoints give rows by call site, and any field is a key or a weight" {
    kmallocs
    same "$(columns self,call_site a.pt)" '2 open_file+0x10; 1 read_block+0x20'
    same "$(columns self,call_site --weight bytes_alloc a.pt)" '4096 read_block+0x20; 64 open_file+0x10'
    same "$(columns self,sym,bytes_alloc -s sym,bytes_alloc a.pt)" '2 kmalloc 32; 1 kmalloc 4096'
    same "$(columns ptr -s ptr a.pt)" '0x10; 0x20; 0x30'
    same "$(columns self,pid,kmalloc.pid -s pid,kmalloc.pid a.pt)" '2 10 6; 1 10 -5'
    same "$(columns self,trace -s trace a.pt)" '2 bytes=32; 1 bytes=4096'
    run --separate-stderr -0 columns self -s comm --weight pid a.pt
    same "$output" 12
    has "$stderr" negative
}

@test "an unknown key or weight is a usage error that lists the right ones" {
    kmallocs
    run -2 pt-report -s bytes a.pt
    has "$output" bytes_alloc
    run -2 pt-report --weight bytes a.pt
    has "$output" bytes_alloc
}

@test "old 32-bit ARM tracepoints at address 0 go by their call site, with one warning" {
    kmalloc_format 4 >format
    made a.pt arm <<-END
	event 1 kmem:kmalloc format
	at 1 -1 -1 -1
	map 0xc0000000 0x1000 [kernel.kallsyms]_text
	symbol 0xc0000200 0x100 open_file
	symbol 0xc0000300 0x100 read_block
	at 100 10 10 0
	sample 1 0 1 raw 7,10,0xc0000210,0x10,32,0
	sample 1 0 1 raw 7,10,0xc0000220,0x20,32,0
	sample 1 0 1 raw 7,10,0xc0000320,0x30,32,0
	END
    run --separate-stderr -0 columns self,dso,sym -s dso,sym a.pt
    same "$output" '2 [kernel.kallsyms] open_file (caller); 1 [kernel.kallsyms] read_block (caller)'
    same "${#stderr_lines[@]}" 1
    has "$stderr" '32-bit ARM'
    has "$(pt-report a.pt)" 'read_block+0x20 (caller)'
}

@test "the data address and weight of a sample are keys and weights" {
    made a.pt <<-END
	sample 0 0x1100 9 addr 0x5000 weight 30
	sample 0 0x1200 9 addr 0x5000 weight 200
	sample 0 0x1100 9 addr 0x6000 weight 30
	END
    same "$(columns self,sym -s sym --weight weight a.pt)" '200 work; 60 main'
    same "$(columns self,addr -s addr --weight samples a.pt)" '2 0x5000; 1 0x6000'
    same "$(columns self,weight -s weight a.pt)" '18 30; 9 200'
}

@test "a name stays text in every format" {
    need jq
    printf '%s\n' 'symbol 0x1400 4 a%09b%0a"%1b[2J\</script>' 'sample 0 0x1400 1 chain 0x1110' | made a.pt
    same "$(columns sym -s sym a.pt)" 'a\tb\n"\x1b[2J\\</script>'
    same "$(pt-report --format json a.pt | jq -r '.[0].sym')" $'a\tb\n"\e[2J\\</script>'
    for options in '' -g; do
        has "$(pt-report $options a.pt)" 'a\x09b\x0a"\x1b[2J\</script>'
    done
}

@test "on a terminal the report fits the width and the screen, and NO_COLOR is heeded" {
    need python3
    {
        printf 'symbol 0x1400 4 %0200d\n' 7
        echo 'sample 0 0x1400 1000'
        seq -f 'sample 0 %.0f 1' 100000 100099
    } | made a.pt
    NO_COLOR=1 on_terminal 70 pt-report a.pt >plain
    same "$(wc -L <plain)" 70
    (($(wc -l <plain) < 40))
    has "$(<plain)" '71 smaller rows are not shown'
    NO_COLOR='' on_terminal 70 pt-report a.pt >coloured
    has "$(<coloured)" $'\e[31m90.91%'
    same "$(sed $'s/\e\\[[0-9]*m//g' coloured)" "$(<plain)"
    (($(pt-report a.pt | wc -L) > 200))
}

@test "a narrow terminal loses minor columns before it loses names" {
    need python3
    made a.pt <<-END
	map 0x20000 0x1000 /no/a-library-with-a-long-name.so
	symbol 0x20000 0x100 a_function_with_a_long_name
	sample 0 0x20010 1
	END
    same "$(NO_COLOR=1 on_terminal 50 pt-report a.pt | tail -3)" '   Self  Samples  Symbol
100.00%        1  a_function_with_a_long_name
Too narrow for: Command, Object'
    has "$(on_terminal 50 pt-report --sort comm,dso,sym a.pt)" Object
    [[ $(on_terminal 100 pt-report a.pt) == *Command*Object*a_function_with_a_long_name* ]]
}

@test "options that contradict each other are usage errors" {
    for options in '--stats -g' '--format xml' '--percent-limit x' '--fail-over 5' '-g -s srcline' '-b --children' \
        '--annotate a --symbol b' '-gsideways' '-s ,' --inline '--latency --weight samples'; do
        # shellcheck disable=SC2086
        run -2 pt-report $options /dev/null
    done
}

@test "a full disk is a failure" {
    samples
    run -1 pt-report -o /dev/full a.pt
    has "$output" 'No space left'
}
