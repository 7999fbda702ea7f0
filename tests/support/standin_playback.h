/* The inside of the playback stand-in. */
#pragma once

#include "standin.h"
#include "stream/record.h"

enum {
    PLAYBACK_CPUS = 8,
    /* Time is stretched, so that a few time slices are long enough for watermarks and for a CPU to be quiet.
     */
    STRETCH = 4096,
};

/* A time slice's worth of trace. */
struct slice {
    uint64_t began; /* stretched */
    uint64_t end;   /* in `produced` */
};

/* The trace hardware of one CPU. */
struct unit {
    struct bytes produced; /* all that it has written to its buffer */
    VEC(struct slice) slices;
    uint64_t published;
    uint64_t began; /* of the slice that is running; 0 if none */
    int32_t pid, tid;
};

struct fake_event {
    struct perf_event_attr attr;
    int32_t cpu;
    bool is_cpu_wide, is_enabled;
    size_t output; /* the event whose ring it writes to */
    struct perf_event_mmap_page *page;
    uint8_t *data, *area;
    uint64_t data_size, area_size, lost;
    bool overwrites;
};

struct playback {
    struct playback_options options;
    struct arena arena;
    VEC(const struct rec *) script; /* by time */
    size_t next;
    uint64_t done; /* bytes of the next record's trace */
    struct rec_tsc tsc;
    int32_t recorded_pid, pid;
    uint64_t now;
    bool has_started, overwrites;
    VEC(struct fake_event) events;
    struct unit units[PLAYBACK_CPUS];
    uint64_t announcements, truncations, flushes, sideband, area_size;
};
