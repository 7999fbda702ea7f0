#include "base/file.h"
#include "check.h"
#include "standin.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

struct fake_trace {
    int fd;
    bool is_enabled, overwrites;
    struct perf_event_mmap_page *page;
    uint8_t *area;
    uint64_t size, written;
};

struct hybrid {
    struct hybrid_options options;
    VEC(struct fake_trace) traces; /* only the first one hears anything */
    uint64_t consumed, locked;
};

static struct fake_trace *trace_of(struct hybrid *hybrid, int fd)
{
    VEC_EACH (trace, hybrid->traces)
        if (trace->fd == fd)
            return trace;
    return NULL;
}

static void catch_up(struct hybrid *hybrid)
{
    struct fake_trace *trace = hybrid->traces.at;
    int fd = hybrid->options.trace_file && trace ? open(hybrid->options.trace_file, O_RDONLY) : -1;
    if (fd < 0)
        return;
    for (uint8_t byte; file_read_at(fd, &byte, 1, hybrid->consumed); hybrid->consumed++)
        if (trace->is_enabled && trace->area)
            trace->area[trace->written++ % trace->size] = byte;
    close(fd);
    if (trace->area)
        trace->page->aux_head = trace->overwrites ? trace->written % trace->size : trace->written;
}

static void log_attr(FILE *log, const struct perf_event_attr *attr, int32_t cpu, int group_fd)
{
#define NUMBER(field) fprintf(log, " " #field "=%ju", (uintmax_t)attr->field)
#define HEX(field) fprintf(log, " " #field "=%#jx", (uintmax_t)attr->field)
    fprintf(log, "open cpu=%d member=%d", cpu, group_fd >= 0);
    NUMBER(type), HEX(config), HEX(config1), HEX(config2), NUMBER(sample_period), NUMBER(freq);
    NUMBER(exclude_user), NUMBER(exclude_kernel), NUMBER(exclude_hv), NUMBER(exclude_guest);
    NUMBER(exclude_host), NUMBER(exclude_callchain_user), NUMBER(exclude_callchain_kernel);
    HEX(sample_type), HEX(branch_sample_type), NUMBER(precise_ip), NUMBER(pinned), NUMBER(disabled);
    NUMBER(inherit), NUMBER(enable_on_exec), NUMBER(sample_id_all), NUMBER(use_clockid), NUMBER(mmap);
    NUMBER(comm), NUMBER(task), NUMBER(context_switch), NUMBER(text_poke), NUMBER(sample_stack_user);
    fputs(" \n", log);
}

static int refusal_of(const struct hybrid_options *options, const struct perf_event_attr *attr)
{
    if (options->is_old && (attr->mmap2 || attr->comm_exec || attr->use_clockid || attr->context_switch ||
                            attr->ksymbol || attr->text_poke || attr->build_id || attr->remove_on_exec ||
                            attr->sample_max_stack || attr->read_format >= 2 * PERF_FORMAT_GROUP))
        return EINVAL;
    if (options->is_busy && attr->type >= STANDIN_FIRST_TYPE)
        return EBUSY;
    return attr->precise_ip > options->precision ? EOPNOTSUPP : 0;
}

static int open_event(void *context, const struct perf_event_attr *attr, pid_t pid, int32_t cpu, int group_fd)
{
    struct hybrid *hybrid = context;
    bool is_counter =
        attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE || attr->type == PERF_TYPE_RAW;
    bool is_faked = attr->type >= STANDIN_FIRST_TYPE || (is_counter && hybrid->options.has_counters);
    errno = is_counter && !is_faked ? ENOENT : refusal_of(&hybrid->options, attr);
    if (errno)
        return -1;
    struct perf_event_attr real = *attr;
    if (is_faked) {
        real.type = PERF_TYPE_SOFTWARE;
        real.config = PERF_COUNT_SW_DUMMY;
        real.precise_ip = 0;
        real.sample_type &= ~(uint64_t)PERF_SAMPLE_BRANCH_STACK;
    }
    /* The made-up sysfs may have more CPUs than this machine. */
    int fd = PERF_CALL(&kernel_calls, open, &real, pid, MIN(cpu, (int32_t)sysconf(_SC_NPROCESSORS_ONLN) - 1),
                       group_fd);
    if (fd >= 0 && attr->type >= STANDIN_FIRST_TYPE)
        VEC_PUSH(hybrid->traces, (struct fake_trace){.fd = fd, .is_enabled = attr->enable_on_exec});
    if (fd >= 0 && hybrid->options.log)
        log_attr(hybrid->options.log, attr, cpu, group_fd);
    return fd;
}

static bool control_event(void *context, int fd, uint32_t request, uintptr_t argument)
{
    struct hybrid *hybrid = context;
    struct fake_trace *trace = trace_of(hybrid, fd);
    if (trace && request == PERF_EVENT_IOC_SET_FILTER) {
        if (hybrid->options.log)
            fprintf(hybrid->options.log, "filter %s\n", (const char *)argument);
        return true;
    }
    if (trace && (request == PERF_EVENT_IOC_ENABLE || request == PERF_EVENT_IOC_DISABLE)) {
        catch_up(hybrid);
        trace->is_enabled = request == PERF_EVENT_IOC_ENABLE;
    }
    return PERF_CALL(&kernel_calls, control, fd, request, argument);
}

static uint8_t *map_ring(void *context, int fd, uint64_t offset, size_t size, bool writable)
{
    struct hybrid *hybrid = context;
    if (hybrid->options.lock_limit && hybrid->locked + size > hybrid->options.lock_limit) {
        errno = EPERM;
        return NULL;
    }
    struct fake_trace *trace = trace_of(hybrid, fd);
    uint8_t *start = offset ? NEW_ARRAY(uint8_t, size) : PERF_CALL(&kernel_calls, map, fd, 0, size, writable);
    hybrid->locked += start ? size : 0;
    CHECK(trace || !offset);
    if (offset) {
        trace->area = start;
        trace->size = size;
        trace->overwrites = !writable;
    } else if (trace) {
        trace->page = (struct perf_event_mmap_page *)start;
    }
    return start;
}

static void unmap_ring(void *context, uint8_t *start, size_t size)
{
    struct hybrid *hybrid = context;
    hybrid->locked -= size;
    VEC_EACH (trace, hybrid->traces) {
        if (trace->area == start) {
            free(start);
            trace->area = NULL;
            return;
        }
    }
    PERF_CALL(&kernel_calls, unmap, start, size);
}

static void close_event(void *context, int fd)
{
    struct hybrid *hybrid = context;
    struct fake_trace *trace = trace_of(hybrid, fd);
    if (trace)
        *trace = hybrid->traces.at[--hybrid->traces.count];
    close(fd);
}

struct perf_calls hybrid_create(const struct hybrid_options *options)
{
    struct hybrid *hybrid = NEW(struct hybrid);
    hybrid->options = *options;
    struct perf_calls calls = kernel_calls;
    calls.context = hybrid;
    calls.open = open_event;
    calls.control = control_event;
    calls.map = map_ring;
    calls.unmap = unmap_ring;
    calls.close = close_event;
    return calls;
}

void hybrid_destroy(struct perf_calls *calls)
{
    struct hybrid *hybrid = calls->context;
    CHECK_EQUAL(hybrid->locked, 0);
    VEC_FREE(hybrid->traces);
    free(hybrid);
}
