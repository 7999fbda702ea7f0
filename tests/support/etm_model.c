#include "support/etm_model.h"

#include "support/check.h"

enum {
    START_TIME = 1000000,
    FRAME_SIZE = 16,
};

struct etm_options etm_options_of(enum etm_protocol protocol, uint64_t number)
{
    bool is_newer = number & 128, has_return_stack = number & 1, speculates = number & 4;
    struct etm_options options = {.protocol = protocol,
                                  .has_return_stack = has_return_stack,
                                  .traces_kernel = number & 2,
                                  .speculates = speculates,
                                  .waits_have_atoms = number & 8,
                                  .sync_period = 256U << (number >> 4 & 3),
                                  .commits_in_counts = is_newer && speculates,
                                  .has_sources = protocol == ETM_ETE && (is_newer || !has_return_stack),
                                  .joins_exceptions = is_newer || !has_return_stack};
    return protocol >= ETM_V4 ? options : (struct etm_options){protocol, .sync_period = options.sync_period};
}

struct rec_etm_unit etm_model_unit(struct etm_options options)
{
    struct rec_etm_unit unit = {.head = rec_head(REC_ETM_UNIT, 0, 0),
                                .protocol = (uint8_t)options.protocol,
                                .trace_id = ETM_MODEL_ID};
    unit.head.cpu = 0;
    if (options.protocol < ETM_V4) {
        unit.config = 3 << 14; /* context IDs of 4 bytes */
        unit.idr0 = options.protocol == ETM_PTM ? 0x411cf312 : 0x410cf250;
        return unit;
    }
    unit.flags = ETM_TIME_IS_KERNEL;
    /* Cycle counts, context IDs and timestamps. */
    unit.config = 1 << 4 | 1 << 6 | 1 << 11 | (uint32_t)options.has_return_stack << 12;
    unit.idr0 = options.commits_in_counts ? 0x08000ea1 : 0x28000ea1;
    unit.idr1 = options.protocol == ETM_ETE ? 0x4100fff0 : 0x4100f433;
    unit.idr2 = 0x488 | (uint32_t)options.waits_have_atoms << 31;
    unit.idr8 = options.speculates ? ETM_MODEL_DEPTH : 0;
    unit.devarch = options.protocol == ETM_ETE ? 0x47705a13 : 0;
    return unit;
}

void etm_model_init(struct etm_model *model, const struct arm_program *program, struct etm_options options,
                    uint64_t seed)
{
    *model = (struct etm_model){.program = program,
                                .options = options,
                                .writer = options.protocol >= ETM_V4 ? &etm4_writer : &etm3_writer,
                                .seed = seed,
                                .time = START_TIME};
}

void etm_model_deinit(struct etm_model *model)
{
    VEC_FREE(model->trace);
    VEC_FREE(model->calls);
    VEC_FREE(model->returns);
    VEC_FREE(model->atoms);
    decoded_deinit(&model->truth);
}

static bool one_in(struct etm_model *model, uint32_t count)
{
    return random_below(&model->seed, count) == 0;
}

static struct arm_place anywhere_in(struct etm_model *model, enum arm_image image)
{
    if (image >= ARM_A32)
        image = ARM_A32 + one_in(model, 2);
    return (struct arm_place){image, random_below(&model->seed, ARM_LINES)};
}

static void start_user(struct etm_model *model)
{
    model->place =
        anywhere_in(model, model->options.protocol < ETM_V4 || one_in(model, 3) ? ARM_A32 : ARM_A64);
}

static void synchronize(struct etm_model *model, bool is_start)
{
    model->writer->sync(model, is_start);
    model->last_sync = model->trace.count;
    model->returns.count = 0;
}

static void take_exception(struct etm_model *model, bool is_syscall, bool is_at_target)
{
    model->writer->exception(model, is_syscall, is_at_target);
    model->truth.marks[MARK_ASYNC] += !is_syscall;
    model->interrupted = model->place;
    if (model->options.traces_kernel) {
        model->place = anywhere_in(model, ARM_KERNEL);
        model->writer->target(model, true);
    } else {
        synchronize(model, true);
    }
}

static struct arm_place indirect_target(struct etm_model *model, enum arm_operation operation)
{
    if (operation == ARM_EXCEPTION_RETURN)
        return model->interrupted;
    enum arm_image image = model->place.image;
    if (operation >= ARM_RETURN && model->calls.count) {
        struct arm_place caller = model->calls.at[--model->calls.count];
        if (MIN(caller.image, ARM_A32) == MIN(image, ARM_A32))
            return caller;
    }
    return anywhere_in(model, image);
}

