/* The system calls that change what the stream must say: mappings, tasks, names and signal actions. */
#pragma once

#include "thread.h"

void syscalls_init(void);
void syscalls_enter(int64_t number, const uint64_t arguments[SYSCALL_ARGUMENT_COUNT]);
void syscalls_leave(int64_t number, int64_t result);
