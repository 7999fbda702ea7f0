#include "layout.h"

#include <langinfo.h>
#include <locale.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

enum {
    COLUMN_GAP = 2,
    USUAL_WIDTH = 80,
    NARROWEST_NAME = 8,
    READABLE_NAME = 14,  /* the last column wants twice this */
    WIDEST_PADDING = 48, /* without a terminal, a longer name pushes the rest of its own row aside */
};

void layout_init(struct sheet *sheet)
{
    if (sheet->format != FORMAT_TEXT || !out_is_terminal(&sheet->out))
        return;
    struct winsize size;
    sheet->width = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : USUAL_WIDTH;
    const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");
    sheet->has_colour = !(no_colour && *no_colour) && !(terminal && strcmp(terminal, "dumb") == 0);
    sheet->has_unicode = setlocale(LC_CTYPE, "") && strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
}

/* How many bytes of escaped text fit in `limit` columns; `width` gets the columns that they take. */
static size_t fit(const struct sheet *sheet, const uint8_t *text, size_t size, size_t limit, size_t *width)
{
    size_t used = 0;
    for (*width = 0; used < size;) {
        size_t length = 1, columns = 1;
        while (used + length < size && (text[used + length] & 0xc0) == 0x80)
            length++;
        wchar_t wide;
        if (length > 1 && sheet->has_unicode &&
            mbrtowc(&wide, (const char *)text + used, length, &(mbstate_t){0}) == length &&
            wcwidth(wide) >= 0)
            columns = (size_t)wcwidth(wide);
        if (*width + columns > limit)
            break;
        *width += columns;
        used += length;
    }
    return used;
}

size_t layout_add(struct sheet *sheet, const char *text, enum style style, bool is_line)
{
    struct sheet_entry entry = {.offset = sheet->texts.count, .style = style, .is_line = is_line};
    VEC_RESERVE(sheet->texts, 1);
    escape_append(&sheet->texts, text, strlen(text), ESCAPE_TERMINAL);
    entry.size = sheet->texts.count - entry.offset;
    fit(sheet, sheet->texts.at + entry.offset, entry.size, SIZE_MAX, &entry.width);
    VEC_PUSH(sheet->entries, entry);
    return entry.width;
}

/* Returns the columns used. A `limit` of 0 is none. */
static size_t write_entry(struct sheet *sheet, const struct sheet_entry *entry, size_t limit)
{
    static const char *const codes[] = {[STYLE_BOLD] = "\033[1m",
                                        [STYLE_FAINT] = "\033[2m",
                                        [STYLE_HOT] = "\033[31m",
                                        [STYLE_GOOD] = "\033[32m"};
    const uint8_t *text = sheet->texts.at + entry->offset;
    bool is_styled = sheet->has_colour && entry->style != STYLE_PLAIN && entry->size;
    size_t width = entry->width;
    if (is_styled)
        out_text(&sheet->out, codes[entry->style]);
    if (limit && width > limit) {
        out_bytes(&sheet->out, text, fit(sheet, text, entry->size, limit - 1, &width));
        out_text(&sheet->out, sheet->has_unicode ? "\u2026" : "~");
        width++;
    } else {
        out_bytes(&sheet->out, text, entry->size);
    }
    if (is_styled)
        out_text(&sheet->out, "\033[m");
    return width;
}

static bool is_cramped(const struct sheet *sheet)
{
    size_t total = 0;
    VEC_EACH (column, sheet->columns) {
        size_t enough = column == &VEC_LAST(sheet->columns) ? 2 * READABLE_NAME : READABLE_NAME;
        if (column->width)
            total += (column->align == ALIGN_LEFT ? MIN(column->width, enough) : column->width) + COLUMN_GAP;
    }
    return sheet->width && total > sheet->width + COLUMN_GAP;
}

/* The rows are the first `body` entries. */
static bool cells_are_equal(const struct sheet *sheet, size_t body, size_t column)
{
    const struct sheet_entry *first = NULL;
    for (size_t i = 0; i < body; i += sheet->entries.at[i].is_line ? 1 : sheet->columns.count) {
        if (sheet->entries.at[i].is_line)
            continue;
        const struct sheet_entry *cell = &sheet->entries.at[i + column];
        first = first ? first : cell;
        if (cell->size != first->size ||
            memcmp(sheet->texts.at + cell->offset, sheet->texts.at + first->offset, cell->size) != 0)
            return false;
    }
    return true;
}

