#include "perf_calls.h"

#include "base/parse.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define UNUSED __attribute__((unused))

static int open_event(UNUSED void *context, const struct perf_event_attr *attr, pid_t pid, int32_t cpu,
                      int group_fd)
{
    struct perf_event_attr copy = *attr; /* with E2BIG, the kernel writes its own size here */
    return (int)syscall(SYS_perf_event_open, &copy, pid, cpu, group_fd, PERF_FLAG_FD_CLOEXEC);
}

static bool control_event(UNUSED void *context, int fd, uint32_t request, uintptr_t argument)
{
    return ioctl(fd, request, argument) == 0;
}

static ssize_t read_event(UNUSED void *context, int fd, uint64_t *values, size_t size)
{
    return read(fd, values, size);
}

static uint8_t *map_ring(UNUSED void *context, int fd, uint64_t offset, size_t size, bool writable)
{
    uint8_t *start = mmap(NULL, size, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED, fd, (off_t)offset);
    return start == MAP_FAILED ? NULL : start;
}

static void unmap_ring(UNUSED void *context, uint8_t *start, size_t size)
{
    munmap(start, size);
}

static void close_event(UNUSED void *context, int fd)
{
    close(fd);
}

static void poll_events(UNUSED void *context, struct pollfd *fds, size_t count, uint64_t nanoseconds)
{
    const struct timespec timeout = {(time_t)(nanoseconds / NS_PER_SECOND),
                                     (long)(nanoseconds % NS_PER_SECOND)};
    ppoll(fds, count, &timeout, NULL);
}

static void fault_page(UNUSED void *context, uint8_t *page)
{
    *(volatile uint8_t *)page = 1;
}

const struct perf_calls kernel_calls = {
    .open = open_event,
    .control = control_event,
    .read = read_event,
    .map = map_ring,
    .unmap = unmap_ring,
    .close = close_event,
    .poll = poll_events,
    .fault = fault_page,
    .proc = "/proc",
};

struct perf_event_attr dummy_attr(void)
{
    return (struct perf_event_attr){.size = sizeof(struct perf_event_attr),
                                    .type = PERF_TYPE_SOFTWARE,
                                    .config = PERF_COUNT_SW_DUMMY,
                                    .sample_period = 1,
                                    .disabled = 1,
                                    .exclude_kernel = 1,
                                    .exclude_hv = 1};
}

int perf_probe(const struct perf_calls *calls, const struct perf_event_attr *attr)
{
    int fd = PERF_CALL(calls, open, attr, 0, -1, -1);
    if (fd < 0)
        return errno;
    PERF_CALL(calls, close, fd);
    return 0;
}
