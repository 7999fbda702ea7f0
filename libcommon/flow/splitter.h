/* The batches of flow that have begun and not ended, given out in pieces by time. */
#pragma once

#include "flow/dictionary.h"

/* What is left of a batch. Its record is a copy. */
struct remainder {
    uint64_t time;     /* where it stands in the order; like batch.time, but never falls */
    uint64_t end_time; /* `time` does not pass it */
    uint64_t number;   /* earlier batches win ties */
    struct batch batch;
};

/* All zeros is empty. */
struct splitter {
    VEC(struct remainder) heap;
    uint64_t count;
    struct recordings recordings;
    struct dictionaries dictionaries;
    struct bytes piece;
};

/* Takes the headers, ends and definitions that are given out. Flow that stays undefined is not split. */
void splitter_learn(struct splitter *splitter, const struct rec *rec);
/* Takes a batch that stands at `time` in the order. False if it is malformed. */
bool splitter_add(struct splitter *splitter, const struct rec_flow *rec, uint64_t time);

static inline const struct remainder *splitter_first(const struct splitter *splitter)
{
    return splitter->heap.count ? splitter->heap.at : NULL;
}

/* The time of the second remainder, or UINT64_MAX. */
uint64_t splitter_second_time(const struct splitter *splitter);
/* What the first remainder ran up to and at `time`, valid until the next call; NULL if that is nothing. */
const struct rec *splitter_cut(struct splitter *splitter, uint64_t time);
void splitter_deinit(struct splitter *splitter);
