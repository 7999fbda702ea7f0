/*
 * What a path adds depends only on the path and on the state that the one before left. So flow is counted as
 * moves of an automaton, and each distinct move is expanded to branches and ranges once, when its dictionary
 * retires.
 */
#include "edges.h"

enum {
    BRANCH_ENTRY_MISPREDICTED = 1 << 0, /* in the flags of the kernel's struct perf_branch_entry */
    SITE_NUMBER_LIMIT = 1 << (63 - SITE_OFFSET_BITS),
};

enum pending {
    PENDING_NONE,
    PENDING_BRANCH, /* `last` was taken, and its target is yet to be seen */
    PENDING_RETURN,
};

/* Where a thread stands. All zeros is nowhere. */
struct state {
    uint64_t start; /* of the open range */
    uint64_t last;  /* the latest instruction, or 0 if none of the range has run */
    uint64_t next;  /* where the range goes on */
    uint64_t pending;
};

struct move {
    uint64_t count;
    uint32_t from, path, to;
};

struct edge_moves {
    struct table by_start; /* (state, path) to 1 + an index in `all` */
    VEC(struct move) all;
};

static uint64_t site_of(struct edges *edges, struct image *image, uint64_t offset)
{
    uint64_t number = binaries_number(&edges->binaries, image);
    /* One bit is spared, so that a block's end is in the image of its start. */
    bool fits = number && number < SITE_NUMBER_LIMIT && offset >> (SITE_OFFSET_BITS - 1) == 0;
    return fits ? number << SITE_OFFSET_BITS | offset : 0;
}

static void add(struct table *counts, uint64_t a, uint64_t b, uint64_t count)
{
    if (count && (a || b))
        table_put(counts, a, b)->number += count;
}

static void close_range(struct edges *edges, const struct state *state, uint64_t count)
{
    if (state->last && !state->pending)
        add(&edges->ranges, state->start, state->last, count);
}

/* A range goes on through a system call or an interrupt, unless code that was traced ran in between. */
static void arrive(struct edges *edges, struct state *state, uint64_t site, uint64_t count)
{
    if (state->pending)
        add(&edges->branches, state->last, site, count);
    else if (state->next != site)
        close_range(edges, state, count);
    else
        return;
    bool is_near = state->pending == PENDING_BRANCH && SITE_NUMBER(state->last) == SITE_NUMBER(site);
    *state = (struct state){.start = site && !is_near ? site | SITE_FROM_ELSEWHERE : site, .next = site};
}

static void run_path(struct edges *edges, struct state *state, const struct dictionary *dictionary,
                     uint32_t number, uint64_t count)
{
    const struct flow_path *path = &dictionary->paths.at[number];
    for (uint32_t i = 0; i < path->count; i++) {
        const uint32_t step = dictionary->steps.at[path->first + i];
        const struct block_entry *block = &dictionary->blocks.at[STEP_BLOCK(step)];
        uint64_t site = block->count ? site_of(edges, dictionary->regions.at[block->region].image,
                                               block_offset(dictionary, block))
                                     : 0;
        arrive(edges, state, site, count);
        state->last = site ? site + block_last(block) : 0;
        state->next = site ? site + block->size : 0;
        if (step_is_branch(block, step)) {
            close_range(edges, state, count);
            *state = (struct state){.last = state->last,
                                    .pending = block->kind == BLOCK_RETURN ? PENDING_RETURN : PENDING_BRANCH};
        }
    }
}

static struct state state_at(const struct edges *edges, uint32_t number)
{
    return *(const struct state *)edges->states.keys.at[number].data;
}

static uint32_t state_number(struct edges *edges, struct state state)
{
    return intern(&edges->states, &state, sizeof state);
}

static uint32_t take_mark(struct edges *edges, struct item *item, uint32_t now)
{
    const struct mark mark = batch_mark(&item->batch);
    const bool has_position = mark.kind == MARK_END || mark.kind == MARK_ASYNC ||
                              mark.kind == MARK_TX_ABORT || mark.kind == MARK_NEXT;
    struct state state = state_at(edges, now);
    if (!state.pending || !(has_position || mark.kind == MARK_BEGIN))
        return now;
    const struct mapping *mapping =
        has_position ? recording_find(item->recording, item->rec->pid, MODE_UNKNOWN, mark.a, item->batch.time)
                     : NULL;
    arrive(edges, &state, mapping ? site_of(edges, mapping->image, mark.a - mapping->bias) : 0, 1);
    return state_number(edges, state);
}

