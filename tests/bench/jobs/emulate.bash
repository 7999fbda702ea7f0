# shellcheck shell=bash
# What an exact trace costs: the ratio is how many times as long the command takes as by itself.
for command in 'xz -3' bzip2; do
    emulated=$(seconds "pt-capture --emulate -o ${scratch:?}/emulated.pt -- $command -c text" "${PT_BENCH_RUNS:-5}")
    native=$(seconds "$command -c text" "${PT_BENCH_RUNS:-5}")
    printf '%-44s %9.3f %9.3f %8.1f %6s\n' "$command: --emulate / native, as a slowdown" "$emulated" "$native" \
        "$(jq -n "$emulated / $native")" '<=20'
done
