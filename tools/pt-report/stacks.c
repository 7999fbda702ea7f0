#include "stacks.h"

#include "contexts.h"
#include "labels.h"

#include <inttypes.h>

#define NOTABLE_PERCENT 1.0

static bool has_stack(const struct rec_sample *sample)
{
    return sample->chain.size || sample->stack.size || (sample->flags & SAMPLE_BRANCH_CALL_STACK);
}

static bool grow_tree(struct calltree *tree, struct report *report, struct rows *rows)
{
    struct profile *profile = report->profile;
    struct contexts contexts;
    struct err err;
    bool has_samples = false, has_stacks = false;
    contexts_init(&contexts, rows, report->options);
    for (struct item item; profile_next(profile, &item);) {
        if (item.kind == ITEM_SAMPLE) {
            const struct rec_sample *sample = REC_AS(sample, item.rec);
            calltree_put_sample(tree, &item,
                                contexts_weight(&contexts, contexts_find(&contexts, &item), sample));
            has_samples = true;
            has_stacks = has_stacks || has_stack(sample);
            continue;
        }
        if (item.kind == ITEM_FLOW)
            contexts_find(&contexts, &item);
        if (!calltree_put(tree, &item, &err))
            profile_fail(profile, &err);
    }
    bool good = contexts_finish(&contexts, report);
    if (good && has_samples && !has_stacks)
        tool_warn(
            "the samples have no call chains: record them with pt-capture -g, or pt-aux-decode --itrace=g");
    contexts_deinit(&contexts);
    return good;
}

struct labeller {
    struct stacks *stacks;
    const struct keys *keys;
    struct labels labels;
    struct section *section;
    struct cell cells[KEYS_MAX]; /* those of the root */
    uint32_t root;
    struct table row_by_name; /* (root and function, name) to a row's index plus one */
    VEC(uint32_t) covered;    /* by row: the end of the last subtree that is in its total */
    uint32_t section_covered;
};

static void label_root(struct labeller *labeller, uint32_t index)
{
    const struct calltree_node *node = &labeller->stacks->nodes.at[index];
    for (size_t i = 0; i < labeller->keys->count; i++) {
        enum key_kind kind = labeller->keys->at[i].kind;
        int64_t id = kind == KEY_PID ? node->thread.pid : node->thread.tid;
        labeller->cells[i] = (struct cell){0};
        if (kind == KEY_COMM)
            labeller->cells[i] = rows_text(labeller->stacks->rows, node->name);
        else if (kind == KEY_PID || kind == KEY_TID)
            labeller->cells[i] = (struct cell){.kind = CELL_SIGNED, .number = (uint64_t)id};
    }
    labeller->root = rows_find(&labeller->stacks->roots, labeller->section, labeller->cells);
    labeller->stacks->at[index].row = labeller->root;
    labeller->stacks->at[index].is_root = true;
}

static uint32_t frame_row(struct labeller *labeller, const struct calltree_node *node)
{
    struct rows *rows = labeller->stacks->rows;
    union table_value *value =
        table_put(&labeller->row_by_name, (uint64_t)labeller->root << 32 | node->function->index,
                  node->kind == NODE_INLINED ? (uintptr_t)node->name : 0);
    if (value->number)
        return (uint32_t)(value->number - 1);

    struct cell cells[KEYS_MAX];
    for (size_t i = 0; i < labeller->keys->count; i++) {
        const struct key *key = &labeller->keys->at[i];
        cells[i] = labeller->cells[i];
        if (key->kind == KEY_SYM && node->kind == NODE_INLINED)
            cells[i] = (struct cell){.kind = CELL_INLINED, .text = rows_text(rows, node->name).text};
        else if (KEY_BIT(key->kind) & FUNCTION_KEYS)
            cells[i] = label_function(&labeller->labels, key, node->function);
    }
    value->number = rows_find(rows, labeller->section, cells) + UINT64_C(1);
    VEC_EXTEND(labeller->covered, rows->all.count);
    return (uint32_t)(value->number - 1);
}

/* Under recursion only the outermost frame adds to a total, since its subtree holds the others. */
static void charge_row(struct labeller *labeller, uint32_t index)
{
    const struct calltree_node *node = &labeller->stacks->nodes.at[index];
    const struct stack_node *frame = &labeller->stacks->at[index];
    struct row *row = &labeller->stacks->rows->all.at[frame->row];
    row->self += node->self;
    row->samples += node->samples;
    row->is_hidden = false;
    if (index >= labeller->covered.at[frame->row]) {
        labeller->covered.at[frame->row] = node->end;
        row->total += node->total;
    }
    if (index >= labeller->section_covered) {
        labeller->section_covered = node->end;
        row->section->weight += node->total;
        row->section->samples += frame->total_samples;
    }
}

