#include "flow/branches.h"

/* Whether a mark says where the thread is, and so where a branch before it went. */
static bool mark_has_position(enum mark_kind kind)
{
    return kind == MARK_END || kind == MARK_ASYNC || kind == MARK_TX_ABORT || kind == MARK_NEXT;
}

/* Names the block at branch->to, if that is what runs next. */
static void find_block(struct batch ahead, struct branch *branch)
{
    while (ahead.at < ahead.end && *ahead.at >= FLOW_TICK)
        if (batch_mark(&ahead).kind != MARK_TIME)
            return;
    if (ahead.at == ahead.end)
        return;
    const struct dictionary *dictionary = ahead.dictionary;
    uint32_t block = STEP_BLOCK(dictionary->steps.at[dictionary->paths.at[*ahead.at].first]);
    if (block_address(dictionary, &dictionary->blocks.at[block]) == branch->to)
        branch->to_block = block;
}

bool branch_from_mark(const struct batch *batch, const struct mark *mark, struct branch *branch)
{
    *branch = (struct branch){mark->a, mark->b, batch->time, NO_BLOCK, NO_BLOCK, 0};
    switch (mark->kind) {
    case MARK_BEGIN:
        branch->from = 0;
        branch->to = mark->a;
        branch->flags = BRANCH_TRACE_BEGIN;
        break;
    case MARK_ASYNC:
        branch->flags = BRANCH_ASYNC | (mark->b ? BRANCH_CALL | BRANCH_INTERRUPT : BRANCH_TRACE_END);
        break;
    case MARK_TX_ABORT:
        branch->flags = BRANCH_TX_ABORT | (mark->b ? 0 : BRANCH_TRACE_END);
        break;
    default:
        return false;
    }
    find_block(*batch, branch);
    return true;
}

void branch_find_target(const struct batch *batch, struct branch *branch)
{
    const struct dictionary *dictionary = batch->dictionary;
    branch->to_block = NO_BLOCK;
    for (struct batch ahead = *batch; ahead.at < ahead.end;) {
        if (*ahead.at < FLOW_TICK) {
            branch_aim(branch, dictionary, dictionary->steps.at[dictionary->paths.at[*ahead.at].first]);
            return;
        }
        struct mark mark = batch_mark(&ahead);
        if (mark.kind == MARK_BEGIN)
            break;
        if (mark_has_position(mark.kind)) {
            branch->to = mark.a;
            branch->flags |= mark.kind == MARK_END ? BRANCH_TRACE_END : 0;
            return;
        }
    }
    /* The flow breaks off here, so only the instruction can tell. */
    const struct block_entry *block = &dictionary->blocks.at[branch->from_block];
    bool is_direct = (block->kind == BLOCK_JUMP || block->kind == BLOCK_CALL) &&
                     !(block->flags & (BLOCK_INDIRECT | BLOCK_NO_CODE));
    uint64_t next = block_address(dictionary, block) + block->size;
    branch->to = is_direct ? next + (uint64_t)(int64_t)block->displacement : 0;
}
