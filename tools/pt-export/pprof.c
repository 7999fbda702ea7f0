/* A gzipped perftools.profiles.Profile message. The field numbers are those of pprof's profile.proto. */
#include "binaries.h"
#include "stacks.h"

#include <inttypes.h>
#include <zlib.h>

enum field {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING_TABLE = 6,
    PROFILE_TIME_NANOS = 9,
    PROFILE_DURATION_NANOS = 10,
    PROFILE_PERIOD_TYPE = 11,
    PROFILE_DEFAULT_SAMPLE_TYPE = 14,
    VALUE_TYPE_TYPE = 1,
    VALUE_TYPE_UNIT = 2,
    SAMPLE_LOCATION_ID = 1,
    SAMPLE_VALUE = 2,
    SAMPLE_LABEL = 3,
    LABEL_KEY = 1,
    LABEL_STR = 2,
    LABEL_NUM = 3,
    MAPPING_ID = 1,
    MAPPING_FILENAME = 5,
    MAPPING_BUILD_ID = 6,
    MAPPING_HAS_FUNCTIONS = 7,
    MAPPING_HAS_INLINE_FRAMES = 10,
    LOCATION_ID = 1,
    LOCATION_MAPPING_ID = 2,
    LOCATION_LINE = 4,
    LINE_FUNCTION_ID = 1,
    FUNCTION_ID = 1,
    FUNCTION_NAME = 2,
};

enum {
    WIRE_VARINT = 0,
    WIRE_BYTES = 2,
    GZIP_WINDOW_BITS = 15 + 16,
    ZLIB_MEMORY_LEVEL = 8,
    COMPRESSION_STEP = 64 * 1024,
    EVENT_COUNT_LIMIT = 1024, /* each stack has a value for every event */
};

/* A function, or an inlined function with all that it is inlined in. Its ID is its index plus one. */
struct location {
    uint32_t label;
    uint32_t outer; /* the location that it is inlined in, or 0 */
    uint32_t mapping;
};

/* One for each node on the way from the top to the one at hand. */
struct level {
    uint32_t location; /* 0 if it is no code */
    bool is_inlined;
};

struct pprof {
    struct exporter *exporter;
    struct stacks stacks;
    z_stream zlib;
    struct bytes pending, message, part;
    struct bytes thread_labels; /* the encoded fields that the samples of the current root end with */
    struct interner locations;
    struct interner mappings; /* short names */
    VEC(struct level) levels;
    uint32_t event_index;
    bool counts_samples; /* the first value is the number of samples */
};

static void put_varint(struct bytes *into, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        VEC_PUSH(*into, (uint8_t)(value | 0x80));
    VEC_PUSH(*into, (uint8_t)value);
}

static void put_number(struct bytes *into, enum field field, uint64_t value)
{
    put_varint(into, field << 3 | WIRE_VARINT);
    put_varint(into, value);
}

static void put_bytes(struct bytes *into, enum field field, const void *data, size_t size)
{
    put_varint(into, field << 3 | WIRE_BYTES);
    put_varint(into, size);
    bytes_append(into, data, size);
}

/* Uses up `inner`. */
static void put_nested(struct bytes *into, enum field field, struct bytes *inner)
{
    put_bytes(into, field, inner->at, inner->count);
    inner->count = 0;
}

static void compress_pending(struct pprof *pprof, bool is_last)
{
    struct out *out = &pprof->exporter->out;
    pprof->zlib.next_in = pprof->pending.at;
    pprof->zlib.avail_in = (uInt)pprof->pending.count;
    do {
        pprof->zlib.next_out = (Bytef *)out_reserve(out, COMPRESSION_STEP);
        pprof->zlib.avail_out = COMPRESSION_STEP;
        deflate(&pprof->zlib, is_last ? Z_FINISH : Z_NO_FLUSH);
        out->buffer.count += COMPRESSION_STEP - pprof->zlib.avail_out;
    } while (!pprof->zlib.avail_out);
    pprof->pending.count = 0;
}

/* Makes `message` a field of the profile. */
static void finish_message(struct pprof *pprof, enum field field)
{
    put_nested(&pprof->pending, field, &pprof->message);
    if (pprof->pending.count >= COMPRESSION_STEP)
        compress_pending(pprof, false);
}

/* String 0 is the empty one, and the labels follow. */
static uint64_t string_of(struct pprof *pprof, const char *text)
{
    return stacks_text(&pprof->stacks, text) + UINT64_C(1);
}

static void put_value_type(struct pprof *pprof, enum field field, const char *type, const char *unit)
{
    put_number(&pprof->message, VALUE_TYPE_TYPE, string_of(pprof, type));
    put_number(&pprof->message, VALUE_TYPE_UNIT,
               string_of(pprof, strcmp(unit, "nanoseconds") == 0 ? unit : "count"));
    finish_message(pprof, field);
}

