/* Adds samples and flow up into rows. */
#include "contexts.h"
#include "flow/branches.h"
#include "labels.h"
#include "profile/tally.h"
#include "report.h"

/* The bits of struct perf_branch_entry. */
enum {
    ENTRY_MISPREDICTED = 1 << 0,
    ENTRY_PREDICTED = 1 << 1,
    ENTRY_CYCLES_SHIFT = 4,
    ENTRY_CYCLES_MASK = 0xffff,
};

struct collector {
    struct profile *profile;
    const struct report_options *options;
    struct rows *rows;
    struct contexts contexts;
    struct labels labels;
    struct tally tally;
    bool by_instruction;
    struct table row_by_code;   /* (context, function or place) to a row's index plus one */
    struct table row_by_number; /* (context and place, the one field) likewise */
    struct table row_by_blocks; /* (dictionary and source block, context and target block) likewise */
    struct bytes text;

    const struct context *context; /* of the step that is being added */
    uint64_t count;
};

/* What a row is chosen by. */
struct subject {
    const struct place *places[END_TO + 1];
    const struct item *sample; /* NULL for flow */
    uint64_t branch_flags;     /* as in struct branch_entry */
    bool is_caller;            /* the own place is the call site of a tracepoint */
};

static const char *name_kernel_code(void *context, uint64_t address, uint64_t *distance)
{
    const struct {
        struct profile *profile;
        const struct item *item;
    } *where = context;
    const struct place *place = profile_place(where->profile, where->item, MODE_KERNEL, address);
    *distance = place->symbol ? place->offset - place->symbol->offset : 0;
    return place->symbol ? place->symbol->name : NULL;
}

static const struct place *field_place(struct collector *collector, const struct tracepoint_field *field,
                                       const struct item *item)
{
    return profile_place(collector->profile, item, MODE_KERNEL,
                         tracepoint_number(field, REC_AS(sample, item->rec)));
}

/* A field as text, or without one the whole tracepoint. */
static struct cell printed_cell(struct collector *collector, const struct tracepoint *tracepoint,
                                const struct tracepoint_field *field, const struct item *item)
{
    struct {
        struct profile *profile;
        const struct item *item;
    } where = {collector->profile, item};
    struct code_namer namer = {name_kernel_code, &where};
    collector->text.count = 0;
    if (field)
        tracepoint_print_field(field, REC_AS(sample, item->rec), &namer, &collector->text);
    else
        tracepoint_print(tracepoint, REC_AS(sample, item->rec), &namer, &collector->text);
    VEC_PUSH(collector->text, 0);
    return rows_text(collector->rows, (const char *)collector->text.at);
}

static struct cell field_cell(struct collector *collector, const struct context *context,
                              const struct tracepoint_field *field, const struct item *item)
{
    if (field->kind != TRACEPOINT_NUMBER)
        return printed_cell(collector, context->tracepoint, field, item);
    uint64_t number = tracepoint_number(field, REC_AS(sample, item->rec));
    const struct place *place = field->is_code ? field_place(collector, field, item) : NULL;
    if (place && place->symbol) {
        struct cell cell = label_place(&collector->labels, &(struct key){.kind = KEY_SYMOFF}, place);
        if (item->lacks_address && field == context->tracepoint->call_site)
            cell.kind = CELL_CALLER;
        return cell;
    }
    enum cell_kind kind = field->is_code || field->is_pointer ? CELL_HEX
                          : field->is_signed                  ? CELL_SIGNED
                                                              : CELL_UNSIGNED;
    return (struct cell){.kind = kind, .number = number};
}

static struct cell sample_cell(struct collector *collector, const struct context *context, size_t key,
                               const struct item *item)
{
    const struct rec_sample *sample = REC_AS(sample, item->rec);
    enum key_kind kind = collector->options->keys.at[key].kind;
    uint64_t weight;
    if (kind == KEY_FIELD && context->fields[key])
        return field_cell(collector, context, context->fields[key], item);
    if (kind == KEY_TRACE && context->tracepoint)
        return printed_cell(collector, context->tracepoint, NULL, item);
    if (kind == KEY_ADDR && (sample->flags & SAMPLE_HAS_ADDR))
        return (struct cell){.kind = CELL_HEX, .number = sample->addr};
    if (kind == KEY_WEIGHT && sample_weight_value(sample, &weight))
        return (struct cell){.kind = CELL_UNSIGNED, .number = weight};
    return (struct cell){0};
}

static struct cell branch_cell(struct collector *collector, enum key_kind kind, uint64_t flags)
{
    uint64_t cycles = (flags >> ENTRY_CYCLES_SHIFT) & ENTRY_CYCLES_MASK;
    if (kind == KEY_CYCLES && cycles)
        return (struct cell){.kind = CELL_UNSIGNED, .number = cycles};
    if (kind == KEY_MISPREDICT && (flags & (ENTRY_MISPREDICTED | ENTRY_PREDICTED)))
        return rows_text(collector->rows, flags & ENTRY_MISPREDICTED ? "Y" : "N");
    return (struct cell){0};
}

