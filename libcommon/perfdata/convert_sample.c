/* PERF_RECORD_SAMPLE. The order of its fields is in perf_event_open(2). */
#include "converter.h"

enum {
    BRANCH_SAMPLE_COUNTERS = 1 << 19, /* PERF_SAMPLE_BRANCH_COUNTERS, since Linux 6.8 */
    VALUES_AFTER_STACK = 3,
};

#define CONTEXT_USER_DEFERRED ((uint64_t)-640) /* since Linux 6.19 */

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
        if (!counted || cursor->overrun)
            continue;
        uint64_t gain = counter_gain(converter, layout, sample, id, value);
        if (counted == layout)
            sample->period = gain;
        else if (gain)
            VEC_PUSH(converter->values, (struct sample_value){VALUE_COUNTER, counted->event, gain});
    }
}

/* Adds bytes to `part`, which is the sample's last. The caller has made room. */
static inline void extend_part(struct rec_sample *sample, struct span *part, const void *data, size_t size)
{
    if (!part->size)
        part->offset = sample->head.size;
    if (!data || !size)
        return;
    uint8_t *start = (uint8_t *)sample + part->offset;
    memset(start + align8(part->size + size) - sizeof(uint64_t), 0, sizeof(uint64_t));
    memcpy(start + part->size, data, size);
    part->size += (uint32_t)size;
    sample->head.size = part->offset + (uint32_t)align8(part->size);
}

static inline void take_part(struct cursor *cursor, struct rec_sample *sample, struct span *part,
                             uint64_t count, size_t size)
{
    extend_part(sample, part, cursor_take_array(cursor, count, size), count * size);
}

void converter_skip_chains(struct converter *converter)
{
    converter->skips_chains = true;
}

static inline void read_chain(const struct converter *converter, struct cursor *cursor,
                              struct rec_sample *sample)
{
    const uint64_t count = cursor_u64(cursor);
    const void *chain = cursor_take_array(cursor, count, sizeof(uint64_t));
    if (!converter->skips_chains)
        extend_part(sample, &sample->chain, chain, count * sizeof(uint64_t));
}

void converter_add_deferred_chain(struct converter *converter, const uint8_t *record)
{
    struct cursor body = cursor_over(record, record_header(record).size);
    cursor_take(&body, sizeof(struct perf_event_header));
    const uint64_t cookie = cursor_u64(&body);
    const uint8_t *chain = body.at;
    cursor_take_array(&body, cursor_u64(&body), sizeof(uint64_t));
    if (!body.overrun)
        table_put(&converter->deferred_chains, cookie, 0)->number = (uintptr_t)chain;
}

/* A chain may end with a marker and a cookie, which stand for user frames that another record has. */
static void complete_chain(const struct converter *converter, struct rec_sample *sample)
{
    uint64_t *end = (uint64_t *)((uint8_t *)sample + sample->head.size);
    if (sample->chain.size < 2 * sizeof *end || end[-2] != CONTEXT_USER_DEFERRED)
        return;
    const uint8_t *chain =
        (const uint8_t *)(uintptr_t)table_get(&converter->deferred_chains, end[-1], 0).number;
    end[-2] = (uint64_t)PERF_CONTEXT_USER;
    sample->chain.size -= (uint32_t)sizeof *end;
    sample->head.size -= (uint32_t)sizeof *end;
    if (chain)
        extend_part(sample, &sample->chain, chain + sizeof *end, load_u64(chain) * sizeof *end);
    else
        sample->flags |= SAMPLE_CHAIN_CUT;
}

static void read_branches(const struct layout *layout, struct cursor *cursor, struct rec_sample *sample)
{
    const uint64_t type = layout->attr.branch_sample_type;
    uint64_t count = cursor_u64(cursor);
    if (type & PERF_SAMPLE_BRANCH_HW_INDEX)
        cursor_u64(cursor);
    take_part(cursor, sample, &sample->branches, count, sizeof(struct branch_entry));
    if (type & BRANCH_SAMPLE_COUNTERS)
        cursor_take_array(cursor, count, sizeof(uint64_t));
    if (type & PERF_SAMPLE_BRANCH_CALL_STACK)
        sample->flags |= SAMPLE_BRANCH_CALL_STACK;
}

