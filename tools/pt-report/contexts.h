/* What the items of one event and thread have in common: their section, thread cells, fields and weight. */
#pragma once

#include "profile/tracepoint.h"
#include "report.h"

/* Fields that no key looks at are zero, so that more items share a context. */
struct context_identity {
    const struct event *event;
    const char *event_name, *format; /* an event's description can be replaced */
    const char *comm;
    int32_t pid, tid, cpu;
    uint16_t flow_flags;
    bool is_flow, lacks_address;
};

struct context {
    struct context_identity identity;
    uint32_t index;
    struct section *section;
    enum unit unit;
    uint32_t keys;        /* a bit for each key that applies */
    bool has_sample_keys; /* the row depends on more than the sampled address */
    const struct tracepoint *tracepoint;
    const struct tracepoint_field *sole_number; /* if set, all that the row takes from the sample */
    const struct tracepoint_field *weight_field;
    const struct tracepoint_field *fields[KEYS_MAX];
    struct cell cells[KEYS_MAX]; /* those of the thread */
};

enum {
    RECENT_CONTEXTS = 64
};

struct contexts {
    const struct report_options *options;
    struct rows *rows;
    struct interner identities;
    VEC(struct context *) all;
    const struct context *recent[RECENT_CONTEXTS]; /* direct-mapped */
    struct tracepoints tracepoints;
    bool has_pid, has_tid, has_cpu;
    uint64_t negative_weights, missing_weights;
};

void contexts_init(struct contexts *contexts, struct rows *rows, const struct report_options *options);
void contexts_deinit(struct contexts *contexts);

static inline bool context_fits(const struct contexts *contexts, const struct context_identity *identity,
                                const struct item *item)
{
    const struct rec *rec = item->rec;
    return identity->event == item->event && identity->event_name == item->event->name &&
           identity->format == item->event->format && identity->comm == item->comm &&
           (!contexts->has_pid || identity->pid == rec->pid) &&
           (!contexts->has_tid || identity->tid == rec->tid) &&
           (!contexts->has_cpu || identity->cpu == rec->cpu) &&
           identity->lacks_address == item->lacks_address &&
           (item->kind == ITEM_FLOW ? identity->is_flow && identity->flow_flags == item->batch.rec->flags
                                    : !identity->is_flow);
}

const struct context *contexts_look_up(struct contexts *contexts, const struct item *item);

/* Of a sample or of flow. */
static inline const struct context *contexts_find(struct contexts *contexts, const struct item *item)
{

    const struct context **recent =
        &contexts->recent[((uint32_t)item->rec->tid + 16U * item->event->number) % RECENT_CONTEXTS];
    if (UNLIKELY(!*recent || !context_fits(contexts, &(*recent)->identity, item)))
        *recent = contexts_look_up(contexts, item);
    return *recent;
}

/* After the last item. False if the profile failed, or if --sort or --weight names a field of no event. */
bool contexts_finish(struct contexts *contexts, struct report *report);

/* The kernel's weight of a sample, such as the latency of a load. False if it has none. */
bool sample_weight_value(const struct rec_sample *sample, uint64_t *value);
uint64_t contexts_chosen_weight(struct contexts *contexts, const struct context *context,
                                const struct rec_sample *sample);

static inline uint64_t contexts_weight(struct contexts *contexts, const struct context *context,
                                       const struct rec_sample *sample)
{
    return LIKELY(!contexts->options->weight) ? sample->period
                                              : contexts_chosen_weight(contexts, context, sample);
}
