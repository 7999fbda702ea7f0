/* Walks flow, and writes the samples that it stands for. Paths without a sample are not expanded. */
#include "itrace.h"

#include "flow/branches.h"
#include "flow/calls.h"
#include "itrace_events.h"

enum {
    BRANCH_ENTRY_ABORT = 1 << 3 /* in the flags of the kernel's struct perf_branch_entry */
};

/* Counts toward the next instruction sample. As in perf, each trace buffer has its own. */
struct counter {
    uint64_t since_sample;
    uint64_t until_sample; /* at least 1 */
    /* For a period of time. Between two timestamps, an instruction is taken to last a nanosecond. */
    uint64_t time, due, since_time;
};

/* A thread's latest branches. The ring is filled downward, so that it reads newest first. */
struct history {
    uint32_t newest, count;
    struct branch_entry ring[];
};

struct source {
    struct itrace_events events;
    uint64_t skipped;
};

struct itrace {
    struct itrace_spec spec;
    struct recordings recordings;
    struct dictionaries dictionaries;
    struct calls *calls;
    VEC(struct source) sources; /* by recording */
    struct table counters, histories;
    struct arena arena;
};

/* One batch on its way. */
struct walk {
    struct itrace *itrace;
    struct writer *writer;
    struct err *err;
    struct batch batch;
    struct recording *recording;
    struct source *source;
    struct counter *counter;
    struct history *history;    /* NULL without l */
    struct call_thread *thread; /* NULL without g */
    struct batch stacked;       /* how far the thread's stack has followed */
    uint64_t period;            /* at least 1 */
    bool counts_time;
};

static void retiring(void *context, struct dictionary *dictionary)
{
    calls_retire(context, dictionary);
}

struct itrace *itrace_create(const char *spec, struct err *err)
{
    struct itrace_spec parsed;
    if (!itrace_spec_parse(&parsed, spec, err))
        return NULL;
    struct itrace *itrace = NEW(struct itrace);
    itrace->spec = parsed;
    itrace->calls = calls_create(&(struct calls_visitor){0});
    itrace->dictionaries = (struct dictionaries){.retiring = retiring, .context = itrace->calls};
    return itrace;
}

void itrace_destroy(struct itrace *itrace)
{
    if (!itrace)
        return;
    dictionaries_deinit(&itrace->dictionaries);
    calls_destroy(itrace->calls);
    recordings_deinit(&itrace->recordings);
    VEC_FREE(itrace->sources);
    table_deinit(&itrace->counters);
    table_deinit(&itrace->histories);
    arena_deinit(&itrace->arena);
    free(itrace);
}

bool itrace_is_timeless(const struct itrace *itrace)
{
    return itrace->spec.is_timeless;
}

static uint8_t mode_of(const struct walk *walk, uint32_t block, uint64_t address)
{
    const struct dictionary *dictionary = walk->batch.dictionary;
    if (block != NO_BLOCK)
        return (uint8_t)dictionary->regions.at[dictionary->blocks.at[block].region].mode;
    return recording_is_kernel(walk->recording, address) ? MODE_KERNEL : MODE_USER;
}

/* Fills in what all samples have. False if this one is skipped. */
static bool start_sample(struct walk *walk, enum synthesized kind, struct rec_sample *sample)
{
    struct source *source = walk->source;
    const struct rec *flow = &walk->batch.rec->head;
    if (source->skipped < walk->itrace->spec.skip) {
        source->skipped++;
        return false;
    }
    if (!source->events.numbers[kind])
        itrace_events_define(&source->events, kind, &walk->itrace->spec, walk->recording, walk->batch.rec,
                             walk->writer);
    sample->head = (struct rec){
        REC_SAMPLE,  flow->flags & REC_TIME_ESTIMATED, 0, walk->batch.time, flow->pid, flow->tid, flow->cpu,
        flow->source};
    sample->event = source->events.numbers[kind];
    return true;
}

