/* What to ask of the kernel, and what to ask instead when it refuses. */
#pragma once

#include "event.h"
#include "perf_calls.h"

/* What only newer kernels know. */
enum feature {
    FEATURE_MMAP2 = 1 << 0,          /* 3.16 */
    FEATURE_COMM_EXEC = 1 << 1,      /* 3.16 */
    FEATURE_CLOCK = 1 << 2,          /* 4.1 */
    FEATURE_SWITCHES = 1 << 3,       /* 4.3 */
    FEATURE_MAX_STACK = 1 << 4,      /* 4.8 */
    FEATURE_KSYMBOL = 1 << 5,        /* 5.1 */
    FEATURE_TEXT_POKE = 1 << 6,      /* 5.9 */
    FEATURE_BUILD_ID = 1 << 7,       /* 5.12 */
    FEATURE_REMOVE_ON_EXEC = 1 << 8, /* 5.13 */
    FEATURE_LOST_COUNT = 1 << 9,     /* 6.0 */
    FEATURE_LIMIT = 1 << 10,
};

enum {
    READ_FORMAT_LOST = 1 << 4
};

/* Every event has these, so that the time is at a fixed place in every record. */
#define COMMON_SAMPLE_TYPE                                                                                   \
    (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU)

struct ring_sizes {
    uint64_t data, aux, sideband;
};

/* What has been given up so far. */
struct concessions {
    uint32_t features; /* enum feature */
    uint32_t precision;
    bool probed, trace, cycles, kernel, kernel_changes, guest_exclusion, weak_groups;
};

struct plan {
    const struct options *options;
    const struct perf_calls *calls;
    struct id_list online, cpus; /* all, and those to record */
    struct event_specs events;   /* the user's come first */
    struct ring_sizes sizes;
    enum aux_format format; /* 0 without hardware trace */
    bool follows_command;   /* the events start with its exec */
    bool is_monotonic;      /* the events' clock is this process's CLOCK_MONOTONIC */
    bool traces_kernel;
    uint64_t frequency_limit;
    struct concessions given_up;
    struct err why_no_trace;
};

enum open_step {
    STEP_OPEN,
    STEP_FILTER,
    STEP_MAP,
    STEP_MAP_AUX,
    STEP_SHARE,
};

struct refusal {
    const struct event_spec *event;
    enum open_step step;
    int cause; /* an errno */
    int32_t tid;
};

/* Fails on a mistake in the events or their options. Call plan_deinit() either way. */
bool plan_init(struct plan *plan, const struct options *options, const struct perf_calls *calls,
               struct err *err);
void plan_deinit(struct plan *plan);
/* Makes the events anew, from the options and the concessions. */
bool plan_build(struct plan *plan, struct err *err);
void attr_add_features(struct perf_event_attr *attr, uint32_t features);

/* Gives something up, to be tried again; or fails with the cause and the remedy. */
bool plan_retreat(struct plan *plan, const struct refusal *refusal, struct err *err);
/* One line on standard error, if anything was chosen or given up for the user. */
void plan_announce(const struct plan *plan);
