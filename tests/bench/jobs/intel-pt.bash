# shellcheck shell=bash
# The whole pipeline, symbols included, against libipt only counting.
product=1
for name in pt-python pt-cc1 pt-xz pt-threads; do
    compare "$name: report / ipt-count" 4 "pt-aux-decode $name.data | pt-report" "./ipt-count $name.data"
    product=$(jq -n "$product * ${ratio:-0}")
done
[[ $product == 0 ]] ||
    printf '%-64s %8.1f %6s\n' "Intel PT: geometric mean" "$(jq -n "$product | sqrt | sqrt")" 10
