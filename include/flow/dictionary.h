/* The reading side of flow: dictionaries, and the items of a batch. */
#pragma once

#include "process/recording.h"

struct flow_region {
    struct image *image; /* NULL if unknown */
    uint64_t bias;
    uint64_t shift; /* in the batch that was opened last */
    enum cpu_mode mode;
};

/* A step is a block's index times two, plus one if its branch was taken. */
#define STEP_BLOCK(step) ((step) >> 1)
#define STEP_TAKEN(step) (((step)&1) != 0)

struct flow_path {
    uint32_t first; /* in `steps` */
    uint16_t count;
    uint16_t instructions;
};

/* Blocks and paths are only ever added, so consumers keep their own arrays by the same indexes. */
struct dictionary {
    struct recording *recording;
    uint32_t number;
    uint32_t slot; /* small, and unique among live dictionaries: an index for a consumer's own state */
    VEC(struct flow_region) regions;
    VEC(struct block_entry) blocks;
    VEC(struct flow_path) paths;
    VEC(uint32_t) steps;
    VEC(uint32_t) shifted; /* the regions whose shift is not 0 */
};

/* All zeros is empty. */
struct dictionaries {
    VEC(struct dictionary *) slots; /* NULL where free */
    struct table by_number;
    /* If set, called before a dictionary is freed: at REC_RETIRE, or at the REC_END of its recording. */
    void (*retiring)(void *context, struct dictionary *dictionary);
    void *context;
};

/* Takes every record after recordings_apply(), and learns from the definitions. Fails on a bad one. */
bool dictionaries_apply(struct dictionaries *dictionaries, struct recording *recording, const struct rec *rec,
                        struct err *err);
/* NULL unless it is live. */
struct dictionary *dictionaries_find(const struct dictionaries *dictionaries,
                                     const struct recording *recording, uint32_t number);
void dictionaries_deinit(struct dictionaries *dictionaries);

/* A batch being read. Its items are known to be good. */
struct batch {
    const struct rec_flow *rec;
    struct dictionary *dictionary;
    const uint32_t *at, *end;
    uint64_t time; /* as of `at` */
};

/* Checks the batch, and sets the shifts of its dictionary's regions. */
bool batch_open(struct batch *batch, struct dictionaries *dictionaries, struct recording *recording,
                const struct rec_flow *rec, struct err *err);

/* Sets the shifts again, after other batches were opened. */
void batch_reopen(const struct batch *batch);

enum {
    MARK_NEXT_WORDS = 3
};

/* Makes the MARK_NEXT that closes a batch which is cut before `rest`. False if it needs none. */
bool batch_closing_mark(const struct batch *rest, uint32_t words[MARK_NEXT_WORDS]);

struct mark {
    enum mark_kind kind; /* a tick reads as MARK_TIME; there may be unknown kinds */
    uint64_t a, b;
};

/* Reads the item at `at`, which is FLOW_TICK or above, and keeps `time` current. */
static inline struct mark batch_mark(struct batch *batch)
{
    uint32_t item = *batch->at++;
    if (LIKELY(item < FLOW_MARK))
        return (struct mark){MARK_TIME, batch->time += item & FLOW_TICK_MAX, 0};
    uint32_t words = item & 0xff;
    struct mark mark = {.kind = (item >> 8) & 0xff};
    if (words >= 2)
        mark.a = batch->at[0] | (uint64_t)batch->at[1] << 32;
    if (words >= 4)
        mark.b = batch->at[2] | (uint64_t)batch->at[3] << 32;
    batch->at += words;
    if (mark.kind == MARK_TIME)
        batch->time = mark.a;
    return mark;
}

/* Where the block is in the open batch's process. */
static inline uint64_t block_address(const struct dictionary *dictionary, const struct block_entry *block)
{
    return block->address + dictionary->regions.at[block->region].shift;
}

/* Where the block is in its image. */
static inline uint64_t block_offset(const struct dictionary *dictionary, const struct block_entry *block)
{
    return block->address - dictionary->regions.at[block->region].bias;
}

static inline uint32_t block_length(const struct block_entry *block, uint32_t instruction)
{
    return (uint32_t)(block->lengths >> (4 * instruction)) & 15;
}

/* How far into the block its last instruction is. */
static inline uint32_t block_last(const struct block_entry *block)
{
    return block->count ? block->size - block_length(block, block->count - 1U) : 0;
}

/* Whether a step counts in `branches`. */
static inline bool step_is_branch(const struct block_entry *block, uint32_t step)
{
    return STEP_TAKEN(step) && block->kind >= BLOCK_JUMP && block->kind <= BLOCK_RETURN;
}

/* How often each path of one dictionary ran; all zeros is empty. */
struct path_counts {
    VEC(uint64_t) by_path;
    VEC(uint32_t) touched; /* the paths whose count is not 0 */
    VEC(uint64_t) by_step;
    VEC(uint32_t) touched_steps;
};

/* Adds the rest of the batch. */
void path_counts_add(struct path_counts *counts, struct batch *batch);
/* Calls `visit` once for each step that ran, and starts again from zero. */
void path_counts_drain(struct path_counts *counts, const struct dictionary *dictionary,
                       void (*visit)(void *context, uint32_t step, uint64_t count), void *context);
void path_counts_deinit(struct path_counts *counts);
