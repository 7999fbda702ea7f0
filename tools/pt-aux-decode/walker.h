/*
 * Follows code as a trace directs, and writes the flow. Every trace format drives this one interface. Each
 * thread of the decoder has its own walker for each recording.
 *
 * The walker never runs ahead of the trace: it stops just after the branch that used the last decision,
 * because an interrupt may come next.
 */
#pragma once

#include "memos.h"
#include "view.h"

/* Which branches take a decision from the trace. */
enum walk_rules {
    RULES_PT,            /* conditional branches, and compressed returns */
    RULES_PT_NO_RETURNS, /* conditional branches */
    RULES_BTS,           /* none: the trace names each taken branch */
    RULES_ATOMS,         /* every instruction with ATOM_ALWAYS */
    RULES_ATOMS_WAITS,   /* and those with ATOM_FOR_WAITS */
};

enum walk {
    WALK_DONE,
    WALK_NEEDS_TARGET, /* the last step was an indirect branch */
    WALK_FAILED,       /* a gap was written, and the walker is nowhere */
};

enum path_stop {
    STOP_DONE,
    STOP_RETURN, /* a compressed return to a call before the path */
    STOP_TARGET,
    STOP_RETURN_TARGET, /* as STOP_TARGET, and a call before the path is popped */
    STOP_MORE,
    STOP_FAILED,
};

enum {
    DECISIONS_AT_ONCE = 6,
    NO_DECISIONS = 1,      /* decisions are bits below a leading 1, the oldest highest */
    THEN_TO_TARGET = 0x80, /* added to decisions: go on after them, to a branch that needs a target */
    PATH_MAX_CALLS = 4,
    RETURN_STACK_SIZE = 512,
    RETURN_STACK_KEPT = 128, /* hardware keeps 64 at most */
};

struct walker {
    uint32_t node; /* NO_NODE while tracing is off, in a gap, or waiting for a target */
    uint32_t depth;
    uint32_t *item, *item_limit; /* where the next item goes in the job's output; NULL if no batch is open */
    struct memos memos;
    VEC(uint32_t) calls; /* the nodes that open calls return to; PATH_MAX_CALLS can be read from any start */
    uint64_t time;
    uint64_t batch_time; /* as far as the batch has said */
    uint64_t until;      /* the thread, its name and its view hold before this time */
    uint32_t returns[RETURN_STACK_SIZE + PATH_MAX_CALLS + 1]; /* from 1; [0] is NO_NODE */

    struct blocks blocks;
    struct views views;
    enum walk_rules rules;
    struct job *job;
    const struct rec_aux *piece;
    struct thread_id thread;
    int32_t cpu;
    int32_t named_tid; /* the thread that the trace itself names, or ID_NONE */
    uint64_t turn_until;
    const char *comm;
    size_t batch_start;
    uint16_t flow_flags;
    bool time_is_estimated;
    bool between_turns, is_starting;
    bool in_gap;       /* nothing has been decoded since the last gap, so another would add nothing */
    bool returns_lost; /* a gap took calls with it */
    enum gap_reason gap_reason;
    struct err gap_text;
};

/* walker.c: jobs, threads, time and gaps */

void walker_init(struct walker *walker, struct shared *shared, struct recording *recording,
                 uint32_t dictionary);
void walker_deinit(struct walker *walker);
/* Whether it is time for a new dictionary. */
bool walker_is_full(const struct walker *walker);
/* Has the job's format decode it. */
void walker_run_job(struct walker *walker, struct job *job);
/* Drops the job's output so far. */
void walker_forget(struct walker *walker);

/* Comes first in a job. `flow_flags` are those of struct rec_flow. */
void walker_set_rules(struct walker *walker, enum walk_rules rules, uint16_t flow_flags);
/* Starts afresh, at time 0, on the trace of another CPU in the same buffer. */
void walker_set_cpu(struct walker *walker, int32_t cpu);
/* Says which of the job's pieces is being decoded. With `estimate_time`, its time becomes the walker's. */
void walker_set_piece(struct walker *walker, size_t index, bool estimate_time);
/* The same for the present piece. */
void walker_estimate_time(struct walker *walker, bool estimate_time);
/* For a trace that names its threads; ID_NONE goes back to what the side-band says. */
void walker_set_thread(struct walker *walker, int32_t tid);
void walker_refresh(struct walker *walker);

