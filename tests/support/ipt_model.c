#include "support/ipt_model.h"

#include "support/check.h"

enum {
    HARDWARE_RETURNS = 64,
    LONG_TNT_BITS = 47,
    SHORT_TNT_BITS = 6
};

static const struct {
    uint8_t size, bytes[8];
} encodings[] = {
    [NOP] = {1, {0x90}},
    [LONG_NOP] = {8, {0x0f, 0x1f, 0x84}},
    [BY_MODE] = {2, {0x48, 0x90}}, /* one instruction in 64-bit code, and two in 32-bit code */
    [PTWRITE] = {4, {0xf3, 0x0f, 0xae, 0xe0}},
    [JCC] = {6, {0x0f, 0x85}},
    [JMP] = {5, {0xe9}},
    [CALL] = {5, {0xe8}},
    [CALL_NEXT] = {5, {0xe8}},
    [CALL_INDIRECT] = {2, {0xff, 0xd0}},
    [JMP_INDIRECT] = {2, {0xff, 0xe0}},
    [RET] = {1, {0xc3}},
    [FAR_JMP] = {2, {0xff, 0x28}},
    [SYSCALL] = {2, {0x0f, 0x05}},
};

static void generate(struct model_program *program, uint32_t image, uint64_t *seed)
{
    static const uint8_t mix[] = {
        NOP,       NOP,           NOP,          NOP, NOP, NOP, LONG_NOP, LONG_NOP, BY_MODE, PTWRITE,
        JCC,       JCC,           JCC,          JCC, JCC, JCC, JMP,      CALL,     CALL,    CALL,
        CALL_NEXT, CALL_INDIRECT, JMP_INDIRECT, RET, RET, RET, RET,      FAR_JMP,  SYSCALL};
    struct bytes *code = &program->code[image];
    for (uint32_t i = 0; i < LINE_COUNT; i++) {
        bool is_straight = i >= 100 && i < 150; /* longer than a block may be */
        uint8_t operation = i + 3 >= LINE_COUNT ? JMP_INDIRECT
                            : is_straight       ? NOP
                                                : mix[random_below(seed, COUNT_OF(mix))];
        /* Only conditional branches go back, so every loop needs the trace. */
        uint32_t target = operation == CALL_NEXT ? i + 1
                          : operation == JMP || operation == CALL
                              ? i + 2 + random_below(seed, LINE_COUNT - i - 2)
                              : random_below(seed, LINE_COUNT);
        VEC_PUSH(program->lines[image], (struct model_line){(uint32_t)code->count, target, operation});
        bytes_append(code, encodings[operation].bytes, encodings[operation].size);
    }
    VEC_EACH (line, program->lines[image]) {
        uint32_t end = line->offset + encodings[line->operation].size;
        uint32_t displacement = program->lines[image].at[line->target].offset - end;
        if (line->operation >= JCC && line->operation <= CALL_NEXT)
            memcpy(code->at + end - sizeof displacement, &displacement, sizeof displacement);
    }
}

void model_program_init(struct model_program *program, uint64_t seed)
{
    static const uint64_t addresses[] = {0x7f120000f800, 0x804f000, 0xffffffff81000000};
    *program = (struct model_program){0};
    for (uint32_t i = 0; i < MODEL_IMAGE_COUNT; i++) {
        generate(program, i, &seed);
        program->images[i] = (struct test_image){addresses[i], program->code[i].at, program->code[i].count};
    }
}

void model_program_deinit(struct model_program *program)
{
    for (uint32_t i = 0; i < MODEL_IMAGE_COUNT; i++) {
        VEC_FREE(program->code[i]);
        VEC_FREE(program->lines[i]);
    }
}

