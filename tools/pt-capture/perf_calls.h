/* Every call to the kernel's perf interface goes through here, so that tests can stand in for a PMU. */
#pragma once

#include "base/mem.h"

#include <linux/perf_event.h>
#include <poll.h>
#include <sys/types.h>

/* Each fails as the system call does. */
struct perf_calls {
    int (*open)(void *context, const struct perf_event_attr *attr, pid_t pid, int32_t cpu, int group_fd);
    bool (*control)(void *context, int fd, uint32_t request, uintptr_t argument);
    ssize_t (*read)(void *context, int fd, uint64_t *values, size_t size);
    uint8_t *(*map)(void *context, int fd, uint64_t offset, size_t size, bool writable); /* NULL on failure */
    void (*unmap)(void *context, uint8_t *start, size_t size);
    void (*close)(void *context, int fd);
    void (*poll)(void *context, struct pollfd *fds, size_t count, uint64_t nanoseconds);
    void (*fault)(void *context, uint8_t *page); /* writes to a page that is not present */
    void *context;
    const char *proc; /* the folder with kallsyms, modules and kcore */
};

extern const struct perf_calls kernel_calls;

#define PERF_CALL(calls, name, ...) ((calls)->name((calls)->context, __VA_ARGS__))

/* An event of user code that counts nothing and is disabled. */
struct perf_event_attr dummy_attr(void);
/* Opens `attr` on this thread and closes it again: 0, or the errno. */
int perf_probe(const struct perf_calls *calls, const struct perf_event_attr *attr);
