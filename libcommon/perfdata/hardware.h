/* How the trace hardware of a perf.data was set up. */
#pragma once

#include "description.h"

/* All zeros is a recording without trace. */
struct hardware {
    uint32_t type;  /* enum perfdata_auxtrace_type */
    uint8_t format; /* enum aux_format; 0 for a kind of trace that we do not know */
    uint32_t pmu;   /* the `type` of the events that trace */
    bool is_snapshot;
    struct cursor words;    /* of AUXTRACE_INFO */
    struct rec_tsc tsc;     /* mult is 0 if there is none */
    struct table trace_ids; /* CoreSight: a CPU to the ID that the kernel gave it, + 1 */
};

void hardware_read_info(struct hardware *hardware, struct cursor body);
void hardware_read_time_conv(struct hardware *hardware, const uint8_t *record, size_t size);
void hardware_read_trace_id(struct hardware *hardware, int32_t cpu, struct cursor body);
void hardware_deinit(struct hardware *hardware);

/* The first event that traces. */
uint16_t hardware_event(const struct hardware *hardware, const struct description *description);
/* The counter that an AUXTRACE record's `reference` stands for, or 0. */
uint64_t hardware_counter(const struct hardware *hardware, uint64_t reference);
/* Appends REC_TSC, REC_PT_INFO and REC_ETM_UNIT. */
void hardware_append(const struct hardware *hardware, const struct description *description,
                     struct bytes *into);
