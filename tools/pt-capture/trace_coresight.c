/* Setting up CoreSight. The registers are those of the ETMv4 architecture specification, IHI 0064. */
#include "event_names.h"
#include "pmu.h"
#include "trace.h"

enum {
    TRCCONFIGR_BRANCH_BROADCAST = 1 << 3,
    TRCCONFIGR_CYCLE_COUNT = 1 << 4,
    TRCCONFIGR_CONTEXT_ID = 1 << 6,
    TRCCONFIGR_VMID = 1 << 7,
    TRCCONFIGR_TIMESTAMP = 1 << 11,
    TRCCONFIGR_RETURN_STACK = 1 << 12,
    TRCCONFIGR_VMID_IS_CONTEXT_ID = 1 << 15,

    TRCIDR0_TIMESTAMP_SIZE = 0x1f << 24,
    TRCIDR2_CONTEXT_ID_SIZE = 0x1f << 5,
    TRCDEVARCH_PART_AND_VERSION = 0xffff,
    TRCDEVARCH_ETE = 0x5a13,

    /* The kernel's own: its config bits for CONTEXTIDR_EL1 and _EL2, and its trace IDs before 6.3. */
    CONFIG_CONTEXT_ID_EL1 = 1 << 14,
    CONFIG_CONTEXT_ID_EL2 = 1 << 15,
    FIRST_TRACE_ID = 0x10,
    TRACE_ID_MASK = 0x7f,
    TIMESTAMPS_ARE_VIRTUAL_COUNTER = 1,
};

static int64_t unit_register(const char *pmu, int32_t cpu, const char *name, int64_t absent)
{
    char *file = mem_format("cpu%d/%s", cpu, name);
    int64_t value = pmu_number(pmu, file, 0, absent);
    free(file);
    return value;
}

/* Whether every unit has a field that is not zero. */
static bool all_units_have(const char *pmu, const char *name, int64_t field)
{
    struct names entries = pmu_list(pmu, "");
    bool all = true;
    VEC_EACH (entry, entries) {
        char *end = *entry;
        int32_t cpu = strncmp(*entry, "cpu", 3) == 0 ? (int32_t)strtol(*entry + 3, &end, 10) : 0;
        if (!*end)
            all = all && (unit_register(pmu, cpu, name, 0) & field);
    }
    names_deinit(&entries);
    return all;
}

void etm_set_defaults(struct event_spec *event, bool per_thread)
{
    /* Threads that share a CPU's trace are told apart, and put in order, by these two. */
    if (!per_thread && all_units_have(event->pmu, "trcidr/trcidr2", TRCIDR2_CONTEXT_ID_SIZE))
        pmu_set(event->pmu, "contextid", &event->attr, 1);
    if (!per_thread && all_units_have(event->pmu, "trcidr/trcidr0", TRCIDR0_TIMESTAMP_SIZE))
        pmu_set(event->pmu, "timestamp", &event->attr, 1);
}

bool etm_choose_sink(struct event_spec *event, const char *sink, struct err *err)
{
    char *id = pmu_text(event->pmu, "sinks", sink);
    if (!id) {
        struct names sinks = pmu_list(event->pmu, "sinks");
        fail_unknown(sink, "sink", &sinks, err);
        names_deinit(&sinks);
        return false;
    }
    pmu_field_set((struct pmu_field){2, UINT32_MAX}, &event->attr, strtoul(id, NULL, 16));
    free(id);
    return true;
}

static uint32_t etm4_config(const struct event_spec *event)
{
    static const struct {
        const char *term;
        uint32_t bits;
    } terms[] = {
        {"branch_broadcast", TRCCONFIGR_BRANCH_BROADCAST},
        {"cycacc", TRCCONFIGR_CYCLE_COUNT},
        {"timestamp", TRCCONFIGR_TIMESTAMP},
        {"retstack", TRCCONFIGR_RETURN_STACK},
    };
    uint32_t config = 0;
    for (size_t i = 0; i < COUNT_OF(terms); i++)
        config |= pmu_get(event->pmu, terms[i].term, &event->attr) ? terms[i].bits : 0;
    /* `contextid` is another name for one of these, by the level that the kernel runs at. */
    if (event->attr.config & CONFIG_CONTEXT_ID_EL1)
        config |= TRCCONFIGR_CONTEXT_ID;
    if (event->attr.config & CONFIG_CONTEXT_ID_EL2)
        config |= TRCCONFIGR_VMID | TRCCONFIGR_VMID_IS_CONTEXT_ID;
    return config;
}

void etm_describe(const struct event_spec *event, int32_t cpu, uint8_t trace_id, struct bytes *into)
{
    const char *pmu = event->pmu;
    struct rec_etm_unit unit = {
        .head = rec_head(REC_ETM_UNIT, 0, 0),
        .trace_id = trace_id ? trace_id : (uint8_t)((FIRST_TRACE_ID + 2 * cpu) & TRACE_ID_MASK),
    };
    unit.head.cpu = cpu;
    if (unit_register(pmu, cpu, "trcidr/trcidr0", -1) >= 0) {
        unit.config = etm4_config(event);
        unit.idr0 = (uint32_t)unit_register(pmu, cpu, "trcidr/trcidr0", 0);
        unit.idr1 = (uint32_t)unit_register(pmu, cpu, "trcidr/trcidr1", 0);
        unit.idr2 = (uint32_t)unit_register(pmu, cpu, "trcidr/trcidr2", 0);
        unit.idr8 = (uint32_t)unit_register(pmu, cpu, "trcidr/trcidr8", 0);
        unit.authstatus = (uint32_t)unit_register(pmu, cpu, "mgmt/trcauthstatus", 0);
        unit.devarch = (uint32_t)unit_register(pmu, cpu, "mgmt/trcdevarch", 0);
        unit.protocol = (unit.devarch & TRCDEVARCH_PART_AND_VERSION) == TRCDEVARCH_ETE ? ETM_ETE : ETM_V4;
        if (unit_register(pmu, cpu, "ts_source", 0) == TIMESTAMPS_ARE_VIRTUAL_COUNTER)
            unit.flags = ETM_TIME_IS_KERNEL;
    } else if (unit_register(pmu, cpu, "mgmt/etmidr", -1) >= 0) {
        unit.config = (uint32_t)event->attr.config; /* the terms are the bits of ETMCR */
        unit.idr0 = (uint32_t)unit_register(pmu, cpu, "mgmt/etmidr", 0);
        unit.idr1 = (uint32_t)unit_register(pmu, cpu, "mgmt/etmccer", 0);
        unit.protocol = etm3_protocol(unit.idr0);
    }
    if (unit.protocol)
        REC_APPEND_FIXED(into, unit);
}
