/* Turns an execve(2) into one of QEMU. pt-capture does it for the command, and the plugin for what that runs.
 */
#pragma once

#include "base/mem.h"

#include <limits.h>

/* How to run a program of one architecture, and join the trace. It lies in shared memory. */
struct emulator {
    uint16_t machine; /* ELF e_machine */
    bool reverses_environment;
    int32_t segment; /* the ID of the shared memory */
    char qemu[PATH_MAX], plugin[PATH_MAX];
    char cpu[64];          /* unless QEMU_CPU names one */
    char prefix[PATH_MAX]; /* unless QEMU_LD_PREFIX names one; may be empty */
};

struct words {
    char **at; /* ends with NULL, which is counted */
    size_t count, capacity;
};

/* All zeros is empty. */
struct launch {
    const char *name;    /* the process's, as the kernel would set it */
    const char *program; /* the ELF file, after any #! lines */
    uint16_t machine;    /* EM_NONE unless it is 64-bit and little-endian */
    bool is_privileged;  /* set-user-ID or set-group-ID, to other than the caller */
    struct words arguments, environment;
    struct arena arena;
};

/* Finds what the kernel would run. Fails with errno as execve() would, or if the program cannot be read. */
bool launch_resolve(struct launch *launch, const char *path, char *const *arguments);
/* Makes `arguments` and `environment` QEMU's. The program starts with the signals in `blocked` blocked. */
void launch_wrap(struct launch *launch, const struct emulator *emulator, char *const *environment,
                 uint64_t blocked);
void launch_deinit(struct launch *launch);
