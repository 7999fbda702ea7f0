#include "labels.h"

void label_text(struct bytes *into, const char *text)
{
    escape_append(into, text, strlen(text), ESCAPE_TERMINAL);
}

void label_function(struct bytes *into, const struct function *function)
{
    if (function->is_unknown && strcmp(function->dso, "[unknown]") != 0) {
        label_text(into, function->dso);
        VEC_PUSH(*into, '+');
    }
    label_text(into, function->name);
}

const char *label_unit(const struct item *item)
{
    if (item->kind == ITEM_FLOW)
        return item->batch.rec->flags & FLOW_WEIGHT_IS_BRANCHES ? "branches" : "instructions";
    return event_counts_time(item->event) ? "nanoseconds" : "events";
}
