#include "rows.h"

#include <inttypes.h>
#include <stdio.h>

void rows_deinit(struct rows *rows)
{
    VEC_FREE(rows->sections);
    VEC_FREE(rows->all);
    interner_deinit(&rows->texts);
    interner_deinit(&rows->tuples);
    table_deinit(&rows->section_by_name);
}

struct cell rows_text(struct rows *rows, const char *text)
{
    return (struct cell){.kind = CELL_TEXT, .text = intern_string(&rows->texts, text)};
}

struct section *rows_section(struct rows *rows, const char *name, uint32_t rank, enum unit unit)
{
    name = intern_string(&rows->texts, name);
    union table_value *value = table_put(&rows->section_by_name, (uintptr_t)name, 0);
    if (!value->pointer) {
        struct section fresh = {.name = name, .unit = unit, .rank = rank};
        value->pointer = arena_copy(&rows->texts.arena, &fresh, sizeof fresh);
        VEC_PUSH(rows->sections, value->pointer);
    }
    struct section *section = value->pointer;
    section->rank = MIN(section->rank, rank);
    return section;
}

uint32_t rows_find(struct rows *rows, struct section *section, const struct cell *cells)
{
    struct {
        struct section *section;
        struct cell cells[KEYS_MAX];
    } tuple;
    size_t size = rows->key_count * sizeof *cells;
    tuple.section = section;
    memcpy(tuple.cells, cells, size);
    uint32_t index = intern(&rows->tuples, &tuple, sizeof section + size);
    if (index == rows->all.count) {
        const __typeof__(tuple) *kept = rows->tuples.keys.at[index].data;
        VEC_PUSH(rows->all, (struct row){.cells = kept->cells, .section = section});
    }
    return index;
}

int sections_compare(const struct section *a, const struct section *b)
{
    return a->rank != b->rank ? COMPARE(a->rank, b->rank) : strcmp(a->name, b->name);
}

static int compare_sections(const void *left, const void *right)
{
    return sections_compare(*(struct section *const *)left, *(struct section *const *)right);
}

void rows_sort_sections(struct rows *rows)
{
    VEC_SORT(rows->sections, compare_sections);
}

int cells_compare(const struct cell *a, const struct cell *b, size_t count)
{
    for (; count; count--, a++, b++) {
        if (a->kind != b->kind)
            return COMPARE(a->kind, b->kind);
        if (a->number == b->number)
            continue;
        if (cell_is_text(a))
            return strcmp(a->text, b->text);
        return a->kind == CELL_SIGNED ? COMPARE((int64_t)a->number, (int64_t)b->number)
                                      : COMPARE(a->number, b->number);
    }
    return 0;
}

void cell_append(const struct cell *cell, struct bytes *into)
{
    char rest[32] = "";
    if (cell_is_text(cell))
        bytes_append(into, cell->text, strlen(cell->text));
    if (cell->kind == CELL_CALLER || cell->kind == CELL_INLINED)
        snprintf(rest, sizeof rest, " (%s)", cell->kind == CELL_CALLER ? "caller" : "inlined");
    else if (cell->kind == CELL_SIGNED)
        snprintf(rest, sizeof rest, "%" PRId64, (int64_t)cell->number);
    else if (cell->kind == CELL_UNSIGNED || cell->kind == CELL_HEX)
        snprintf(rest, sizeof rest, cell->kind == CELL_HEX ? "0x%" PRIx64 : "%" PRIu64, cell->number);
    bytes_append(into, rest, strlen(rest));
}

void cell_write(const struct cell *cell, struct sheet *sheet)
{
    if (cell->kind == CELL_NONE) {
        sheet_empty(sheet);
    } else if (cell->kind == CELL_TEXT) {
        sheet_text(sheet, cell->text);
    } else if (cell->kind == CELL_UNSIGNED || cell->kind == CELL_SIGNED) {
        sheet_id(sheet, cell->number, cell->kind == CELL_SIGNED);
    } else {
        struct bytes text = {0};
        cell_append(cell, &text);
        VEC_PUSH(text, 0);
        sheet_text(sheet, (const char *)text.at);
        VEC_FREE(text);
    }
}
