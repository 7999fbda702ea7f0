# shellcheck shell=bash
# The whole pipeline, symbols included, for CoreSight and Intel BTS.
compare "etm: report / opencsd-count" 8 "pt-aux-decode etm.data | pt-report" "./opencsd-count etm.data"
compare "bts: report / perf report" 10 "pt-aux-decode bts.data | pt-report" "perf report --stdio -i bts.data"
