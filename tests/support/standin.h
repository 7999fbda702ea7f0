/* Stand-ins for trace hardware and for other kernels, behind pt-capture's system calls. */
#pragma once

#include "pt-capture/perf_calls.h"

#include <stdio.h>

enum {
    STANDIN_FIRST_TYPE = 4000 /* PMUs from this type on exist only in a made-up sysfs */
};

/*
 * The real kernel, but for the events that this machine lacks: a dummy event takes their place. Its "trace"
 * is whatever is appended to a file while the event is enabled.
 */
struct hybrid_options {
    const char *trace_file; /* may be NULL */
    FILE *log;              /* gets a line per event opened and filter set; may be NULL */
    bool has_counters;      /* also stand in for generic hardware events */
    bool is_old;            /* refuse what Linux 3.15 would */
    bool is_busy;           /* the trace hardware is */
    uint32_t precision;     /* the highest precise_ip */
    uint64_t lock_limit;    /* bytes of rings; 0 for no limit */
};

struct perf_calls hybrid_create(const struct hybrid_options *options);
void hybrid_destroy(struct perf_calls *calls);

/*
 * A kernel that plays a recorded hardware trace, with its side-band, through rings. Its time moves on inside
 * every call, by seeded steps, so things happen between any two readings that pt-capture takes.
 */
struct playback_options {
    const char *recording;
    uint64_t seed;
    uint32_t lose_every; /* of the announcements of trace, lose one in so many; 0 for none */
    bool overruns;       /* the hardware does not wait for room, and truncates */
};

struct perf_calls playback_create(const struct playback_options *options);
/* Checks a captured stream against what was played, and prints what it saw as lines of NAME NUMBER. */
void playback_verify(const struct perf_calls *calls, const char *stream);
void playback_destroy(struct perf_calls *calls);
