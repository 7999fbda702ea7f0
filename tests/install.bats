#!/usr/bin/env bats
# The tools work where they are installed, with no checkout beside them.
load common

setup() {
    set -o pipefail
    ! sanitized || skip "installs the plain build"
    cd "$BATS_TEST_TMPDIR" || return
}

project_make() {
    make -s -C "$ROOT" BUILD="${PT_BUILD#"$ROOT"/}" "$@"
}

# main_job PREFIX
main_job() {
    need "qemu-$(uname -m)"
    program example
    PATH=$1/bin:/usr/bin:/bin bash -o pipefail -c \
        'pt-capture --emulate -- ./example 2 | pt-aux-decode | pt-report --format tsv --sort sym' >report
    grep -qw mix report
}

@test "make install honours DESTDIR and PREFIX, and uninstall removes every file" {
    project_make install DESTDIR="$PWD/a root" PREFIX=/opt/pt
    same "$(find 'a root/opt/pt/bin' -type f | wc -l)" 8
    [[ -f 'a root/opt/pt/share/man/man5/pt-stream.5' ]]
    mv 'a root/opt/pt' moved
    main_job "$PWD/moved"
    mv moved 'a root/opt/pt'
    project_make uninstall DESTDIR="$PWD/a root" PREFIX=/opt/pt
    [[ -z $(find 'a root' -type f) ]]
}

@test "the Debian package names its libraries, and runs the main job" {
    need dpkg-deb dpkg-shlibdeps
    project_make deb MAINTAINER='pt tools <root@localhost>'
    local package=("$PT_BUILD"/pt-tools_*.deb) library
    for library in libdw1 libzydis libopencsd libtraceevent; do
        dpkg-deb --field "${package[0]}" Depends | grep -q "$library"
    done
    dpkg-deb -x "${package[0]}" root
    main_job "$PWD/root/usr"
}

@test "make dist holds all that a build needs" {
    git -C "$ROOT" rev-parse HEAD >/dev/null 2>&1 || skip "needs a git checkout"
    project_make dist
    tar -xzf "$PT_BUILD"/pt-tools-*.tar.gz
    make -n -C pt-tools-*/ install DESTDIR="$PWD/root" >commands
    grep -q 'tools/pt-report/main.c' commands
}

@test "the programs are hardened" {
    need readelf
    readelf -dW --dyn-syms "$PT_BUILD/bin/pt-report" >dynamic
    grep -q 'Flags: NOW PIE' dynamic
    grep -q __stack_chk_fail dynamic
}

@test "bash completes long options" {
    # shellcheck source=tools/completion.bash
    source "$ROOT/tools/completion.bash"
    _pt_tools pt-aux-decode --sha
    same "${COMPREPLY[*]}" --shard=
}
