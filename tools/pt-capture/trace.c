#include "trace.h"

#include "pmu.h"

enum {
    SPE_USUAL_INTERVAL = 4096
};

enum aux_format trace_format_of(const char *pmu)
{
    if (strcmp(pmu, "intel_pt") == 0)
        return AUX_INTEL_PT;
    if (strcmp(pmu, "intel_bts") == 0)
        return AUX_INTEL_BTS;
    if (strcmp(pmu, "cs_etm") == 0)
        return AUX_CORESIGHT;
    return strncmp(pmu, "arm_spe", strlen("arm_spe")) == 0 ? AUX_ARM_SPE : 0;
}

void trace_set_defaults(struct event_spec *event, bool per_thread)
{
    if (event->format == AUX_INTEL_PT)
        intel_pt_set_defaults(event);
    else if (event->format == AUX_CORESIGHT)
        etm_set_defaults(event, per_thread);
    else if (event->format == AUX_ARM_SPE)
        pmu_set(event->pmu, "ts_enable", &event->attr, 1);
}

bool trace_check(struct event_spec *event, struct err *err)
{
    if (event->attr.freq)
        return err_set(err, "hardware trace has no frequency");
    return event->format != AUX_INTEL_PT || intel_pt_check(event, err);
}

uint64_t trace_period(const struct event_spec *event, uint64_t asked)
{
    if (event->format != AUX_ARM_SPE)
        return 1;
    return asked ? asked : (uint64_t)pmu_number(event->pmu, "caps/min_interval", 10, SPE_USUAL_INTERVAL);
}

void trace_describe(const struct event_spec *event, uint32_t number, const struct id_list *cpus,
                    struct bytes *into)
{
    if (event->format == AUX_INTEL_PT)
        intel_pt_describe(event, number, into);
    if (event->format == AUX_CORESIGHT)
        VEC_EACH (cpu, *cpus)
            etm_describe(event, *cpu, 0, into);
}
