#include "code.h"

const char *code_name(struct code_writer *writer, const char *name)
{
    if (!*name)
        return "[unnamed]";
    if (writer->keep_tiers)
        return name;
    writer->name.count = 0;
    name_without_tier(name, &writer->name);
    return (const char *)writer->name.at;
}

static void show(const struct code_writer *writer, const struct rec *rec)
{
    if (writer->observe)
        writer->observe(writer->context, rec);
}

static uint64_t hash_part(const void *data, size_t size, uint64_t seed)
{
    return size ? hash_bytes(data, size, seed) : seed;
}

static uint64_t identify(const struct code *code)
{
    uint64_t key = hash_part(code->name, strlen(code->name), code->size);
    key = hash_part(code->bytes, code->bytes ? code->size : 0, key);
    key = hash_part(code->eh_frame, code->eh_frame_size, key);
    if (code->lines) {
        key = hash_part(code->lines->entries.at, code->lines->entries.count * sizeof(struct line_entry), key);
        key = hash_part(code->lines->strings.at, code->lines->strings.count, key);
    }
    return key | 1;
}

uint64_t code_define(struct code_writer *writer, const struct code *code)
{
    uint64_t image = identify(code);
    union table_value *defined = table_put(&writer->defined, image, 0);
    if (defined->number)
        return image;
    defined->pointer = arena_copy(&writer->arena, code->name, strlen(code->name));

    struct rec_symbols symbols = {.head = rec_head(REC_SYMBOLS, writer->source, 0), .image = image};
    struct symbol_entry symbol = {.size = (uint32_t)MIN(code->size, UINT32_MAX)};
    show(writer,
         REC_APPEND(writer_buffer(writer->writer), symbols, {&symbols.entries, &symbol, sizeof symbol},
                    rec_string_part(&symbols.strings, code->name)));
    if (code->bytes) {
        struct rec_code bytes = {.head = rec_head(REC_CODE, writer->source, 0), .image = image};
        show(writer,
             REC_APPEND(writer_buffer(writer->writer), bytes, {&bytes.bytes, code->bytes, code->size}));
    }
    if (code->lines && code->lines->entries.count) {
        struct rec_lines lines = {.head = rec_head(REC_LINES, writer->source, 0), .image = image};
        show(writer, REC_APPEND(writer_buffer(writer->writer), lines,
                                {&lines.entries, code->lines->entries.at,
                                 code->lines->entries.count * sizeof(struct line_entry)},
                                {&lines.strings, code->lines->strings.at, code->lines->strings.count}));
    }
    if (code->eh_frame_size) {
        struct rec_unwind unwind = {
            .head = rec_head(REC_UNWIND, writer->source, 0), .image = image, .offset = code->eh_frame_offset};
        show(writer, REC_APPEND(writer_buffer(writer->writer), unwind,
                                {&unwind.eh_frame, code->eh_frame, code->eh_frame_size},
                                {&unwind.eh_frame_hdr, code->eh_frame_hdr, code->eh_frame_hdr_size}));
    }
    return image;
}

const char *code_defined_name(const struct code_writer *writer, uint64_t image)
{
    return table_get(&writer->defined, image, 0).pointer;
}

void code_place(struct code_writer *writer, const struct placement *placement)
{
    struct rec_map map = {.head = rec_head(REC_MAP, writer->source, placement->time),
                          .start = placement->address,
                          .size = placement->size,
                          .offset = placement->offset,
                          .image = placement->image,
                          .kind = IMAGE_JIT,
                          .flags = placement->image ? MAP_IS_OVERLAY : MAP_IS_OVERLAY | MAP_IS_REMOVAL};
    map.head.pid = map.head.tid = placement->pid;
    show(writer, REC_APPEND(writer_buffer(writer->writer), map, rec_string_part(&map.name, JIT_IMAGE_NAME)));
}

void code_writer_deinit(struct code_writer *writer)
{
    table_deinit(&writer->defined);
    arena_deinit(&writer->arena);
    VEC_FREE(writer->name);
}
