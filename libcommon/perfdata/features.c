/* The optional sections of a perf.data. One that cannot be parsed says nothing. */
#include "description.h"

#include <inttypes.h>

enum {
    TEXT_LIMIT = 1024 * 1024, /* of a command line or a tracepoint's format */
    MD5_SIZE = 16,
    FAST_ID_SIZE = 8, /* lld's default */
};

static const char *read_string(struct description *description, struct cursor *data)
{
    struct cursor text = cursor_part(data, cursor_u32(data));
    return description_text(description, cursor_part(&text, MIN(cursor_left(&text), TEXT_LIMIT)));
}

static void read_command(struct description *description, struct cursor data)
{
    struct bytes line = {0};
    for (uint32_t left = cursor_u32(&data); left && cursor_left(&data) && line.count < TEXT_LIMIT; left--) {
        const char *word = read_string(description, &data);
        bytes_append(&line, word, strlen(word));
        VEC_PUSH(line, ' ');
    }
    if (line.count) {
        VEC_LAST(line) = 0;
        description_add_info(description, INFO_COMMAND, (const char *)line.at);
    }
    VEC_FREE(line);
}

static void read_event_names(struct description *description, struct cursor data)
{
    uint32_t count = cursor_u32(&data), attr_size = cursor_u32(&data);
    for (uint32_t index = 0; index < count && cursor_left(&data); index++) {
        cursor_take(&data, attr_size);
        uint32_t id_count = cursor_u32(&data);
        const char *name = read_string(description, &data);
        struct cursor ids = cursor_part(&data, id_count * sizeof(uint64_t));
        description_name_event(description, cursor_u64(&ids), index, name);
    }
}

/* Pairs of strings. One value has a line "NAME,TYPE,CONFIG" for each event. */
static void read_simpleperf_meta_info(struct description *description, struct cursor data)
{
    while (cursor_left(&data)) {
        const char *key = cursor_string(&data), *value = cursor_string(&data);
        for (size_t index = 0; strcmp(key, "event_type_info") == 0 && *value; index++) {
            struct cursor name = cursor_over(value, strcspn(value, ",\n"));
            description_name_event(description, 0, index, description_text(description, name));
            value = strchrnul(value, '\n');
            value += *value != 0;
        }
    }
}

static void read_clock_data(struct description *description, struct cursor data)
{
    cursor_u64(&data); /* the version and the clock, which the events name too */
    uint64_t wall = cursor_u64(&data), time = cursor_u64(&data);
    char *text = mem_format("%" PRId64, (int64_t)(wall - time));
    if (!data.overrun)
        description_add_info(description, INFO_REALTIME_OFFSET, text);
    free(text);
}

/* Before perf stored the size, it filled shorter IDs with zeros. */
static size_t padded_id_size(const uint8_t *id)
{
    size_t size = BUILD_ID_MAX;
    while (size && !id[size - 1])
        size--;
    return !size ? 0 : size <= FAST_ID_SIZE ? FAST_ID_SIZE : size <= MD5_SIZE ? MD5_SIZE : BUILD_ID_MAX;
}

void description_read_build_id(struct description *description, struct cursor record)
{
    struct perfdata_build_id entry;
    const uint8_t *fixed = cursor_take(&record, sizeof entry);
    if (!fixed)
        return;
    memcpy(&entry, fixed, sizeof entry);
    uint32_t mode = entry.header.misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
        return;
    const char *name = cursor_string(&record);
    /* Where perf found a vmlinux, the kernel's entry has that file's name. */
    if (mode == PERF_RECORD_MISC_KERNEL && *name != '[' && strstr(name, "vmlinu") && !strstr(name, ".ko"))
        name = PERFDATA_KERNEL_NAME;
    size_t size = entry.header.misc & PERFDATA_MISC_BUILD_ID_SIZE ? entry.size : padded_id_size(entry.id);
    converter_add_build_id(description->converter, name, entry.id, size);
}

static void read_build_ids(struct description *description, struct cursor data)
{
    for (struct perf_event_header header; cursor_left(&data) >= sizeof header;) {
        memcpy(&header, data.at, sizeof header);
        description_read_build_id(description, cursor_part(&data, MAX(header.size, sizeof header)));
    }
}

/* Each file starts with the lines "name: NAME" and "ID: NUMBER". */
static void read_formats(struct description *description, struct cursor *data, const char *system)
{
    for (uint32_t left = cursor_u32(data); left && cursor_left(data); left--) {
        struct cursor file = cursor_part(data, cursor_u64(data));
        if (cursor_left(&file) > TEXT_LIMIT)
            continue;
        const char *format = description_text(description, file), *id = strstr(format, "\nID:");
        if (!id || strncmp(format, "name: ", strlen("name: ")) != 0)
            continue;
        const char *event = format + strlen("name: ");
        char *name = mem_format("%.255s:%.*s", system, (int)strcspn(event, "\n"), event);
        struct tracepoint *tracepoint = ARENA_NEW(&description->arena, struct tracepoint);
        *tracepoint = (struct tracepoint){arena_copy(&description->arena, name, strlen(name)), format};
        table_put(&description->tracepoints, strtoull(id + strlen("\nID:"), NULL, 10), 0)->pointer =
            tracepoint;
        free(name);
    }
}

/* The start of a trace.dat: see trace-cmd.dat.v6(5). */
void description_read_tracing_data(struct description *description, struct cursor data)
{
    const uint8_t *magic = cursor_take(&data, strlen(PERFDATA_TRACING_MAGIC));
    if (!magic || memcmp(magic, PERFDATA_TRACING_MAGIC, strlen(PERFDATA_TRACING_MAGIC)) != 0)
        return;
    cursor_string(&data);                             /* the version */
    cursor_u16(&data);                                /* byte order and word size */
    cursor_u32(&data);                                /* page size */
    for (uint32_t header = 0; header < 2; header++) { /* header_page and header_event */
        cursor_string(&data);
        cursor_take(&data, cursor_u64(&data));
    }
    read_formats(description, &data, "ftrace");
    for (uint32_t left = cursor_u32(&data); left && cursor_left(&data); left--)
        read_formats(description, &data, cursor_string(&data));
}

void description_read_feature(struct description *description, uint64_t feature, struct cursor data)
{
    static const char *const info_keys[] = {[FEATURE_HOSTNAME] = INFO_HOSTNAME,
                                            [FEATURE_OS_RELEASE] = INFO_KERNEL,
                                            [FEATURE_CPU_NAME] = INFO_CPU,
                                            [FEATURE_CPUID] = INFO_CPUID};
    switch (feature) {
    case FEATURE_TRACING_DATA:
        description_read_tracing_data(description, data);
        break;
    case FEATURE_BUILD_ID:
        read_build_ids(description, data);
        break;
    case FEATURE_ARCH:
        description->arch = read_string(description, &data);
        break;
    case FEATURE_COMMAND:
        read_command(description, data);
        break;
    case FEATURE_EVENT_DESC:
        read_event_names(description, data);
        break;
    case FEATURE_CLOCK_DATA:
        read_clock_data(description, data);
        break;
    case FEATURE_SIMPLEPERF_META_INFO:
        read_simpleperf_meta_info(description, data);
        break;
    default:
        if (feature < COUNT_OF(info_keys) && info_keys[feature])
            description_add_info(description, info_keys[feature], read_string(description, &data));
    }
}
