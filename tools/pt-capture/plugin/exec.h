/* Keeps an exec under QEMU, which by itself would hand the new program to the kernel. */
#pragma once

#include "thread.h"

/*
 * Takes the arguments of execveat(2). Returns if the program cannot run under QEMU; the system call then
 * goes its usual way, and fails as it should or runs the program without a trace.
 */
void exec_attempt(struct thread *thread, int folder, uint64_t path, uint64_t arguments, uint64_t environment);
void exec_failed(struct thread *thread);
