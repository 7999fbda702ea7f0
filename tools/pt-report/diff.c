/* --diff: rows by how much they changed since a baseline, and the gate of --fail-over. */
#include "heading.h"
#include "table.h"

static uint64_t weight_now(const struct report_options *options, const struct row *row)
{
    return options->children ? row->total : row->self;
}

static uint64_t measure(const struct report_options *options, const struct row *row)
{
    uint64_t now = weight_now(options, row);
    return MAX(now, row->baseline) - MIN(now, row->baseline);
}

static double growth(uint64_t now, uint64_t before)
{
    return now < before ? -percent_of(before - now, before) : percent_of(now - before, before);
}

static void merge_baseline(struct rows *rows, const struct rows *baseline,
                           const struct report_options *options)
{
    VEC_EACH (old, baseline->sections) {
        struct section *section = rows_section(rows, (*old)->name, (*old)->rank, (*old)->unit);
        section->keys |= (*old)->keys;
        section->baseline = (*old)->weight;
    }
    VEC_EACH (old, baseline->all) {
        if (old->is_hidden)
            continue;
        struct cell cells[KEYS_MAX];
        for (size_t i = 0; i < rows->key_count; i++) {
            cells[i] = old->cells[i];
            if (cell_is_text(&cells[i]))
                cells[i].text = rows_text(rows, cells[i].text).text;
        }
        uint32_t index =
            rows_find(rows, rows_section(rows, old->section->name, UINT32_MAX, UNIT_EVENTS), cells);
        rows->all.at[index].baseline = weight_now(options, old);
        rows->all.at[index].is_hidden = false;
    }
}

static bool check_comparable(const struct rows *rows, struct err *err)
{
    const struct section *before = NULL, *now = NULL;
    VEC_EACH (section, rows->sections) {
        if ((*section)->baseline && (*section)->weight)
            return true;
        if ((*section)->baseline)
            before = *section;
        if ((*section)->weight)
            now = *section;
    }
    if (before && now)
        return err_set(err, "cannot compare: no event is in both; the baseline has %s, the recording %s",
                       before->name, now->name);
    /* Selected code may have come or gone, and that is a difference. */
    return before || now || err_set(err, "cannot compare: neither recording has anything that is selected");
}

static void write_row(const struct report *report, const struct row *row, uint32_t keys)
{
    struct sheet *sheet = report->sheet;
    uint64_t now = weight_now(report->options, row);
    bool is_time = row->section->unit == UNIT_NANOSECONDS;
    sheet_text(sheet, row->section->name);
    sheet_count(sheet, row->self);
    sheet_change(sheet, now, row->baseline, is_time);
    if (now && row->baseline)
        sheet_format(sheet, "%+.1f%%", growth(now, row->baseline));
    else
        sheet_text(sheet, now ? "new" : "gone");
    sheet_style(sheet, now > row->baseline ? STYLE_HOT : STYLE_GOOD);
    sheet_amount(sheet, row->baseline, is_time);
    sheet_amount(sheet, now, is_time);
    table_key_cells(report, keys, row->cells);
    sheet_count(sheet, row->total);
    sheet_count(sheet, row->baseline);
    sheet_change(sheet, now, row->baseline, is_time);
}

static void write_part(const struct report *report, const struct section *section, uint32_t keys,
                       struct table_part part)
{
    struct sheet *sheet = report->sheet;
    sheet_blank_line(sheet);
    bool is_time = section->unit == UNIT_NANOSECONDS;
    const char *unit = is_time ? "Time" : unit_title(report->options, section->unit);
    if (section->baseline)
        sheet_line(sheet, STYLE_BOLD, "%s: %+.2f%% (%s: %s before, %s now)", section->name,
                   growth(section->weight, section->baseline), unit,
                   readable(section->baseline, is_time).text, readable(section->weight, is_time).text);
    else
        sheet_line(sheet, STYLE_BOLD, "%s: new (%s: %s)", section->name, unit,
                   readable(section->weight, is_time).text);

