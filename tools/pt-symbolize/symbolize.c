#include "symbolize.h"

#include "uses.h"

struct symbolizer {
    struct writer *writer;
    struct recordings recordings;
    struct dictionaries dictionaries;
    struct symbols *symbols;
    struct carrier *carrier;
    struct uses uses;
    struct stack stack;
    struct bytes chain;
    bool is_damaged;
    struct err damage;
};

#define SAME_PART(copy, sample, part)                                                                        \
    {                                                                                                        \
        &(copy).part, REC_ARRAY(uint8_t, sample, part), (sample)->part.size                                  \
    }

/* Writes the sample with the unwound frames as its chain, and without the copy unless it may yet give more.
 */
static void put_unwound(struct symbolizer *symbolizer, const struct rec_sample *sample)
{
    const struct stack *stack = &symbolizer->stack;
    symbolizer->chain.count = 0;
    stack_append_chain(stack->frames.at, stack->frames.count, &symbolizer->chain);
    struct rec_sample copy = *sample;
    copy.head.flags &= (uint16_t)~REC_BORROWED;
    copy.flags = (uint8_t)((sample->flags & ~SAMPLE_CHAIN_CUT) | (stack->is_cut ? SAMPLE_CHAIN_CUT : 0));
    REC_APPEND(
        writer_buffer(symbolizer->writer), copy, {&copy.chain, symbolizer->chain.at, symbolizer->chain.count},
        SAME_PART(copy, sample, branches), SAME_PART(copy, sample, raw), SAME_PART(copy, sample, values),
        SAME_PART(copy, sample, regs),
        {&copy.stack, rec_bulk(&sample->head, sample->stack), stack->wants_code ? sample->stack.size : 0});
}

static void check(struct symbolizer *symbolizer, bool is_good, const struct err *err)
{
    if (!is_good && !symbolizer->is_damaged)
        symbolizer->damage = *err;
    symbolizer->is_damaged |= !is_good;
}

static void take_definition(struct symbolizer *symbolizer, struct recording *recording, const struct rec *rec)
{
    struct err err;
    const struct dictionary *dictionary =
        rec->type == REC_PATHS
            ? dictionaries_find(&symbolizer->dictionaries, recording, REC_AS(paths, rec)->dictionary)
            : NULL;
    size_t known = dictionary ? dictionary->blocks.count : 0;
    symbols_apply(symbolizer->symbols, recording, rec);
    check(symbolizer, dictionaries_apply(&symbolizer->dictionaries, recording, rec, &err), &err);
    if (dictionary)
        uses_add_blocks(&symbolizer->uses, dictionary, known);
    else if (rec->type == REC_MAP)
        uses_add_map(&symbolizer->uses, REC_AS(map, rec));
}

static void take_flow(struct symbolizer *symbolizer, struct recording *recording, const struct rec_flow *flow)
{
    struct batch batch;
    struct err err;
    bool is_good = batch_open(&batch, &symbolizer->dictionaries, recording, flow, &err);
    check(symbolizer, is_good, &err);
    if (is_good)
        uses_add_marks(&symbolizer->uses, &batch);
}

static bool has_failed(const struct symbolizer *symbolizer)
{
    return symbolizer->is_damaged || symbols_lacking(symbolizer->symbols);
}

static void take_record(struct symbolizer *symbolizer, const struct rec *rec)
{
    struct recording *recording = recordings_apply(&symbolizer->recordings, rec);
    uses_begin(&symbolizer->uses, recording, rec);
    if (rec->type == REC_SAMPLE) {
        symbols_stack(symbolizer->symbols, recording, REC_AS(sample, rec), &symbolizer->stack);
        uses_add_sample(&symbolizer->uses, &symbolizer->stack);
    } else if (rec->type == REC_FLOW) {
        take_flow(symbolizer, recording, REC_AS(flow, rec));
    } else if (rec->type == REC_GAP) {
        uses_add_address(&symbolizer->uses, MODE_UNKNOWN, REC_AS(gap, rec)->address);
    } else {
        take_definition(symbolizer, recording, rec);
    }
    carrier_flush(symbolizer->carrier);

    if (rec->type == REC_SAMPLE && REC_AS(sample, rec)->stack.size)
        put_unwound(symbolizer, REC_AS(sample, rec));
    else if (rec->type == REC_END && has_failed(symbolizer))
        ((struct rec_end *)writer_put(symbolizer->writer, rec))->flags |= END_DAMAGED;
    else
        writer_pass(symbolizer->writer, rec, STAGE_SYMBOLIZE);
}

static void emit(void *context, const struct rec *rec)
{
    writer_put(context, rec);
}

bool symbolize_all(struct input *input, const struct symbols_options *options, uint32_t wanted,
                   struct writer *writer, struct err *err)
{
    struct symbolizer symbolizer = {.writer = writer, .symbols = symbols_create(options)};
    symbolizer.carrier = carrier_create(symbolizer.symbols, wanted, emit, writer);
    uses_init(&symbolizer.uses, symbolizer.carrier);
    input_flush_on_idle(input, writer);
    for (const struct rec *rec; !writer->sink.failed && (rec = input_next(input));)
        take_record(&symbolizer, rec);

    bool failed = has_failed(&symbolizer);
    if (failed)
        *err = symbolizer.is_damaged ? symbolizer.damage : *symbols_lacking(symbolizer.symbols);
    uses_deinit(&symbolizer.uses);
    carrier_destroy(symbolizer.carrier);
    VEC_FREE(symbolizer.chain);
    VEC_FREE(symbolizer.stack.frames);
    dictionaries_deinit(&symbolizer.dictionaries);
    symbols_destroy(symbolizer.symbols);
    recordings_deinit(&symbolizer.recordings);
    return !failed;
}