/* Leaves the walker nowhere. Of several gaps in a row only the first is written, and every overflow or loss.
 */
PRINTF_LIKE(3, 4) void walker_gap(struct walker *walker, enum gap_reason reason, const char *format, ...);
/* A gap for a trace that the code cannot have made. */
void walker_mismatch(struct walker *walker, const char *what);
/*
 * The gap for an Arm branch that has no condition, yet was not taken. Only that instruction is known to
 * differ, so the flow starts again at the next. False if it cannot.
 */
bool walker_fell_through(struct walker *walker);

/* Starts at `address` with a MARK_BEGIN; or without, to carry on. False if it lands in a gap. */
bool walker_begin(struct walker *walker, uint64_t address, enum isa isa, bool marked);
/* Writes a MARK_END, and leaves the walker nowhere. */
void walker_end(struct walker *walker, uint64_t address);

/* batch.c: the items of flow */

/* Opens a batch if none is, and makes room for PATH_MAX_STEPS items and a few marks. */
void walker_make_room(struct walker *walker);
void walker_close_batch(struct walker *walker);
/* The head for a record of this moment. A format may add one to the job's output while no batch is open. */
struct rec walker_head(const struct walker *walker, enum rec_type type);
/* `value_count` is 1 or 2. */
void walker_mark(struct walker *walker, enum mark_kind kind, uint32_t value_count, uint64_t a, uint64_t b);

static inline void walker_put(struct walker *walker, uint32_t item)
{
    if (UNLIKELY(walker->item >= walker->item_limit))
        walker_make_room(walker);
    *walker->item++ = item;
}

/* Time never goes back: an earlier one is ignored. */
static inline void walker_set_time(struct walker *walker, uint64_t time)
{
    if (time <= walker->time)
        return;
    walker->time = time;
    if (UNLIKELY(time >= walker->until))
        walker_refresh(walker);
    /* While the walker is nowhere, the next mark catches up. */
    if (!walker->node || !walker->item || walker->time == walker->batch_time)
        return;
    if (LIKELY(walker->time - walker->batch_time <= FLOW_TICK_MAX && walker->item < walker->item_limit))
        *walker->item++ = FLOW_TICK | (uint32_t)(walker->time - walker->batch_time);
    else
        walker_mark(walker, MARK_TIME, 1, walker->time, 0);
    walker->batch_time = walker->time;
}

/* steps.c: a block at a time. These need the walker to be somewhere. */

/* Goes to the target of the last step, or of an interrupt. */
static inline void walker_jump(struct walker *walker, uint64_t address, enum isa isa)
{
    walker->node = views_node(&walker->views, &walker->blocks, address, isa);
}

static inline enum isa walker_isa(const struct walker *walker)
{
    return walker->blocks.nodes.at[walker->node].block.isa;
}

uint64_t walker_node_address(const struct walker *walker, uint32_t node);
/* The name of the image that the walker is in, for messages. */
const char *walker_file(const struct walker *walker);
/* The block that runs next, valid until the next call; NULL if its code is missing. */
const struct block_entry *walker_peek(struct walker *walker);
/* The same, but missing code is a gap. */
const struct block_entry *walker_block(struct walker *walker);
/* Runs the block that was just looked at. */
enum walk walker_step(struct walker *walker, bool taken);

enum reach {
    REACH_DONE,
    REACH_IMPOSSIBLE,
    REACH_FAILED
};
/* Runs up to the instruction at `address`, using no decision. If that is impossible, nothing has changed. */
enum reach walker_run_to(struct walker *walker, uint64_t address);

/* Runs, with no branch taken, to the block that holds the instruction at `address`. Otherwise the same. */
enum reach walker_fall_to(struct walker *walker, uint64_t address);

static inline bool walker_has_atoms(const struct walker *walker)
{
    return walker->rules >= RULES_ATOMS;
}

/* For a ready node, under the rules of atoms. */
static inline bool walker_takes_atom(const struct walker *walker, uint32_t node)
{
    enum atom atom = walker->blocks.nodes.at[node].atom;
    return atom == ATOM_ALWAYS || (atom == ATOM_FOR_WAITS && walker->rules == RULES_ATOMS_WAITS);
}

