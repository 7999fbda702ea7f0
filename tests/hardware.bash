# shellcheck shell=bash
# Shared by the suites of the trace decoders.

# decodes_to_truth FILE [COLUMN]: decodes mktrace's FILE to flow.pt. Each thread must weigh what the truth has
# in COLUMN, by default its instructions.
decodes_to_truth() {
    pt-aux-decode "$1" >flow.pt
    same "$(pt-report --format tsv --sort tid flow.pt | awk -F'\t' 'NR > 1 { print $3, $2 }' | sort)" \
        "$(awk -v column="${2:-2}" 'NR > 1 { print $1, $column }' "$1.truth" | sort)"
    same "$(stat_of branches flow.pt)" "$(awk '{ sum += $3 } END { print sum }' "$1.truth")"
}

# model_trace FORMAT [OPTION]...: imports the raw trace of a model as raw.pt, and sets $instructions to its truth.
model_trace() {
    local options
    read -ra options < <(unit mkraw "$1")
    instructions=${options[0]}
    pt-capture -i trace.bin -o raw.pt "${options[@]:1}" "${@:2}"
}

# model_decodes FORMAT [OPTION]...
model_decodes() {
    model_trace "$@"
    pt-aux-decode raw.pt >flow.pt
    same "$(stat_of instructions flow.pt) $(stat_of gaps flow.pt)" "$instructions 0"
}

# shards_add_up FILE: three shards each have a part, and report as the whole does.
shards_add_up() {
    local k
    for k in 1 2 3; do
        pt-aux-decode --shard "$k/3" -o "$k.pt" "$1"
        (($(pt-script --raw "$k.pt" | grep -cw flow) > 0))
    done
    same "$(pt-report --format tsv --sort tid,dso,sym 1.pt 2.pt 3.pt)" \
        "$(pt-aux-decode "$1" | pt-report --format tsv --sort tid,dso,sym)"
}

# listing_ignores_jobs FILE: the branches are the same for any -j, and from a file or a pipe.
listing_ignores_jobs() {
    same "$(pt-capture -i "$1" | pt-aux-decode -j5 | pt-script | cksum)" "$(pt-aux-decode -j1 "$1" | pt-script | cksum)"
}

# selections_agree FILE OPTION...: each gives in the decoder what it gives in the report, and less than all.
selections_agree() {
    local selection
    pt-aux-decode "$1" >flow.pt
    for selection in "${@:2}"; do
        pt-aux-decode "$selection" "$1" >selected.pt
        same "$(pt-report --format tsv selected.pt)" "$(pt-report --format tsv "$selection" flow.pt)"
        (($(stat_of branches selected.pt) > 0 && $(stat_of branches selected.pt) < $(stat_of branches flow.pt)))
    done
}
