/*
 * Decides when the trace of one recording is decoded, and writes the results in an order that is the same for
 * any number of threads.
 *
 * A thread's own buffer is decoded as it comes. Threads move between CPUs, so the buffers of CPUs are held
 * until a watermark or the end says that all of them are complete, and their results are then merged by time.
 */
#pragma once

#include "output.h"
#include "pool.h"
#include "queue.h"

struct shard {
    uint32_t number, count; /* from 1 */
};

/* What all recordings have in common. */
struct workshop {
    struct shared shared;
    struct pool *pool;
    uint32_t thread_count;
    struct shard shard;
    struct store store;
    struct output *output;
};

/* Tasks whose results come out one after another. */
struct lane {
    struct task *first, *last;
    size_t task_count;
    size_t at;     /* in the first task's output */
    bool is_ready; /* the first task is done, and its definitions are written */
    bool is_dry;   /* its queue has no job to give for now */
};

struct buffer {
    struct queue queue;
    struct lane lane; /* only for a CPU's buffer */
    uint32_t index;
    bool is_per_cpu;
};

struct schedule {
    struct workshop *workshop;
    struct recording *recording;
    struct crew crew;
    struct table by_number;
    VEC(struct buffer *) buffers;
    struct lane thread_lane;
    size_t task_count;
    struct bytes definitions;
    uint64_t latest; /* the end of all that was written */
    uint64_t result_count;
    bool has_skipped; /* some work was left out on purpose */
};

void schedule_init(struct schedule *schedule, struct workshop *workshop, struct recording *recording);
void schedule_deinit(struct schedule *schedule);

bool schedule_add(struct schedule *schedule, const struct rec_aux *aux, const struct setup *setup,
                  struct err *err);
/* Writes the results that are ready, without waiting for any. */
void schedule_poll(struct schedule *schedule);
/* Writes all results that start before `time`. UINT64_MAX says that no more trace will come. */
bool schedule_settle(struct schedule *schedule, uint64_t time, struct err *err);
