#include "clock.h"

#include "base/tool.h"
#include "plan.h"

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    PAIR_ATTEMPTS = 8,
    GOOD_UNCERTAINTY = 3000, /* nanoseconds */
};

bool event_clock_init(struct event_clock *clock, const struct perf_calls *calls, bool is_monotonic,
                      struct err *err)
{
    *clock = (struct event_clock){0};
    if (is_monotonic)
        return true;
    struct perf_event_attr attr = dummy_attr();
    attr.config = PERF_COUNT_SW_PAGE_FAULTS;
    attr.sample_type = COMMON_SAMPLE_TYPE;
    attr.sample_id_all = 1;
    size_t page_size = (size_t)getpagesize();
    clock->calls = calls;
    clock->page = mmap(NULL, page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    clock->fd = PERF_CALL(calls, open, &attr, 0, -1, -1);
    return (clock->page != MAP_FAILED && clock->fd >= 0 &&
            ring_map(&clock->ring, calls, clock->fd, page_size)) ||
           err_set(err, "cannot read the clock of events: %m");
}

void event_clock_deinit(struct event_clock *clock)
{
    if (!clock->calls)
        return;
    ring_unmap(&clock->ring, clock->calls);
    if (clock->fd >= 0)
        PERF_CALL(clock->calls, close, clock->fd);
    if (clock->page != MAP_FAILED)
        munmap(clock->page, (size_t)getpagesize());
    *clock = (struct event_clock){0};
}

/* Returns how far the pair may be off. */
static uint64_t take_reading(struct event_clock *clock, struct rec_clock *pair)
{
    struct ring *ring = &clock->ring;
    madvise(clock->page, (size_t)getpagesize(), MADV_DONTNEED);
    PERF_CALL(clock->calls, control, clock->fd, PERF_EVENT_IOC_ENABLE, 0);
    uint64_t before = monotonic_now();
    PERF_CALL(clock->calls, fault, clock->page);
    uint64_t uncertainty = (monotonic_now() - before) / 2;
    PERF_CALL(clock->calls, control, clock->fd, PERF_EVENT_IOC_DISABLE, 0);

    pair->monotonic = before + uncertainty;
    pair->head.time = pair->monotonic + clock->offset;
    uint32_t samples = 0;
    ring_refresh(ring);
    for (const struct perf_event_header *header; (header = ring_peek(ring)); ring->tail += header->size) {
        samples += header->type == PERF_RECORD_SAMPLE;
        pair->head.time = ring_peek_time(ring, header);
    }
    ring_release(ring);
    clock->offset = pair->head.time - pair->monotonic;
    return samples == 1 ? uncertainty : UINT64_MAX;
}

uint64_t event_clock_now(struct event_clock *clock)
{
    struct rec_clock pair;
    if (!clock->ring.page)
        return monotonic_now();
    take_reading(clock, &pair);
    return pair.head.time;
}

struct rec_clock event_clock_pair(struct event_clock *clock)
{
    uint64_t now = monotonic_now(), least = clock->ring.page ? UINT64_MAX : 0;
    struct rec_clock best = {.head = rec_head(REC_CLOCK, 0, now), .monotonic = now}, pair = best;
    for (uint32_t attempt = 0; attempt < PAIR_ATTEMPTS && least > GOOD_UNCERTAINTY; attempt++) {
        uint64_t uncertainty = take_reading(clock, &pair);
        if (uncertainty <= least) {
            least = uncertainty;
            best = pair;
        }
    }
    return best;
}

bool read_tsc_conversion(const struct perf_event_mmap_page *page, struct rec_tsc *tsc)
{
    uint32_t sequence;
    bool is_given;
    do {
        sequence = __atomic_load_n(&page->lock, __ATOMIC_ACQUIRE);
        is_given = page->cap_user_time_zero && page->time_mult;
        *tsc = (struct rec_tsc){.head = rec_head(REC_TSC, 0, 0),
                                .zero = page->time_zero,
                                .cycles = page->cap_user_time_short ? page->time_cycles : 0,
                                .mask = page->cap_user_time_short ? page->time_mask : 0,
                                .mult = page->time_mult,
                                .shift = page->time_shift};
        __atomic_thread_fence(__ATOMIC_ACQUIRE);
    } while (sequence & 1 || __atomic_load_n(&page->lock, __ATOMIC_RELAXED) != sequence);
    return is_given;
}