void model_program_map(const struct model_program *program, struct recorded *recorded, int32_t pid)
{
    static const char *const names[] = {"user64", "user32", "[kernel.kallsyms]"};
    for (uint32_t i = 0; i < MODEL_IMAGE_COUNT; i++)
        recorded_map(recorded, i == KERNEL ? ID_NONE : pid, 0, program->images[i].address,
                     program->images[i].code, program->images[i].size, names[i]);
}

void model_init(struct model *model, const struct model_program *program, struct model_options options,
                uint64_t seed)
{
    *model = (struct model){.program = program, .options = options, .seed = seed};
}

void model_deinit(struct model *model)
{
    VEC_FREE(model->packets.bytes);
    VEC_FREE(model->deferred);
    VEC_FREE(model->returns);
    decoded_deinit(&model->truth);
}

static bool one_in(struct model *model, uint32_t count)
{
    return random_below(&model->seed, count) == 0;
}

static uint64_t address_of(const struct model *model, uint32_t image, uint32_t line)
{
    return model->program->images[image].address + model->program->lines[image].at[line].offset;
}

static uint64_t here(const struct model *model)
{
    return address_of(model, model->image, model->line);
}

static enum pt_exec_mode mode(const struct model *model)
{
    return model->image == USER_32 ? ptem_32bit : ptem_64bit;
}

static void put_cycles(struct model *model, uint64_t tsc)
{
    if (model->options.cycles && tsc > model->last_cyc)
        put_packet(&model->packets,
                   (struct pt_packet){.type = ppt_cyc, .payload.cyc = {tsc - model->last_cyc}});
    model->last_cyc = MAX(model->last_cyc, tsc);
}

static void flush(struct model *model)
{
    if (model->decision_count) {
        put_cycles(model, model->tsc);
        put_tnt(&model->packets, model->decisions, model->decision_count);
    }
    VEC_EACH (target, model->deferred)
        put_ip(&model->packets, ppt_tip, *target);
    model->decisions = model->decision_count = 0;
    model->deferred.count = 0;
}

static void decide(struct model *model, bool taken)
{
    model->decisions = model->decisions << 1 | taken;
    if (++model->decision_count == (model->options.long_tnt ? LONG_TNT_BITS : SHORT_TNT_BITS))
        flush(model);
}

static void tell(struct model *model, enum pt_packet_type type, uint64_t ip)
{
    flush(model);
    if (one_in(model, 20))
        put_plain(&model->packets, ppt_pad);
    put_ip_as(&model->packets, type, ip, one_in(model, 4) ? random_below(&model->seed, 5) : 0);
}

static void go_far(struct model *model, enum pt_packet_type type, uint32_t image)
{
    enum pt_exec_mode before = mode(model);
    flush(model);
    model->image = image;
    model->line = random_below(&model->seed, LINE_COUNT);
    if (mode(model) != before || type == ppt_tip_pge)
        put_mode(&model->packets, mode(model));
    tell(model, type, here(model));
}

static void go_indirect(struct model *model, bool may_defer)
{
    model->line = random_below(&model->seed, LINE_COUNT);
    if (may_defer && model->options.deferred_tips && model->decision_count)
        VEC_PUSH(model->deferred, here(model));
    else
        tell(model, ppt_tip, here(model));
}

static void push_return(struct model *model)
{
    if (model->returns.count == HARDWARE_RETURNS)
        memmove(model->returns.at, model->returns.at + 1, --model->returns.count * sizeof *model->returns.at);
    VEC_PUSH(model->returns, (uint64_t)model->image << 32 | model->line);
}

/* Now and then a return goes elsewhere, as after longjmp; the hardware then trusts none of its stack. */
static void go_back(struct model *model)
{
    if (model->options.no_return_compression || !model->returns.count ||
        VEC_LAST(model->returns) >> 32 != model->image || one_in(model, 50)) {
        model->returns.count = 0;
        go_indirect(model, false);
        return;
    }
    model->line = (uint32_t)model->returns.at[--model->returns.count];
    decide(model, true);
}

