/*
 * The trace of one buffer, cut into jobs. Where a job ends depends only on the bytes, and not on how they
 * came or how many threads there are, so every run and every shard has the same jobs.
 */
#pragma once

#include "job.h"
#include "store.h"

struct held_piece {
    struct rec_aux aux;
    const struct setup *setup;
    struct stored stored;
    bool lost_after;
};

struct queue {
    const struct trace_format *format;
    struct store *store;
    VEC(struct held_piece) held;
    size_t first_held, first_used; /* the piece that goes into `open` next, and how much of it has */

    struct job open;  /* the next job's start */
    size_t searched;  /* of it, for its end */
    uint64_t ordinal; /* of the next job */

    struct bytes snapshot, last_snapshot;
    struct held_piece snapshot_piece;
    struct rec_aux last_snapshot_aux;
};

void queue_init(struct queue *queue, const struct trace_format *format, struct store *store);
void queue_deinit(struct queue *queue);

bool queue_add(struct queue *queue, const struct rec_aux *aux, const struct setup *setup, struct err *err);

enum urgency {
    TAKE_WHOLE, /* only a job whose end is known */
    TAKE_SOON,  /* also what there is of the next job, which is then decoded again when it is whole */
    TAKE_LAST,  /* no more trace will come */
};

enum taken {
    TAKEN_NOTHING,
    TAKEN_JOB,
    TAKEN_ERROR
};

/* Fills `job`, whose buffers are reused, and sets `ordinal` to its place among the queue's jobs. */
enum taken queue_take(struct queue *queue, enum urgency urgency, struct job *job, uint64_t *ordinal,
                      struct err *err);

/* How many bytes at the start of a snapshot repeat the end of the one before. */
size_t snapshot_overlap(const struct bytes *before, const struct bytes *now);