/*
 * Whether the next block can follow with no branch taken. A T32 block may start after the IT that guards its
 * branch, and some trace units call a jump to the next instruction not taken.
 */
static inline bool walker_may_fall(const struct block_entry *block)
{
    return block->kind == BLOCK_PLAIN || (block->flags & BLOCK_CONDITIONAL) || block->isa == ISA_T32 ||
           (block->isa >= ISA_A64 &&
            (block->kind == BLOCK_SYSCALL || (!block->flags && !block->displacement)));
}

/* Pops the return stack, and goes there. False if it is empty. */
static inline bool walker_return(struct walker *walker)
{
    walker->node = walker->returns[walker->depth];
    walker->depth -= walker->depth > 0;
    return walker->node;
}

/* Whether the block's branch, when taken, pushes the return stack. Intel PT leaves out `call next`. */
static inline bool walker_pushes(const struct walker *walker, const struct block_entry *block)
{
    return block->kind == BLOCK_CALL && (block->displacement || block->flags || walker_has_atoms(walker));
}

/* Makes room on the return stack, by forgetting the oldest calls. */
void walker_trim_returns(struct walker *walker);

/* Finds a loop that takes no decision, by Brent's method. All zeros is the start. */
struct lap {
    uint32_t node, steps;
};

static inline bool lap_repeats(struct lap *lap, uint32_t node)
{
    if (lap->node == node)
        return true;
    lap->steps++;
    if (!(lap->steps & (lap->steps - 1)))
        lap->node = node;
    return false;
}

/* paths.c: many blocks at a time */

void walker_clear_memos(struct walker *walker);
/* Walks and writes one path block by block, and remembers it once it has repeated. */
struct memo walker_walk_path(struct walker *walker, uint32_t decisions);
/* Writes the gap for a return without a call, or for an endless loop. Return WALK_FAILED. */
enum walk walker_lost_return(struct walker *walker);
enum walk walker_endless(struct walker *walker);

/* For a memo's fields of 24 bits, which hold any node and any path's number. */
#define MEMO_FIELD(value) ((value) & (NODE_LIMIT - 1U))

/*
 * Uses up to DECISIONS_AT_ONCE decisions, and leaves in `decisions` those that come after a branch that needs
 * a target. The walker is somewhere, and there is a decision or THEN_TO_TARGET.
 */
static inline __attribute__((always_inline)) enum walk walker_follow(struct walker *walker,
                                                                     uint32_t *decisions)
{
    struct lap lap = {0};
    struct memo fresh;
    for (uint32_t left = *decisions;;) {
        const struct memo *memo = memos_find(&walker->memos, walker->node, left);
        if (LIKELY(memo->key)) {
            walker_put(walker, memo->number);
        } else {
            fresh = walker_walk_path(walker, left);
            memo = &fresh;
        }
        if (UNLIKELY(walker->depth >= RETURN_STACK_SIZE))
            walker_trim_returns(walker);
        memcpy(&walker->returns[walker->depth + 1], &walker->calls.at[memo->calls],
               PATH_MAX_CALLS * sizeof *walker->returns);
        walker->depth += memo->call_count;
        walker->node = memo->next;
        *decisions = memo->rest;

        if (memo->stop == STOP_DONE)
            return WALK_DONE;
        if (memo->stop == STOP_RETURN) {
            if (UNLIKELY(!walker_return(walker)))
                return walker_lost_return(walker);
            lap = (struct lap){0};
        } else if (LIKELY(memo->stop <= STOP_RETURN_TARGET)) {
            walker->depth -= memo->stop == STOP_RETURN_TARGET && walker->depth > 0;
            return WALK_NEEDS_TARGET;
        } else if (memo->stop == STOP_FAILED) {
            return WALK_FAILED;
        } else if (memo->rest != left) {
            lap = (struct lap){0};
        } else if (lap_repeats(&lap, walker->node)) {
            return walker_endless(walker);
        }
        left = memo->rest;
        if (left == NO_DECISIONS)
            return WALK_DONE;
    }
}