/* As the kernel gives a chain; perf's size counts the first context marker out and the others in. */
static size_t fill_chain(const struct walk *walk, const struct rec_sample *sample, uint64_t *chain)
{
    size_t limit = walk->itrace->spec.chain_size + 1, count = 0;
    uint64_t context = sample->mode == MODE_KERNEL ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER;
    chain[count++] = context;
    chain[count++] = sample->ip;
    for (size_t depth = walk->thread->frames.count; depth-- > 1 && count < limit;) {
        const struct call_frame *frame = &walk->thread->frames.at[depth];
        uint64_t caller_context = frame[-1].mode == MODE_KERNEL ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER;
        if (!frame->return_address)
            continue;
        if (caller_context != context) {
            if (count + 2 > limit)
                break;
            chain[count++] = context = caller_context;
        }
        chain[count++] = frame->return_address;
    }
    return count;
}

static size_t fill_branch_stack(const struct walk *walk, struct branch_entry *entries)
{
    const struct history *history = walk->history;
    size_t first = MIN(history->count, walk->itrace->spec.branch_stack_size - history->newest);
    memcpy(entries, history->ring + history->newest, first * sizeof *entries);
    memcpy(entries + first, history->ring, (history->count - first) * sizeof *entries);
    return history->count;
}

/* Any sample but a branch. */
static void put_sample(struct walk *walk, enum synthesized kind, struct rec_sample sample, uint64_t payload)
{
    if (!start_sample(walk, kind, &sample))
        return;
    uint64_t chain[ITRACE_MAX_ENTRIES + 1];
    struct branch_entry entries[ITRACE_MAX_ENTRIES];
    size_t chain_count = walk->thread ? fill_chain(walk, &sample, chain) : 0;
    size_t entry_count = walk->history ? fill_branch_stack(walk, entries) : 0;
    REC_APPEND(writer_buffer(walk->writer), sample, {&sample.chain, chain, chain_count * sizeof *chain},
               {&sample.branches, entries, entry_count * sizeof *entries},
               {&sample.raw, &payload, kind >= SYNTHESIZED_PTWRITE ? sizeof payload : 0});
}

static void put_branch(struct walk *walk, const struct branch *branch)
{
    const struct itrace_spec *spec = &walk->itrace->spec;
    struct history *history = walk->history;
    if (history) {
        history->newest = (history->newest ? history->newest : spec->branch_stack_size) - 1;
        history->count += history->count < spec->branch_stack_size;
        history->ring[history->newest] = (struct branch_entry){
            branch->from, branch->to, branch->flags & BRANCH_TX_ABORT ? BRANCH_ENTRY_ABORT : 0};
    }
    if (!spec->branches || (spec->branch_filter && !(spec->branch_filter & branch->flags)))
        return;
    struct rec_sample sample = {
        .mode = branch->from ? mode_of(walk, branch->from_block, branch->from)
                             : mode_of(walk, branch->to_block, branch->to),
        .flags = SAMPLE_HAS_ADDR | SAMPLE_IS_BRANCH,
        .branch = branch->flags,
        .ip = branch->from,
        .addr = branch->to,
        .period = 1,
    };
    if (start_sample(walk, SYNTHESIZED_BRANCHES, &sample)) {
        sample.head.size = sizeof sample;
        bytes_append(writer_buffer(walk->writer), &sample, sizeof sample);
    }
}

/* Brings the thread's stack up to the item at `until`. */
static bool catch_up(struct walk *walk, const uint32_t *until)
{
    walk->stacked.end = until;
    return !walk->thread || calls_run(walk->itrace->calls, walk->thread, &walk->stacked, walk->err);
}

static void count_instructions(struct counter *counter, uint32_t count)
{
    counter->since_sample += count;
    counter->since_time += count;
    counter->until_sample -= count;
}

