/* Learns from the records that carry names, lines and unwind tables. */
#include "state.h"

/* The strings of a record, which end with a zero byte. */
struct strings {
    const char *text;
    size_t size;
};

static const char *string_at(struct strings strings, uint32_t offset)
{
    return offset < strings.size ? strings.text + offset : "";
}

static void apply_names(struct symbols *symbols, struct image_symbols *state, const struct rec_symbols *rec)
{
    if (rec->flags & SYMBOLS_SOUGHT) {
        state->flags = rec->flags;
        state->problem = rec->problem;
    }
    if (rec->segments.size) {
        size_t count = MIN(REC_COUNT(struct segment_entry, rec, segments), SEGMENT_LIMIT);
        state->segments.count = 0;
        for (size_t i = 0; i < count; i++)
            VEC_PUSH(state->segments, REC_ARRAY(struct segment_entry, rec, segments)[i]);
    }
    struct strings strings = {arena_copy(&symbols->arena, REC_STRING(rec, strings), rec->strings.size),
                              rec->strings.size};
    const struct symbol_entry *entries = REC_ARRAY(struct symbol_entry, rec, entries);
    size_t count = REC_COUNT(struct symbol_entry, rec, entries);
    VEC_RESERVE(state->names, count);
    for (const struct symbol_entry *entry = entries; entry < entries + count; entry++)
        if (entry->size)
            VEC_PUSH(state->names,
                     (struct range){entry->offset, entry->size, .name = string_at(strings, entry->name)});
}

static void apply_lines(struct symbols *symbols, struct image_symbols *state, const struct rec_lines *rec)
{
    struct strings strings = {arena_copy(&symbols->arena, REC_STRING(rec, strings), rec->strings.size),
                              rec->strings.size};
    const struct line_entry *entries = REC_ARRAY(struct line_entry, rec, entries);
    size_t count = REC_COUNT(struct line_entry, rec, entries);
    struct source_line *lines = arena_alloc(&symbols->arena, count * sizeof *lines);
    struct ranges *into = rec->flags & LINES_WITH_INLINES ? &state->inlines : &state->lines;
    for (size_t i = 0, first = 0; i < count; i++) {
        const struct line_entry *entry = &entries[i];
        const char *inlined = string_at(strings, entry->inlined);
        lines[i] =
            (struct source_line){string_at(strings, entry->file), *inlined ? inlined : NULL, entry->line};
        if (*inlined && i + 1 < count && entry[1].offset == entry->offset)
            continue;
        if (entry->size)
            VEC_PUSH(*into, (struct range){entry->offset, entry->size, (uint32_t)(i + 1 - first),
                                           .data = lines + first});
        first = i + 1;
    }
}

static void apply_unwind(struct symbols *symbols, struct image_symbols *state, const struct rec_unwind *rec)
{
    if (state->unwind)
        return;
    size_t size = rec->eh_frame.size;
    state->unwind = ARENA_NEW(&symbols->arena, struct carried_unwind);
    state->unwind->section =
        cursor_over(arena_copy(&symbols->arena, REC_ARRAY(uint8_t, rec, eh_frame), size), size);
    state->unwind->offset = rec->offset;
}

void symbols_apply(struct symbols *symbols, struct recording *recording, const struct rec *rec)
{
    if (LIKELY(rec->type < REC_SYMBOLS || rec->type > REC_UNWIND))
        return;
    /* All three begin with the image. */
    struct image_symbols *state =
        image_state(symbols, recording_image(recording, REC_AS(symbols, rec)->image));
    if (rec->type == REC_SYMBOLS)
        apply_names(symbols, state, REC_AS(symbols, rec));
    else if (rec->type == REC_LINES)
        apply_lines(symbols, state, REC_AS(lines, rec));
    else
        apply_unwind(symbols, state, REC_AS(unwind, rec));
}
