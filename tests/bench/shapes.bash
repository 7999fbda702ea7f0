# shellcheck shell=bash
# Writes the recordings of unusual shapes that the current folder lacks.
[[ -x shapes ]] || cc -O1 -g -D_GNU_SOURCE -fno-omit-frame-pointer -pthread -o shapes "$ROOT/tests/programs/shapes.c"

# shape_samples NAME ARGUMENT...: of `perf record`.
shape_samples() {
    sample "$1" -m 2048 "${@:2}"
}

# shape_emulated NAME ARGUMENT...: of ./shapes. perf cannot read these.
shape_emulated() {
    [[ -s $1.pt ]] || pt-capture -q --emulate -o "$1.pt" -- ./shapes "${@:2}"
}

shape_samples tiny -e cpu-clock:u -g -- ./shapes deep 0 2000
shape_samples fp-10 -e cpu-clock -F 50000 -g -- bash -c "for _ in {1..10}; do $FP_COMMAND; done"
shape_samples processes -e cpu-clock -F 50000 -g -- ./shapes processes 2000 100
shape_samples threads -e cpu-clock -F 50000 -g --sample-cpu -- ./shapes threads 500 3000
shape_samples mappings -e cpu-clock -F 50000 -g -- ./shapes mappings 50000 15
shape_samples remappings -e cpu-clock -F 50000 -g -- ./shapes remappings 50000 15
shape_samples deep-dwarf -e cpu-clock -F 4000 --call-graph dwarf,49152 -- ./shapes deep 1000 5000
[[ -s cpus.data ]] || python3 "$ROOT/tests/bench/deal-cpus.py" threads.data cpus.data 64

# mktrace follows one process, 256 threads, 32 CPUs and 1,024 mappings at most.
traced pt-tiny -- /bin/true
traced pt-250-threads -- ./shapes threads 250 20
traced pt-32-cpus --cpus 32 --slice 100000 -- ./shapes threads 250 20
traced pt-mappings -- ./shapes mappings 1000 4
traced pt-deep -- ./shapes deep 1000 100
for size in 1 10; do
    shape_emulated "emulated-processes-$size" forks $((200 * size)) 2
    shape_emulated "emulated-threads-$size" threads $((50 * size)) 10
    shape_emulated "emulated-mappings-$size" mappings $((2000 * size)) 1
    shape_emulated "emulated-remappings-$size" remappings $((2000 * size)) 1
done
# The kernel stops a chain at 127 frames, so deeper ones come from a trace.
[[ -s deep.data ]] || perf inject --itrace=i10000ig1024 --strip -i pt-deep.data -o deep.data ||
    pt-aux-decode --itrace=i10000ig1024 pt-deep.data | pt-export --to perf-data -o deep.data
