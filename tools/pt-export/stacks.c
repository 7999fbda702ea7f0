#include "stacks.h"

#include "labels.h"

#include <stdio.h>

bool stacks_collect(struct stacks *stacks, struct exporter *exporter)
{
    *stacks = (struct stacks){.tree = calltree_create(exporter->profile, &exporter->options->tree),
                              .start = UINT64_MAX};
    const struct event *latest = NULL;
    struct err err;
    for (struct item item; profile_next(exporter->profile, &item);) {
        if (item.kind == ITEM_SAMPLE || item.kind == ITEM_FLOW) {
            if (item.event != latest)
                table_put(&stacks->units, (uintptr_t)item.event, 0)->pointer = (char *)label_unit(&item);
            latest = item.event;
            stacks->start = MIN(stacks->start, item.rec->time);
            stacks->end =
                MAX(stacks->end, item.kind == ITEM_FLOW ? item.batch.rec->end_time : item.rec->time);
        }
        if (!calltree_put(stacks->tree, &item, &err))
            profile_fail(exporter->profile, &err);
    }
    if (profile_failed(exporter->profile))
        return false;
    stacks->nodes = calltree_finish(stacks->tree);
    CALLTREE_EACH_CHILD (event, stacks->nodes, 0)
        stacks->event_count++;
    return true;
}

void stacks_deinit(struct stacks *stacks)
{
    calltree_destroy(stacks->tree);
    interner_deinit(&stacks->labels);
    VEC_FREE(stacks->function_labels);
    VEC_FREE(stacks->text);
    table_deinit(&stacks->units);
}

static void add_text(struct stacks *stacks, const char *text)
{
    escape_append(&stacks->text, text, strlen(text), ESCAPE_TERMINAL);
}

/* Uses up `text`. */
static uint32_t keep_label(struct stacks *stacks)
{
    if (!stacks->text.count)
        add_text(stacks, "[unnamed]");
    uint32_t label = intern(&stacks->labels, stacks->text.at, stacks->text.count);
    stacks->text.count = 0;
    return label;
}

uint32_t stacks_text(struct stacks *stacks, const char *text)
{
    add_text(stacks, text);
    return keep_label(stacks);
}

uint32_t stacks_label(struct stacks *stacks, const struct calltree_node *node)
{
    if (node->kind == NODE_FUNCTION) {
        VEC_EXTEND(stacks->function_labels, node->function->index + 1);
        uint32_t *known = &stacks->function_labels.at[node->function->index];
        if (!*known) {
            label_function(&stacks->text, node->function, ESCAPE_TERMINAL);
            *known = 1 + keep_label(stacks);
        }
        return *known - 1;
    }
    if (node->kind != NODE_THREAD)
        return stacks_text(stacks, node->name);
    char ids[32];
    snprintf(ids, sizeof ids, "-%d/%d", node->thread.pid, node->thread.tid);
    add_text(stacks, node->name);
    return stacks_text(stacks, ids);
}

const char *stacks_unit(const struct stacks *stacks, const struct calltree_node *event)
{
    return table_get(&stacks->units, (uintptr_t)event->event, 0).pointer;
}