static void label_frame(struct labeller *labeller, uint32_t index)
{
    struct stacks *stacks = labeller->stacks;
    const struct calltree_node *node = &stacks->nodes.at[index];
    struct stack_node *frame = &stacks->at[index];
    size_t known_rows = stacks->rows->all.count;
    frame->is_frame = true;
    frame->is_selected = node->function->is_selected;
    frame->row = frame_row(labeller, node);
    frame->caller = stacks->at[node->parent].is_folded ? stacks->at[node->parent].caller : node->parent;
    if (frame->row == known_rows)
        stacks->rows->all.at[frame->row].is_hidden = true;

    struct stack_node *caller = &stacks->at[frame->caller];
    frame->is_folded = caller->is_frame && caller->row == frame->row &&
                       caller->is_selected == frame->is_selected &&
                       !keys_have(labeller->keys, KEY_BIT(KEY_SYM));
    struct stack_node *owner = frame->is_folded ? caller : frame;
    owner->self += node->self;
    owner->samples += node->samples;
    if (frame->is_selected)
        charge_row(labeller, index);
}

static void label_nodes(struct stacks *stacks, const struct report *report, enum calltree_root root)
{
    struct labeller labeller = {.stacks = stacks, .keys = &report->options->keys};
    labels_init(&labeller.labels, report->profile, stacks->rows, report->options);
    stacks->at = NEW_ARRAY(struct stack_node, stacks->nodes.count);
    for (size_t i = stacks->nodes.count; i-- > 1;) {
        stacks->at[i].total_samples += stacks->nodes.at[i].samples;
        stacks->at[stacks->nodes.at[i].parent].total_samples += stacks->at[i].total_samples;
    }
    for (uint32_t i = 1; i < stacks->nodes.count; i++) {
        const struct calltree_node *node = &stacks->nodes.at[i];
        if (node->kind == NODE_EVENT)
            labeller.section = rows_section(stacks->rows, node->name, UINT32_MAX, UNIT_EVENTS);
        if (node->kind == NODE_FUNCTION || node->kind == NODE_INLINED)
            label_frame(&labeller, i);
        else if (node->kind != NODE_EVENT || root == CALLTREE_BY_EVENT)
            label_root(&labeller, i);
    }
    labels_deinit(&labeller.labels);
    table_deinit(&labeller.row_by_name);
    VEC_FREE(labeller.covered);
}

/* Where code keeps no frame pointer, the kernel's walk of the stack takes data for return addresses. */
static void warn_of_false_callers(const struct calltree_nodes nodes, const struct stack_node *frames)
{
    uint64_t samples = 0;
    for (uint32_t i = 1; i < nodes.count;) {
        const struct calltree_node *node = &nodes.at[i];
        bool is_unmapped = node->kind == NODE_FUNCTION && node->function->is_unknown &&
                           !node->function->is_kernel && strcmp(node->function->dso, "[unknown]") == 0;
        samples += is_unmapped ? frames[i].total_samples - node->samples : 0;
        i = is_unmapped ? node->end : i + 1;
    }
    if (percent_of(samples, frames[0].total_samples) >= NOTABLE_PERCENT)
        tool_warn("a caller is in no mapped code in %" PRIu64 " of the call chains: some code keeps no frame "
                  "pointer; record with --call-graph dwarf",
                  samples);
}

bool stacks_collect(struct stacks *stacks, struct report *report, struct rows *rows)
{
    const struct keys *keys = &report->options->keys;
    struct calltree_options options = {
        .root = keys_have(keys, KEY_BIT(KEY_PID) | KEY_BIT(KEY_TID)) ? CALLTREE_BY_THREAD
                : keys_have(keys, KEY_BIT(KEY_COMM))                 ? CALLTREE_BY_COMM
                                                                     : CALLTREE_BY_EVENT,
        .inlines = report->options->inlines,
        .keep_all_code = true,
    };
    *stacks = (struct stacks){.rows = rows, .roots.key_count = keys->count};
    stacks->tree = calltree_create(report->profile, &options);
    if (!grow_tree(stacks->tree, report, rows))
        return false;
    stacks->nodes = calltree_finish(stacks->tree);
    label_nodes(stacks, report, options.root);
    warn_of_false_callers(stacks->nodes, stacks->at);
    return true;
}

void stacks_deinit(struct stacks *stacks)
{
    calltree_destroy(stacks->tree);
    free(stacks->at);
    rows_deinit(&stacks->roots);
}

bool rows_collect_totals(struct report *report, struct rows *rows)
{
    struct stacks stacks;
    bool good = stacks_collect(&stacks, report, rows);
    stacks_deinit(&stacks);
    return good;
}
