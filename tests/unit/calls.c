/* Stacks and branches from flow, against a machine that knows them, however the flow is cut into paths. */
#include "flow/calls.h"
#include "support/check.h"
#include "support/random_run.h"

#include <elf.h>

enum {
    SEEDS = 300,
    LENGTH = 3000
};

struct observer {
    uint64_t events;   /* a hash of every enter and leave */
    uint64_t weighted; /* the sum of each stack's hash times its weight */
    uint64_t charged;
    size_t depth;
};

static struct call_code describe(void *context, struct image *image, uint64_t offset, bool is_kernel)
{
    (void)context, (void)image, (void)is_kernel;
    return (struct call_code){NULL, function_at(offset),
                              (offset % FUNCTION_SIZE ? 0U : CODE_IS_START) |
                                  (function_at(offset) == COLD_FUNCTION ? CODE_IS_PART : 0U)};
}

static void observe(struct observer *observer, const struct call_thread *thread,
                    const struct call_frame *frame, uint64_t running)
{
    observer->weighted += running * (thread->weight - observer->charged);
    observer->charged = thread->weight;
    observer->events = hash_pair(hash_pair(observer->events, frame->data + frame->flags),
                                 hash_pair(thread->time, thread->weight));
}

static void enter(void *context, const struct call_thread *thread, struct call_frame *frame)
{
    struct observer *observer = context;
    uint64_t callers = observer->depth++ ? frame[-1].data : 0;
    CHECK_EQUAL(thread->frames.count, observer->depth);
    frame->data = stack_hash(callers, frame->scope);
    observe(observer, thread, frame, callers);
}

static void leave(void *context, const struct call_thread *thread, struct call_frame *frame)
{
    struct observer *observer = context;
    CHECK_EQUAL(thread->frames.count, observer->depth--);
    CHECK(thread->time >= frame->time);
    observe(observer, thread, frame, frame->data);
}

static void check_branches(const struct batch *batch, const struct branch **expected)
{
    struct branches branches = branches_start(batch);
    for (struct branch branch; branches_next(&branches, &branch); ++*expected) {
        CHECK_EQUAL(branch.from, (*expected)->from);
        CHECK_EQUAL(branch.to, (*expected)->to);
        CHECK_EQUAL(branch.flags, (*expected)->flags);
        CHECK(branch.to_block == NO_BLOCK ||
              batch->dictionary->blocks.at[branch.to_block].address == branch.to);
    }
}

static void check_each_step(struct calls *calls, struct call_thread *thread, struct batch *batch,
                            const struct happening *truth)
{
    struct err err;
    while (batch->at < batch->end) {
        if (*batch->at >= FLOW_TICK) {
            struct mark mark = batch_mark(batch);
            calls_mark(calls, thread, batch, &mark);
            truth++;
            continue;
        }
        const struct flow_path *path = &batch->dictionary->paths.at[*batch->at++];
        for (uint32_t i = 0; i < path->count; i++) {
            CHECK(calls_step(calls, thread, batch, truth->step, &err));
            CHECK_EQUAL(VEC_LAST(thread->frames).data, truth++->stack);
        }
    }
}

static struct observer follow(struct random_run *machine, bool by_step)
{
    struct observer observer = {0};
    struct calls *calls =
        calls_create(&(struct calls_visitor){enter, leave, .context = &observer, .describe = describe});
    const struct branch *branch = machine->branches.at;
    struct rec_flow rec = {rec_head(REC_FLOW, 0, 0), .dictionary = 0};
    struct batch batch = {&rec, &machine->dictionary, .time = 1000};
    struct bytes items = {0};
    struct err err;
    for (size_t next = 0; next < machine->run.count;) {
        const struct happening *truth = &machine->run.at[next];
        random_run_encode(machine, &next, &items);
        batch.at = (const uint32_t *)items.at;
        batch.end = (const uint32_t *)(items.at + items.count);
        check_branches(&batch, &branch);
        struct call_thread *thread = calls_thread(calls, &batch, &err);
        CHECK(thread);
        if (by_step)
            check_each_step(calls, thread, &batch, truth);
        else
            CHECK(calls_run(calls, thread, &batch, &err));
    }
    CHECK(branch == machine->branches.at + machine->branches.count);
    calls_finish(calls);
    CHECK_EQUAL(observer.depth, 0);
    calls_destroy(calls);
    VEC_FREE(items);
    return observer;
}

