# shellcheck shell=bash
compare 'pt-python: --latency / ipt-count' 2 \
    'pt-aux-decode pt-python.data | pt-report --latency' './ipt-count pt-python.data'
