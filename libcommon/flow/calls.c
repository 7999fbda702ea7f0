/* Feeds batches to the threads' stacks. Each path is summarized once, as the transfers that can matter. */
#include "flow/calls.h"

#include "callstack.h"
#include "flow/branches.h"

enum {
    NEAR_CALL_REACH = 32,  /* a retpoline's speculation trap, with alignment */
    THUNK_INSTRUCTIONS = 2 /* one to change the return address, and the return */
};

/* A transfer inside a path that may change the stack, or the path's last one. */
struct turn {
    uint64_t next;   /* the address after the branch, before any shift */
    uint32_t region; /* of the branch */
    uint32_t target; /* a block, or NO_BLOCK at the end of the path */
    uint32_t weight; /* since the turn before */
    uint32_t transfer;
};

struct summary {
    uint32_t scope;  /* of its first block; 0 until it is summarized */
    uint32_t block;  /* its first */
    uint32_t turns;  /* 1 + the index of its first turn, or 0 if it only runs inside one scope */
    uint16_t weight; /* if it has no turns */
    uint16_t exit;   /* if it has no turns: a transfer below TRANSFER_CALL */
};

/* What is known about one dictionary. */
struct digest {
    VEC(struct site) sites; /* by block; the scope is 0 until it is described */
    struct summaries {
        struct summary *at;
        size_t count, capacity;
    } summaries[2]; /* by path: weighed by instructions, and by branches */
    VEC(struct turn) turns;
};

struct calls {
    struct calls_visitor visitor;
    VEC(struct callstack *) stacks;
    struct table stack_by_id;
    struct table origins;       /* a recording's ID gives 1 + the index of its first shard's recording */
    struct table shards;        /* by origin: how many headers have come */
    VEC(struct digest) digests; /* by slot */
};

struct calls *calls_create(const struct calls_visitor *visitor)
{
    struct calls *calls = NEW(struct calls);
    calls->visitor = *visitor;
    return calls;
}

static void digest_deinit(struct digest *digest)
{
    VEC_FREE(digest->sites);
    VEC_FREE(digest->summaries[0]);
    VEC_FREE(digest->summaries[1]);
    VEC_FREE(digest->turns);
}

void calls_destroy(struct calls *calls)
{
    if (!calls)
        return;
    VEC_EACH (stack, calls->stacks) {
        callstack_deinit(*stack);
        free(*stack);
    }
    VEC_EACH (digest, calls->digests)
        digest_deinit(digest);
    VEC_FREE(calls->stacks);
    VEC_FREE(calls->digests);
    table_deinit(&calls->stack_by_id);
    table_deinit(&calls->origins);
    table_deinit(&calls->shards);
    free(calls);
}

void calls_retire(struct calls *calls, const struct dictionary *dictionary)
{
    if (dictionary->slot < calls->digests.count)
        digest_deinit(&calls->digests.at[dictionary->slot]);
}

static struct site describe(const struct calls *calls, struct image *image, uint64_t offset,
                            enum cpu_mode mode)
{
    struct call_code code = {NULL, 1, CODE_IS_UNKNOWN};
    if (calls->visitor.describe)
        code = calls->visitor.describe(calls->visitor.describe_context, image, offset, mode == MODE_KERNEL);
    return (struct site){
        .function = code.function, .scope = code.scope, .mode = (uint8_t)mode, .flags = (uint8_t)code.flags};
}

/* Completes the pending transfer at an address that no block stands for. */
static void arrive_at_address(const struct calls *calls, struct callstack *stack, uint64_t address,
                              uint64_t time)
{
    const struct call_thread *thread = &stack->thread;
    enum cpu_mode mode = recording_is_kernel(thread->recording, address) ? MODE_KERNEL : MODE_USER;
    const struct mapping *mapping = recording_find(thread->recording, thread->pid, mode, address, time);
    struct site site =
        describe(calls, mapping ? mapping->image : NULL, address - (mapping ? mapping->bias : 0), mode);
    site.address = address;
    callstack_arrive(stack, &site);
    stack->pending = TRANSFER_ASYNC;
    stack->next = address;
}

/* The thread's flow breaks off after its latest batch. */
static void cut_at_end(const struct calls *calls, struct callstack *stack)
{
    if (stack->continues && stack->pending == TRANSFER_RETURN)
        arrive_at_address(calls, stack, stack->continues, stack->end_time);
    stack->thread.time = MAX(stack->thread.time, stack->end_time);
    callstack_cut(stack);
}