static void branch(struct etm_model *model, const struct arm_line *line, struct arm_place next)
{
    enum arm_operation operation = line->operation;
    bool is_call = operation >= ARM_CALL && operation <= ARM_CALL_INDIRECT;
    model->truth.branches += operation != ARM_EXCEPTION_RETURN;
    model->place = operation >= ARM_CALL_INDIRECT ? indirect_target(model, operation) : line->target;
    if (is_call) {
        VEC_PUSH(model->calls, next);
        if (model->returns.count == ETM_MODEL_RETURNS)
            memmove(model->returns.at, model->returns.at + 1, --model->returns.count * sizeof next);
        VEC_PUSH(model->returns, next);
    }
    /* ETMv3 has an address for every change of instruction set. */
    if (operation < (model->options.protocol == ETM_V3 ? ARM_EXCHANGE : ARM_CALL_INDIRECT))
        return;
    if (model->options.has_return_stack && !is_call && operation != ARM_EXCEPTION_RETURN &&
        model->returns.count && memcmp(&VEC_LAST(model->returns), &model->place, sizeof next) == 0)
        model->returns.count--;
    else if (model->options.joins_exceptions && operation != ARM_EXCEPTION_RETURN &&
             model->place.image != ARM_KERNEL && one_in(model, 30))
        take_exception(model, false, true);
    else
        model->writer->target(model, operation == ARM_EXCEPTION_RETURN);
}

/* Runs one instruction. True if the trace then knows where the CPU is. */
static bool step(struct etm_model *model)
{
    const struct arm_line *line = &model->program->lines[model->place.image][model->place.line];
    struct arm_place next = {model->place.image, model->place.line + 1};
    enum arm_operation operation = line->operation;
    VEC_PUSH(model->truth.instructions, (struct ran){line->address, model->stamped, model->tid});
    model->time++;

    bool is_conditional =
        operation == ARM_JUMP_IF || operation == ARM_OTHER_JUMP_IF || operation == ARM_RETURN_IF;
    /* Loops are long at times, for the formats with many atoms. */
    bool taken = !is_conditional || one_in(model, 2) ||
                 (operation == ARM_OTHER_JUMP_IF && model->time / 256 % 4 == 0 && !one_in(model, 16));
    bool has_atom = operation >= ARM_BARRIER || (operation == ARM_WAIT && model->options.waits_have_atoms);
    if (has_atom || model->options.protocol == ETM_V3)
        model->writer->atom(model, taken);
    if (operation >= ARM_JUMP_IF && taken) {
        branch(model, line, next);
        return true;
    }
    model->place = next;
    if (operation == ARM_SYSCALL && model->writer->exception) {
        take_exception(model, true, false);
        return true;
    }
    if (operation == ARM_BARRIER && next.image == ARM_KERNEL) {
        model->tid ^= 1;
        model->writer->target(model, true);
    }
    return has_atom;
}

void etm_model_run(struct etm_model *model, int32_t tid, uint32_t count)
{
    size_t end = model->truth.instructions.count + count;
    model->tid = tid;
    start_user(model);
    synchronize(model, true);
    for (;;) {
        if (!step(model)) {
            if (model->writer->exception && model->place.image != ARM_KERNEL && one_in(model, 100))
                take_exception(model, false, false);
        } else if (model->truth.instructions.count >= end) {
            break;
        } else if (model->trace.count - model->last_sync >= model->options.sync_period) {
            synchronize(model, false);
        } else if (one_in(model, 40)) {
            model->writer->chatter(model);
        }
    }
    model->writer->finish(model);
}

/* A byte of a source, or with `is_id` the ID for those that follow. */
struct slot {
    uint8_t value;
    bool is_id;
};

/* Fills the even byte `at` of a frame, and the next. An ID must be even, so it trades places with a byte. */
static void put_pair(uint8_t *frame, uint32_t at, struct slot even, struct slot odd)
{
    struct slot first = odd.is_id ? odd : even;
    frame[at] = (uint8_t)(first.is_id ? first.value << 1 | 1 : first.value & 0xfe);
    frame[FRAME_SIZE - 1] |= (uint8_t)((first.is_id ? odd.is_id : first.value & 1) << at / 2);
    if (at + 2 < FRAME_SIZE)
        frame[at + 1] = odd.is_id ? even.value : odd.value;
}

struct bytes etm_frames(const struct bytes *sources, size_t count, uint64_t seed)
{
    VEC(struct slot) slots = {0};
    size_t *done = NEW_ARRAY(size_t, count), left = 0;
    for (size_t i = 0; i < count; i++)
        left += sources[i].count;
    while (left) {
        size_t i = random_below(&seed, count), size = 1 + random_below(&seed, 100);
        size = MIN(size, sources[i].count - done[i]);
        if (size)
            VEC_PUSH(slots, (struct slot){(uint8_t)(ETM_MODEL_ID + i), true});
        for (left -= size; size; size--)
            VEC_PUSH(slots, (struct slot){sources[i].at[done[i]++], false});
    }
    VEC_PUSH(slots, (struct slot){0, true});
    VEC_EXTEND(slots, slots.count + FRAME_SIZE);

    struct bytes frames = {0};
    for (size_t used = 0; used + FRAME_SIZE < slots.count; used += FRAME_SIZE - 1) {
        uint8_t frame[FRAME_SIZE] = {0};
        for (uint32_t at = 0; at < FRAME_SIZE; at += 2)
            put_pair(frame, at, slots.at[used + at],
                     at + 2 < FRAME_SIZE ? slots.at[used + at + 1] : (struct slot){0});
        bytes_append(&frames, frame, sizeof frame);
    }
    VEC_FREE(slots);
    free(done);
    return frames;
}
