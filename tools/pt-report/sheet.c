#include "layout.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#define HOT_PERCENT 10.0

struct grouped grouped(uint64_t count)
{
    struct grouped result;
    char *end = result.text + sizeof result.text, *at = end;
    *--at = 0;
    for (uint32_t digits = 0; !digits || count; digits++, count /= 10) {
        if (digits && digits % 3 == 0)
            *--at = ',';
        *--at = (char)('0' + count % 10);
    }
    memmove(result.text, at, (size_t)(end - at));
    return result;
}

struct grouped readable(uint64_t amount, bool is_time)
{
    static const char *const scales[] = {"ns", "us", "ms", "s"};
    if (!is_time)
        return grouped(amount);
    double scaled = (double)amount;
    size_t scale = 0;
    for (; scale + 1 < COUNT_OF(scales) && scaled >= 999.5; scale++)
        scaled /= 1000;
    struct grouped result;
    snprintf(result.text, sizeof result.text, "%.*f %s",
             !scale || scaled >= 99.95 ? 0
             : scaled >= 9.995         ? 1
                                       : 2,
             scaled, scales[scale]);
    return result;
}

bool sheet_init(struct sheet *sheet, const char *path, enum format format, struct err *err)
{
    *sheet = (struct sheet){.format = format};
    if (!out_init(&sheet->out, path, 0, err))
        return false;
    layout_init(sheet);
    return true;
}

static void sheet_free(struct sheet *sheet)
{
    VEC_FREE(sheet->columns);
    VEC_FREE(sheet->entries);
    VEC_FREE(sheet->texts);
}

bool sheet_finish(struct sheet *sheet, struct err *err)
{
    if (sheet->format == FORMAT_JSON && sheet->has_header)
        out_text(&sheet->out, "\n]\n");
    sheet_free(sheet);
    return out_finish(&sheet->out, err);
}

void sheet_abandon(struct sheet *sheet)
{
    sheet_free(sheet);
    out_abandon(&sheet->out);
}

void sheet_column(struct sheet *sheet, const char *name, const char *title, enum align align)
{
    VEC_PUSH(sheet->columns, (struct sheet_column){.name = name, .title = title, .align = align});
}

void sheet_spare(struct sheet *sheet, enum spare spare)
{
    VEC_LAST(sheet->columns).spare = spare;
}

static void write_header(struct sheet *sheet)
{
    if (sheet->has_header)
        return;
    sheet->has_header = true;
    if (sheet->format == FORMAT_JSON) {
        out_char(&sheet->out, '[');
        return;
    }
    const char *separator = "";
    VEC_EACH (column, sheet->columns) {
        if (!column->name)
            continue;
        out_text(&sheet->out, separator);
        out_escaped(&sheet->out, column->name, ESCAPE_TSV);
        separator = "\t";
    }
    out_char(&sheet->out, '\n');
}

void sheet_end(struct sheet *sheet)
{
    if (sheet->format == FORMAT_TEXT)
        layout_write(sheet);
    else
        write_header(sheet);
    sheet->columns.count = sheet->next_column = 0;
}

static bool is_wanted(const struct sheet *sheet)
{
    const struct sheet_column *column = &sheet->columns.at[sheet->next_column];
    return (sheet->format == FORMAT_TEXT ? column->title : column->name) != NULL;
}

/* `text` is NULL for no value. */
static void write_field(struct sheet *sheet, const struct sheet_column *column, const char *text,
                        bool is_number)
{
    struct out *out = &sheet->out;
    const struct sheet_column *first = sheet->columns.at;
    while (!first->name)
        first++;
    write_header(sheet);
    if (sheet->format == FORMAT_TSV) {
        if (column != first)
            out_char(out, '\t');
        out_escaped(out, text ? text : "", ESCAPE_TSV);
        return;
    }
    out_text(out, column != first ? ", " : sheet->has_rows ? ",\n{" : "\n{");
    sheet->has_rows = true;
    out_json_string(out, column->name);
    out_text(out, ": ");
    if (text && !is_number)
        out_json_string(out, text);
    else
        out_text(out, text ? text : "null");
}

