/* Setting up Intel PT. Its terms are the bits of IA32_RTIT_CTL, and its caps those of CPUID leaf 0x14. */
#include "pmu.h"
#include "trace.h"

#include <inttypes.h>

enum {
    USUAL_PERIOD = 3, /* a PSB every 16 KB, and an MTC every 8 ticks of the crystal */
    PERIOD_LIMIT = 16,
};

/* A bit for each value that a term may have. */
static uint64_t allowed_values(const char *pmu, const char *feature, const char *values)
{
    return pmu_number(pmu, feature, 10, 1) ? (uint64_t)pmu_number(pmu, values, 16, 0) : 0;
}

/* The highest up to the usual one, or else the lowest. */
static uint64_t nearest_period(uint64_t allowed)
{
    uint64_t up_to_usual = allowed & ((UINT64_C(2) << USUAL_PERIOD) - 1);
    return (uint64_t)(up_to_usual ? 63 - __builtin_clzll(up_to_usual) : __builtin_ctzll(allowed));
}

void intel_pt_set_defaults(struct event_spec *event)
{
    const char *pmu = event->pmu;
    struct perf_event_attr *attr = &event->attr;
    pmu_set(pmu, "tsc", attr, 1);
    if (pmu_field(pmu, "pt").mask) {
        pmu_set(pmu, "pt", attr, 1);
        pmu_set(pmu, "branch", attr, 1);
    }
    uint64_t mtc_periods = allowed_values(pmu, "caps/mtc", "caps/mtc_periods");
    uint64_t psb_periods = allowed_values(pmu, "caps/psb_cyc", "caps/psb_periods");
    if (mtc_periods) {
        pmu_set(pmu, "mtc", attr, 1);
        pmu_set(pmu, "mtc_period", attr, nearest_period(mtc_periods));
    }
    /* Without MTC packets, only frequent PSBs keep the time. */
    if (mtc_periods && psb_periods)
        pmu_set(pmu, "psb_period", attr, nearest_period(psb_periods));
}

static bool check_value(const struct event_spec *event, const char *term, uint64_t allowed, struct err *err)
{
    uint64_t value = pmu_get(event->pmu, term, &event->attr);
    if (!value || (value < PERIOD_LIMIT && allowed >> value & 1))
        return true;
    err_set(err, "this CPU does not take %s=%" PRIu64 ", only 0", term, value);
    for (uint32_t other = 1; other < PERIOD_LIMIT; other++)
        if (allowed >> other & 1)
            err_set(err, "%s, %u", err->text, other);
    return false;
}

bool intel_pt_check(struct event_spec *event, struct err *err)
{
    static const struct {
        const char *term, *feature, *values;
    } limits[] = {
        {"mtc_period", "caps/mtc", "caps/mtc_periods"},
        {"psb_period", "caps/psb_cyc", "caps/psb_periods"},
        {"cyc_thresh", "caps/psb_cyc", "caps/cycle_thresholds"},
        {"mtc", "caps/mtc", NULL},
        {"cyc", "caps/psb_cyc", NULL},
        {"ptw", "caps/ptwrite", NULL},
        {"pwr_evt", "caps/power_event_trace", NULL},
        {"event", "caps/event_trace", NULL},
        {"notnt", "caps/tnt_disable", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        uint64_t allowed = limits[i].values ? allowed_values(event->pmu, limits[i].feature, limits[i].values)
                           : pmu_number(event->pmu, limits[i].feature, 10, 1) ? 1U << 1
                                                                              : 0;
        if (!check_value(event, limits[i].term, allowed, err))
            return false;
    }
    /* Without it the kernel refuses `branch`. */
    pmu_set(event->pmu, "pt", &event->attr, 1);
    return true;
}

void intel_pt_describe(const struct event_spec *event, uint32_t number, struct bytes *into)
{
    const char *pmu = event->pmu;
    const struct perf_event_attr *attr = &event->attr;
    bool lacks_branches = pmu_get(pmu, "pt", attr) && !pmu_get(pmu, "branch", attr);
    struct rec_pt_info info = {
        .head = rec_head(REC_PT_INFO, 0, 0),
        .event = number,
        .flags = (pmu_get(pmu, "tsc", attr) ? PT_HAS_TSC : 0) | (pmu_get(pmu, "mtc", attr) ? PT_HAS_MTC : 0) |
                 (pmu_get(pmu, "cyc", attr) ? PT_HAS_CYC : 0) |
                 (pmu_get(pmu, "noretcomp", attr) ? PT_NO_RETURN_COMPRESSION : 0) |
                 (attr->exclude_user ? 0 : PT_TRACES_USER) | (attr->exclude_kernel ? 0 : PT_TRACES_KERNEL) |
                 (lacks_branches ? PT_NO_BRANCHES : 0),
        .mtc_period = (uint32_t)pmu_get(pmu, "mtc_period", attr),
        .max_nonturbo_ratio = (uint32_t)pmu_number(pmu, "max_nonturbo_ratio", 10, 0),
    };
    char *ratio = pmu_text(pmu, "", "tsc_art_ratio"), *rest = ratio;
    if (ratio) {
        info.tsc_ctc_numerator = (uint32_t)strtoul(ratio, &rest, 10);
        info.tsc_ctc_denominator = *rest == ':' ? (uint32_t)strtoul(rest + 1, NULL, 10) : 0;
    }
    free(ratio);
    REC_APPEND(into, info, rec_string_part(&info.filter, event->filter));
}
