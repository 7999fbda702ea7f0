/* Finds the addresses that a record uses, which are those that a report or listing of it may name. */
#pragma once

#include "flow/dictionary.h"
#include "profile/tracepoint.h"
#include "symbols/carrier.h"
#include "symbols/stack.h"

/* Sorting can put a block ahead of the mapping that says what its image is. It then waits for that. */
struct early_block {
    struct block_entry block;
    uint64_t offset;
    size_t previous; /* of the same image, counted from 1; or 0 */
};

struct uses {
    struct carrier *carrier;
    struct tracepoints tracepoints;
    struct seen_address *seen;
    VEC(struct early_block) early;
    struct table last_early; /* by image: its last early block, counted from 1, plus 1 */

    /* Of the record in hand. */
    struct recording *recording;
    const struct rec *rec;
    struct space_view {
        struct space *space;
        uint64_t version;
    } user, kernel;
};

void uses_init(struct uses *uses, struct carrier *carrier);
void uses_deinit(struct uses *uses);

/* Names the record that the calls below are about. */
void uses_begin(struct uses *uses, struct recording *recording, const struct rec *rec);
void uses_add_address(struct uses *uses, enum cpu_mode mode, uint64_t address);
void uses_add_sample(struct uses *uses, const struct stack *stack);
/* The blocks of the dictionary from index `first` on. */
void uses_add_blocks(struct uses *uses, const struct dictionary *dictionary, size_t first);
/* The blocks that have waited for this mapping. */
void uses_add_map(struct uses *uses, const struct rec_map *map);
void uses_add_marks(struct uses *uses, struct batch *batch);
