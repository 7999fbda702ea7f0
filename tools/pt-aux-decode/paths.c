/*
 * Paths: what a node does with a few decisions. A path stays within one region, and stops at a return whose
 * call it does not contain, so it holds for every process and every caller.
 */
#include "walker.h"

enum {
    HOT = 2, /* most paths of cold code never run again, and are cheaper as single steps */
};

struct path {
    struct memo memo;
    uint32_t steps[PATH_MAX_STEPS], calls[PATH_MAX_CALLS];
    uint32_t count;
    const char *mismatch;
    bool is_endless, carries_on;
};

void walker_clear_memos(struct walker *walker)
{
    memos_deinit(&walker->memos);
    memos_init(&walker->memos);
    walker->calls.count = 0;
    VEC_RESERVE(walker->calls, PATH_MAX_CALLS);
}

static bool has_decision(const struct memo *memo)
{
    return (memo->rest & ~THEN_TO_TARGET) != NO_DECISIONS;
}

static bool take_decision(struct memo *memo)
{
    uint32_t bits = memo->rest & (THEN_TO_TARGET - 1U);
    uint32_t oldest = 1U << (30 - __builtin_clz(bits));
    memo->rest = (uint8_t)((memo->rest & THEN_TO_TARGET) | oldest | (bits & (oldest - 1)));
    return bits & oldest;
}

static bool fail(struct path *path, const char *mismatch)
{
    path->mismatch = mismatch;
    path->memo.stop = STOP_FAILED;
    return false;
}

static bool stop(struct path *path, enum path_stop why)
{
    path->memo.stop = (uint8_t)why;
    path->memo.next = NO_NODE;
    return false;
}

/* A return of Intel PT. It pops a call whether it was compressed or not (SDM, "Indirect Transfer
 * Compression"). */
static bool add_return(struct path *path, enum walk_rules rules, uint32_t step)
{
    struct memo *memo = &path->memo;
    bool is_compressed = rules == RULES_PT && has_decision(memo);
    if (is_compressed && !take_decision(memo))
        return fail(path, "a return is marked as not taken");
    path->steps[path->count++] = step;
    if (!memo->call_count)
        return stop(path, is_compressed ? STOP_RETURN : STOP_RETURN_TARGET);
    memo->next = MEMO_FIELD(path->calls[--memo->call_count]);
    return is_compressed || stop(path, STOP_TARGET);
}

/* Adds the ready node at memo.next. False if the path ends. */
static bool add_step(struct walker *walker, struct path *path)
{
    struct memo *memo = &path->memo;
    uint32_t index = memo->next;
    const struct block_entry block = walker->blocks.nodes.at[index].block;
    uint32_t number = walker->blocks.nodes.at[index].number;
    bool is_branch = block.kind != BLOCK_PLAIN, taken = is_branch;
    if (block.kind == BLOCK_RETURN && !walker_has_atoms(walker))
        return add_return(path, walker->rules, number + 1);
    if (block.kind == BLOCK_CALL && memo->call_count == PATH_MAX_CALLS)
        return false;
    if (walker_has_atoms(walker)) {
        /* A system call has no atom: if it is taken, an exception says so. */
        bool has_atom = walker_takes_atom(walker, index);
        taken = has_atom && take_decision(memo) && is_branch;
        path->carries_on = !taken && !walker_may_fall(&block);
    } else if (block.flags & BLOCK_CONDITIONAL) {
        if (!has_decision(memo))
            return fail(path, "the trace has a target where the code has a conditional branch");
        taken = take_decision(memo);
    }
    path->steps[path->count++] = number + taken;
    if (taken && walker_pushes(walker, &block))
        path->calls[memo->call_count++] = blocks_next(&walker->blocks, index, false);
    if (taken && (block.flags & BLOCK_INDIRECT))
        return stop(path, STOP_TARGET);
    memo->next = MEMO_FIELD(blocks_next(&walker->blocks, index, taken));
    return !path->carries_on || fail(path, NULL);
}

