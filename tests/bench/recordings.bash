# shellcheck shell=bash
# Writes the recordings and peers that the current folder lacks.
"$SHARED/tools/mkbench" .
[[ -x ipt-count ]] || cc -O2 -o ipt-count "$SHARED/tools/peers/ipt-count.c" -lipt
[[ -x opencsd-count ]] || cc -O2 -o opencsd-count "$SHARED/tools/peers/opencsd-count.c" -lopencsd_c_api
