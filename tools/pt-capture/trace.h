/* What differs between the kinds of trace hardware: their defaults, their limits, and what decoders need. */
#pragma once

#include "event.h"

/* 0 if the PMU makes no trace. */
enum aux_format trace_format_of(const char *pmu);

/* Before the user's terms. */
void trace_set_defaults(struct event_spec *event, bool per_thread);
/* After them: refuses what the hardware would, with the values that it takes. */
bool trace_check(struct event_spec *event, struct err *err);

/* Only SPE samples; `asked` is 0 for the shortest interval that the hardware recommends. */
uint64_t trace_period(const struct event_spec *event, uint64_t asked);

/* Appends the records that describe event `number` to a decoder. */
void trace_describe(const struct event_spec *event, uint32_t number, const struct id_list *cpus,
                    struct bytes *into);

/* Intel PT: trace_intel.c */
void intel_pt_set_defaults(struct event_spec *event);
bool intel_pt_check(struct event_spec *event, struct err *err);
void intel_pt_describe(const struct event_spec *event, uint32_t number, struct bytes *into);

/* CoreSight: trace_coresight.c */
void etm_set_defaults(struct event_spec *event, bool per_thread);
bool etm_choose_sink(struct event_spec *event, const char *sink, struct err *err);
/* `trace_id` is what the kernel announced, or 0 for the one that kernels before 6.3 derive from the CPU. */
void etm_describe(const struct event_spec *event, int32_t cpu, uint8_t trace_id, struct bytes *into);
