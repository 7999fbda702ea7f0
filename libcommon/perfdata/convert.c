/* The converter's events, and the fields that all records have. */
#include "converter.h"

#include "perfdata/format.h"

/* A bit field of perf_event_attr since Linux 6.19, which our headers may lack. */
enum {
    ATTR_FLAGS_OFFSET = offsetof(struct perf_event_attr, read_format) + sizeof(uint64_t),
    ATTR_DEFER_CALLCHAIN_BIT = 38,
};

struct converter *converter_create(uint32_t source)
{
    struct converter *converter = NEW(struct converter);
    converter->source = source;
    return converter;
}

void converter_destroy(struct converter *converter)
{
    if (!converter)
        return;
    VEC_FREE(converter->layouts);
    VEC_FREE(converter->values);
    table_deinit(&converter->deferred_chains);
    table_deinit(&converter->events);
    table_deinit(&converter->counters);
    table_deinit(&converter->build_ids);
    arena_deinit(&converter->arena);
    free(converter);
}

/* Gives a field the next word, if the records have it. */
static uint8_t place(struct field_offsets *offsets, uint64_t is_present)
{
    if (!is_present)
        return 0;
    offsets->size += sizeof(uint64_t);
    return (uint8_t)(offsets->size - sizeof(uint64_t));
}

static struct field_offsets sample_offsets(uint64_t type)
{
    struct field_offsets at = {.size = sizeof(struct perf_event_header)};
    uint8_t identifier = place(&at, type & PERF_SAMPLE_IDENTIFIER);
    at.ip = place(&at, type & PERF_SAMPLE_IP);
    at.tid = place(&at, type & PERF_SAMPLE_TID);
    at.time = place(&at, type & PERF_SAMPLE_TIME);
    at.addr = place(&at, type & PERF_SAMPLE_ADDR);
    uint8_t id = place(&at, type & PERF_SAMPLE_ID);
    place(&at, type & PERF_SAMPLE_STREAM_ID);
    at.cpu = place(&at, type & PERF_SAMPLE_CPU);
    at.period = place(&at, type & PERF_SAMPLE_PERIOD);
    at.id = identifier ? identifier : id;
    return at;
}

static struct field_offsets trailer_offsets(uint64_t type)
{
    struct field_offsets back = {.size = sizeof(uint64_t)};
    uint8_t identifier = place(&back, type & PERF_SAMPLE_IDENTIFIER);
    back.cpu = place(&back, type & PERF_SAMPLE_CPU);
    place(&back, type & PERF_SAMPLE_STREAM_ID);
    uint8_t id = place(&back, type & PERF_SAMPLE_ID);
    back.time = place(&back, type & PERF_SAMPLE_TIME);
    back.tid = place(&back, type & PERF_SAMPLE_TID);
    back.id = identifier ? identifier : id;
    back.size = (uint8_t)(back.size - sizeof(uint64_t));
    return back;
}

static void forget_last_id(struct converter *converter)
{
    converter->last_id = 0;
    converter->last_layout = converter->first;
}

void converter_add_event(struct converter *converter, uint16_t event, const uint8_t *attr, size_t attr_size)
{
    const uint64_t elaborate = PERF_SAMPLE_READ | PERF_SAMPLE_RAW | PERF_SAMPLE_BRANCH_STACK |
                               PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER | PERF_SAMPLE_WEIGHT_TYPE |
                               PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_PHYS_ADDR;
    size_t first = converter->first ? converter->first->event : event;
    VEC_EXTEND(converter->layouts, event + 1U);
    struct layout *layout = &converter->layouts.at[event];
    converter->defined_count += !layout->is_defined;
    *layout = (struct layout){.event = event, .is_defined = true};
    memcpy(&layout->attr, attr, MIN(attr_size, sizeof layout->attr));
    layout->sample = sample_offsets(layout->attr.sample_type);
    layout->trailer = trailer_offsets(layout->attr.sample_id_all ? layout->attr.sample_type : 0);
    layout->defers_chains =
        load_u64((const uint8_t *)&layout->attr + ATTR_FLAGS_OFFSET) >> ATTR_DEFER_CALLCHAIN_BIT & 1;
    layout->is_plain = !(layout->attr.sample_type & elaborate) && !layout->defers_chains;
    converter->first = &converter->layouts.at[first];
    forget_last_id(converter);
}

