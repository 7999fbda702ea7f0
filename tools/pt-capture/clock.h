/*
 * Reads the clock that events are stamped with. No system call gives perf's own clock, and its conversion
 * from the hardware counter is often withheld, so this takes a sample: of a page fault made on purpose.
 */
#pragma once

#include "ring.h"
#include "stream/record.h"

struct event_clock {
    const struct perf_calls *calls;
    struct ring ring; /* not mapped if the clock is CLOCK_MONOTONIC */
    uint8_t *page;
    int fd;
    uint64_t offset; /* from CLOCK_MONOTONIC, at the last reading */
};

bool event_clock_init(struct event_clock *clock, const struct perf_calls *calls, bool is_monotonic,
                      struct err *err);
/* Also takes all zeros. */
void event_clock_deinit(struct event_clock *clock);

uint64_t event_clock_now(struct event_clock *clock);
/* Both clocks at one moment. */
struct rec_clock event_clock_pair(struct event_clock *clock);

/* The conversion that a ring's first page gives. False if the kernel withholds it. */
bool read_tsc_conversion(const struct perf_event_mmap_page *page, struct rec_tsc *tsc);
