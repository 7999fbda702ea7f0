#include "table.h"

enum {
    ROWS_ON_A_TERMINAL = 30
};

static int compare_rows(const void *left, const void *right, void *key_count)
{
    const struct ranked_row *a = left, *b = right;
    if (a->row->section != b->row->section)
        return sections_compare(a->row->section, b->row->section);
    if (a->measure != b->measure)
        return COMPARE(b->measure, a->measure);
    if (a->row->self != b->row->self)
        return COMPARE(b->row->self, a->row->self);
    return cells_compare(a->row->cells, b->row->cells, *(const size_t *)key_count);
}

struct ranking table_rank(struct rows *rows, const struct report_options *options,
                          uint64_t (*measure)(const struct report_options *options, const struct row *row))
{
    struct ranking ranking = {0};
    rows_sort_sections(rows);
    VEC_RESERVE(ranking, rows->all.count);
    VEC_EACH (row, rows->all)
        if (!row->is_hidden)
            VEC_PUSH(ranking, (struct ranked_row){row, measure(options, row)});
    qsort_r(ranking.at, ranking.count, sizeof *ranking.at, compare_rows, &rows->key_count);
    return ranking;
}

size_t table_most_rows(const struct report *report, size_t count)
{
    bool is_cut =
        report->options->percent_limit < 0 && report->sheet->width && count > ROWS_ON_A_TERMINAL + 1;
    return is_cut ? ROWS_ON_A_TERMINAL : count;
}

void table_next_part(const struct report *report, const struct ranking *ranking,
                     const struct section *section, uint64_t whole, struct table_part *part)
{
    double limit = report->options->percent_limit;
    *part = (struct table_part){.rows = part->rows ? part->rows + part->count : ranking->at};
    while (part->rows + part->count < ranking->at + ranking->count &&
           part->rows[part->count].row->section == section)
        part->count++;
    while (part->shown < part->count && percent_of(part->rows[part->shown].measure, whole) >= limit)
        part->shown++;
    part->shown = MIN(part->shown, table_most_rows(report, part->count));
}

void table_end(const struct report *report, const struct table_part *part)
{
    size_t left = part->count - part->shown;
    sheet_end(report->sheet);
    if (left)
        sheet_line(report->sheet, STYLE_FAINT, "%s smaller row%s not shown; --percent-limit 0 shows all",
                   grouped(left).text, left == 1 ? " is" : "s are");
}

uint32_t table_keys(const struct report_options *options, const struct rows *rows)
{
    uint32_t keys = 0;
    VEC_EACH (section, rows->sections)
        keys |= (*section)->keys;
    return keys ? keys : (KEY_BIT(options->keys.count) - 1) >> options->by_call_site;
}

void table_key_columns(const struct report *report, uint32_t keys, const struct cell *example)
{
    const struct report_options *options = report->options;
    for (size_t i = 0; i < options->keys.count; i++) {
        bool is_number = example && (example[i].kind == CELL_SIGNED || example[i].kind == CELL_UNSIGNED);
        const struct key *key = &options->keys.at[i];
        if (!(keys & KEY_BIT(i)))
            continue;
        sheet_column(report->sheet, key->name, key->title, is_number ? ALIGN_RIGHT : ALIGN_LEFT);
        if (!options->has_sort && (key->kind == KEY_COMM || key->kind == KEY_DSO))
            sheet_spare(report->sheet, key->kind == KEY_DSO ? SPARE_IF_CRAMPED : SPARE_IF_ALL_EQUAL);
    }
}

void table_key_cells(const struct report *report, uint32_t keys, const struct cell *cells)
{
    for (size_t i = 0; i < report->options->keys.count; i++)
        if (keys & KEY_BIT(i))
            cell_write(&cells[i], report->sheet);
}

void table_explain_emptiness(const struct report *report, const struct rows *rows)
{
    VEC_EACH (row, rows->all)
        if (!row->is_hidden)
            return;
    if (!rows->sections.count)
        return;
    if (selects_code(report->options))
        tool_warn("nothing to show: none of the code that --dso or --symbol selects ran");
    else if (report->options->branch_stack)
        tool_warn("nothing to show: the samples have no branch stacks; record them with pt-capture -b");
    else
        tool_warn("nothing to show: no instructions were decoded");
}
