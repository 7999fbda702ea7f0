/* PERF_RECORD_SAMPLE. The order of its fields is in perf_event_open(2). */
#include "converter.h"

enum {
    BRANCH_SAMPLE_COUNTERS = 1 << 19, /* PERF_SAMPLE_BRANCH_COUNTERS, since Linux 6.8 */
    SAMPLE_PART_COUNT = 6,
};

/* What the counter `id` gained since it was last read. An inherited counter is read per thread. */
static uint64_t counter_gain(struct converter *converter, const struct layout *layout,
                             const struct rec_sample *sample, uint64_t id, uint64_t value)
{
    uint64_t thread = layout->attr.inherit ? (uint32_t)sample->head.tid : 0;
    union table_value *last = table_put(&converter->counters, id, thread);
    uint64_t before = last->number ? last->number - 1 : 0;
    last->number = MAX(value + 1, 1);
    return value >= before ? value - before : value;
}

static void read_counters(struct converter *converter, const struct layout *layout, struct cursor *cursor,
                          struct rec_sample *sample)
{
    const uint64_t format = layout->attr.read_format;
    const uint64_t times = format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING);
    const bool is_group = format & PERF_FORMAT_GROUP;
    /* A group starts with its size, a lone counter with its value. */
    uint64_t first = cursor_u64(cursor);
    cursor_take_array(cursor, (uint64_t)__builtin_popcountll(times), sizeof(uint64_t));
    for (uint64_t left = is_group ? first : 1; left && !cursor->overrun; left--) {
        uint64_t value = is_group ? cursor_u64(cursor) : first;
        uint64_t id = format & PERF_FORMAT_ID ? cursor_u64(cursor) : 0;
        if (format & PERF_FORMAT_LOST)
            cursor_u64(cursor);
        const struct layout *counted = id ? converter_look_up(converter, id) : NULL;
        if (!counted)
            continue;
        uint64_t gain = counter_gain(converter, layout, sample, id, value);
        if (counted == layout)
            sample->period = gain;
        else if (gain)
            VEC_PUSH(converter->values, (struct sample_value){VALUE_COUNTER, counted->event, gain});
    }
}

static struct rec_part take_part(struct cursor *cursor, struct span *span, uint64_t count, size_t size)
{
    const uint8_t *data = cursor_take_array(cursor, count, size);
    return (struct rec_part){span, data, data ? count * size : 0};
}

static struct rec_part read_branches(const struct layout *layout, struct cursor *cursor,
                                     struct rec_sample *sample)
{
    const uint64_t type = layout->attr.branch_sample_type;
    uint64_t count = cursor_u64(cursor);
    if (type & PERF_SAMPLE_BRANCH_HW_INDEX)
        cursor_u64(cursor);
    struct rec_part part = take_part(cursor, &sample->branches, count, sizeof(struct branch_entry));
    if (type & BRANCH_SAMPLE_COUNTERS)
        cursor_take_array(cursor, count, sizeof(uint64_t));
    if (type & PERF_SAMPLE_BRANCH_CALL_STACK)
        sample->flags |= SAMPLE_BRANCH_CALL_STACK;
    return part;
}

static struct rec_part read_regs(struct converter *converter, const struct layout *layout,
                                 struct cursor *cursor, struct rec_sample *sample)
{
    const uint64_t mask = layout->attr.sample_regs_user, abi = cursor_u64(cursor);
    converter->regs.count = 0;
    if (abi != PERF_SAMPLE_REGS_ABI_NONE) {
        struct rec_part regs = take_part(cursor, NULL, (uint64_t)__builtin_popcountll(mask), sizeof mask);
        bytes_append(&converter->regs, &mask, sizeof mask);
        bytes_append(&converter->regs, regs.data, regs.size);
    }
    if (abi == PERF_SAMPLE_REGS_ABI_32)
        sample->flags |= SAMPLE_REGS_32;
    return (struct rec_part){&sample->regs, converter->regs.at, converter->regs.count};
}

static struct rec_part read_stack(struct cursor *cursor, struct rec_sample *sample)
{
    struct rec_part part = take_part(cursor, &sample->stack, cursor_u64(cursor), 1);
    uint64_t filled = part.size ? cursor_u64(cursor) : 0;
    part.size = MIN(part.size, filled);
    return part;
}

static void add_value(struct converter *converter, enum value_kind kind, uint64_t value)
{
    VEC_PUSH(converter->values, (struct sample_value){.kind = kind, .value = value});
}

/* The numbers after the stack copy. */
static void read_values(struct converter *converter, const struct layout *layout, struct cursor *cursor)
{
    const uint64_t type = layout->attr.sample_type;
    if (type & PERF_SAMPLE_WEIGHT_TYPE) {
        uint64_t weight = cursor_u64(cursor);
        add_value(converter, VALUE_WEIGHT, type & PERF_SAMPLE_WEIGHT_STRUCT ? (uint32_t)weight : weight);
    }
    if (type & PERF_SAMPLE_DATA_SRC)
        add_value(converter, VALUE_DATA_SOURCE, cursor_u64(cursor));
    if (!(type & PERF_SAMPLE_PHYS_ADDR))
        return;
    if (type & PERF_SAMPLE_TRANSACTION)
        cursor_u64(cursor);
    if ((type & PERF_SAMPLE_REGS_INTR) && cursor_u64(cursor) != PERF_SAMPLE_REGS_ABI_NONE)
        cursor_take_array(cursor, (uint64_t)__builtin_popcountll(layout->attr.sample_regs_intr),
                          sizeof(uint64_t));
    add_value(converter, VALUE_PHYSICAL_ADDRESS, cursor_u64(cursor));
}