/* Hides columns while the table is cramped. `note` gets a line that names them. */
static void leave_out_spare_columns(struct sheet *sheet, size_t body, struct bytes *note)
{
    for (enum spare spare = SPARE_IF_ALL_EQUAL; spare != SPARE_NEVER; spare--)
        for (size_t i = 0; i < sheet->columns.count && is_cramped(sheet); i++) {
            struct sheet_column *column = &sheet->columns.at[i];
            if (column->spare != spare || !column->width ||
                (spare == SPARE_IF_ALL_EQUAL && !cells_are_equal(sheet, body, i)))
                continue;
            column->width = 0;
            const char *lead = note->count ? ", " : "Too narrow for: ";
            bytes_append(note, lead, strlen(lead));
            bytes_append(note, column->title, strlen(column->title));
        }
}

/* Narrows the widest names until a row fits the terminal. */
static void fit_columns(struct sheet *sheet)
{
    size_t total = 0;
    VEC_EACH (column, sheet->columns) {
        column->width = MIN(column->width, sheet->width ? sheet->width : WIDEST_PADDING);
        total += column->width ? column->width + COLUMN_GAP : 0;
    }
    for (; sheet->width && total > sheet->width + COLUMN_GAP; total--) {
        struct sheet_column *widest = NULL;
        size_t most = 0;
        VEC_EACH (column, sheet->columns) {
            /* The last name is the one that tells rows apart, so it keeps twice the room of the others. */
            size_t claim = column == &VEC_LAST(sheet->columns) ? column->width : 2 * column->width;
            if (column->align == ALIGN_LEFT && column->width > NARROWEST_NAME && claim > most) {
                widest = column;
                most = claim;
            }
        }
        if (!widest)
            return;
        widest->width--;
    }
}

/* Returns the entry after the row. */
static const struct sheet_entry *write_row(struct sheet *sheet, const struct sheet_entry *entry)
{
    size_t blanks = 0; /* written only when text follows */
    VEC_EACH (column, sheet->columns) {
        const struct sheet_entry *cell = entry++;
        if (!column->width)
            continue;
        size_t width = cell->width;
        if (column->align == ALIGN_RIGHT)
            blanks += column->width - MIN(width, column->width);
        if (cell->size) {
            out_repeat(&sheet->out, ' ', blanks);
            width = write_entry(sheet, cell, sheet->width ? column->width : 0);
            blanks = 0;
        }
        blanks += COLUMN_GAP + (column->align == ALIGN_LEFT ? column->width - MIN(width, column->width) : 0);
    }
    out_char(&sheet->out, '\n');
    return entry;
}

void layout_write(struct sheet *sheet)
{
    size_t body = sheet->entries.count, shown = 0;
    bool has_cells = false;
    VEC_EACH (column, sheet->columns) {
        if (!column->title)
            continue;
        size_t width = layout_add(sheet, column->title, STYLE_BOLD, false);
        column->width = column->width ? MAX(column->width, width) : 0;
        has_cells |= column->width != 0;
        sheet->columns.at[shown++] = *column;
    }
    sheet->columns.count = shown;

    struct bytes note = {0};
    leave_out_spare_columns(sheet, body, &note);
    fit_columns(sheet);
    if (has_cells)
        write_row(sheet, &sheet->entries.at[body]);
    for (size_t i = 0; i < body && !sheet->out.sink.failed;) {
        const struct sheet_entry *entry = &sheet->entries.at[i];
        if (entry->is_line) {
            write_entry(sheet, entry, shown ? sheet->width : 0);
            out_char(&sheet->out, '\n');
            i++;
        } else {
            i = (size_t)(write_row(sheet, entry) - sheet->entries.at);
        }
    }
    if (note.count) {
        VEC_PUSH(note, 0);
        layout_add(sheet, (const char *)note.at, STYLE_FAINT, true);
        write_entry(sheet, &VEC_LAST(sheet->entries), sheet->width);
        out_char(&sheet->out, '\n');
    }
    VEC_FREE(note);
    sheet->entries.count = sheet->texts.count = 0;
}