static uint32_t find_row(struct collector *collector, const struct context *context,
                         const struct subject *subject)
{
    const struct keys *keys = &collector->options->keys;
    struct cell cells[KEYS_MAX];
    for (size_t i = 0; i < keys->count; i++) {
        const struct key *key = &keys->at[i];
        cells[i] = context->cells[i];
        if (!(context->keys & KEY_BIT(i)) || (KEY_BIT(key->kind) & THREAD_KEYS))
            continue;
        if (KEY_BIT(key->kind) & CODE_KEYS) {
            cells[i] = label_place(&collector->labels, key, subject->places[key->end]);
            if (subject->is_caller && key->kind != KEY_DSO)
                cells[i].kind = CELL_CALLER;
        } else if (KEY_BIT(key->kind) & BRANCH_KEYS) {
            cells[i] = branch_cell(collector, key->kind, subject->branch_flags);
        } else if (subject->sample) {
            cells[i] = sample_cell(collector, context, i, subject->sample);
        }
    }
    return rows_find(collector->rows, context->section, cells);
}

static inline struct row *code_row(struct collector *collector, const struct context *context,
                                   const struct place *place)
{
    union table_value *value = table_put(&collector->row_by_code, context->index,
                                         collector->by_instruction ? place->index : place->function->index);
    if (UNLIKELY(!value->number))
        value->number = find_row(collector, context, &(struct subject){.places = {place}}) + UINT64_C(1);
    return &collector->rows->all.at[value->number - 1];
}

static uint32_t sample_row(struct collector *collector, const struct context *context,
                           const struct item *item)
{
    struct subject subject = {.places = {item->place}, .sample = item};
    if (item->lacks_address && context->tracepoint && context->tracepoint->call_site) {
        subject.places[END_OWN] = field_place(collector, context->tracepoint->call_site, item);
        subject.is_caller = true;
    }
    return find_row(collector, context, &subject);
}

/* The usual report of a tracepoint: by its call site, or by one other number. */
static uint32_t number_row(struct collector *collector, const struct context *context,
                           const struct item *item)
{
    const struct tracepoint_field *field = context->sole_number;
    const struct place *code = field->is_code ? field_place(collector, field, item) : NULL;
    if (code && !code->symbol)
        return sample_row(collector, context, item);
    union table_value *value =
        table_put(&collector->row_by_number, (uint64_t)context->index << 32 | item->place->index,
                  code ? code->index : tracepoint_number(field, REC_AS(sample, item->rec)));
    if (UNLIKELY(!value->number))
        value->number = sample_row(collector, context, item) + UINT64_C(1);
    return (uint32_t)(value->number - 1);
}

static void add_sample(struct collector *collector, const struct item *item)
{
    const struct context *context = contexts_find(&collector->contexts, item);
    uint64_t weight = contexts_weight(&collector->contexts, context, REC_AS(sample, item->rec));
    if (!context->has_sample_keys) {
        row_add(code_row(collector, context, item->place), weight, 1);
        return;
    }
    uint32_t row =
        context->sole_number ? number_row(collector, context, item) : sample_row(collector, context, item);
    row_add(&collector->rows->all.at[row], weight, 1);
}

static void add_instructions(void *context, const struct place *place, uint32_t instructions)
{
    struct collector *collector = context;
    if (instructions && place->function->is_selected)
        row_add(code_row(collector, collector->context, place), collector->count * instructions, 0);
}

static void add_step(void *context, const struct tally_step *step)
{
    struct collector *collector = context;
    struct profile *profile = collector->profile;
    const struct block_entry *block = step->block;
    collector->context = collector->contexts.all.at[step->group];
    collector->count = step->count;
    if (collector->context->unit != UNIT_BRANCHES && !collector->by_instruction) {
        profile_block_functions(profile, step->dictionary, STEP_BLOCK(step->step), add_instructions,
                                collector);
        return;
    }
    const struct place *start = profile_block_place(profile, step->dictionary, STEP_BLOCK(step->step));
    if (collector->context->unit != UNIT_BRANCHES) {
        for (uint32_t i = 0, distance = 0; i < block->count; distance += block_length(block, i++))
            add_instructions(collector, profile_place_after(profile, start, distance), 1);
    } else if (step_is_branch(block, step->step)) {
        add_instructions(collector, profile_place_after(profile, start, block_last(block)), 1);
    }
}

#define NO_ROW UINT32_MAX

