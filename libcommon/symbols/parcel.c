#include "parcel.h"

enum {
    STRING_LIMIT = 64 * 1024 /* a record must fit a frame, whatever the names in a file */
};

static struct rec head(const struct parcel *parcel, enum rec_type type)
{
    parcel->courier->record.count = 0;
    return rec_head(type, parcel->image->recording->header.head.source, 0);
}

static void emit(const struct parcel *parcel, const struct rec *rec)
{
    parcel->courier->emit(parcel->courier->context, rec);
}

static uint32_t add_string(struct bytes *strings, const char *text)
{
    uint32_t offset = (uint32_t)strings->count;
    bytes_append(strings, text, strnlen(text, STRING_LIMIT));
    bytes_append(strings, "", 1);
    return offset;
}

static void send_names(struct parcel *parcel)
{
    if (!parcel->flags && !parcel->names.count)
        return;
    const struct segments segments = parcel->segments ? *parcel->segments : (struct segments){0};
    struct rec_symbols rec = {.head = head(parcel, REC_SYMBOLS),
                              .image = parcel->image->key,
                              .flags = parcel->flags,
                              .problem = parcel->flags ? parcel->problem : PROBLEM_NONE};
    emit(parcel, REC_APPEND(&parcel->courier->record, rec,
                            {&rec.entries, parcel->names.at, parcel->names.count * sizeof *parcel->names.at},
                            {&rec.strings, parcel->strings.at, parcel->strings.count},
                            {&rec.segments, segments.at, segments.count * sizeof *segments.at}));
    parcel->flags = 0;
    parcel->segments = NULL;
    VEC_FREE(parcel->names);
    VEC_FREE(parcel->strings);
}

void parcel_add_name(struct parcel *parcel, uint64_t offset, uint64_t size, const char *name)
{
    VEC_PUSH(parcel->names,
             (struct symbol_entry){offset, range_size(size), add_string(&parcel->strings, name)});
    if (parcel->strings.count + parcel->names.count * sizeof *parcel->names.at >= FRAME_TARGET_SIZE)
        send_names(parcel);
}

static void send_lines(struct parcel *parcel, struct parcel_lines *lines)
{
    if (!lines->entries.count)
        return;
    struct rec_lines rec = {.head = head(parcel, REC_LINES),
                            .image = parcel->image->key,
                            .flags = lines == &parcel->inlines ? LINES_WITH_INLINES : 0};
    emit(parcel,
         REC_APPEND(&parcel->courier->record, rec,
                    {&rec.entries, lines->entries.at, lines->entries.count * sizeof *lines->entries.at},
                    {&rec.strings, lines->strings.at, lines->strings.count}));
    VEC_FREE(lines->entries);
    VEC_FREE(lines->strings);
    table_deinit(&lines->places);
}

static uint32_t add_string_once(struct parcel_lines *lines, const char *text)
{
    union table_value *value = table_put(&lines->places, (uintptr_t)text, 0);
    if (!value->number)
        value->number = add_string(&lines->strings, text ?: "") + 1;
    return (uint32_t)value->number - 1;
}

void parcel_add_lines(struct parcel *parcel, uint64_t offset, uint64_t size, const struct source_line *lines,
                      size_t count, bool with_inlines)
{
    struct parcel_lines *into = with_inlines ? &parcel->inlines : &parcel->lines;
    for (const struct source_line *line = lines; line < lines + count; line++) {
        uint32_t file = add_string_once(into, line->file), inlined = add_string_once(into, line->inlined);
        VEC_PUSH(into->entries, (struct line_entry){offset, range_size(size), line->line, file, inlined});
    }
    if (into->strings.count + into->entries.count * sizeof *into->entries.at >= FRAME_TARGET_SIZE)
        send_lines(parcel, into);
}

void parcel_send_code(struct parcel *parcel, uint64_t offset, const uint8_t *bytes, size_t size)
{
    /* Readers take a function's bytes from one piece, so only a giant is split. */
    const size_t limit = FRAME_MAX_SIZE / 4;
    for (size_t done = 0; done < size; done += limit) {
        struct rec_code rec = {
            .head = head(parcel, REC_CODE), .image = parcel->image->key, .offset = offset + done};
        emit(parcel,
             REC_APPEND(&parcel->courier->record, rec, {&rec.bytes, bytes + done, MIN(size - done, limit)}));
    }
}

void parcel_send(struct parcel *parcel)
{
    send_names(parcel);
    send_lines(parcel, &parcel->lines);
    send_lines(parcel, &parcel->inlines);
}
