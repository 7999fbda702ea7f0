#include "description.h"

#include <elf.h>
#include <time.h>

enum {
    EVENT_TYPE_NAME_SIZE = 64,
};

void description_deinit(struct description *description)
{
    VEC_FREE(description->events);
    VEC_FREE(description->infos);
    VEC_FREE(description->split_record);
    table_deinit(&description->events_by_id);
    table_deinit(&description->tracepoints);
    arena_deinit(&description->arena);
}

const char *description_text(struct description *description, struct cursor text)
{
    size_t size = cursor_left(&text);
    return size ? arena_copy(&description->arena, text.at, strnlen((const char *)text.at, size)) : "";
}

void description_add_info(struct description *description, const char *key, const char *value)
{
    if (*value)
        VEC_PUSH(description->infos,
                 (struct info){key, arena_copy(&description->arena, value, strlen(value))});
}

static void add_id(struct description *description, uint64_t index, uint64_t id)
{
    if (index >= description->events.count)
        return;
    converter_add_id(description->converter, (uint16_t)index, id);
    table_put(&description->events_by_id, id, 0)->number = index + 1;
}

static void add_event(struct description *description, struct cursor attr, struct cursor ids)
{
    size_t index = description->events.count, size = cursor_left(&attr);
    if (index == EVENT_LIMIT || size < PERF_ATTR_SIZE_VER0 || size > UINT16_MAX) {
        damage_note(description->damage, index == EVENT_LIMIT ? "it has more than the limit of 65536 events"
                                                              : "an event's description is malformed");
        return;
    }
    struct described_event event = {.whole_attr = attr};
    memcpy(&event.attr, attr.at, MIN(size, sizeof event.attr));
    VEC_PUSH(description->events, event);
    converter_add_event(description->converter, (uint16_t)index, attr.at, size);
    while (cursor_left(&ids) >= sizeof(uint64_t))
        add_id(description, index, cursor_u64(&ids));
}

void description_name_event(struct description *description, uint64_t id, size_t index, const char *name)
{
    uint64_t found = table_get(&description->events_by_id, id, 0).number;
    if (found)
        index = found - 1;
    if (index < description->events.count && *name)
        description->events.at[index].name = name;
}

/* The way of naming tracepoints before perf described events. */
static void read_event_type(struct description *description, struct cursor *entries)
{
    uint64_t config = cursor_u64(entries);
    size_t size = MIN(cursor_left(entries), EVENT_TYPE_NAME_SIZE);
    const char *name = description_text(description, cursor_part(entries, size));
    union table_value *known = table_put(&description->tracepoints, config, 0);
    if (!known->pointer)
        known->pointer =
            arena_copy(&description->arena, &(struct tracepoint){name, ""}, sizeof(struct tracepoint));
}

static struct perfdata_section read_section(struct cursor *cursor)
{
    uint64_t offset = cursor_u64(cursor);
    return (struct perfdata_section){offset, cursor_u64(cursor)};
}

static void read_features(struct description *description, const struct container *container)
{
    const struct perfdata_header *header = &container->header;
    uint64_t start = header->data.offset + header->data.size;
    struct cursor table =
        container_section(container, (struct perfdata_section){start, container->whole.size - start});
    for (uint32_t feature = 0; feature < PERFDATA_FEATURE_LIMIT; feature++) {
        if (!(header->features[feature / 64] >> feature % 64 & 1))
            continue;
        struct cursor data = container_section(container, read_section(&table));
        if (table.overrun || data.overrun)
            damage_note(description->damage, "it is cut short after its records");
        else
            description_read_feature(description, feature, data);
    }
}

bool description_read_header(struct description *description, const struct container *container,
                             struct err *err)
{
    const struct perfdata_header *header = &container->header;
    struct cursor attrs = container_section(container, header->attrs);
    if (header->attr_size < PERF_ATTR_SIZE_VER0 + sizeof(struct perfdata_section) ||
        cursor_left(&attrs) < header->attr_size)
        return err_set(err, "its list of events is %s", attrs.overrun ? "cut short" : "damaged");
    /* Lists that overlap could name far more IDs than the file has room for. */
    for (size_t room = container->whole.size; cursor_left(&attrs) >= header->attr_size;) {
        struct cursor attr = cursor_part(&attrs, header->attr_size - sizeof(struct perfdata_section));
        struct cursor ids = container_section(container, read_section(&attrs));
        if (ids.overrun || cursor_left(&ids) > room) {
            damage_note(description->damage, "an event's IDs are missing");
            ids = cursor_over(NULL, 0);
        }
        room -= cursor_left(&ids);
        add_event(description, attr, ids);
    }
    for (struct cursor types = container_section(container, header->event_types); cursor_left(&types);)
        read_event_type(description, &types);
    if (container->has_features)
        read_features(description, container);
    return true;
}

static void read_attr_record(struct description *description, struct cursor body)
{
    struct cursor peek = body;
    cursor_u32(&peek);
    uint32_t size = cursor_u32(&peek);
    struct cursor attr = cursor_part(&body, size ? size : PERF_ATTR_SIZE_VER0);
    add_event(description, attr, body);
}

static void read_event_update(struct description *description, struct cursor body)
{
    uint64_t kind = cursor_u64(&body), id = cursor_u64(&body);
    if (kind == PERFDATA_EVENT_UPDATE_NAME)
        description_name_event(description, id, SIZE_MAX, description_text(description, body));
}