/* A branch is selected if either end is, and its own place is its source. */
static uint32_t branch_row(struct collector *collector, const struct context *context,
                           const struct place *from, const struct place *to, const struct item *sample,
                           uint64_t flags)
{
    if (!from->function->is_selected && !to->function->is_selected)
        return NO_ROW;
    return find_row(collector, context,
                    &(struct subject){.places = {from, from, to}, .sample = sample, .branch_flags = flags});
}

static void add_to_row(struct collector *collector, uint32_t row, uint64_t weight, uint64_t samples)
{
    if (row != NO_ROW)
        row_add(&collector->rows->all.at[row], weight, samples);
}

static void add_sampled_branches(struct collector *collector, const struct item *item)
{
    struct profile *profile = collector->profile;
    const struct rec_sample *sample = REC_AS(sample, item->rec);
    const struct context *context = contexts_find(&collector->contexts, item);
    const struct branch_entry *entries = REC_ARRAY(struct branch_entry, sample, branches);
    for (size_t i = 0; i < REC_COUNT(struct branch_entry, sample, branches); i++) {
        const struct place *from = profile_place(profile, item, MODE_UNKNOWN, entries[i].from);
        const struct place *to = profile_place(profile, item, MODE_UNKNOWN, entries[i].to);
        add_to_row(collector, branch_row(collector, context, from, to, item, entries[i].flags), 1, 0);
    }
    if (!sample->branches.size && (sample->flags & SAMPLE_IS_BRANCH)) {
        const struct place *to = profile_place(profile, item, MODE_UNKNOWN, sample->addr);
        add_to_row(collector, branch_row(collector, context, item->place, to, item, 0), sample->period, 0);
    }
}

static uint32_t flow_branch_row(struct collector *collector, const struct context *context,
                                const struct item *item, const struct branch *branch)
{
    struct profile *profile = collector->profile;
    const struct block_entry *block = &item->dictionary->blocks.at[branch->from_block];
    if (!step_is_branch(block, 1))
        return NO_ROW;
    const struct place *start = profile_block_place(profile, item->dictionary, branch->from_block);
    const struct place *to = branch->to_block == NO_BLOCK
                                 ? profile_place(profile, item, MODE_UNKNOWN, branch->to)
                                 : profile_block_place(profile, item->dictionary, branch->to_block);
    return branch_row(collector, context, profile_place_after(profile, start, block_last(block)), to, NULL,
                      0);
}

static void add_flow_branches(struct collector *collector, const struct item *item)
{
    const struct context *context = contexts_find(&collector->contexts, item);
    struct branches branches = branches_start(&item->batch);
    for (struct branch branch; branches_next(&branches, &branch);) {
        if (branch.from_block == NO_BLOCK)
            continue;
        if (branch.to_block == NO_BLOCK) {
            add_to_row(collector, flow_branch_row(collector, context, item, &branch), 1, 0);
            continue;
        }
        union table_value *value =
            table_put(&collector->row_by_blocks, (uint64_t)item->dictionary->slot << 32 | branch.from_block,
                      (uint64_t)context->index << 32 | branch.to_block);
        if (UNLIKELY(!value->number))
            value->number = flow_branch_row(collector, context, item, &branch) + UINT64_C(1);
        add_to_row(collector, (uint32_t)(value->number - 1), 1, 0);
    }
}

static void add_item(struct collector *collector, struct item *item)
{
    bool by_branch = collector->options->branch_stack;
    if (item->kind == ITEM_SAMPLE && by_branch) {
        add_sampled_branches(collector, item);
    } else if (item->kind == ITEM_SAMPLE) {
        add_sample(collector, item);
    } else if (item->kind == ITEM_FLOW && by_branch) {
        add_flow_branches(collector, item);
    } else if (item->kind == ITEM_FLOW) {
        tally_add(&collector->tally, &item->batch, contexts_find(&collector->contexts, item)->index);
    } else if (item->kind == ITEM_RETIRE) {
        tally_retire(&collector->tally, item->dictionary);
        table_deinit(&collector->row_by_blocks);
    }
}

bool rows_collect_self(struct report *report, struct rows *rows)
{
    const struct report_options *options = report->options;
    struct collector collector = {
        .profile = report->profile,
        .options = options,
        .rows = rows,
        .tally = {.visit = add_step, .context = &collector},
        .by_instruction = keys_have(&options->keys, INSTRUCTION_KEYS),
    };
    contexts_init(&collector.contexts, rows, options);
    labels_init(&collector.labels, report->profile, rows, options);
    for (struct item item; profile_next(report->profile, &item);)
        add_item(&collector, &item);

    bool good = contexts_finish(&collector.contexts, report);
    contexts_deinit(&collector.contexts);
    labels_deinit(&collector.labels);
    tally_deinit(&collector.tally);
    table_deinit(&collector.row_by_code);
    table_deinit(&collector.row_by_number);
    table_deinit(&collector.row_by_blocks);
    VEC_FREE(collector.text);
    return good;
}