static void read_regs(const struct layout *layout, struct cursor *cursor, struct rec_sample *sample)
{
    const uint64_t mask = layout->attr.sample_regs_user, abi = cursor_u64(cursor);
    if (abi == PERF_SAMPLE_REGS_ABI_NONE)
        return;
    extend_part(sample, &sample->regs, &mask, sizeof mask);
    take_part(cursor, sample, &sample->regs, (uint64_t)__builtin_popcountll(mask), sizeof mask);
    if (abi == PERF_SAMPLE_REGS_ABI_32)
        sample->flags |= SAMPLE_REGS_32;
}

/* The part of the copy that the kernel filled. */
static struct cursor read_stack(struct cursor *cursor)
{
    struct cursor copy = cursor_part(cursor, cursor_u64(cursor));
    uint64_t filled = cursor_left(&copy) ? cursor_u64(cursor) : 0;
    return cursor_part(&copy, MIN(cursor_left(&copy), filled));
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

static void add_stack(struct rec_sample *sample, struct cursor stack, bool lend)
{
    if (!lend) {
        extend_part(sample, &sample->stack, stack.at, cursor_left(&stack));
        return;
    }
    extend_part(sample, &sample->stack, &stack.at, sizeof stack.at);
    sample->stack.size = (uint32_t)cursor_left(&stack);
    sample->head.flags |= REC_BORROWED;
}

/* All that may follow the fixed fields. */
static void read_parts(struct converter *converter, const struct layout *layout, struct cursor *cursor,
                       bool lend, struct rec_sample *sample)
{
    const uint64_t type = layout->attr.sample_type;
    struct cursor stack = {0};
    converter->values.count = 0;
    if (type & PERF_SAMPLE_READ)
        read_counters(converter, layout, cursor, sample);
    if (type & PERF_SAMPLE_CALLCHAIN)
        read_chain(converter, cursor, sample);
    if (layout->defers_chains)
        complete_chain(converter, sample);
    if (type & PERF_SAMPLE_RAW)
        take_part(cursor, sample, &sample->raw, cursor_u32(cursor), 1);
    if (type & PERF_SAMPLE_BRANCH_STACK)
        read_branches(layout, cursor, sample);
    if (type & PERF_SAMPLE_REGS_USER)
        read_regs(layout, cursor, sample);
    if (type & PERF_SAMPLE_STACK_USER)
        stack = read_stack(cursor);
    read_values(converter, layout, cursor);
    extend_part(sample, &sample->values, converter->values.at,
                converter->values.count * sizeof *converter->values.at);
    if (cursor_left(&stack))
        add_stack(sample, stack, lend);
}

static inline void read_fixed(const struct converter *converter, const struct layout *layout,
                              const uint8_t *record, struct rec_sample *sample)
{
    const struct field_offsets at = layout->sample;
    uint8_t mode = record_header(record).misc & PERF_RECORD_MISC_CPUMODE_MASK;
    sample->head = (struct rec){
        .type = REC_SAMPLE,
        .size = sizeof *sample,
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

bool convert_sample(struct converter *converter, const uint8_t *record, bool lend, struct bytes *into,
                    struct err *err)
{
    const size_t size = record_header(record).size;
    const struct layout *layout = sample_layout(converter, record, size);
    if (UNLIKELY(!layout))
        return err_set(err, "a sample is too short, or belongs to no known event");
    /* It is built in place. No part but the last values and a deferred chain is larger than its source. */
    VEC_RESERVE(*into, sizeof(struct rec_sample) + size + VALUES_AFTER_STACK * sizeof(struct sample_value) +
                           (layout->defers_chains ? UINT16_MAX : 0));
    struct rec_sample *sample = (struct rec_sample *)(into->at + into->count);
    struct cursor cursor = {.at = record + layout->sample.size, .end = record + size};
    read_fixed(converter, layout, record, sample);
    if (!layout->is_plain)
        read_parts(converter, layout, &cursor, lend, sample);
    else if (layout->attr.sample_type & PERF_SAMPLE_CALLCHAIN)
        read_chain(converter, &cursor, sample);
    if (UNLIKELY(cursor.overrun))
        return err_set(err, "a sample is shorter than its fields");
    into->count += sample->head.size;
    return true;
}
