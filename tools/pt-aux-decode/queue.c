#include "queue.h"

enum {
    JOB_SIZE = 96 * 1024, /* the least; a job goes on to the next place where one can start */
    SEARCH_STEP = 16 * 1024,
    SEARCH_OVERLAP = 64,
};
#define JOB_MAX_SIZE (256 * MIB)
#define SNAPSHOT_MAX_SIZE (4 * GIB - 1)

void queue_init(struct queue *queue, const struct trace_format *format, struct store *store)
{
    *queue = (struct queue){.format = format, .store = store, .open.is_first = true};
}

void queue_deinit(struct queue *queue)
{
    for (size_t i = queue->first_held; i < queue->held.count; i++)
        store_release(queue->store, &queue->held.at[i].stored);
    VEC_FREE(queue->held);
    job_deinit(&queue->open);
    VEC_FREE(queue->snapshot);
    VEC_FREE(queue->last_snapshot);
}

static bool hold(struct queue *queue, struct held_piece piece, const uint8_t *bytes, size_t size,
                 bool is_lent, struct err *err)
{
    if (!store_put(queue->store, bytes, (uint32_t)size, is_lent, &piece.stored, err))
        return false;
    if (queue->first_held == queue->held.count)
        queue->first_held = queue->held.count = 0;
    VEC_PUSH(queue->held, piece);
    return true;
}

/* Holds what is new in a complete snapshot. */
static bool finish_snapshot(struct queue *queue, struct err *err)
{
    if (!queue->snapshot.count)
        return true;
    struct held_piece piece = queue->snapshot_piece;
    size_t overlap = snapshot_overlap(&queue->last_snapshot, &queue->snapshot);
    if (!overlap && queue->last_snapshot.count) {
        struct held_piece loss = {.aux = queue->last_snapshot_aux, .setup = piece.setup, .lost_after = true};
        loss.aux.flags |= AUX_CONTINUED;
        hold(queue, loss, NULL, 0, true, err);
    }
    piece.aux.flags = (uint8_t)(overlap ? piece.aux.flags | AUX_CONTINUED : piece.aux.flags & ~AUX_CONTINUED);
    piece.aux.offset += overlap;
    bool held = hold(queue, piece, queue->snapshot.at + overlap, queue->snapshot.count - overlap, false, err);
    VEC_FREE(queue->last_snapshot);
    queue->last_snapshot = queue->snapshot;
    queue->last_snapshot_aux = piece.aux;
    queue->snapshot = (struct bytes){0};
    return held;
}

bool queue_add(struct queue *queue, const struct rec_aux *aux, const struct setup *setup, struct err *err)
{
    struct held_piece piece = {.aux = *aux, .setup = setup, .lost_after = aux->flags & AUX_LOST_AFTER};
    const uint8_t *bytes = rec_bulk(&aux->head, aux->data);
    bool continues_snapshot = (aux->flags & AUX_SNAPSHOT) && (aux->flags & AUX_CONTINUED);
    if (!continues_snapshot && !finish_snapshot(queue, err))
        return false;
    if (!(aux->flags & AUX_SNAPSHOT))
        return hold(queue, piece, bytes, aux->data.size, aux->head.flags & REC_BORROWED, err);
    if (queue->snapshot.count + aux->data.size > SNAPSHOT_MAX_SIZE)
        return err_set(err, "cannot decode a snapshot: it is larger than the limit of 4 GiB");
    if (!queue->snapshot.count)
        queue->snapshot_piece = piece;
    bytes_append(&queue->snapshot, bytes, aux->data.size);
    return true;
}

/* Moves up to `wanted` bytes of the first held piece into the open job. */
static bool pull(struct queue *queue, size_t wanted, struct err *err)
{
    struct held_piece *piece = &queue->held.at[queue->first_held];
    struct job *open = &queue->open;
    if (!open->pieces.count) {
        open->setup = piece->setup;
        open->position = piece->aux.offset + queue->first_used;
    }
    if (!queue->first_used || !open->pieces.count)
        VEC_PUSH(open->pieces, (struct job_piece){open->data.count, piece->aux});
    size_t size = MIN(wanted, piece->stored.size - queue->first_used);
    if (!store_read(queue->store, &piece->stored, queue->first_used, size, &open->data, err))
        return false;
    queue->first_used += size;
    if (queue->first_used == piece->stored.size) {
        open->lost_after = piece->lost_after;
        store_release(queue->store, &piece->stored);
        queue->first_held++;
        queue->first_used = 0;
    }
    return true;
}