static void note(struct model *model, int32_t tid, uint64_t address)
{
    VEC_PUSH(model->truth.instructions, (struct ran){address, model->tsc, tid});
}

static void execute(struct model *model, int32_t tid)
{
    uint64_t address = here(model);
    const struct model_line *line = &model->program->lines[model->image].at[model->line++];
    note(model, tid, address);
    model->truth.branches += line->operation >= JMP && line->operation <= RET;
    if (line->operation == CALL || line->operation == CALL_INDIRECT)
        push_return(model);
    switch (line->operation) {
    case BY_MODE:
        if (model->image == USER_32)
            note(model, tid, address + 1);
        return;
    case PTWRITE:
        flush(model);
        put_packet(&model->packets,
                   (struct pt_packet){.type = ppt_ptw,
                                      .payload.ptw = {.payload = 7, .plc = one_in(model, 2), .ip = 1}});
        tell(model, ppt_fup, address);
        model->truth.marks[MARK_PTWRITE]++;
        return;
    case JCC: {
        bool taken = one_in(model, 2);
        decide(model, taken);
        model->truth.branches += taken;
        model->line = taken ? line->target : model->line;
        return;
    }
    case JMP:
    case CALL:
    case CALL_NEXT:
        model->line = line->target;
        return;
    case CALL_INDIRECT:
    case JMP_INDIRECT:
        go_indirect(model, true);
        return;
    case RET:
        go_back(model);
        return;
    case FAR_JMP:
        go_far(model, ppt_tip, random_below(&model->seed, MODEL_IMAGE_COUNT));
        return;
    case SYSCALL:
        tell(model, ppt_tip_pgd, 0);
        go_far(model, ppt_tip_pge, model->image);
        return;
    default:
        return;
    }
}

static void interrupt(struct model *model)
{
    flush(model);
    if (model->in_transaction)
        put_tsx(&model->packets, false, true);
    tell(model, ppt_fup, here(model));
    model->truth.marks[model->in_transaction ? MARK_TX_ABORT : MARK_ASYNC]++;
    model->in_transaction = false;
}

static void pass_time(struct model *model)
{
    model->tsc += random_below(&model->seed, 8);
    while (model->last_mtc < model->tsc / TEST_TSC_PER_CTC >> TEST_MTC_PERIOD) {
        flush(model);
        put_cycles(model, (++model->last_mtc << TEST_MTC_PERIOD) * TEST_TSC_PER_CTC);
        put_packet(&model->packets,
                   (struct pt_packet){.type = ppt_mtc, .payload.mtc = {(uint8_t)model->last_mtc}});
    }
}

static void synchronize(struct model *model, uint64_t ip)
{
    flush(model);
    model->last_psb = model->packets.bytes.count;
    model->last_cyc = model->tsc;
    model->last_mtc = model->tsc / TEST_TSC_PER_CTC >> TEST_MTC_PERIOD;
    model->returns.count = 0;
    put_status(&model->packets, model->tsc, ip, mode(model));
}

void model_run(struct model *model, int32_t tid, uint64_t tsc, uint32_t count)
{
    model->tsc = tsc;
    synchronize(model, 0);
    go_far(model, ppt_tip_pge, USER_64);
    for (uint32_t i = 0; i < count; i++) {
        execute(model, tid);
        pass_time(model);
        if (one_in(model, 150)) {
            interrupt(model);
            go_far(model, ppt_tip, KERNEL);
        } else if (one_in(model, 300)) {
            flush(model);
            model->in_transaction = !model->in_transaction;
            put_tsx(&model->packets, model->in_transaction, false);
            tell(model, ppt_fup, here(model));
            model->truth.marks[MARK_TRANSACTION]++;
        } else if (!model->in_transaction &&
                   model->packets.bytes.count - model->last_psb > model->options.psb_period) {
            synchronize(model, here(model));
        }
    }
    interrupt(model);
    tell(model, ppt_tip_pgd, 0);
}
