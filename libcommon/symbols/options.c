#include "base/file.h"
#include "symbols/kernel.h"
#include "symbols/symbols.h"

#include <errno.h>
#include <unistd.h>

enum {
    OPTION_SYMFS = 0x5300,
    OPTION_VMLINUX,
    OPTION_KALLSYMS,
    OPTION_KCORE,
    OPTION_NO_DEMANGLE,
};

static const struct argp_option option_list[] = {
    {"symfs", OPTION_SYMFS, "DIR", 0, "Look for the recorded files under DIR", 0},
    {"vmlinux", OPTION_VMLINUX, "FILE", 0, "The recorded kernel's ELF file", 0},
    {"kallsyms", OPTION_KALLSYMS, "FILE", 0, "A copy of the recorded kernel's /proc/kallsyms", 0},
    {"kcore", OPTION_KCORE, "PATH", 0, "A copy of its /proc/kcore, or a folder with kcore and kallsyms", 0},
    {"no-demangle", OPTION_NO_DEMANGLE, NULL, 0, "Leave C++ and Rust names mangled", 0},
    {0},
};

static const char *readable(struct argp_state *state, const char *option, const char *path)
{
    if (access(path, R_OK) < 0)
        argp_failure(state, EXIT_FAILURE, errno, "cannot read %s %s", option, path);
    return path;
}

static const char *checked_kallsyms(struct argp_state *state, const char *path)
{
    struct err err;
    struct kallsyms *list = kallsyms_read(path, &err);
    if (!list)
        argp_failure(state, EXIT_FAILURE, 0, "cannot read --kallsyms %s", err.text);
    kallsyms_destroy(list);
    return path;
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct symbols_options *options = state->input;
    switch (key) {
    case OPTION_SYMFS:
        options->symfs = argument;
        return 0;
    case OPTION_VMLINUX:
        options->vmlinux = readable(state, "--vmlinux", argument);
        return 0;
    case OPTION_KALLSYMS:
        options->kallsyms = checked_kallsyms(state, argument);
        return 0;
    case OPTION_KCORE:
        options->kcore = readable(state, "--kcore", argument);
        return 0;
    case OPTION_NO_DEMANGLE:
        options->no_demangle = true;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

const struct argp symbols_argp = {.options = option_list, .parser = parse_option};