static uint32_t run_batch(struct edges *edges, struct item *item, uint32_t now)
{
    struct batch *batch = &item->batch;
    VEC_EXTEND(edges->by_slot, item->dictionary->slot + 1);
    struct edge_moves *moves = &edges->by_slot.at[item->dictionary->slot];
    while (batch->at < batch->end) {
        if (*batch->at >= FLOW_TICK) {
            now = take_mark(edges, item, now);
            continue;
        }
        const uint32_t path = *batch->at++;
        union table_value *known = table_put(&moves->by_start, now, path);
        if (UNLIKELY(!known->number)) {
            struct state state = state_at(edges, now);
            run_path(edges, &state, item->dictionary, path, 0);
            VEC_PUSH(moves->all, (struct move){0, now, path, state_number(edges, state)});
            known->number = moves->all.count;
        }
        struct move *move = &moves->all.at[known->number - 1];
        move->count++;
        now = move->to;
    }
    return now;
}

static void moves_deinit(struct edge_moves *moves)
{
    table_deinit(&moves->by_start);
    VEC_FREE(moves->all);
}

static void retire(struct edges *edges, const struct dictionary *dictionary)
{
    if (dictionary->slot >= edges->by_slot.count)
        return;
    struct edge_moves *moves = &edges->by_slot.at[dictionary->slot];
    VEC_EACH (move, moves->all) {
        struct state state = state_at(edges, move->from);
        run_path(edges, &state, dictionary, move->path, move->count);
    }
    moves_deinit(moves);
}

/* The thread's flow breaks off. */
static void cut(struct edges *edges, union table_value *thread)
{
    if (thread->number) {
        struct state state = state_at(edges, (uint32_t)(thread->number - 1));
        close_range(edges, &state, 1);
    }
    thread->number = 1 + state_number(edges, (struct state){0});
}

/* As BOLT and llvm-profgen read branch stacks themselves: each entry counts once, whatever the period. */
static void put_branch_stack(struct edges *edges, const struct item *item)
{
    const struct rec_sample *sample = REC_AS(sample, item->rec);
    const struct branch_entry *entries = REC_ARRAY(struct branch_entry, sample, branches);
    const struct place *newer = NULL; /* where the next branch in time left from */
    for (size_t i = 0; i < REC_COUNT(struct branch_entry, sample, branches); i++) {
        const struct place *from = profile_place(edges->profile, item, MODE_UNKNOWN, entries[i].from);
        const struct place *to = profile_place(edges->profile, item, MODE_UNKNOWN, entries[i].to);
        const uint64_t source = site_of(edges, from->image, from->offset),
                       target = site_of(edges, to->image, to->offset);
        /* An end at 0 is where tracing started or stopped. */
        if (entries[i].from && entries[i].to) {
            add(&edges->branches, source, target, 1);
            add(&edges->mispredicted, source, target, entries[i].flags & BRANCH_ENTRY_MISPREDICTED);
        }
        /* Branches that the hardware left out would make a range that never ran. */
        if (target && newer && newer->image == to->image && newer->symbol == to->symbol &&
            newer->offset >= to->offset)
            add(&edges->ranges, from->function == to->function ? target : target | SITE_FROM_ELSEWHERE,
                site_of(edges, newer->image, newer->offset), 1);
        newer = from;
    }
}

void edges_put(struct edges *edges, struct item *item)
{
    const struct rec *rec = item->rec;
    if (item->kind == ITEM_RETIRE) {
        retire(edges, item->dictionary);
    } else if (item->kind == ITEM_SAMPLE) {
        const struct rec_sample *sample = REC_AS(sample, rec);
        if (sample->branches.size && !(sample->flags & SAMPLE_BRANCH_CALL_STACK)) {
            edges->has_source = true;
            put_branch_stack(edges, item);
        }
    } else if (item->kind != ITEM_OTHER) {
        union table_value *thread = table_put(&edges->threads, item->recording->index, rec_thread_key(rec));
        if (item->kind == ITEM_GAP || !thread->number)
            cut(edges, thread);
        if (item->kind == ITEM_FLOW) {
            edges->has_source = true;
            thread->number = 1 + run_batch(edges, item, (uint32_t)(thread->number - 1));
        }
    }
}

void edges_finish(struct edges *edges)
{
    for (size_t i = 0; i < edges->threads.capacity; i++)
        if (edges->threads.slots[i].value.number)
            cut(edges, &edges->threads.slots[i].value);
}

void edges_deinit(struct edges *edges)
{
    VEC_EACH (moves, edges->by_slot)
        moves_deinit(moves);
    VEC_FREE(edges->by_slot);
    binaries_deinit(&edges->binaries);
    interner_deinit(&edges->states);
    table_deinit(&edges->threads);
    table_deinit(&edges->branches);
    table_deinit(&edges->mispredicted);
    table_deinit(&edges->ranges);
}
