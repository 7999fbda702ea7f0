#include "lines.h"

struct line_answer {
    const struct source_line *lines;
    size_t count;
};

struct line_answers {
    struct line_answer plain, inlined;
};

static struct binary *find_shared(void *context, const char *name, const struct build_id *id)
{
    return shared_debug_file(context, name, id);
}

static struct debug_info *image_debug_info(struct symbols *symbols, struct image *image)
{
    struct binary *debug = image_debug_file(symbols, image);
    return debug ? binary_debug_info(debug, find_shared, symbols) : NULL;
}

bool local_lines(struct symbols *symbols, struct image *image, uint64_t offset, bool inlines,
                 struct line_span *span)
{
    struct debug_info *info = image_debug_info(symbols, image);
    uint64_t address;
    *span = (struct line_span){offset, offset + 1, {span->lines.at, 0, span->lines.capacity}};
    if (info && image_to_address(image, offset, &address)) {
        debug_info_lines(info, address, inlines, span);
        span->start += offset - address;
        span->end += offset - address;
    }
    return info;
}

/* With `inlines`, only lines that include them will do. */
static const struct range *carried_lines(struct image_symbols *state, uint64_t offset, bool inlines)
{
    return ranges_find(&state->inlines, offset) ?: inlines ? NULL : ranges_find(&state->lines, offset);
}

static struct line_answer make_answer(struct symbols *symbols, const struct source_line *lines, size_t count,
                                      bool inlines)
{
    count = inlines ? count : MIN(count, 1);
    struct source_line *copy = count ? arena_copy(&symbols->arena, lines, count * sizeof *lines) : NULL;
    for (size_t i = 0; i < count; i++)
        copy[i].inlined = inlines && copy[i].inlined ? shown_name(symbols, copy[i].inlined) : NULL;
    return (struct line_answer){copy, count};
}

static struct line_answer find_answer(struct symbols *symbols, struct image *image, uint64_t offset,
                                      bool inlines)
{
    struct image_symbols *state = image_state(symbols, image);
    const struct range *carried = carried_lines(state, offset, inlines);
    struct line_span span = {0};
    if (!carried && !local_lines(symbols, image, offset, inlines, &span)) {
        note_lacking(symbols, image, SYMBOLS_HAD_LINES, inlines ? SYMBOLS_WITH_INLINES : SYMBOLS_WITH_LINES);
        carried = carried_lines(state, offset, false);
    }
    struct line_answer answer = carried ? make_answer(symbols, carried->data, carried->tag, inlines)
                                        : make_answer(symbols, span.lines.at, span.lines.count, inlines);
    VEC_FREE(span.lines);
    return answer;
}

size_t symbols_lines(struct symbols *symbols, struct image *image, uint64_t offset, bool inlines,
                     const struct source_line **lines)
{
    union table_value *value = table_put(&symbols->line_answers, (uintptr_t)image, offset);
    if (!value->pointer)
        value->pointer = ARENA_NEW(&symbols->arena, struct line_answers);
    struct line_answers *answers = value->pointer;
    struct line_answer *answer = inlines ? &answers->inlined : &answers->plain;
    /* The stream may bring the lines of an offset after it was first asked for. */
    if (!answer->count)
        *answer = find_answer(symbols, image, offset, inlines);
    *lines = answer->lines;
    return answer->count;
}

struct row_visit {
    const struct image *image;
    void (*visit)(void *context, const struct line_row *row);
    void *context;
};

static void visit_by_offset(void *context, const struct line_row *row)
{
    const struct row_visit *visit = context;
    struct line_row moved = *row;
    if (image_to_offset(visit->image, row->offset, &moved.offset))
        visit->visit(visit->context, &moved);
}

bool local_rows(struct symbols *symbols, struct image *image,
                void (*visit)(void *context, const struct line_row *row), void *context)
{
    struct debug_info *info = image_debug_info(symbols, image);
    if (info)
        debug_info_each_row(info, visit_by_offset, &(struct row_visit){image, visit, context});
    return info;
}

void symbols_each_line(struct symbols *symbols, struct image *image,
                       void (*visit)(void *context, const struct line_row *row), void *context)
{
    struct image_symbols *state = image_state(symbols, image);
    const uint32_t all = SYMBOLS_WITH_LINES | SYMBOLS_WITH_UNUSED;
    if ((state->flags & all) != all && local_rows(symbols, image, visit, context))
        return;
    note_lacking(symbols, image, SYMBOLS_HAD_LINES, all);
    /* A visit may look lines up, which must then find nothing left to sort. */
    ranges_sort(&state->lines);
    VEC_EACH (range, state->lines) {
        const struct source_line *line = range->data;
        visit(context, &(struct line_row){range->start, range->size, line->file, line->line});
    }
}
