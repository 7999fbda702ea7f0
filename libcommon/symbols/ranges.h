/* Ranges of addresses that do not overlap unless they start together. They may be added between lookups. */
#pragma once

#include "base/mem.h"

struct range {
    uint64_t start;
    uint32_t size;
    uint32_t tag; /* the owner's */
    union {
        const char *name;
        const void *data;
        uint64_t number;
    };
};

/*
 * All zeros is empty. The first `ordered` are one sorted run. Those up to `settled` form a run for each bit
 * of their count, so that adding one at a time stays cheap. Add with VEC_PUSH.
 */
struct ranges {
    struct range *at;
    size_t count, capacity;
    size_t ordered, settled;
};

static inline uint32_t range_size(uint64_t size)
{
    return (uint32_t)MIN(size, UINT32_MAX);
}

static inline bool range_holds(const struct range *range, uint64_t address)
{
    return address >= range->start && address - range->start < range->size;
}

/* Puts all in order of their start; equal ones stay in the order in which they were added. */
void ranges_sort(struct ranges *ranges);
/* How many start at or before `address`, once all are sorted. */
size_t ranges_rank(const struct ranges *ranges, uint64_t address);
/* The range that holds `address`, or NULL; of those that start together, the last. Valid until one is added.
 */
const struct range *ranges_find(struct ranges *ranges, uint64_t address);
