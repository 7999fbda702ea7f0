/*
 * How long each function's calls took. A call lasts until control is back in its caller, so it includes the
 * functions that it ends by jumping to. Every figure is exact; memory follows the distinct durations.
 */
#pragma once

#include "profile/profile.h"

enum {
    LATENCY_SLOWEST = 10
};

/* Where the trace has no clock of its own, work stands in for time. */
enum latency_unit {
    LATENCY_NANOSECONDS,
    LATENCY_INSTRUCTIONS,
    LATENCY_BRANCHES,
};

struct slow_call {
    uint64_t duration;
    uint64_t from, to; /* in the recording's clock */
    int32_t tid;
};

struct duration_count {
    uint64_t duration, count;
};

struct function_times {
    const struct function *function;
    uint64_t calls; /* whole ones, which alone make up the figures below */
    uint64_t total; /* a recursive call counts once */
    uint64_t self;
    uint64_t cut, cut_time; /* calls whose start or end was not seen, and the longest stretch seen of one */
    VEC(struct duration_count) durations; /* rising */
    VEC(struct slow_call) slowest;        /* slowest first */
};

struct latency_result {
    struct function_times *const *functions; /* the selected ones, by falling total */
    size_t count;
    enum latency_unit unit;
    uint64_t resolution; /* the usual step of the clock; 0 if it never advanced */
    bool has_flow;
};

struct latency_times;

struct latency_times *latency_times_create(struct profile *profile);
void latency_times_destroy(struct latency_times *times);
/* Takes every item of the profile. A failure leaves no right answer. */
bool latency_times_put(struct latency_times *times, struct item *item, struct err *err);
/* Called once, after the last item. */
struct latency_result latency_times_finish(struct latency_times *times);

/* The least duration that `percent` of the calls do not exceed. The function has whole calls. */
uint64_t latency_percentile(const struct function_times *times, uint32_t percent);