/* Hands out the open job up to `size`. The rest starts the next one. */
static void cut(struct queue *queue, size_t size, struct job *job)
{
    struct job *open = &queue->open, spare = *job;
    *job = *open;
    job->output = spare.output;
    job->size = size;
    bool has_rest = size < job->data.count;
    *open = (struct job){.setup = job->setup,
                         .data = spare.data,
                         .pieces = spare.pieces,
                         .position = job->position + size,
                         .not_before = job->not_before,
                         .is_first = job->lost_after && !has_rest,
                         .lost_after = job->lost_after && has_rest};
    open->data.count = open->pieces.count = 0;
    open->decoded = job->decoded - MIN(job->decoded, size);
    queue->searched = 0;
    queue->ordinal++;
    if (!has_rest) {
        open->not_before = VEC_LAST(job->pieces).aux.head.time;
        return;
    }

    size_t last = job->pieces.count - 1;
    while (job->pieces.at[last].start > size)
        last--;
    for (size_t i = last; i < job->pieces.count; i++)
        VEC_PUSH(open->pieces,
                 (struct job_piece){job->pieces.at[i].start - MIN(job->pieces.at[i].start, size),
                                    job->pieces.at[i].aux});
    if (last)
        open->not_before = job->pieces.at[last - 1].aux.head.time;
    bytes_append(&open->data, job->data.at + size, job->data.count - size);
    job->pieces.count = job->pieces.at[last].start < size ? last + 1 : last;
    job->data.count = MIN(job->data.count, size + JOB_LOOKAHEAD);
    job->lost_after = false;
}

/* Hands out a copy of the open job, which stays open. */
static void lend(struct queue *queue, struct job *job)
{
    struct job *open = &queue->open, spare = *job;
    *job = *open;
    job->data = spare.data;
    job->pieces = spare.pieces;
    job->output = spare.output;
    job->data.count = job->pieces.count = 0;
    bytes_append(&job->data, open->data.at, open->data.count);
    VEC_EACH (piece, open->pieces)
        VEC_PUSH(job->pieces, *piece);
    job->size = open->decoded = open->data.count;
    job->is_lent = true;
}

/* Where the open job ends, or 0 if that takes more trace to know. With `is_closed`, no more comes. */
static size_t find_end(struct queue *queue, bool is_closed)
{
    const struct job *open = &queue->open;
    size_t size = open->data.count;
    if (!queue->format->find_sync) {
        bool is_edge = queue->first_held < queue->held.count && !queue->first_used &&
                       !(queue->held.at[queue->first_held].aux.flags & AUX_CONTINUED);
        return is_edge && (size >= JOB_SIZE || queue->held.at[queue->first_held].setup != open->setup) ? size
                                                                                                       : 0;
    }
    if (size <= JOB_SIZE)
        return 0;
    size_t end = queue->format->find_sync(open->data.at, size, MAX(queue->searched, JOB_SIZE));
    queue->searched = MIN(end, size - SEARCH_OVERLAP);
    return end < size && (is_closed || end + JOB_LOOKAHEAD <= size) ? end : 0;
}

enum taken queue_take(struct queue *queue, enum urgency urgency, struct job *job, uint64_t *ordinal,
                      struct err *err)
{
    struct job *open = &queue->open;
    if (urgency != TAKE_WHOLE && !finish_snapshot(queue, err))
        return TAKEN_ERROR;
    *ordinal = queue->ordinal;
    for (;;) {
        bool is_drained = queue->first_held == queue->held.count;
        bool all_there = open->lost_after || (is_drained && urgency != TAKE_WHOLE);
        bool is_closed =
            open->lost_after || (all_there && (urgency == TAKE_LAST || !queue->format->find_sync));
        size_t end = find_end(queue, is_closed);
        if (end || (is_closed && open->pieces.count)) {
            cut(queue, end ? end : open->data.count, job);
            return TAKEN_JOB;
        }
        if (all_there && open->data.count > open->decoded) {
            lend(queue, job);
            return TAKEN_JOB;
        }
        if (is_drained)
            return TAKEN_NOTHING;
        if (open->data.count > JOB_MAX_SIZE) {
            err_set(err, "cannot decode the trace: %s within the limit of 256 MiB",
                    queue->format->find_sync ? "it has no sync point" : "its record does not end");
            return TAKEN_ERROR;
        }
        if (!pull(queue, MAX(JOB_SIZE - MIN(open->data.count, JOB_SIZE), SEARCH_STEP), err))
            return TAKEN_ERROR;
    }
}