static void note_time(struct walk *walk)
{
    struct counter *counter = walk->counter;
    if (!walk->counts_time || walk->batch.time <= counter->time)
        return;
    counter->time = walk->batch.time;
    counter->since_time = 0;
    if (!counter->due)
        counter->due = counter->time - counter->time % walk->period + walk->period;
    counter->until_sample = counter->due > counter->time ? counter->due - counter->time : 1;
}

static void sample_block(struct walk *walk, uint32_t index)
{
    const struct block_entry *block = &walk->batch.dictionary->blocks.at[index];
    struct counter *counter = walk->counter;
    uint64_t address = block_address(walk->batch.dictionary, block);
    for (uint32_t i = 0; i < block->count; address += block_length(block, i++)) {
        count_instructions(counter, 1);
        if (counter->until_sample)
            continue;
        put_sample(walk, SYNTHESIZED_INSTRUCTIONS,
                   (struct rec_sample){
                       .mode = mode_of(walk, index, address), .ip = address, .period = counter->since_sample},
                   0);
        counter->since_sample = 0;
        counter->until_sample = walk->period;
        if (walk->counts_time) {
            uint64_t now = counter->time + counter->since_time;
            counter->until_sample -= now % walk->period;
            counter->due = now + counter->until_sample;
        }
    }
}

/* The path is the item before walk->batch.at. */
static bool expand_path(struct walk *walk, const struct flow_path *path, bool has_sample)
{
    const uint32_t *step = walk->batch.dictionary->steps.at + path->first, *end = step + path->count;
    bool needs_stack = has_sample && walk->thread;
    if (needs_stack) {
        if (!catch_up(walk, walk->batch.at - 1))
            return false;
        walk->stacked.at++;
    }
    for (; step < end; step++) {
        if (needs_stack && !calls_step(walk->itrace->calls, walk->thread, &walk->batch, *step, walk->err))
            return false;
        if (has_sample)
            sample_block(walk, STEP_BLOCK(*step));
        if (STEP_TAKEN(*step) && (walk->itrace->spec.branches || walk->history)) {
            struct branch branch;
            branch_from_step(&walk->batch, step, end, &branch);
            put_branch(walk, &branch);
        }
    }
    return true;
}

/* The kind of sample that is wanted for a mark, or SYNTHESIZED_KINDS. */
static enum synthesized kind_of(const struct itrace_spec *spec, const struct mark *mark)
{
    if (spec->transactions && (mark->kind == MARK_TRANSACTION || mark->kind == MARK_TX_ABORT))
        return SYNTHESIZED_TRANSACTIONS;
    if (spec->ptwrites && mark->kind == MARK_PTWRITE)
        return SYNTHESIZED_PTWRITE;
    if (spec->power && mark->kind == MARK_POWER && mark->a >= POWER_CBR && mark->a <= POWER_EXIT)
        return SYNTHESIZED_CBR + (uint32_t)(mark->a - POWER_CBR);
    return SYNTHESIZED_KINDS;
}

static bool take_mark(struct walk *walk)
{
    const uint32_t *item = walk->batch.at;
    struct mark mark = batch_mark(&walk->batch);
    if (mark.kind == MARK_TIME) {
        note_time(walk);
        return true;
    }
    enum synthesized kind = kind_of(&walk->itrace->spec, &mark);
    if (kind != SYNTHESIZED_KINDS) {
        if (!catch_up(walk, item))
            return false;
        uint64_t address = mark.kind == MARK_POWER ? 0 : mark.a;
        put_sample(walk, kind,
                   (struct rec_sample){.mode = mode_of(walk, NO_BLOCK, address),
                                       .branch = mark.kind == MARK_TX_ABORT ? BRANCH_TX_ABORT : 0,
                                       .ip = address,
                                       .period = 1},
                   mark.b);
    }
    struct branch branch;
    if (branch_from_mark(&walk->batch, &mark, &branch))
        put_branch(walk, &branch);
    return true;
}