static void read_simpleperf_ids(struct description *description, struct cursor body)
{
    for (uint64_t left = cursor_u64(&body); left && cursor_left(&body); left--) {
        uint64_t index = cursor_u64(&body);
        add_id(description, index, cursor_u64(&body));
    }
}

/* The size comes first, and the data fills the end of the record or follows it. */
static void read_tracing_record(struct description *description, struct cursor body, size_t record_size)
{
    uint32_t size = cursor_u32(&body);
    if (record_size == sizeof(struct perf_event_header) + sizeof(uint64_t))
        cursor_u32(&body);
    description_read_tracing_data(description, cursor_part(&body, size));
}

static void finish_split_record(struct description *description)
{
    struct cursor whole = cursor_over(description->split_record.at, description->split_record.count);
    uint32_t type = cursor_u32(&whole);
    cursor_u32(&whole);
    if (type == SIMPLEPERF_TRACING_DATA || type == PERFDATA_TRACING_DATA)
        read_tracing_record(description, whole, description->split_record.count);
    description->split_record.count = 0;
}

void description_read_record(struct description *description, const uint8_t *record, size_t extent)
{
    struct perf_event_header header;
    memcpy(&header, record, sizeof header);
    struct cursor body = cursor_over(record + sizeof header, extent - sizeof header);
    switch (header.type) {
    case PERFDATA_ATTR:
        read_attr_record(description, body);
        break;
    case PERFDATA_EVENT_TYPE:
        read_event_type(description, &body);
        break;
    case PERFDATA_TRACING_DATA:
    case SIMPLEPERF_TRACING_DATA:
        read_tracing_record(description, body, header.size);
        break;
    case PERFDATA_BUILD_ID:
        description_read_build_id(description, cursor_over(record, extent));
        break;
    case PERFDATA_EVENT_UPDATE:
        read_event_update(description, body);
        break;
    case PERFDATA_FEATURE: {
        uint64_t feature = cursor_u64(&body);
        description_read_feature(description, feature, body);
        break;
    }
    case SIMPLEPERF_EVENT_ID:
        read_simpleperf_ids(description, body);
        break;
    case SIMPLEPERF_SPLIT:
        bytes_append(&description->split_record, body.at, cursor_left(&body));
        break;
    case SIMPLEPERF_SPLIT_END:
        finish_split_record(description);
        break;
    default:
        break;
    }
}

/* By the start of `uname -m`; the first match counts. */
static const struct {
    const char *start;
    uint16_t machine;
    uint8_t word_size;
} machines[] = {
    {"x86_64", EM_X86_64, 8}, {"amd64", EM_X86_64, 8}, {"x86", EM_386, 4},       {"i386", EM_386, 4},
    {"i486", EM_386, 4},      {"i586", EM_386, 4},     {"i686", EM_386, 4},      {"aarch64", EM_AARCH64, 8},
    {"arm64", EM_AARCH64, 8}, {"arm", EM_ARM, 4},      {"riscv64", EM_RISCV, 8}, {"riscv", EM_RISCV, 4},
    {"ppc64", EM_PPC64, 8},   {"mips64", EM_MIPS, 8},  {"mips", EM_MIPS, 4},
};

const char *perfdata_arch_name(const struct rec_header *header)
{
    for (size_t i = 0; i < COUNT_OF(machines); i++)
        if (machines[i].machine == header->machine && machines[i].word_size == header->word_size)
            return machines[i].start;
    return "";
}

void description_fill_header(const struct description *description, struct rec_header *header)
{
    for (size_t i = 0; description->arch && i < COUNT_OF(machines); i++) {
        if (strncmp(description->arch, machines[i].start, strlen(machines[i].start)) == 0) {
            header->machine = machines[i].machine;
            header->word_size = machines[i].word_size;
            break;
        }
    }
    if (description->events.count && description->events.at->attr.use_clockid)
        header->clock = description->events.at->attr.clockid == CLOCK_MONOTONIC ? STREAM_CLOCK_MONOTONIC
                                                                                : STREAM_CLOCK_OTHER;
}

static enum event_kind kind_of(const struct perf_event_attr *attr, const uint32_t *trace_pmu)
{
    if (trace_pmu && attr->type == *trace_pmu)
        return EVENT_TRACE;
    if (attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_DUMMY)
        return EVENT_SIDEBAND;
    return attr->type == PERF_TYPE_TRACEPOINT ? EVENT_TRACEPOINT : EVENT_SAMPLED;
}

void description_append(const struct description *description, const uint32_t *trace_pmu, struct bytes *into)
{
    VEC_EACH (entry, description->infos) {
        struct rec_info info = {.head = rec_head(REC_INFO, 0, 0)};
        REC_APPEND(into, info, rec_string_part(&info.key, entry->key),
                   rec_string_part(&info.value, entry->value));
    }
    VEC_EACH (entry, description->events) {
        struct rec_event event = {.head = rec_head(REC_EVENT, 0, 0),
                                  .event = (uint32_t)(entry - description->events.at),
                                  .kind = kind_of(&entry->attr, trace_pmu)};
        const struct tracepoint *tracepoint =
            event.kind == EVENT_TRACEPOINT
                ? table_get(&description->tracepoints, entry->attr.config, 0).pointer
                : NULL;
        char *made_up = attr_name(&entry->attr);
        const char *name = entry->name ? entry->name : tracepoint ? tracepoint->name : made_up;
        REC_APPEND(into, event, rec_string_part(&event.name, name),
                   {&event.attr, entry->whole_attr.at, cursor_left(&entry->whole_attr)},
                   rec_string_part(&event.format, tracepoint ? tracepoint->format : ""));
        free(made_up);
    }
}
