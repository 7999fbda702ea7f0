# shellcheck shell=bash
# The whole pipeline, symbols included, against libipt only counting.
product=1
for name in pt-python pt-cc1 pt-xz pt-threads; do
    compare "$name: report / ipt-count" 4 "pt-aux-decode $name.data | pt-report" "./ipt-count $name.data"
    product=$(jq -n "$product * ${ratio:-0}")
done
[[ $product == 0 ]] ||
    printf '%-64s %8.1f %6s\n' "Intel PT: geometric mean" "$(jq -n "$product | sqrt | sqrt")" 10

# other NAME COMMAND...: the same for a further program. clang runs more distinct code than any of the above.
other() {
    traced "$1" -- "${@:2}"
    compare "$1: report / ipt-count" 4 "pt-aux-decode $1.data | pt-report" "./ipt-count $1.data"
}
# shellcheck disable=SC2016
other pt-perl /usr/bin/perl -ne '$count{lc $_}++ for split /\W+/; END { print for sort keys %count }' text
# shellcheck disable=SC2016
other pt-bash /bin/bash -c 'for ((i = 0; i < 20000; i++)); do word=${i}a; word=${word/1/2}; done'
other pt-sort /usr/bin/sort --parallel=1 text text text text
clang -E -D_GNU_SOURCE -o workload.i "$ROOT/tests/programs/workload.c" || true
other pt-clang "$(command -v clang)" -cc1 -O2 -emit-obj -w -o /dev/null workload.i
