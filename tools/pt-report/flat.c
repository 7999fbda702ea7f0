/* The flat report: a table of rows for each event. */
#include "heading.h"
#include "table.h"

static uint64_t measure(const struct report_options *options, const struct row *row)
{
    return options->children ? row->total : row->self;
}

static void write_part(const struct report *report, const struct section *section, uint32_t keys,
                       const struct table_part *part)
{
    const struct report_options *options = report->options;
    struct sheet *sheet = report->sheet;
    bool shows_weight = unit_is_shown(section->unit);
    sheet_column(sheet, "event", NULL, ALIGN_LEFT);
    sheet_column(sheet, NULL, options->children ? "Total" : NULL, ALIGN_RIGHT);
    sheet_column(sheet, NULL, "Self", ALIGN_RIGHT);
    sheet_column(sheet, "self", shows_weight ? unit_title(options, section->unit) : NULL, ALIGN_RIGHT);
    sheet_column(sheet, NULL, section->samples ? "Samples" : NULL, ALIGN_RIGHT);
    table_key_columns(report, keys, part->count ? part->rows->row->cells : NULL);
    sheet_column(sheet, options->children ? "total" : NULL, NULL, ALIGN_RIGHT);
    sheet_column(sheet, "samples", NULL, ALIGN_RIGHT);

    for (size_t i = 0; i < part->shown && !sheet->out.sink.failed; i++) {
        const struct row *row = part->rows[i].row;
        sheet_text(sheet, section->name);
        sheet_percent(sheet, row->total, section->weight);
        sheet_percent(sheet, row->self, section->weight);
        sheet_count(sheet, row->self);
        sheet_count(sheet, row->samples);
        table_key_cells(report, keys, row->cells);
        sheet_count(sheet, row->total);
        sheet_count(sheet, row->samples);
    }
    table_end(report, part);
}

/* Events that were recorded and never fired, so that none seems to be missing. */
static void write_silent_events(const struct report *report, struct rows *rows)
{
    struct selection by_event = {.events = report->options->profile.selection.events};
    size_t known = rows->sections.count;
    VEC_EACH (recording, report->profile->recordings.all)
        VEC_EACH (event, (*recording)->events)
            if (*event && ((*event)->kind == EVENT_SAMPLED || (*event)->kind == EVENT_TRACEPOINT) &&
                selection_accepts(&by_event, &(*recording)->header.head, "", *event))
                rows_section(rows, (*event)->name, (*event)->number, UNIT_EVENTS);
    if (rows->sections.count > known)
        sheet_blank_line(report->sheet);
    for (size_t i = known; i < rows->sections.count; i++)
        sheet_line(report->sheet, STYLE_FAINT, "%s: no samples", rows->sections.at[i]->name);
}

static void write_rows(const struct report *report, struct rows *rows)
{
    struct ranking ranking = table_rank(rows, report->options, measure);
    uint32_t keys = table_keys(report->options, rows);
    struct table_part part = {0};
    heading_write(report->sheet, report->profile, "Recorded");
    if (!rows->sections.count)
        write_part(report, &(struct section){0}, keys, &part);
    VEC_EACH (section, rows->sections) {
        heading_write_section(report, *section);
        if ((*section)->fields && !report->options->has_sort)
            sheet_line(report->sheet, STYLE_FAINT, "Fields for --sort and --weight: %s", (*section)->fields);
        table_next_part(report, &ranking, *section, (*section)->weight, &part);
        write_part(report, *section, keys, &part);
    }
    VEC_FREE(ranking);
    table_explain_emptiness(report, rows);
    write_silent_events(report, rows);
}

bool report_table(struct report *report)
{
    struct rows rows = {.key_count = report->options->keys.count};
    bool good = rows_collect(report, &rows);
    if (good)
        write_rows(report, &rows);
    rows_deinit(&rows);
    return good;
}
