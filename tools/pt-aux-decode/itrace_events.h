/* The events that --itrace adds to a recording. */
#pragma once

#include "itrace_spec.h"
#include "process/recording.h"
#include "stream/writer.h"

enum synthesized {
    SYNTHESIZED_INSTRUCTIONS,
    SYNTHESIZED_BRANCHES,
    SYNTHESIZED_TRANSACTIONS,
    /* From here on, a sample's `raw` part is the packet's payload, in 8 bytes. */
    SYNTHESIZED_PTWRITE,
    SYNTHESIZED_CBR, /* this and the rest follow enum power_event */
    SYNTHESIZED_MWAIT,
    SYNTHESIZED_POWER_ENTRY,
    SYNTHESIZED_EXEC_STOP,
    SYNTHESIZED_POWER_EXIT,
    SYNTHESIZED_KINDS,
};

/* One recording's; all zeros has none. */
struct itrace_events {
    uint16_t numbers[SYNTHESIZED_KINDS]; /* 0 until it is defined */
    uint16_t latest;
};

/* Writes the definition of an event made from the trace of `flow`, and notes its number. */
void itrace_events_define(struct itrace_events *events, enum synthesized kind, const struct itrace_spec *spec,
                          struct recording *recording, const struct rec_flow *flow, struct writer *writer);
