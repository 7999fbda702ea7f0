#include "hardware.h"

enum {
    BTS_WORD_SNAPSHOT = PT_WORD_HAS_TIME_ZERO + 1,

    /* In an Intel PT event's `config`. Unless the first is set, the kernel traces branches regardless. */
    PT_CONFIG_PASS_THROUGH = 1 << 0,
    PT_CONFIG_BRANCH = 1 << 13,

    /* Words of the CoreSight header, which a block for each CPU follows. */
    ETM_WORD_VERSION = 0,
    ETM_WORD_PMU_AND_CPUS,
    ETM_WORD_SNAPSHOT,
    ETM_HEADER_WORDS,

    ETM_TRACE_ID_MASK = 0x7f,
    ETM_HW_ID_MAJOR_SHIFT = 60,
    ETM_TIME_SOURCE_VIRTUAL = 1,
};

/* The words of a CPU's block, after its magic number, its CPU and (from version 1) their count. */
enum etm3_word {
    ETM3_CR,
    ETM3_TRACE_ID,
    ETM3_CCER,
    ETM3_IDR,
    ETM3_WORDS
};

enum etm4_word {
    ETM4_CONFIGR,
    ETM4_TRACE_ID,
    ETM4_IDR0,
    ETM4_IDR1,
    ETM4_IDR2,
    ETM4_IDR8,
    ETM4_AUTHSTATUS,
    ETM4_WORDS,
    ETM4_TIME_SOURCE = ETM4_WORDS,
    ETE_DEVARCH = ETM4_WORDS,
    ETE_TIME_SOURCE,
    ETE_WORDS = ETE_TIME_SOURCE,
};

#define ETM3_MAGIC UINT64_C(0x3030303030303030)
#define ETM4_MAGIC UINT64_C(0x4040404040404040)
#define ETE_MAGIC UINT64_C(0x5050505050505050)

/* 0 beyond the end: older writers have fewer words. */
static uint64_t word(struct cursor words, size_t index)
{
    cursor_take_array(&words, index, sizeof(uint64_t));
    return cursor_u64(&words);
}

static void set_tsc(struct hardware *hardware, uint64_t shift, uint64_t mult, uint64_t zero)
{
    hardware->tsc = (struct rec_tsc){
        .head = rec_head(REC_TSC, 0, 0), .zero = zero, .mult = (uint32_t)mult, .shift = (uint32_t)shift};
}

void hardware_read_info(struct hardware *hardware, struct cursor body)
{
    hardware->type = (uint32_t)cursor_u64(&body);
    hardware->words = body;
    switch (hardware->type) {
    case AUXTRACE_INTEL_PT:
    case AUXTRACE_INTEL_BTS:
        hardware->format = hardware->type == AUXTRACE_INTEL_PT ? AUX_INTEL_PT : AUX_INTEL_BTS;
        hardware->pmu = (uint32_t)word(body, PT_WORD_PMU);
        hardware->is_snapshot =
            word(body, hardware->format == AUX_INTEL_PT ? PT_WORD_SNAPSHOT : BTS_WORD_SNAPSHOT);
        if (word(body, PT_WORD_HAS_TIME_ZERO))
            set_tsc(hardware, word(body, PT_WORD_TIME_SHIFT), word(body, PT_WORD_TIME_MULT),
                    word(body, PT_WORD_TIME_ZERO));
        break;
    case AUXTRACE_CORESIGHT:
        hardware->format = AUX_CORESIGHT;
        hardware->pmu = (uint32_t)(word(body, ETM_WORD_PMU_AND_CPUS) >> 32);
        hardware->is_snapshot = word(body, ETM_WORD_SNAPSHOT);
        break;
    case AUXTRACE_ARM_SPE: {
        /* The first layout is the PMU and one flag. Later ones start with a version and a size. */
        bool is_first_layout = cursor_left(&body) <= 2 * sizeof(uint64_t);
        hardware->format = AUX_ARM_SPE;
        hardware->pmu = (uint32_t)word(body, is_first_layout ? 0 : 2);
        break;
    }
    default:
        hardware->format = 0;
    }
}

void hardware_read_time_conv(struct hardware *hardware, const uint8_t *record, size_t size)
{
    struct perfdata_time_conv conv = {0};
    memcpy(&conv, record, MIN(size, sizeof conv));
    if (!conv.mult || (size >= sizeof conv && !conv.has_zero))
        return;
    set_tsc(hardware, conv.shift, conv.mult, conv.zero);
    if (conv.is_short) {
        hardware->tsc.cycles = conv.cycles;
        hardware->tsc.mask = conv.mask;
    }
}

void hardware_read_trace_id(struct hardware *hardware, int32_t cpu, struct cursor body)
{
    uint64_t id = cursor_u64(&body);
    if (!(id >> ETM_HW_ID_MAJOR_SHIFT))
        table_put(&hardware->trace_ids, (uint32_t)cpu, 0)->number = (id & ETM_TRACE_ID_MASK) + 1;
}

void hardware_deinit(struct hardware *hardware)
{
    table_deinit(&hardware->trace_ids);
}

uint16_t hardware_event(const struct hardware *hardware, const struct description *description)
{
    VEC_EACH (event, description->events)
        if (event->attr.type == hardware->pmu)
            return (uint16_t)(event - description->events.at);
    return 0;
}

uint64_t hardware_counter(const struct hardware *hardware, uint64_t reference)
{
    /* For CoreSight it is a random number, and for SPE a time of another clock. */
    return hardware->format == AUX_INTEL_PT || hardware->format == AUX_INTEL_BTS ? reference : 0;
}

