#!/usr/bin/env bats
# The manual agrees with the tools.
load common
load examples

setup_file() {
    make_examples
}

# examples PAGE: writes each example that can run to example.N, as a shell would see it.
examples() {
    rm -f example.*
    sed -e 's/\\-/-/g; s/\\&//g; s/\\(aq/'\''/g; s/\\(dq/"/g; s/\\(ha/^/g; s/\\(ti/~/g; s/\\(rs/\\/g; s/\\e/\\/g' "$1" |
        awk '/^\.EE/ { file = "" }
            file { print >file }
            /^\.EX/ && previous !~ /^\.\\" not run/ { file = sprintf("example.%02d", ++count) }
            { previous = $0 }'
}

@test "every page passes mandoc's lint" {
    need mandoc
    run -0 mandoc -Tlint "$ROOT"/man/*.[1-9]
    [[ -z $output ]]
}

@test "each tool's page has the options of its --help, and no others" {
    local tool
    for tool in "$PT_BUILD"/bin/*; do
        "$tool" --help | grep -oE '^ {2,6}(-., )?--[a-z0-9-]+' | sed 's/.*--//' | grep -vxE 'help|usage|version' |
            sort -u >help
        grep -A1 -E '^\.T[PQ]' "$ROOT/man/${tool##*/}.1" | sed 's/\\-/-/g' | grep -oE -- '--[a-z0-9][a-z0-9-]*' |
            cut -c3- | grep -vxE 'help|usage|version' | sort -u >page
        echo "$tool"
        diff help page
    done
}

@test "each tool's page has examples and exit statuses" {
    local page
    for page in "$ROOT"/man/*.1; do
        same "$(grep -cE '^\.SH "?(EXAMPLES|EXIT STATUS)"?$' "$page")" 2
    done
}

@test "every page that a page refers to exists" {
    cat "$ROOT"/man/*.[1-9] | sed 's/\\-/-/g' | grep -oE '^\.BR pt-[a-z-]+ \([0-9]\)' | sort -u >references
    (($(wc -l <references) >= 8))
    while read -r _ name section; do
        ls "$ROOT/man/$name.${section//[()]/}"
    done <references
}

@test "the examples of every page run" {
    local page script count=0
    use_examples
    for page in "$ROOT"/man/*.[1-9]; do
        examples "$page"
        for script in example.*; do
            [[ -e $script ]] || continue
            printf '%s:\n%s\n' "${page##*/}" "$(<"$script")"
            # 141 is a stage that `head` has ended.
            bash -e -o pipefail "$script" >output || (($? == 141))
            count=$((count + 1))
        done
    done
    ((count >= 30))
}