static bool append_elaborate(struct converter *converter, const struct layout *layout, struct cursor *cursor,
                             struct rec_sample sample, bool lend, struct bytes *into)
{
    const uint64_t type = layout->attr.sample_type;
    struct rec_part parts[SAMPLE_PART_COUNT];
    size_t count = 0;
    struct rec_part stack = {0};
    converter->values.count = 0;
    if (type & PERF_SAMPLE_READ)
        read_counters(converter, layout, cursor, &sample);
    if (type & PERF_SAMPLE_CALLCHAIN)
        parts[count++] = take_part(cursor, &sample.chain, cursor_u64(cursor), sizeof(uint64_t));
    if (type & PERF_SAMPLE_RAW)
        parts[count++] = take_part(cursor, &sample.raw, cursor_u32(cursor), 1);
    if (type & PERF_SAMPLE_BRANCH_STACK)
        parts[count++] = read_branches(layout, cursor, &sample);
    if (type & PERF_SAMPLE_REGS_USER)
        parts[count++] = read_regs(converter, layout, cursor, &sample);
    if (type & PERF_SAMPLE_STACK_USER)
        stack = read_stack(cursor, &sample);
    read_values(converter, layout, cursor);
    if (cursor->overrun)
        return false;

    if (converter->values.count)
        parts[count++] = (struct rec_part){&sample.values, converter->values.at,
                                           converter->values.count * sizeof *converter->values.at};
    if (stack.size) {
        parts[count++] = stack;
        sample.head.flags |= lend ? REC_BORROWED : 0;
    }
    rec_append(into, &sample.head, sizeof sample, parts, count);
    return true;
}

static inline void read_fixed(const struct converter *converter, const struct layout *layout,
                              const uint8_t *record, struct rec_sample *sample)
{
    const struct field_offsets at = layout->sample;
    uint8_t mode = record_header(record).misc & PERF_RECORD_MISC_CPUMODE_MASK;
    sample->head = (struct rec){
        .type = REC_SAMPLE,
        .time = at.time ? load_u64(record + at.time) : 0,
        .pid = at.tid ? (int32_t)load_u32(record + at.tid) : ID_NONE,
        .tid = at.tid ? (int32_t)load_u32(record + at.tid + sizeof(uint32_t)) : ID_NONE,
        .cpu = at.cpu ? (int32_t)load_u32(record + at.cpu) : ID_NONE,
        .source = converter->source,
    };
    sample->event = layout->event;
    sample->mode = mode <= MODE_GUEST_USER ? mode : MODE_UNKNOWN;
    sample->flags = at.addr ? SAMPLE_HAS_ADDR : 0;
    sample->branch = 0;
    sample->ip = at.ip ? load_u64(record + at.ip) : 0;
    sample->addr = at.addr ? load_u64(record + at.addr) : 0;
    sample->period = at.period ? load_u64(record + at.period) : layout->attr.sample_period;
    sample->chain = sample->branches = sample->raw = (struct span){0};
    sample->values = sample->regs = sample->stack = (struct span){0};
}

/* The common case, built in place. */
static inline bool append_plain(const struct converter *converter, const struct layout *layout,
                                const uint8_t *record, struct cursor *cursor, struct bytes *into)
{
    uint64_t depth = layout->attr.sample_type & PERF_SAMPLE_CALLCHAIN ? cursor_u64(cursor) : 0;
    if (UNLIKELY(cursor->overrun || depth > cursor_left(cursor) / sizeof(uint64_t)))
        return false;
    uint32_t chain_size = (uint32_t)(depth * sizeof(uint64_t));
    struct rec_sample *sample = (struct rec_sample *)bytes_add(into, sizeof *sample + chain_size);
    read_fixed(converter, layout, record, sample);
    sample->head.size = (uint32_t)sizeof *sample + chain_size;
    sample->chain = (struct span){sizeof *sample, chain_size};
    memcpy(sample + 1, cursor->at, chain_size);
    return true;
}

bool convert_sample(struct converter *converter, const uint8_t *record, bool lend, struct bytes *into,
                    struct err *err)
{
    const size_t size = record_header(record).size;
    const struct layout *layout = sample_layout(converter, record, size);
    if (UNLIKELY(!layout))
        return err_set(err, "a sample is too short, or belongs to no known event");
    struct cursor cursor = {.at = record + layout->sample.size, .end = record + size};
    bool is_whole;
    if (layout->is_plain) {
        is_whole = append_plain(converter, layout, record, &cursor, into);
    } else {
        struct rec_sample sample;
        struct cursor rest = cursor; /* a copy, so that the plain case keeps its own in registers */
        read_fixed(converter, layout, record, &sample);
        is_whole = append_elaborate(converter, layout, &rest, sample, lend, into);
    }
    return is_whole || err_set(err, "a sample is shorter than its fields");
}
