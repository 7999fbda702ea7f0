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
    const struct tracepoint_field *weight_field;
    const struct tracepoint_field *fields[KEYS_MAX];
    struct cell cells[KEYS_MAX]; /* those of the thread */
};

struct contexts {
    const struct report_options *options;
    struct rows *rows;
    struct interner identities;
    VEC(struct context *) all;
    const struct context *last;
    struct tracepoints tracepoints;
    bool has_pid, has_tid, has_cpu;
    uint64_t negative_weights;
};

void contexts_init(struct contexts *contexts, struct rows *rows, const struct report_options *options);
void contexts_deinit(struct contexts *contexts);

/* Of a sample or of flow. */
const struct context *contexts_find(struct contexts *contexts, const struct item *item);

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
