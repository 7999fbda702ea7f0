/* Events that are open in the kernel, and the rings that they write to. */
#pragma once

#include "plan.h"
#include "ring.h"
#include "tasks.h"

/* One event on one thread and CPU. */
struct counter {
    int fd;
    uint16_t event;
    bool is_leader; /* or otherwise enabled by itself */
};

/* The rings of one CPU or thread. */
struct channel {
    struct ring ring;
    VEC(struct counter) counters; /* the first one owns the rings */
    size_t alive;                 /* the first of them whose task may still exist */
    int32_t cpu;                  /* ID_NONE for a thread's own */
    struct target thread;
    bool is_sideband;
    const uint8_t *aux; /* NULL without trace */
    uint64_t aux_size;
};

struct counters {
    const struct plan *plan;
    const struct event_specs *events;
    VEC(struct channel) channels;
};

/* Opens each event on each target, disabled. Call counters_close() either way; it also takes all zeros. */
bool counters_open(struct counters *counters, const struct plan *plan, const struct event_specs *events,
                   const struct targets *targets, struct ring_sizes sizes, struct refusal *refusal);
void counters_close(struct counters *counters);

/* Enables the events of a role, but for those that wait for an exec or for --start-at. */
void counters_start(const struct counters *counters, enum event_role role);
void counters_stop(const struct counters *counters);
/* An ioctl on each trace event of a channel. */
void channel_control_trace(const struct counters *counters, const struct channel *channel, uint32_t request,
                           uintptr_t argument);

/* The descriptor to poll for a channel; -1 once all of its tasks have ended. */
static inline int channel_fd(const struct channel *channel)
{
    return channel->alive < channel->counters.count ? channel->counters.at[channel->alive].fd : -1;
}

/* How many records the kernel has dropped in all; 0 if it is too old to say. */
uint64_t counters_lost(const struct counters *counters);
