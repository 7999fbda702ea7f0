#include "memos.h"

enum {
    FIRST_LINES = 256,
    LINE_SIZE = MEMO_LINE * sizeof(struct memo),
    LARGEST_TABLE = MEMO_LINE << (MEMO_TABLE_SIZES - 1),
    LINE_LIMIT = 1 << 24,
};

void memos_init(struct memos *memos)
{
    *memos = (struct memos){
        .slots = mem_aligned(FIRST_LINES * LINE_SIZE), .lines = 1, .line_capacity = FIRST_LINES};
    memset(memos->slots, 0, LINE_SIZE);
}

void memos_deinit(struct memos *memos)
{
    free(memos->slots);
    VEC_FREE(memos->tables);
}

static struct memo *slots_of(const struct memos *memos, uint32_t line)
{
    return memos->slots + (size_t)line * MEMO_LINE;
}

static uint32_t *outgrown_of(struct memos *memos, uint32_t size)
{
    return &memos->outgrown[__builtin_ctz(size / MEMO_LINE)];
}

/* The first line of an empty table. */
static uint32_t allocate_table(struct memos *memos, uint32_t size)
{
    uint32_t *outgrown = outgrown_of(memos, size), line = *outgrown;
    if (line) {
        *outgrown = slots_of(memos, line)->key;
    } else {
        line = memos->lines;
        memos->lines += size / MEMO_LINE;
    }
    if (memos->lines > memos->line_capacity) {
        /* Room that is never touched costs nothing, and each move touches fresh memory. */
        struct memo *old = memos->slots;
        memos->line_capacity = MIN(memos->line_capacity * 16, LINE_LIMIT);
        memos->slots =
            memcpy(mem_aligned((size_t)memos->line_capacity * LINE_SIZE), old, (size_t)line * LINE_SIZE);
        free(old);
    }
    memset(slots_of(memos, line), 0, size * sizeof(struct memo));
    return line;
}

static bool has_room(const struct memo *slots, uint32_t size)
{
    if (size == LARGEST_TABLE)
        return true;
    uint32_t used = 0;
    for (uint32_t i = 0; i < size; i++)
        used += slots[i].key != 0;
    return used < size * 3 / 4;
}

static void put(struct memos *memos, const struct memo *memo)
{
    *memos_find(memos, memo->key >> 8, memo->key & UINT8_MAX) = *memo;
}

void memos_add(struct memos *memos, const struct memo *memo)
{
    const uint32_t node = memo->key >> 8;
    VEC_EXTEND(memos->tables, node + 1);
    const uint32_t line = memos->tables.at[node] >> 8,
                   size = line ? (memos->tables.at[node] & UINT8_MAX) + 1 : 0;
    if (!size || !has_room(slots_of(memos, line), size)) {
        if (memos->lines > LINE_LIMIT - LARGEST_TABLE)
            return;
        const uint32_t larger = MAX(2 * size, MEMO_LINE);
        memos->tables.at[node] = allocate_table(memos, larger) << 8 | (larger - 1);
        struct memo *old = slots_of(memos, line);
        for (uint32_t i = 0; i < size; i++)
            if (old[i].key)
                put(memos, &old[i]);
        if (size) {
            old->key = *outgrown_of(memos, size);
            *outgrown_of(memos, size) = line;
        }
    }
    put(memos, memo);
    memos->count++;
}