static void put_types(struct pprof *pprof)
{
    const struct calltree_nodes nodes = pprof->stacks.nodes;
    for (size_t i = 0; i < nodes.count && pprof->stacks.event_count == 1; i++)
        pprof->counts_samples |= nodes.at[i].samples != 0;
    if (pprof->counts_samples || !pprof->stacks.event_count)
        put_value_type(pprof, PROFILE_SAMPLE_TYPE, "samples", "count");
    CALLTREE_EACH_CHILD (event, nodes, 0)
        put_value_type(pprof, PROFILE_SAMPLE_TYPE, nodes.at[event].name,
                       stacks_unit(&pprof->stacks, &nodes.at[event]));
    if (!pprof->stacks.event_count)
        return;
    put_value_type(pprof, PROFILE_PERIOD_TYPE, nodes.at[1].name, stacks_unit(&pprof->stacks, &nodes.at[1]));
    put_number(&pprof->pending, PROFILE_DEFAULT_SAMPLE_TYPE, string_of(pprof, nodes.at[1].name));
}

/* The clocks of several recordings need not have anything in common. */
static void put_times(struct pprof *pprof)
{
    const struct recordings *recordings = &pprof->exporter->profile->recordings;
    const struct stacks *stacks = &pprof->stacks;
    if (stacks->start > stacks->end || pprof->exporter->profile->has_estimated_times ||
        recordings->all.count != recordings->all.at[0]->header.shards)
        return;
    const char *offset = recording_info(recordings->all.at[0], INFO_REALTIME_OFFSET);
    if (*offset)
        put_number(&pprof->pending, PROFILE_TIME_NANOS, stacks->start + (uint64_t)strtoll(offset, NULL, 10));
    put_number(&pprof->pending, PROFILE_DURATION_NANOS, stacks->end - stacks->start);
}

static void add_thread_label(struct pprof *pprof, const char *key, enum field field, uint64_t value)
{
    put_number(&pprof->part, LABEL_KEY, string_of(pprof, key));
    put_number(&pprof->part, field, value);
    put_nested(&pprof->thread_labels, SAMPLE_LABEL, &pprof->part);
}

static void label_thread(struct pprof *pprof, const struct calltree_node *node)
{
    pprof->thread_labels.count = 0;
    add_thread_label(pprof, "comm", LABEL_STR, string_of(pprof, node->name));
    if (node->kind == NODE_THREAD) {
        add_thread_label(pprof, "pid", LABEL_NUM, (uint64_t)(int64_t)node->thread.pid);
        add_thread_label(pprof, "tid", LABEL_NUM, (uint64_t)(int64_t)node->thread.tid);
    }
}

static struct level level_of(struct pprof *pprof, const struct calltree_node *node)
{
    const bool is_inlined = node->kind == NODE_INLINED;
    if (node->kind != NODE_FUNCTION && !is_inlined)
        return (struct level){0};
    const char *dso = node->function->dso;
    struct location location = {stacks_label(&pprof->stacks, node),
                                is_inlined ? VEC_LAST(pprof->levels).location : 0,
                                1 + intern(&pprof->mappings, dso, strlen(dso))};
    return (struct level){1 + intern(&pprof->locations, &location, sizeof location), is_inlined};
}

static void put_sample(struct pprof *pprof, const struct calltree_node *node)
{
    const struct level *innermost = &VEC_LAST(pprof->levels);
    for (const struct level *level = innermost; level->location; level--)
        if (level == innermost || !level[1].is_inlined)
            put_varint(&pprof->part, level->location);
    put_nested(&pprof->message, SAMPLE_LOCATION_ID, &pprof->part);
    if (pprof->counts_samples)
        put_varint(&pprof->part, node->samples);
    for (uint32_t i = 1; i <= pprof->stacks.event_count; i++)
        put_varint(&pprof->part, i == pprof->event_index ? MIN(node->self, INT64_MAX) : 0);
    put_nested(&pprof->message, SAMPLE_VALUE, &pprof->part);
    bytes_append(&pprof->message, pprof->thread_labels.at, pprof->thread_labels.count);
    finish_message(pprof, PROFILE_SAMPLE);
}

/* pprof takes the first mapping for the program. */
static void list_program_first(struct pprof *pprof)
{
    for (size_t i = 0; i < pprof->stacks.nodes.count && !pprof->mappings.keys.count; i++) {
        const struct calltree_node *node = &pprof->stacks.nodes.at[i];
        if (node->kind == NODE_FUNCTION && is_program_name(node->function->dso))
            intern_string(&pprof->mappings, node->function->dso);
    }
}

static void put_samples(struct pprof *pprof)
{
    VEC_EXTEND(pprof->levels, 1);
    for (size_t i = 1; i < pprof->stacks.nodes.count && !pprof->exporter->out.sink.failed; i++) {
        const struct calltree_node *node = &pprof->stacks.nodes.at[i];
        pprof->event_index += node->kind == NODE_EVENT;
        if (node->kind == NODE_COMM || node->kind == NODE_THREAD)
            label_thread(pprof, node);
        pprof->levels.count = node->depth;
        struct level level = level_of(pprof, node);
        VEC_PUSH(pprof->levels, level);
        if (node->self || node->samples)
            put_sample(pprof, node);
    }
}

