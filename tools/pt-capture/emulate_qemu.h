/* Finds the command, and the QEMU and plugin that can run it. */
#pragma once

#include "emulate_launch.h"

/* Resolves `command` as a shell would. If it cannot be run, `wait_status` gets a shell's status. */
bool qemu_resolve_command(struct launch *launch, char *const *command, int *wait_status, struct err *err);
/* Fills in all of `emulator` but the segment. */
bool qemu_find(struct emulator *emulator, const struct launch *launch, struct err *err);