void calls_finish(struct calls *calls)
{
    VEC_EACH (stack, calls->stacks)
        cut_at_end(calls, *stack);
}

static inline void advance(struct callstack *stack, uint64_t time)
{
    if (time <= stack->thread.time)
        return;
    if (stack->visitor->tick)
        stack->visitor->tick(stack->visitor->context, time - stack->thread.time);
    stack->thread.time = time;
}

void calls_apply(struct calls *calls, struct recording *recording, const struct rec *rec)
{
    if (rec->type == REC_HEADER && recording->header.shards > 1) {
        table_put(&calls->shards, recording_origin(&calls->origins, recording), 0)->number++;
    } else if (rec->type == REC_GAP) {
        struct callstack *stack =
            table_get(&calls->stack_by_id, recording_origin(&calls->origins, recording), rec_thread_key(rec))
                .pointer;
        if (stack)
            cut_at_end(calls, stack);
    }
}

/* Whether the batch starts where the thread's previous one said that it would. */
static bool follows_on(const struct callstack *stack, struct batch batch)
{
    while (batch.at < batch.end && *batch.at >= FLOW_TICK)
        if (batch_mark(&batch).kind != MARK_TIME)
            return true;
    if (!stack->continues || batch.at == batch.end)
        return true;
    const struct dictionary *dictionary = batch.dictionary;
    const struct block_entry *block =
        &dictionary->blocks.at[STEP_BLOCK(dictionary->steps.at[dictionary->paths.at[*batch.at].first])];
    /* The kernel changes threads in the middle of its own flow. */
    return block_address(dictionary, block) == stack->continues || !block->count ||
           dictionary->regions.at[block->region].mode == MODE_KERNEL;
}

/* Shards take turns, so all must be open, and each batch must go on where the one before left off. */
static bool check_shard(struct calls *calls, const struct callstack *stack, const struct batch *batch,
                        bool follows, struct err *err)
{
    const struct recording *recording = batch->dictionary->recording;
    bool has_times = !(batch->rec->head.flags & REC_TIME_ESTIMATED);
    bool all_open = table_get(&calls->shards, recording_origin(&calls->origins, recording), 0).number >=
                    recording->header.shards;
    if (has_times && all_open && follows && batch->time >= stack->thread.time)
        return true;
    return err_set(err,
                   "cannot follow calls in shard %u of %u: a shard holds no call stack at its start%s decode "
                   "without --shard",
                   recording->header.shard, recording->header.shards,
                   all_open || !has_times ? ", and the times do not put the shards in order;"
                                          : "; merge all shards with pt-sort, or");
}

struct call_thread *calls_thread(struct calls *calls, const struct batch *batch, struct err *err)
{
    struct recording *recording = batch->dictionary->recording;
    const struct rec *head = &batch->rec->head;
    uint64_t origin = recording_origin(&calls->origins, recording);
    union table_value *slot = table_put(&calls->stack_by_id, origin, rec_thread_key(head));
    if (!slot->pointer) {
        struct callstack *stack = slot->pointer = NEW(struct callstack);
        *stack = (struct callstack){
            .thread = {.pid = head->pid,
                       .tid = head->tid,
                       .index = (uint32_t)calls->stacks.count,
                       .time = batch->time},
            .visitor = &calls->visitor,
            .pending = TRANSFER_AWAY,
        };
        VEC_PUSH(calls->stacks, stack);
    }
    struct callstack *stack = slot->pointer;
    struct call_thread *thread = &stack->thread;
    bool follows = follows_on(stack, *batch);
    if (recording->header.shards > 1 && !check_shard(calls, stack, batch, follows, err))
        return NULL;
    if (!follows)
        cut_at_end(calls, stack);
    thread->recording = recording;
    thread->cpu = head->cpu;
    thread->event = batch->rec->event;

    VEC_EXTEND(calls->digests, batch->dictionary->slot + 1);
    VEC_EXTEND(calls->digests.at[batch->dictionary->slot].sites, batch->dictionary->blocks.count);
    return thread;
}

static const struct site *site_of(const struct calls *calls, const struct dictionary *dictionary,
                                  uint32_t index)
{
    struct site *site = &calls->digests.at[dictionary->slot].sites.at[index];
    if (!site->scope) {
        const struct block_entry *block = &dictionary->blocks.at[index];
        const struct flow_region *region = &dictionary->regions.at[block->region];
        *site = describe(calls, region->image,
                         region->image ? block_offset(dictionary, block) : block->address, region->mode);
        site->address = block->address;
        site->region = block->region;
        if (block->kind == BLOCK_RETURN && block->count <= THUNK_INSTRUCTIONS)
            site->flags |= SITE_IS_THUNK;
    }
    return site;
}