/* A function's ID is the index of its name. It has no system name, which pprof would shorten by its own
 * rules. */
static void put_locations(struct pprof *pprof)
{
    bool *is_function = NEW_ARRAY(bool, pprof->stacks.labels.keys.count);
    for (uint32_t id = 1; id <= pprof->locations.keys.count; id++) {
        const struct location *location = pprof->locations.keys.at[id - 1].data;
        put_number(&pprof->message, LOCATION_ID, id);
        put_number(&pprof->message, LOCATION_MAPPING_ID, location->mapping);
        for (uint32_t line = id; line;) {
            const struct location *holder = pprof->locations.keys.at[line - 1].data;
            put_number(&pprof->part, LINE_FUNCTION_ID, holder->label + 1);
            put_nested(&pprof->message, LOCATION_LINE, &pprof->part);
            line = holder->outer;
        }
        finish_message(pprof, PROFILE_LOCATION);
        if (is_function[location->label])
            continue;
        is_function[location->label] = true;
        put_number(&pprof->message, FUNCTION_ID, location->label + 1);
        put_number(&pprof->message, FUNCTION_NAME, location->label + 1);
        finish_message(pprof, PROFILE_FUNCTION);
    }
    free(is_function);
}

struct named_images {
    const struct image *first;
    bool differ;
};

/* Functions are known by the short name of their image, which several files may have. */
static void put_mappings(struct pprof *pprof)
{
    const size_t count = pprof->mappings.keys.count;
    struct named_images *by_mapping = NEW_ARRAY(struct named_images, count);
    VEC_EACH (recording, pprof->exporter->profile->recordings.all)
        VEC_EACH (image, (*recording)->images) {
            uint32_t index = intern(&pprof->mappings, (*image)->short_name, strlen((*image)->short_name));
            if (index < count && !by_mapping[index].first)
                by_mapping[index].first = *image;
            else if (index < count)
                by_mapping[index].differ |= by_mapping[index].first->key != (*image)->key;
        }
    for (size_t i = 0; i < count; i++) {
        const struct image *image = by_mapping[i].differ ? NULL : by_mapping[i].first;
        char build_id[2 * BUILD_ID_MAX + 1] = "";
        if (image)
            hex_of_bytes(build_id, image->build_id, image->build_id_size);
        put_number(&pprof->message, MAPPING_ID, i + 1);
        put_number(&pprof->message, MAPPING_FILENAME, string_of(pprof, pprof->mappings.keys.at[i].data));
        put_number(&pprof->message, MAPPING_BUILD_ID, *build_id ? string_of(pprof, build_id) : 0);
        put_number(&pprof->message, MAPPING_HAS_FUNCTIONS, true);
        put_number(&pprof->message, MAPPING_HAS_INLINE_FRAMES, pprof->exporter->options->tree.inlines);
        finish_message(pprof, PROFILE_MAPPING);
    }
    free(by_mapping);
}

static void put_profile(struct pprof *pprof)
{
    if (pprof->stacks.event_count > EVENT_COUNT_LIMIT) {
        export_refuse(pprof->exporter,
                      "the recording has %" PRIu32 " events, and the limit is %d; choose some with --event",
                      pprof->stacks.event_count, EVENT_COUNT_LIMIT);
        return;
    }
    if (deflateInit2(&pprof->zlib, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, ZLIB_MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK) {
        export_refuse(pprof->exporter, "zlib is out of memory");
        return;
    }
    put_types(pprof);
    put_times(pprof);
    list_program_first(pprof);
    put_samples(pprof);
    put_locations(pprof);
    put_mappings(pprof);
    finish_message(pprof, PROFILE_STRING_TABLE);
    VEC_EACH (label, pprof->stacks.labels.keys) {
        bytes_append(&pprof->message, label->data, label->size);
        finish_message(pprof, PROFILE_STRING_TABLE);
    }
    compress_pending(pprof, true);
    deflateEnd(&pprof->zlib);
}

static void write_pprof(struct exporter *exporter)
{
    struct pprof pprof = {.exporter = exporter};
    if (stacks_collect(&pprof.stacks, exporter))
        put_profile(&pprof);
    stacks_deinit(&pprof.stacks);
    VEC_FREE(pprof.pending);
    VEC_FREE(pprof.message);
    VEC_FREE(pprof.part);
    VEC_FREE(pprof.thread_labels);
    VEC_FREE(pprof.levels);
    interner_deinit(&pprof.locations);
    interner_deinit(&pprof.mappings);
}

const struct export_format pprof_format = {"pprof", FORMAT_HAS_TREE | FORMAT_ALL_COUNTERS, SINK_BINARY,
                                           write_pprof};
