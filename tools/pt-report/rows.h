/* Weights by event and keys. Rows own their texts, so they outlive the profile that they came from. */
#pragma once

#include "keys.h"
#include "process/recording.h"
#include "sheet.h"

enum cell_kind {
    CELL_NONE,
    CELL_TEXT,
    CELL_CALLER, /* text that names the caller of the code that was asked for */
    CELL_INLINED,
    CELL_UNSIGNED,
    CELL_SIGNED,
    CELL_HEX,
};

/* Equal cells have equal bytes. */
struct cell {
    uint64_t kind; /* enum cell_kind */
    union {
        const char *text; /* from rows_text() */
        uint64_t number;
    };
};

static inline bool cell_is_text(const struct cell *cell)
{
    return cell->kind == CELL_TEXT || cell->kind == CELL_CALLER || cell->kind == CELL_INLINED;
}

enum unit {
    UNIT_EVENTS, /* periods */
    UNIT_NANOSECONDS,
    UNIT_SAMPLES,
    UNIT_FIELD, /* what --weight names */
    UNIT_INSTRUCTIONS,
    UNIT_BRANCHES,
};

/* Whether text shows the weights themselves. A period says less to a person than the number of samples. */
static inline bool unit_is_shown(enum unit unit)
{
    return unit >= UNIT_FIELD;
}

/* The rows of one event. Events of equal name are one. */
struct section {
    const char *name;
    const char *fields; /* the names of a tracepoint's fields, or NULL */
    enum unit unit;
    uint32_t rank; /* the event's number */
    uint32_t keys; /* a bit for each key that applies */
    uint64_t weight, samples;
    uint64_t baseline;
};

struct row {
    const struct cell *cells; /* one for each key */
    struct section *section;
    uint64_t self, total, samples;
    uint64_t baseline;
    bool is_hidden; /* not selected: it only labels a frame of a tree */
};

/* Set `key_count`, and leave the rest zero. */
struct rows {
    size_t key_count;
    VEC(struct section *) sections;
    VEC(struct row) all;
    struct interner texts, tuples;
    struct table section_by_name;
};

void rows_deinit(struct rows *rows);

struct cell rows_text(struct rows *rows, const char *text);
struct section *rows_section(struct rows *rows, const char *name, uint32_t rank, enum unit unit);
/* The index of the row, which is added if it is new. */
uint32_t rows_find(struct rows *rows, struct section *section, const struct cell *cells);
/* The order of the events in their recording. */
int sections_compare(const struct section *a, const struct section *b);
void rows_sort_sections(struct rows *rows);

/* Sums stop at the largest number: a field of addresses can be a weight too. */
static inline void weight_add(uint64_t *sum, uint64_t weight)
{
    if (UNLIKELY(__builtin_add_overflow(*sum, weight, sum)))
        *sum = UINT64_MAX;
}

static inline void row_add(struct row *row, uint64_t weight, uint64_t samples)
{
    weight_add(&row->self, weight);
    weight_add(&row->section->weight, weight);
    row->samples += samples;
    row->section->samples += samples;
}

/* By name or number: the order of rows whose weights are equal. */
int cells_compare(const struct cell *a, const struct cell *b, size_t count);
/* Appends text that is neither escaped nor terminated. */
void cell_append(const struct cell *cell, struct bytes *into);
void cell_write(const struct cell *cell, struct sheet *sheet);
