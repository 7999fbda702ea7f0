/*
 * Tables, written once for all formats. A column has a name for tsv and json, a title for text, or both;
 * a format leaves out the others. Cells are added in the order of the columns, row after row.
 *
 * Text is any number of tables and lines. In tsv and json the tables follow each other as one, so they must
 * have the same named columns, and lines are left out.
 */
#pragma once

#include "base/out.h"

enum format {
    FORMAT_TEXT,
    FORMAT_TSV,
    FORMAT_JSON,
};

enum style {
    STYLE_PLAIN,
    STYLE_BOLD,
    STYLE_FAINT,
    STYLE_HOT,
    STYLE_GOOD,
};

enum align {
    ALIGN_LEFT, /* names, which are cut to fit a terminal */
    ALIGN_RIGHT,
};

/* When a column may be left out, so that the names in the others fit a terminal. The last go first. */
enum spare {
    SPARE_NEVER,
    SPARE_IF_CRAMPED,
    SPARE_IF_ALL_EQUAL,
};

struct sheet_column {
    const char *name, *title;
    enum align align;
    enum spare spare;
    size_t width; /* 0 while it has only empty cells, which hides it in text */
};

struct sheet_entry {
    size_t offset, size; /* in `texts` */
    size_t width;
    enum style style;
    bool is_line; /* not a cell */
};

struct sheet {
    struct out out;
    enum format format;
    size_t width; /* of the terminal, or 0 */
    bool has_colour, has_unicode;
    bool has_header, has_rows; /* tsv and json */
    VEC(struct sheet_column) columns;
    size_t next_column;
    VEC(struct sheet_entry) entries; /* text: the open table */
    struct bytes texts;
};

bool sheet_init(struct sheet *sheet, const char *path, enum format format, struct err *err);
/* Ends the output, and reports any failure so far. */
bool sheet_finish(struct sheet *sheet, struct err *err);
/* Frees a sheet on which nothing was written, and leaves its file untouched. */
void sheet_abandon(struct sheet *sheet);

/* The first column opens a table. The strings must last until sheet_end(). */
void sheet_column(struct sheet *sheet, const char *name, const char *title, enum align align);
/* Of the column that was added last. */
void sheet_spare(struct sheet *sheet, enum spare spare);
void sheet_end(struct sheet *sheet);

/* Any bytes may be given as text: they are escaped here. */
void sheet_text(struct sheet *sheet, const char *text);
PRINTF_LIKE(2, 3) void sheet_format(struct sheet *sheet, const char *format, ...);
/* In text, with its digits grouped. */
void sheet_count(struct sheet *sheet, uint64_t count);
/* In text, a number of nanoseconds is shown as readable() does. */
void sheet_amount(struct sheet *sheet, uint64_t amount, bool is_time);
/* A number that names something. */
void sheet_id(struct sheet *sheet, uint64_t value, bool is_signed);
/* `now - before`, with its sign. */
void sheet_change(struct sheet *sheet, uint64_t now, uint64_t before, bool is_time);
/* For text columns only; large shares stand out. */
void sheet_percent(struct sheet *sheet, uint64_t part, uint64_t whole);
/* No value: null in json. */
void sheet_empty(struct sheet *sheet);
/* Restyles the last cell or line of an open table. */
void sheet_style(struct sheet *sheet, enum style style);

void sheet_blank_line(struct sheet *sheet);
/* A line of text, between tables or between rows. There it is cut to fit a terminal. */
PRINTF_LIKE(3, 4) void sheet_line(struct sheet *sheet, enum style style, const char *format, ...);

static inline double percent_of(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

/* "1,234,567", as grouped(count).text. */
struct grouped {
    char text[sizeof "18,446,744,073,709,551,615"];
};
struct grouped grouped(uint64_t count);
/* Nanoseconds as three digits and a unit, such as "1.23 ms"; any other amount grouped. */
struct grouped readable(uint64_t amount, bool is_time);