static void check_random_runs(struct recording *recording)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct random_run machine;
        random_run_init(&machine, seed, LENGTH);
        machine.dictionary.recording = recording;
        uint64_t weighted = 0;
        VEC_EACH (happening, machine.run)
            weighted += 2 * happening->stack;
        struct observer by_step = follow(&machine, true), by_path = follow(&machine, false);
        CHECK_EQUAL(by_path.weighted, weighted);
        CHECK_EQUAL(by_path.events, by_step.events);
        random_run_deinit(&machine);
    }
}

/* Runs each block as a path of its own. Returns the greatest depth, or 0 on failure. */
static size_t run_blocks(struct recording *recording, struct block_entry *blocks, size_t count, size_t rounds,
                         struct err *err)
{
    struct flow_region region = {.mode = MODE_USER};
    struct dictionary dictionary = {recording, .regions = {&region, 1, 1}, .blocks = {blocks, count, count}};
    struct rec_flow rec = {rec_head(REC_FLOW, 0, 0), .dictionary = 0};
    struct batch batch = {&rec, &dictionary, .time = 0};
    struct calls *calls = calls_create(&(struct calls_visitor){.describe = describe});
    struct call_thread *thread = calls_thread(calls, &batch, err);
    size_t deepest = 1;
    for (size_t i = 0; i < count * rounds && deepest; i++) {
        uint32_t block = (uint32_t)(i % count);
        bool good = calls_step(calls, thread, &batch, block * 2 + (blocks[block].kind != BLOCK_PLAIN), err);
        deepest = good ? MAX(deepest, thread->frames.count) : 0;
    }
    calls_destroy(calls);
    return deepest;
}

static void check_depth_limit(struct recording *recording)
{
    struct block_entry recursion = {FUNCTION_SIZE, 5, -5, 0, 1, 5, BLOCK_CALL, 0, 0};
    struct err err;
    CHECK_EQUAL(run_blocks(recording, &recursion, 1, CALLS_MAX_DEPTH, &err), CALLS_MAX_DEPTH);
    CHECK_EQUAL(run_blocks(recording, &recursion, 1, CALLS_MAX_DEPTH + 1, &err), 0);
    CHECK(strstr(err.text, "frames deep"));
}

/* BTS without code: function 1 calls 2, which calls 3, and both return. */
static void check_blind_branches(struct recording *recording)
{
    static const uint64_t addresses[] = {0x1010, 0x2000, 0x2020, 0x3000, 0x3008, 0x2025, 0x2030, 0x1015};
    struct block_entry blocks[COUNT_OF(addresses)];
    for (size_t i = 0; i < COUNT_OF(addresses); i++)
        blocks[i] = (struct block_entry){addresses[i], .kind = i % 2 ? BLOCK_PLAIN : BLOCK_JUMP,
                                         .flags = BLOCK_NO_CODE};
    struct err err;
    CHECK_EQUAL(run_blocks(recording, blocks, COUNT_OF(blocks), 100, &err), 3);
}

int main(void)
{
    struct recordings recordings = {0};
    struct rec_header header = {rec_head(REC_HEADER, 0, 0), .shard = 1, .shards = 1, .machine = EM_X86_64,
                                .word_size = 8};
    struct recording *recording = recordings_apply(&recordings, &header.head);
    check_random_runs(recording);
    check_depth_limit(recording);
    check_blind_branches(recording);
    recordings_deinit(&recordings);
    return 0;
}
