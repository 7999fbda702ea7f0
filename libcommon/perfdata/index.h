/* The first pass over the records of a perf.data. */
#pragma once

#include "trace.h"

struct timed_record {
    uint64_t time;
    const uint8_t *record;
};

struct timed_records {
    struct timed_record *at;
    size_t count, capacity;
};

/* A stretch of whole records. */
struct index_block {
    const uint8_t *start, *end;
    uint64_t oldest; /* no sample in this or a later block is older */
    uint64_t newest; /* of its samples; UINT64_MAX if one has no time */
};

/* All zeros is empty. */
struct index {
    VEC(struct index_block) blocks;
    struct timed_records sideband; /* by time */
    /* Samples without a time are a nanosecond apart, but for these, which are in the file's order. */
    struct timed_records estimates;
    struct hardware hardware;
    struct trace trace;
    uint64_t size; /* of all blocks */
    uint64_t lost_records;
    uint64_t latest; /* of all times */
};

bool index_build(struct index *index, struct container *container, struct description *description,
                 struct err *err);
void index_deinit(struct index *index);