    size_t all = part.count;
    while (sheet->format == FORMAT_TEXT && part.count && !part.rows[part.count - 1].measure)
        part.count--;
    part.shown = MIN(part.shown, part.count);
    sheet_column(sheet, "event", NULL, ALIGN_LEFT);
    sheet_column(sheet, "self", NULL, ALIGN_RIGHT);
    sheet_column(sheet, NULL, "Change", ALIGN_RIGHT);
    sheet_column(sheet, NULL, "", ALIGN_RIGHT);
    sheet_column(sheet, NULL, "Before", ALIGN_RIGHT);
    sheet_column(sheet, NULL, "Now", ALIGN_RIGHT);
    table_key_columns(report, keys, part.count ? part.rows->row->cells : NULL);
    sheet_column(sheet, report->options->children ? "total" : NULL, NULL, ALIGN_RIGHT);
    sheet_column(sheet, "baseline", NULL, ALIGN_RIGHT);
    sheet_column(sheet, "change", NULL, ALIGN_RIGHT);
    for (size_t i = 0; i < part.shown && !sheet->out.sink.failed; i++)
        write_row(report, part.rows[i].row, keys);
    table_end(report, &part);
    if (all > part.count)
        sheet_line(sheet, STYLE_FAINT, "%s row%s unchanged", grouped(all - part.count).text,
                   all - part.count == 1 ? " is" : "s are");
}

static void write_changes(const struct report *report, const struct profile *baseline, struct rows *rows)
{
    struct ranking ranking = table_rank(rows, report->options, measure);
    struct table_part part = {0};
    heading_write(report->sheet, baseline, "Baseline");
    heading_write(report->sheet, report->profile, "Recorded");
    VEC_EACH (section, rows->sections) {
        table_next_part(report, &ranking, *section, MAX((*section)->weight, (*section)->baseline), &part);
        write_part(report, *section, table_keys(report->options, rows), part);
    }
    VEC_FREE(ranking);
}

/* A run that broke off does less work, so it must not pass for an improvement. */
static bool passes_gate(const struct report *report, const struct profile *baseline, const struct rows *rows)
{
    double limit = report->options->fail_over;
    struct err how;
    bool passes = true, has_weight = false;
    if (profile_command_failed(report->profile, &how) || profile_command_failed(baseline, &how)) {
        tool_warn("--fail-over: %s", how.text);
        passes = false;
    }
    VEC_EACH (each, rows->sections) {
        const struct section *section = *each;
        has_weight |= section->weight != 0;
        if (section->weight && !section->baseline)
            tool_warn("--fail-over: %s is not in the baseline", section->name);
        else if (growth(section->weight, section->baseline) > limit)
            tool_warn("--fail-over: %s grew by %.2f%%, which is more than %g%%", section->name,
                      growth(section->weight, section->baseline), limit);
        else
            continue;
        passes = false;
    }
    if (!has_weight)
        tool_warn("--fail-over: the recording has nothing to measure");
    return passes && has_weight;
}

bool report_diff(struct report *report)
{
    const struct report_options *options = report->options;
    struct profile_options baseline_options = options->profile;
    char *path = options->baseline;
    baseline_options.paths = &path;
    baseline_options.path_count = 1;
    baseline_options.label = "baseline";
    struct err err;
    struct report before = {.options = options, .profile = profile_open(&baseline_options, &err)};
    if (!before.profile)
        return report_refuse(report, TOOL_FAILED, &err);

    struct rows old = {.key_count = options->keys.count}, rows = old;
    bool good = rows_collect(&before, &old) && rows_collect(report, &rows);
    if (good) {
        merge_baseline(&rows, &old, options);
        rows_sort_sections(&rows);
        good = check_comparable(&rows, &err) || report_refuse(report, TOOL_FAILED, &err);
    }
    if (good) {
        write_changes(report, before.profile, &rows);
        out_flush(&report->sheet->out);
        if (options->fail_over >= 0 && !passes_gate(report, before.profile, &rows))
            report->status = TOOL_FAILED;
    }
    rows_deinit(&old);
    rows_deinit(&rows);
    enum tool_status status = profile_close(before.profile);
    report->status = MAX(report->status, MAX(status, before.status));
    return good;
}
