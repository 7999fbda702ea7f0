#include "labels.h"

void label_function(struct bytes *into, const struct function *function, enum escape escape)
{
    if (function->is_unknown && strcmp(function->dso, "[unknown]") != 0) {
        escape_append(into, function->dso, strlen(function->dso), escape);
        VEC_PUSH(*into, '+');
    }
    escape_append(into, function->name, strlen(function->name), escape);
}

const char *label_unit(const struct item *item)
{
    if (item->kind == ITEM_FLOW)
        return item->batch.rec->flags & FLOW_WEIGHT_IS_BRANCHES ? "branches" : "instructions";
    return event_counts_time(item->event) ? "nanoseconds" : "events";
}