static void add_cell(struct sheet *sheet, const char *text, bool is_number, enum style style)
{
    struct sheet_column *column = &sheet->columns.at[sheet->next_column];
    if (is_wanted(sheet) && sheet->format == FORMAT_TEXT) {
        size_t width = layout_add(sheet, text ? text : "", style, false);
        column->width = MAX(column->width, width);
    } else if (is_wanted(sheet)) {
        write_field(sheet, column, text, is_number);
    }
    if (++sheet->next_column < sheet->columns.count)
        return;
    sheet->next_column = 0;
    if (sheet->format != FORMAT_TEXT)
        out_char(&sheet->out, sheet->format == FORMAT_TSV ? '\n' : '}');
}

void sheet_text(struct sheet *sheet, const char *text)
{
    add_cell(sheet, text, false, STYLE_PLAIN);
}

void sheet_empty(struct sheet *sheet)
{
    sheet_text(sheet, NULL);
}

PRINTF_LIKE(1, 0) static char *format_text(const char *format, va_list arguments)
{
    char *text;
    return vasprintf(&text, format, arguments) < 0 ? mem_string("") : text;
}

void sheet_format(struct sheet *sheet, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = is_wanted(sheet) ? format_text(format, arguments) : NULL;
    va_end(arguments);
    sheet_text(sheet, text);
    free(text);
}

void sheet_id(struct sheet *sheet, uint64_t value, bool is_signed)
{
    char text[sizeof(struct grouped)] = "";
    if (is_wanted(sheet) && is_signed)
        snprintf(text, sizeof text, "%" PRId64, (int64_t)value);
    else if (is_wanted(sheet))
        snprintf(text, sizeof text, "%" PRIu64, value);
    add_cell(sheet, text, true, STYLE_PLAIN);
}

void sheet_amount(struct sheet *sheet, uint64_t amount, bool is_time)
{
    if (sheet->format == FORMAT_TEXT)
        sheet_text(sheet, is_wanted(sheet) ? readable(amount, is_time).text : NULL);
    else
        sheet_id(sheet, amount, false);
}

void sheet_count(struct sheet *sheet, uint64_t count)
{
    sheet_amount(sheet, count, false);
}

void sheet_change(struct sheet *sheet, uint64_t now, uint64_t before, bool is_time)
{
    char text[sizeof(struct grouped) + 1];
    uint64_t size = now < before ? before - now : now - before;
    if (sheet->format == FORMAT_TEXT)
        snprintf(text, sizeof text, "%s%s",
                 now < before ? "-"
                 : size       ? "+"
                              : "",
                 readable(size, is_time).text);
    else
        snprintf(text, sizeof text, "%s%" PRIu64, now < before ? "-" : "", size);
    add_cell(sheet, text, true, STYLE_PLAIN);
}

void sheet_percent(struct sheet *sheet, uint64_t part, uint64_t whole)
{
    char text[32] = "";
    double percent = percent_of(part, whole);
    if (is_wanted(sheet))
        snprintf(text, sizeof text, "%.2f%%", percent);
    add_cell(sheet, text, false, percent >= HOT_PERCENT ? STYLE_HOT : part ? STYLE_PLAIN : STYLE_FAINT);
}

void sheet_style(struct sheet *sheet, enum style style)
{
    if (sheet->entries.count)
        VEC_LAST(sheet->entries).style = style;
}

void sheet_line(struct sheet *sheet, enum style style, const char *format, ...)
{
    if (sheet->format != FORMAT_TEXT)
        return;
    va_list arguments;
    va_start(arguments, format);
    char *text = format_text(format, arguments);
    va_end(arguments);
    layout_add(sheet, text, style, true);
    free(text);
    if (!sheet->columns.count)
        layout_write(sheet);
}

void sheet_blank_line(struct sheet *sheet)
{
    sheet_line(sheet, STYLE_PLAIN, "%s", "");
}