static void append_pt_info(struct cursor words, const struct perf_event_attr *attr, uint32_t event,
                           struct bytes *into)
{
    const uint64_t config = attr->config, period_bits = word(words, PT_WORD_MTC_PERIOD_BITS);
    const bool lacks_branches = (config & PT_CONFIG_PASS_THROUGH) && !(config & PT_CONFIG_BRANCH);
    struct rec_pt_info info = {
        .head = rec_head(REC_PT_INFO, 0, 0),
        .event = event,
        .flags = (config & word(words, PT_WORD_TSC_BIT) ? PT_HAS_TSC : 0) |
                 (config & word(words, PT_WORD_MTC_BIT) ? PT_HAS_MTC : 0) |
                 (config & word(words, PT_WORD_CYC_BIT) ? PT_HAS_CYC : 0) |
                 (config & word(words, PT_WORD_NORETCOMP_BIT) ? PT_NO_RETURN_COMPRESSION : 0) |
                 (attr->exclude_user ? 0 : PT_TRACES_USER) | (attr->exclude_kernel ? 0 : PT_TRACES_KERNEL) |
                 (lacks_branches ? PT_NO_BRANCHES : 0),
        .mtc_period = period_bits ? (uint32_t)((config & period_bits) >> __builtin_ctzll(period_bits)) : 0,
        .tsc_ctc_numerator = (uint32_t)word(words, PT_WORD_TSC_CTC_NUMERATOR),
        .tsc_ctc_denominator = (uint32_t)word(words, PT_WORD_TSC_CTC_DENOMINATOR),
        .max_nonturbo_ratio = (uint32_t)word(words, PT_WORD_MAX_NONTURBO_RATIO),
    };
    bool has_filter = word(words, PT_WORD_FILTER_SIZE);
    cursor_take_array(&words, PT_WORD_COUNT, sizeof(uint64_t));
    REC_APPEND(into, info, rec_string_part(&info.filter, has_filter ? cursor_string(&words) : ""));
}

static void read_etm3(struct cursor block, struct rec_etm_unit *unit)
{
    unit->config = (uint32_t)word(block, ETM3_CR);
    unit->trace_id = word(block, ETM3_TRACE_ID) & ETM_TRACE_ID_MASK;
    unit->idr0 = (uint32_t)word(block, ETM3_IDR);
    unit->idr1 = (uint32_t)word(block, ETM3_CCER);
    unit->protocol = etm3_protocol(unit->idr0);
}

static void read_etm4(struct cursor block, bool is_ete, struct rec_etm_unit *unit)
{
    unit->protocol = is_ete ? ETM_ETE : ETM_V4;
    unit->config = (uint32_t)word(block, ETM4_CONFIGR);
    unit->trace_id = word(block, ETM4_TRACE_ID) & ETM_TRACE_ID_MASK;
    unit->idr0 = (uint32_t)word(block, ETM4_IDR0);
    unit->idr1 = (uint32_t)word(block, ETM4_IDR1);
    unit->idr2 = (uint32_t)word(block, ETM4_IDR2);
    unit->idr8 = (uint32_t)word(block, ETM4_IDR8);
    unit->authstatus = (uint32_t)word(block, ETM4_AUTHSTATUS);
    unit->devarch = is_ete ? (uint32_t)word(block, ETE_DEVARCH) : 0;
    if (word(block, is_ete ? ETE_TIME_SOURCE : ETM4_TIME_SOURCE) == ETM_TIME_SOURCE_VIRTUAL)
        unit->flags = ETM_TIME_IS_KERNEL;
}

static void append_etm_units(const struct hardware *hardware, struct damage *damage, struct bytes *into)
{
    struct cursor words = hardware->words;
    const bool has_counts = word(words, ETM_WORD_VERSION) != 0;
    uint32_t left = (uint32_t)word(words, ETM_WORD_PMU_AND_CPUS);
    for (cursor_take_array(&words, ETM_HEADER_WORDS, sizeof(uint64_t)); left; left--) {
        struct rec_etm_unit unit = {.head = rec_head(REC_ETM_UNIT, 0, 0)};
        uint64_t magic = cursor_u64(&words);
        unit.head.cpu = (int32_t)cursor_u64(&words);
        uint32_t count = has_counts            ? (uint32_t)cursor_u64(&words)
                         : magic == ETM3_MAGIC ? ETM3_WORDS
                         : magic == ETM4_MAGIC ? ETM4_WORDS
                                               : ETE_WORDS;
        struct cursor block = cursor_part(&words, count * sizeof(uint64_t));
        if (words.overrun) {
            damage_note(damage, "its description of the CoreSight units is cut short");
            return;
        }
        if (magic == ETM3_MAGIC)
            read_etm3(block, &unit);
        else if (magic == ETM4_MAGIC || magic == ETE_MAGIC)
            read_etm4(block, magic == ETE_MAGIC, &unit);
        else
            continue;
        uint64_t given = table_get(&hardware->trace_ids, (uint32_t)unit.head.cpu, 0).number;
        if (given)
            unit.trace_id = (uint8_t)(given - 1);
        REC_APPEND_FIXED(into, unit);
    }
}

void hardware_append(const struct hardware *hardware, const struct description *description,
                     struct bytes *into)
{
    struct rec_tsc tsc = hardware->tsc;
    if (tsc.mult)
        REC_APPEND_FIXED(into, tsc);
    if (hardware->format == AUX_CORESIGHT)
        append_etm_units(hardware, description->damage, into);
    if (hardware->format == AUX_INTEL_PT && description->events.count) {
        uint16_t event = hardware_event(hardware, description);
        append_pt_info(hardware->words, &description->events.at[event].attr, event, into);
    }
}