void converter_add_id(struct converter *converter, uint16_t event, uint64_t id)
{
    table_put(&converter->events, id, 0)->number = event + 1U;
    forget_last_id(converter);
}

const struct layout *converter_look_up(struct converter *converter, uint64_t id)
{
    /* The records that perf makes up have ID 0. */
    uint64_t found = table_get(&converter->events, id, 0).number;
    if (!found || found > converter->layouts.count || !converter->layouts.at[found - 1].is_defined)
        return id ? NULL : converter->first;
    converter->last_id = id;
    return converter->last_layout = &converter->layouts.at[found - 1];
}

static const struct layout *trailer_layout(struct converter *converter, const uint8_t *record, size_t size)
{
    const struct layout *layout = converter->first;
    if (!layout || size < sizeof(struct perf_event_header) + layout->trailer.id)
        return NULL;
    if (converter->defined_count > 1 && layout->trailer.id) {
        const struct layout *own = converter_look_up(converter, load_u64(record + size - layout->trailer.id));
        layout = own ? own : layout;
    }
    return size >= sizeof(struct perf_event_header) + layout->trailer.size ? layout : NULL;
}

/* The offsets count from `base` in `direction`. */
static inline void read_origin(const struct layout *layout, const struct field_offsets *at,
                               const uint8_t *base, ptrdiff_t direction, struct record_origin *origin)
{
    *origin = (struct record_origin){
        .time = at->time ? load_u64(base + direction * at->time) : 0,
        .pid = at->tid ? (int32_t)load_u32(base + direction * at->tid) : ID_NONE,
        .tid = at->tid ? (int32_t)load_u32(base + direction * at->tid + sizeof(uint32_t)) : ID_NONE,
        .cpu = at->cpu ? (int32_t)load_u32(base + direction * at->cpu) : ID_NONE,
        .event = layout->event,
        .is_timed = at->time != 0};
}

bool converter_origin(struct converter *converter, const uint8_t *record, struct record_origin *origin)
{
    struct perf_event_header header = record_header(record);
    const struct layout *layout = NULL;
    if (header.type == PERF_RECORD_SAMPLE) {
        if ((layout = sample_layout(converter, record, header.size)))
            read_origin(layout, &layout->sample, record, 1, origin);
    } else if (header.type < PERFDATA_FIRST_TOOL_TYPE) {
        if ((layout = trailer_layout(converter, record, header.size)))
            read_origin(layout, &layout->trailer, record + header.size, -1, origin);
    }
    if (!layout)
        *origin = (struct record_origin){.pid = ID_NONE, .tid = ID_NONE, .cpu = ID_NONE};
    return layout != NULL;
}

bool converter_convert(struct converter *converter, const uint8_t *record, bool lend, struct bytes *into,
                       struct err *err)
{
    struct perf_event_header header = record_header(record);
    if (LIKELY(header.type == PERF_RECORD_SAMPLE))
        return convert_sample(converter, record, lend, into, err);
    if (header.type > PERF_RECORD_TEXT_POKE)
        return true;

    struct record_origin origin;
    if (converter_origin(converter, record, &origin)) {
        /* Some writers leave the trailer off the records that they make up, so a body may reach into it. */
        struct cursor body = cursor_over(record + sizeof header, header.size - sizeof header);
        size_t before = into->count;
        convert_sideband(converter, header, &body, &origin, into);
        if (!body.overrun)
            return true;
        into->count = before;
    }
    return err_set(err, "a record of type %u is too short", header.type);
}
