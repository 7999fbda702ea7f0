# shellcheck shell=bash
# Bash completion for every pt tool: long options from its own --help, and otherwise files.
_pt_tools() {
    [[ $2 == -* ]] || return 0
    mapfile -t COMPREPLY < <(compgen -W "$("$1" --help | grep -oE '^ +(-., )?--[a-z0-9-]+=?' | sed 's/.*--/--/')" -- "$2")
    [[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace 2>/dev/null || true
}
complete -o default -F _pt_tools pt-capture pt-aux-decode pt-jit-inject pt-sort pt-symbolize pt-report \
    pt-script pt-export