static bool walk_batch(struct walk *walk)
{
    struct batch *batch = &walk->batch;
    bool wants_instructions = walk->itrace->spec.instructions;
    bool wants_branches = walk->itrace->spec.branches || walk->history;
    note_time(walk);
    while (batch->at < batch->end) {
        if (*batch->at >= FLOW_TICK) {
            if (!take_mark(walk))
                return false;
            continue;
        }
        const struct flow_path *path = &batch->dictionary->paths.at[*batch->at++];
        bool has_sample = wants_instructions && path->instructions >= walk->counter->until_sample;
        if (!has_sample)
            count_instructions(walk->counter, path->instructions);
        if ((has_sample || wants_branches) && !expand_path(walk, path, has_sample))
            return false;
    }
    return catch_up(walk, batch->end);
}

static uint64_t period_in(const struct itrace_spec *spec, const struct recording *recording)
{
    struct rec_tsc scale = {.mult = recording->tsc.mult, .shift = recording->tsc.shift};
    uint64_t period =
        spec->unit == PERIOD_TICKS && scale.mult ? tsc_to_time(&scale, spec->period) : spec->period;
    return MAX(period, 1);
}

static bool put_flow(struct itrace *itrace, struct recording *recording, const struct rec_flow *flow,
                     struct writer *writer, struct err *err)
{
    const struct itrace_spec *spec = &itrace->spec;
    struct walk walk = {itrace, writer, err, .recording = recording, .period = period_in(spec, recording)};
    if (!batch_open(&walk.batch, &itrace->dictionaries, recording, flow, err))
        return false;
    if (recording->header.shards > 1 && (spec->chain_size || spec->branch_stack_size))
        return err_set(err, "cannot use --itrace with g or l on a shard: it lacks the flow before its parts");
    walk.stacked = walk.batch;
    if (spec->chain_size && !(walk.thread = calls_thread(itrace->calls, &walk.batch, err)))
        return false;
    VEC_EXTEND(itrace->sources, recording->index + 1);
    walk.source = &itrace->sources.at[recording->index];
    /* Where the trace has no time of its own, a nanosecond is an instruction throughout. */
    walk.counts_time =
        spec->unit != PERIOD_INSTRUCTIONS && walk.period > 1 && !(flow->head.flags & REC_TIME_ESTIMATED);

    bool is_per_cpu = flow->head.cpu != ID_NONE;
    union table_value *slot = table_put(&itrace->counters, recording->index * 2 + is_per_cpu,
                                        (uint32_t)(is_per_cpu ? flow->head.cpu : flow->head.tid));
    if (!slot->pointer)
        slot->pointer = arena_copy(&itrace->arena, &(struct counter){.until_sample = walk.period},
                                   sizeof(struct counter));
    walk.counter = slot->pointer;

    if (spec->branch_stack_size) {
        slot = table_put(&itrace->histories, recording->index, (uint32_t)flow->head.tid);
        if (!slot->pointer)
            slot->pointer =
                arena_alloc(&itrace->arena,
                            sizeof(struct history) + spec->branch_stack_size * sizeof(struct branch_entry));
        walk.history = slot->pointer;
    }
    return walk_batch(&walk);
}

bool itrace_put(struct itrace *itrace, const struct rec *rec, struct writer *writer, struct err *err)
{
    if (itrace_spec_replaces_flow(&itrace->spec)) {
        struct recording *recording = recordings_apply(&itrace->recordings, rec);
        if (rec->type == REC_FLOW)
            return put_flow(itrace, recording, REC_AS(flow, rec), writer, err);
        if (!dictionaries_apply(&itrace->dictionaries, recording, rec, err))
            return false;
        if (rec->type == REC_REGION || rec->type == REC_PATHS || rec->type == REC_RETIRE)
            return true;
        calls_apply(itrace->calls, recording, rec);
        struct history *history =
            rec->type == REC_GAP ? table_get(&itrace->histories, recording->index, (uint32_t)rec->tid).pointer
                                 : NULL;
        if (history)
            history->count = 0;
    }
    writer_put(writer, rec);
    return true;
}
