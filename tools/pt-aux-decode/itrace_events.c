#include "itrace_events.h"

#include <stdio.h>

enum {
    /* Leaves room for events that the input has yet to define. */
    NUMBER_MARGIN = 256
};

static const char *const names[SYNTHESIZED_KINDS] = {
    "instructions", "branches", "transactions", "ptwrite", "cbr", "mwait", "pwre", "exstop", "pwrx"};

static struct perf_event_attr describe(enum synthesized kind, const struct itrace_spec *spec,
                                       const struct event *trace)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_HARDWARE,
        .size = sizeof attr,
        .config =
            kind == SYNTHESIZED_BRANCHES ? PERF_COUNT_HW_BRANCH_INSTRUCTIONS : PERF_COUNT_HW_INSTRUCTIONS,
        .sample_period = kind == SYNTHESIZED_INSTRUCTIONS ? MAX(spec->period, 1) : 1,
        .sample_type =
            PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD,
        .exclude_user = trace->attr.exclude_user,
        .exclude_kernel = trace->attr.exclude_kernel,
    };
    if (kind == SYNTHESIZED_BRANCHES) {
        attr.sample_type |= PERF_SAMPLE_ADDR;
        return attr;
    }
    attr.sample_type |= (spec->chain_size ? PERF_SAMPLE_CALLCHAIN : 0U) |
                        (spec->branch_stack_size ? PERF_SAMPLE_BRANCH_STACK : 0U) |
                        (kind >= SYNTHESIZED_PTWRITE ? PERF_SAMPLE_RAW : 0U);
    attr.branch_sample_type = spec->branch_stack_size ? PERF_SAMPLE_BRANCH_ANY : 0;
    return attr;
}

void itrace_events_define(struct itrace_events *events, enum synthesized kind, const struct itrace_spec *spec,
                          struct recording *recording, const struct rec_flow *flow, struct writer *writer)
{
    struct perf_event_attr attr = describe(kind, spec, recording_event(recording, flow->event));
    if (!events->latest)
        events->latest =
            (uint16_t)MIN(recording->events.count + NUMBER_MARGIN, EVENT_LIMIT - 1 - SYNTHESIZED_KINDS);
    events->numbers[kind] = ++events->latest;

    char name[32], format[256] = "";
    const char *modifier = attr.exclude_kernel == attr.exclude_user ? "" : attr.exclude_kernel ? ":u" : ":k";
    snprintf(name, sizeof name, "%s%s", names[kind], kind <= SYNTHESIZED_BRANCHES ? modifier : "");
    if (kind >= SYNTHESIZED_PTWRITE)
        snprintf(format, sizeof format,
                 "name: %s\nID: 0\nformat:\n\n\tfield:u64 payload;\toffset:0;\tsize:8;\tsigned:0;\n\n"
                 "print fmt: \"payload: 0x%%llx\", REC->payload\n",
                 name);
    struct rec_event event = {rec_head(REC_EVENT, flow->head.source, 0), .event = events->latest,
                              .kind = EVENT_SYNTHESIZED};
    REC_APPEND(writer_buffer(writer), event, rec_string_part(&event.name, name),
               {&event.attr, &attr, sizeof attr}, rec_string_part(&event.format, format));
}
