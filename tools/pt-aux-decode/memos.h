/*
 * What happened the last time that a node met some decisions.
 *
 * Each node has a small hash table of its own. Tables lie in the order in which their nodes first repeated,
 * so code that runs together is remembered together, and a node without memos costs no look into memory.
 */
#pragma once

#include "base/mem.h"

struct memo {
    uint32_t key;      /* node << 8 | decisions; 0 if free */
    uint32_t rest : 8; /* the decisions left over */
    uint32_t next : 24;
    uint32_t stop : 8; /* enum path_stop */
    uint32_t number : 24;
    uint32_t call_count : 8; /* of the calls that it leaves open */
    uint32_t calls : 24;     /* where in the walker's `calls` they start */
};

enum {
    MEMO_LINE = 4,        /* memos in a cache line, and in the smallest table */
    MEMO_TABLE_SIZES = 7, /* the largest table has a slot for each of the 256 keys */
};

struct memos {
    struct memo *slots;   /* the first line stays empty, for the nodes without a table */
    VEC(uint32_t) tables; /* by node: its first line << 8 | its size - 1 */
    uint32_t count;
    uint32_t lines, line_capacity;
    uint32_t outgrown[MEMO_TABLE_SIZES]; /* lists of unused tables, linked by their first key */
};

void memos_init(struct memos *memos);
void memos_deinit(struct memos *memos);

/* The key is new. Earlier results of memos_find() are invalid afterwards. */
void memos_add(struct memos *memos, const struct memo *memo);

/* The memo with the key, or else a free one. */
static inline struct memo *memos_find(const struct memos *memos, uint32_t node, uint32_t decisions)
{
    const uint32_t table = LIKELY(node < memos->tables.count) ? memos->tables.at[node] : 0;
    const uint32_t key = node << 8 | decisions, mask = table & UINT8_MAX;
    struct memo *slots = memos->slots + (size_t)(table >> 8) * MEMO_LINE;
    /* No two decisions have the same hash, so the largest table has no collisions. */
    for (uint32_t index = decisions ^ decisions >> 3 ^ decisions >> 5;; index++)
        if (LIKELY(slots[index & mask].key == key) || !slots[index & mask].key)
            return &slots[index & mask];
}
