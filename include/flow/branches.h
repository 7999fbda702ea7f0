/*
 * The taken branches of a batch, with the starts and ends of tracing and asynchronous events as perf shows
 * them. A batch names the target of its last branch itself, so nothing is carried from one to the next.
 *
 *     struct branches branches = branches_start(&item.batch);
 *     for (struct branch branch; branches_next(&branches, &branch);)
 */
#pragma once

#include "flow/dictionary.h"

/* For an address that a mark gave, which has to be looked up in the process. */
#define NO_BLOCK UINT32_MAX

struct branch {
    uint64_t from; /* the branch instruction; 0 where tracing begins */
    uint64_t to;   /* 0 if unknown */
    uint64_t time;
    uint32_t from_block; /* `from` is its last instruction; or NO_BLOCK */
    uint32_t to_block;   /* `to` is its start; or NO_BLOCK */
    uint32_t flags;      /* enum branch_flags; 0 is a plain jump */
};

struct branches {
    struct batch batch;
    const uint32_t *step, *steps_end; /* what is left of the current path */
};

static inline struct branches branches_start(const struct batch *batch)
{
    return (struct branches){.batch = *batch};
}

/* The enum branch_flags of the block's branch. */
static inline uint32_t block_branch_flags(const struct block_entry *block)
{
    static const uint8_t by_kind[8] = {
        [BLOCK_CALL] = BRANCH_CALL,
        [BLOCK_RETURN] = BRANCH_RETURN,
        [BLOCK_SYSCALL] = BRANCH_CALL | BRANCH_SYSCALL,
        [BLOCK_SYSRET] = BRANCH_RETURN | BRANCH_SYSCALL,
        [BLOCK_INTERRUPT] = BRANCH_CALL | BRANCH_INTERRUPT,
        [BLOCK_IRET] = BRANCH_RETURN | BRANCH_INTERRUPT,
    };
    return by_kind[block->kind & 7] | (block->flags & BLOCK_CONDITIONAL ? BRANCH_CONDITIONAL : 0U);
}

/* Whether `mark`, just read from `batch`, is itself a branch; if so, fills in `branch`. */
bool branch_from_mark(const struct batch *batch, const struct mark *mark, struct branch *branch);
/* Finds the target of `branch`, which ended the path before batch->at, in the marks that follow. */
void branch_find_target(const struct batch *batch, struct branch *branch);

/* Aims `branch` at the start of the block of `step`. */
static inline void branch_aim(struct branch *branch, const struct dictionary *dictionary, uint32_t step)
{
    branch->to_block = STEP_BLOCK(step);
    branch->to = block_address(dictionary, &dictionary->blocks.at[STEP_BLOCK(step)]);
}

/* The branch of the taken step at `step`, in the path before batch->at, which ends at `steps_end`. */
static inline void branch_from_step(const struct batch *batch, const uint32_t *step,
                                    const uint32_t *steps_end, struct branch *branch)
{
    const struct dictionary *dictionary = batch->dictionary;
    const struct block_entry *block = &dictionary->blocks.at[STEP_BLOCK(*step)];
    branch->from = block_address(dictionary, block) + block_last(block);
    branch->from_block = STEP_BLOCK(*step);
    branch->time = batch->time;
    branch->flags = block_branch_flags(block);
    if (step + 1 < steps_end)
        branch_aim(branch, dictionary, step[1]);
    else if (LIKELY(batch->at < batch->end && *batch->at < FLOW_TICK))
        branch_aim(branch, dictionary, dictionary->steps.at[dictionary->paths.at[*batch->at].first]);
    else
        branch_find_target(batch, branch);
}

/* False at the end of the batch. */
static inline bool branches_next(struct branches *branches, struct branch *branch)
{
    struct batch *batch = &branches->batch;
    for (;;) {
        while (branches->step != branches->steps_end) {
            const uint32_t *step = branches->step++;
            if (STEP_TAKEN(*step)) {
                branch_from_step(batch, step, branches->steps_end, branch);
                return true;
            }
        }
        if (batch->at == batch->end)
            return false;
        if (LIKELY(*batch->at < FLOW_TICK)) {
            const struct flow_path *path = &batch->dictionary->paths.at[*batch->at++];
            branches->step = batch->dictionary->steps.at + path->first;
            branches->steps_end = branches->step + path->count;
        } else {
            struct mark mark = batch_mark(batch);
            if (mark.kind != MARK_TIME && branch_from_mark(batch, &mark, branch))
                return true;
        }
    }
}