static void walk(struct walker *walker, struct path *path)
{
    struct memo *memo = &path->memo;
    struct lap lap = {0};
    for (uint32_t before = memo->rest; add_step(walker, path); before = memo->rest) {
        if (memo->rest == NO_DECISIONS) {
            memo->stop = STOP_DONE;
            return;
        }
        if (memo->rest != before) {
            lap = (struct lap){0};
        } else if (lap_repeats(&lap, memo->next)) {
            path->is_endless = true;
            memo->stop = STOP_FAILED;
            return;
        }
        if (walker->blocks.nodes.at[memo->next].state == NODE_UNREAD)
            blocks_read(&walker->blocks, memo->next);
        if (walker->blocks.nodes.at[memo->next].state != NODE_READY || path->count == PATH_MAX_STEPS)
            return;
    }
}

struct memo walker_walk_path(struct walker *walker, uint32_t decisions)
{
    uint32_t asked = walker->node;
    if (walker->blocks.nodes.at[asked].state != NODE_READY && !walker_block(walker))
        return (struct memo){.rest = NO_DECISIONS, .stop = STOP_FAILED};
    uint32_t key = walker->node << 8 | decisions;
    const struct memo *known =
        asked != walker->node ? memos_find(&walker->memos, walker->node, decisions) : NULL;
    if (known && known->key) {
        walker_put(walker, known->number);
        return *known;
    }

    struct path path;
    path.memo = (struct memo){
        .key = key, .next = MEMO_FIELD(walker->node), .rest = (uint8_t)decisions, .stop = STOP_MORE};
    path.count = 0;
    path.mismatch = NULL;
    path.is_endless = path.carries_on = false;
    walk(walker, &path);
    /* The calls of a path that is not remembered lie past the count, until the next path. */
    VEC_RESERVE(walker->calls, 2 * PATH_MAX_CALLS);
    memcpy(walker->calls.at + walker->calls.count, path.calls, sizeof path.calls);
    if (path.memo.call_count)
        path.memo.calls = MEMO_FIELD(walker->calls.count);

    struct node *first = &walker->blocks.nodes.at[walker->node];
    if (first->heat < HOT || path.memo.stop == STOP_FAILED ||
        MAX(walker->blocks.numbers, walker->calls.count) > DICTIONARY_PATH_LIMIT / 4) {
        first->heat = (uint8_t)MIN(first->heat + 1, HOT);
        if (walker->item >= walker->item_limit)
            walker_make_room(walker);
        memcpy(walker->item, path.steps, path.count * sizeof *path.steps);
        walker->item += path.count;
    } else {
        path.memo.number = MEMO_FIELD(
            path.count == 1 ? path.steps[0] : blocks_define_path(&walker->blocks, path.steps, path.count));
        walker->calls.count += path.memo.call_count;
        memos_add(&walker->memos, &path.memo);
        walker_put(walker, path.memo.number);
    }
    if (path.memo.stop != STOP_FAILED)
        return path.memo;

    walker->node = path.memo.next;
    if (path.carries_on && walker_fell_through(walker))
        return (struct memo){.next = MEMO_FIELD(walker->node), .rest = path.memo.rest, .stop = STOP_MORE};
    if (path.is_endless)
        walker_endless(walker);
    else if (!path.carries_on)
        walker_mismatch(walker, path.mismatch);
    return (struct memo){.rest = NO_DECISIONS, .stop = STOP_FAILED};
}

enum walk walker_lost_return(struct walker *walker)
{
    if (walker->returns_lost)
        walker_gap(walker, walker->gap_reason, "%s", walker->gap_text.text);
    else
        walker_gap(walker, GAP_MISMATCH, "trace and code disagree: a compressed return has no call");
    return WALK_FAILED;
}

enum walk walker_endless(struct walker *walker)
{
    walker_gap(walker, GAP_ENDLESS_LOOP, "the code loops without end in %s, but the trace goes on",
               walker_file(walker));
    return WALK_FAILED;
}
