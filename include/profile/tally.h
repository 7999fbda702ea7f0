/*
 * How often each step of flow ran, for consumers that need no order. Batches are counted by path number,
 * and expanded to steps only when a dictionary's batches change their group or it retires.
 */
#pragma once

#include "profile/profile.h"

struct tally_step {
    const struct dictionary *dictionary;
    const struct block_entry *block;
    uint32_t step;
    uint32_t group;
    uint64_t count;
};

struct tally_slot {
    const struct dictionary *dictionary; /* NULL while nothing is counted */
    uint32_t group;
    struct path_counts counts;
};

/* Set `visit` and `context`, and leave the rest zero. A step may be visited many times: the counts add up. */
struct tally {
    void (*visit)(void *context, const struct tally_step *step);
    void *context;
    VEC(struct tally_slot) slots; /* by the dictionary's slot */
};

/* Counts the rest of the batch. `group` is the caller's number for the batches that may be added together. */
void tally_add(struct tally *tally, struct batch *batch, uint32_t group);
/* For ITEM_RETIRE. Every dictionary retires before a profile ends well. */
void tally_retire(struct tally *tally, const struct dictionary *dictionary);
void tally_deinit(struct tally *tally);

/* Says how many of a block's instructions are in which function. `place` is any place of that function. */
void profile_block_functions(struct profile *profile, const struct dictionary *dictionary, uint32_t block,
                             void (*visit)(void *context, const struct place *place, uint32_t instructions),
                             void *context);
/* The place `distance` bytes after another. */
static inline const struct place *profile_place_after(struct profile *profile, const struct place *place,
                                                      uint64_t distance)
{
    return distance ? profile_image_place(profile, place->image, place->offset + distance,
                                          place->function->is_kernel)
                    : place;
}
