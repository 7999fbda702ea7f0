#!/usr/bin/env bats
# pt-report's trees, totals and differences, on made-up recordings.
# shellcheck disable=SC2154
load common
load report

# main > work > leaf 40, main > work > work > leaf 20, main > work > work 10, main > copy 25, main 5.
stacks() {
    made a.pt <<-END
	sample 0 0x1310 40 chain 0x1210,0x1110
	sample 0 0x1310 20 chain 0x1210,0x1220,0x1110
	sample 0 0x1230 10 chain 0x1220,0x1110
	sample 0 0x8110 25 chain 0x1120
	sample 0 0x1130 5
	END
}

@test "-g shows callers above their callees" {
    stacks
    same "$(pt-report -g a.pt)" '
cycles: 5 samples of 100 events
  Total  Samples    Self  Object  Function, then its callees
100.00%        5                  app
100.00%        5   5.00%  app     `- main
 70.00%        3   0.00%  app        |- work
 40.00%        1  40.00%  app        |  |- leaf
 30.00%        2  10.00%  app        |  `- work
 20.00%        1  20.00%  app        |     leaf
 25.00%        1  25.00%  lib.so     `- copy'
    same "$(columns depth,sym,self,total -g a.pt)" \
        '0 main 5 100; 1 work 0 70; 2 leaf 40 40; 2 work 10 30; 3 leaf 20 20; 1 copy 25 25'
    same "$(columns sym -g graph,35,caller a.pt)" 'main; work; leaf'
}

@test "-g callee starts from the hot functions, and counts recursion once" {
    stacks
    same "$(columns depth,sym,self,total -g callee a.pt)" "$(printf '%s; ' \
        '0 leaf 60 60' '1 work 60 60' '2 main 40 40' '2 work 20 20' '3 main 20 20' \
        '0 copy 25 25' '1 main 25 25' '0 work 10 70' '1 work 10 30' '2 main 10 30')0 main 5 100"
}

@test "--children adds totals that are right under recursion" {
    stacks
    same "$(columns sym,self,total --children a.pt)" 'main 5 100; work 10 70; leaf 60 60; copy 25 25'
    same "$(columns dso,self,total --children -s dso a.pt)" 'app 75 100; lib.so 25 25'
    same "$(columns sym,self,total --children --symbol work a.pt)" 'work 10 70'
    same "$(columns depth,dso,self,total -g -s dso a.pt)" '0 app 75 100; 1 lib.so 25 25'
}

@test "-g with --symbol shows the function's callers and its callees" {
    stacks
    same "$(columns depth,sym,total -g caller --symbol work a.pt)" '0 work 70; 1 leaf 40; 1 work 30; 2 leaf 20'
    same "$(columns depth,sym,total -g callee --symbol copy a.pt)" '0 copy 25; 1 main 25'
    run -0 pt-report -g --symbol work a.pt
    has "$output" 'then its callers'
    has "$output" 'then its callees'
}

@test "trees keep threads apart by the keys, and say when there are no chains" {
    made a.pt <<-END
	sample 0 0x1210 1
	at 100 10 11 0
	sample 0 0x1210 2
	END
    same "$(columns tid,self -g -s tid,sym a.pt)" '11 2; 10 1'
    run --separate-stderr -0 columns pid,self -g -s pid,sym a.pt
    same "$output" '10 3'
    has "$stderr" 'no call chains'
}

@test "chains that leave the mapped code name the missing frame pointers" {
    stacks
    run --separate-stderr -0 pt-report -g a.pt
    [[ $stderr != *'frame pointer'* ]]
    made a.pt <<-END
	sample 0 0x1310 1 chain 0x77,0x99
	sample 0 0x1310 1 chain 0x1210
	sample 0 0x55 1
	END
    run --separate-stderr -0 pt-report -g a.pt
    has "$stderr" 'in 1 of the call chains'
    has "$stderr" '--call-graph dwarf'
}

@test "random stacks: totals and both trees equal a direct count" {
    need python3
    python3 - >lines <<'END'
import collections, random
random.seed(7)
names = {0x1110: "main", 0x1210: "work", 0x1310: "leaf", 0x8110: "copy"}
own = {kind: collections.Counter() for kind in ("children", "caller", "callee")}
total = {kind: collections.Counter() for kind in own}
for _ in range(300):
    stack, weight = random.choices(list(names), k=random.randint(2, 7)), random.randint(1, 99)
    print("sample 0", stack[0], weight, "chain", ",".join(map(str, stack[1:])))
    up = tuple(names[address] for address in stack)
    ends = range(1, len(up) + 1)
    own["children"][up[:1]] += weight
    own["caller"][up[::-1]] += weight
    own["callee"].update({up[:end]: weight for end in ends})
    total["children"].update({(name,): weight for name in up})
    total["caller"].update({up[::-1][:end]: weight for end in ends})
    total["callee"].update({up[start:end]: weight for end in ends for start in range(end)})
for kind in own:
    with open(kind, "w") as file:
        for path in total[kind]:
            print("/".join(path), own[kind][path], total[kind][path], file=file)
END
    made a.pt <lines
    for view in children caller callee; do
        options=(--children)
        [[ $view == children ]] || options+=(-g "$view")
        same "$(pt-report --format tsv -s sym "${options[@]}" a.pt | awk -F'\t' 'NR > 1 {
            path[$6 + 0] = ($6 ? path[$6 - 1] "/" : "") $3
            print path[$6 + 0], $2, $4 }' | sort)" "$(sort "$view")"
    done
}

@test "a stack 5,000 deep" {
    printf 'sample 0 0x1310 1 chain %s0x1110\n' "$(printf '0x1210,%.0s' {1..5000})" | made a.pt
    same "$(pt-report -g --format tsv a.pt | tail -1 | cut -f5,8)" $'leaf\t5001'
    (($(pt-report -g callee a.pt | wc -L) < 80))
}

changed() {
    printf 'sample 0 %s\n' '0x1100 100' '0x1200 100' '0x1300 50' | made old.pt
    printf '%s\n' 'sample 0 0x1100 100' 'sample 0 0x1200 170' 'sample 0 0x8100 5' "end $*" | made new.pt
}

@test "--diff gives rows by change" {
    changed
    same "$(columns sym,baseline,self,change --diff old.pt new.pt)" \
        'work 100 170 70; leaf 50 0 -50; copy 0 5 5; main 100 100 0'
    run -0 pt-report --diff old.pt <new.pt
    has "$output" 'cycles: +10.00%'
    has "$output" '+70.0%'
    has "$output" gone
}

@test "--fail-over is a gate on the total of what is selected" {
    changed
    pt-report --diff old.pt --fail-over 10 new.pt
    pt-report --diff new.pt --fail-over 0 old.pt
    pt-report --diff old.pt --fail-over 0 --symbol main new.pt
    run -1 pt-report --diff old.pt --fail-over 50% --symbol work new.pt
    run --separate-stderr -1 pt-report --diff old.pt --fail-over 9.9 new.pt
    has "$stderr" 'cycles grew by 10.00%'
    has "$output" work
}

@test "the gate fails when the command did, or when there is nothing to compare" {
    changed exit 1
    run -1 pt-report --diff old.pt --fail-over 99 new.pt
    has "$output" 'the recorded command failed'
    pt-report --diff old.pt new.pt
    made empty.pt </dev/null
    printf '%s\n' 'event 1 faults' 'sample 1 0x1100 1' | made other.pt
    for file in empty.pt other.pt /dev/null; do
        run -1 pt-report --diff old.pt --fail-over 99 "$file"
        run -1 pt-report --diff "$file" --fail-over 99 old.pt
    done
    run -1 pt-report --diff missing.pt old.pt
}

@test "--annotate gives addresses and taken counts for other architectures" {
    made a.pt <<-END
	event 1 etm trace
	block 0x1200 2 1
	flow 1 1 1 1 0
	END
    same "$(columns address,count,taken --annotate work a.pt)" '200 4 0; 204 4 3'
    has "$(pt-report --annotate work a.pt)" '75.0%'
    run -1 pt-report --annotate main a.pt
    has "$output" 'cannot annotate main'
}
