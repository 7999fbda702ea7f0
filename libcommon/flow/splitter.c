#include "splitter.h"

void splitter_learn(struct splitter *splitter, const struct rec *rec)
{
    /* The tool that reads the flow reports what is wrong with it. */
    struct err ignored;
    dictionaries_apply(&splitter->dictionaries, recordings_apply(&splitter->recordings, rec), rec, &ignored);
}

static bool precedes(const struct remainder *a, const struct remainder *b)
{
    return a->time != b->time ? a->time < b->time : a->number < b->number;
}

/* Moves the remainder at `at` up or down to its place. */
static void settle(struct splitter *splitter, size_t at)
{
    struct remainder *heap = splitter->heap.at, moved = heap[at];
    for (; at && precedes(&moved, &heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    for (size_t child; (child = 2 * at + 1) < splitter->heap.count; at = child) {
        child += child + 1 < splitter->heap.count && precedes(&heap[child + 1], &heap[child]);
        if (!precedes(&heap[child], &moved))
            break;
        heap[at] = heap[child];
    }
    heap[at] = moved;
}

bool splitter_add(struct splitter *splitter, const struct rec_flow *rec, uint64_t time)
{
    struct err ignored;
    struct remainder remainder = {time, MAX(time, rec->end_time), splitter->count++, {0}};
    struct rec_flow *copy = memcpy(mem_resize(NULL, 1, rec->head.size), rec, rec->head.size);
    struct recording *recording = splitter->recordings.by_source.at[rec->head.source];
    if (!batch_open(&remainder.batch, &splitter->dictionaries, recording, copy, &ignored)) {
        free(copy);
        return false;
    }
    VEC_PUSH(splitter->heap, remainder);
    settle(splitter, splitter->heap.count - 1);
    return true;
}

uint64_t splitter_second_time(const struct splitter *splitter)
{
    uint64_t time = UINT64_MAX;
    for (size_t child = 1; child <= 2 && child < splitter->heap.count; child++)
        time = MIN(time, splitter->heap.at[child].time);
    return time;
}

static bool is_mark(uint32_t item, enum mark_kind kind)
{
    return item >= FLOW_MARK && (item >> 8 & 0xff) == kind;
}

/* Takes `rest` past the time marks that first lead beyond `time`, and ends `piece` before them. */
static void find_cut(struct batch *rest, uint64_t time, struct batch *piece, uint64_t *end_time)
{
    while (rest->at < rest->end) {
        if (*rest->at < FLOW_TICK) {
            rest->at++;
            continue;
        }
        const struct batch before = *rest;
        while (rest->at < rest->end && *rest->at >= FLOW_TICK &&
               (*rest->at < FLOW_MARK || is_mark(*rest->at, MARK_TIME)))
            batch_mark(rest);
        if (rest->at == before.at) {
            batch_mark(rest);
        } else if (rest->time > time && rest->at < rest->end && !is_mark(*rest->at, MARK_NEXT)) {
            piece->end = before.at;
            *end_time = before.time;
            return;
        }
    }
}

static const struct rec *build_piece(struct splitter *splitter, const struct batch *piece, uint64_t end_time,
                                     const struct batch *rest)
{
    struct rec_flow flow = *piece->rec;
    const size_t size = (size_t)(piece->end - piece->at) * sizeof *piece->at;
    uint32_t next[MARK_NEXT_WORDS];
    const size_t next_size = batch_closing_mark(rest, next) ? sizeof next : 0;
    flow.head.time = piece->time;
    flow.end_time = end_time;
    splitter->piece.count = 0;
    REC_APPEND(&splitter->piece, flow,
               {&flow.shifts, REC_ARRAY(uint8_t, piece->rec, shifts), flow.shifts.size},
               {&flow.items, piece->at, size});

    /* The items are the last part, so the mark can follow them. */
    splitter->piece.count = flow.items.offset + size;
    bytes_append(&splitter->piece, next, next_size);
    bytes_append(&splitter->piece, &(uint32_t){0}, splitter->piece.count % 8);
    struct rec_flow *built = (struct rec_flow *)splitter->piece.at;
    built->items.size += (uint32_t)next_size;
    built->head.size = (uint32_t)splitter->piece.count;
    return &built->head;
}

const struct rec *splitter_cut(struct splitter *splitter, uint64_t time)
{
    struct remainder *first = splitter->heap.at;
    struct batch piece = first->batch, *rest = &first->batch;
    uint64_t end_time = piece.rec->end_time;
    if (time < first->end_time)
        find_cut(rest, time, &piece, &end_time);
    else
        rest->at = rest->end;

    const bool is_last = rest->at == rest->end;
    if (!is_last)
        batch_reopen(rest);
    const struct rec *rec =
        is_last || piece.at != piece.end ? build_piece(splitter, &piece, end_time, rest) : NULL;
    if (is_last) {
        free((struct rec_flow *)piece.rec);
        *first = splitter->heap.at[--splitter->heap.count];
    } else {
        first->time = MIN(MAX(first->time, rest->time), first->end_time);
    }
    settle(splitter, 0);
    return rec;
}

void splitter_deinit(struct splitter *splitter)
{
    VEC_EACH (remainder, splitter->heap)
        free((struct rec_flow *)remainder->batch.rec);
    VEC_FREE(splitter->heap);
    VEC_FREE(splitter->piece);
    dictionaries_deinit(&splitter->dictionaries);
    recordings_deinit(&splitter->recordings);
}