static enum transfer transfer_of(const struct block_entry *block, uint32_t step)
{
    if (!STEP_TAKEN(step))
        return TRANSFER_FALL;
    switch (block->kind) {
    case BLOCK_CALL:
        return !(block->flags & (BLOCK_INDIRECT | BLOCK_NO_CODE)) &&
                       (uint32_t)block->displacement <= NEAR_CALL_REACH
                   ? TRANSFER_NEAR_CALL
                   : TRANSFER_CALL;
    case BLOCK_RETURN:
        return TRANSFER_RETURN;
    case BLOCK_SYSCALL:
    case BLOCK_INTERRUPT:
        return TRANSFER_ENTRY;
    case BLOCK_SYSRET:
    case BLOCK_IRET:
        return TRANSFER_EXIT;
    default:
        return block->flags & BLOCK_NO_CODE       ? TRANSFER_BLIND
               : block->flags & BLOCK_INDIRECT    ? TRANSFER_INDIRECT
               : block->flags & BLOCK_CONDITIONAL ? TRANSFER_CONDITIONAL
                                                  : TRANSFER_JUMP;
    }
}

static uint32_t weight_of(const struct batch *batch, const struct block_entry *block, uint32_t step)
{
    return batch->rec->flags & FLOW_WEIGHT_IS_BRANCHES ? step_is_branch(block, step) : block->count;
}

static struct summary summarize(const struct calls *calls, const struct batch *batch, uint32_t number)
{
    const struct dictionary *dictionary = batch->dictionary;
    struct digest *digest = &calls->digests.at[dictionary->slot];
    const struct flow_path *path = &dictionary->paths.at[number];
    const uint32_t *steps = dictionary->steps.at + path->first;
    uint32_t scope = site_of(calls, dictionary, STEP_BLOCK(steps[0]))->scope;
    struct summary summary = {.scope = scope, .block = STEP_BLOCK(steps[0])};
    size_t first_turn = digest->turns.count;
    uint32_t weight = 0;
    for (uint32_t i = 0; i < path->count; i++) {
        const struct block_entry *block = &dictionary->blocks.at[STEP_BLOCK(steps[i])];
        enum transfer transfer = transfer_of(block, steps[i]);
        uint32_t target = i + 1 < path->count ? STEP_BLOCK(steps[i + 1]) : NO_BLOCK;
        uint32_t target_scope = target == NO_BLOCK ? scope : site_of(calls, dictionary, target)->scope;
        weight += weight_of(batch, block, steps[i]);
        summary.exit = (uint16_t)transfer;
        if (transfer >= TRANSFER_CALL || target_scope != scope ||
            (target == NO_BLOCK && digest->turns.count > first_turn)) {
            VEC_PUSH(digest->turns,
                     (struct turn){block->address + block->size, block->region, target, weight, transfer});
            weight = 0;
        }
        scope = target_scope;
    }
    summary.turns = digest->turns.count > first_turn ? (uint32_t)first_turn + 1 : 0;
    summary.weight = (uint16_t)weight;
    return summary;
}

/* The time between a cut and the next block belongs to no call. */
static inline void skip_untraced(struct call_thread *thread, uint64_t time)
{
    if (UNLIKELY(!thread->frames.count))
        thread->time = MAX(thread->time, time);
}

static inline void arrive(struct callstack *stack, const struct dictionary *dictionary,
                          const struct site *site)
{
    struct site shifted;
    if (dictionary->shifted.count) {
        shifted = *site;
        shifted.address += dictionary->regions.at[site->region].shift;
        site = &shifted;
    }
    callstack_arrive(stack, site);
}

void calls_mark(struct calls *calls, struct call_thread *thread, const struct batch *batch,
                const struct mark *mark)
{
    struct callstack *stack = (struct callstack *)thread;
    stack->end_time = batch->time;
    switch (mark->kind) {
    case MARK_NEXT:
        stack->continues = mark->a;
        return;
    case MARK_BEGIN:
        if (mark->a == stack->continues)
            return;
        callstack_stop(stack);
        break;
    case MARK_END:
        /* What lies beyond a change of privilege is not traced, so it gets no frame. */
        if (mark->a && stack->pending != TRANSFER_ENTRY && stack->pending != TRANSFER_EXIT)
            arrive_at_address(calls, stack, mark->a, batch->time);
        callstack_stop(stack);
        break;
    case MARK_ASYNC:
    case MARK_TX_ABORT:
        if (mark->a)
            arrive_at_address(calls, stack, mark->a, batch->time);
        if (!mark->b)
            callstack_stop(stack);
        else if (mark->kind == MARK_TX_ABORT && mark->a)
            stack->pending = TRANSFER_INDIRECT;
        break;
    default:
        return;
    }
    stack->continues = 0;
    thread->time = MAX(thread->time, batch->time);
}

static bool check_depth(const struct callstack *stack, struct err *err)
{
    return !stack->is_too_deep ||
           err_set(err, "cannot follow the calls of thread %d: its stack is more than %d frames deep",
                   stack->thread.tid, CALLS_MAX_DEPTH);
}

bool calls_step(struct calls *calls, struct call_thread *thread, const struct batch *batch, uint32_t step,
                struct err *err)
{
    struct callstack *stack = (struct callstack *)thread;
    const struct dictionary *dictionary = batch->dictionary;
    const struct block_entry *block = &dictionary->blocks.at[STEP_BLOCK(step)];
    const struct site *site = site_of(calls, dictionary, STEP_BLOCK(step));
    skip_untraced(thread, batch->time);
    if (stack->pending >= TRANSFER_CALL || site->scope != VEC_LAST(thread->frames).scope)
        arrive(stack, dictionary, site);
    advance(stack, batch->time);
    thread->weight += weight_of(batch, block, step);
    stack->pending = transfer_of(block, step);
    stack->next = block_address(dictionary, block) + block->size;
    stack->continues = 0;
    return check_depth(stack, err);
}

/* Follows the turns of a path, and leaves the last one pending. */
static inline void take_turns(struct callstack *stack, const struct dictionary *dictionary,
                              const struct site *sites, const struct turn *turn)
{
    for (;; turn++) {
        stack->thread.weight += turn->weight;
        stack->pending = turn->transfer;
        stack->next =
            turn->next + (dictionary->shifted.count ? dictionary->regions.at[turn->region].shift : 0);
        if (turn->target == NO_BLOCK)
            return;
        arrive(stack, dictionary, &sites[turn->target]);
    }
}

/* Runs paths and ticks up to the next other mark, or the end. */
static void run_paths(struct calls *calls, struct callstack *stack, struct batch *batch,
                      struct summary *summaries)
{
    const struct dictionary *dictionary = batch->dictionary;
    const struct digest *digest = &calls->digests.at[dictionary->slot];
    struct call_thread *thread = &stack->thread;
    const uint32_t *at = batch->at, *end = batch->end;
    uint64_t now = batch->time;
    /* The scope in which a path changes nothing on arrival; no path has UINT32_MAX. */
    uint32_t scope = stack->pending < TRANSFER_CALL ? VEC_LAST(thread->frames).scope : UINT32_MAX;
    for (; at < end; at++) {
        if (UNLIKELY(*at >= FLOW_TICK)) {
            if (*at >= FLOW_MARK)
                break;
            now += *at & FLOW_TICK_MAX;
            continue;
        }
        struct summary *summary = &summaries[*at];
        if (summary->scope != scope) {
            if (UNLIKELY(!summary->scope))
                *summary = summarize(calls, batch, *at);
            skip_untraced(thread, now);
            if (summary->scope != scope)
                arrive(stack, dictionary, &digest->sites.at[summary->block]);
            scope = summary->scope;
        }
        advance(stack, now);
        if (!summary->turns) {
            thread->weight += summary->weight;
            stack->pending = summary->exit;
            continue;
        }
        take_turns(stack, dictionary, digest->sites.at, &digest->turns.at[summary->turns - 1]);
        scope = stack->pending < TRANSFER_CALL ? VEC_LAST(thread->frames).scope : UINT32_MAX;
    }
    batch->at = at;
    batch->time = stack->end_time = now;
    stack->continues = 0;
}

bool calls_run(struct calls *calls, struct call_thread *thread, struct batch *batch, struct err *err)
{
    struct callstack *stack = (struct callstack *)thread;
    struct summaries *summaries =
        &calls->digests.at[batch->dictionary->slot].summaries[batch->rec->flags & FLOW_WEIGHT_IS_BRANCHES];
    VEC_EXTEND(*summaries, batch->dictionary->paths.count);
    while (batch->at < batch->end) {
        if (*batch->at < FLOW_TICK) {
            run_paths(calls, stack, batch, summaries->at);
        } else {
            struct mark mark = batch_mark(batch);
            calls_mark(calls, thread, batch, &mark);
        }
    }
    return check_depth(stack, err);
}
