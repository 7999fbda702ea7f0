#include "report.h"

bool report_refuse(struct report *report, enum tool_status status, const struct err *err)
{
    tool_fail(err);
    report->status = status;
    return false;
}

bool rows_collect(struct report *report, struct rows *rows)
{
    return report->options->children ? rows_collect_totals(report, rows) : rows_collect_self(report, rows);
}

static bool write_report(struct report *report)
{
    switch (report->options->view) {
    case VIEW_STATS:
        return report_stats(report);
    case VIEW_LATENCY:
        return report_latency(report);
    case VIEW_TREE:
        return report_tree(report);
    case VIEW_ANNOTATE:
        return report_annotate(report);
    case VIEW_DIFF:
        return report_diff(report);
    default:
        return report_table(report);
    }
}

enum tool_status report_run(const struct report_options *options)
{
    struct err err;
    struct sheet sheet;
    if (!sheet_init(&sheet, options->profile.output_path, options->format, &err))
        return tool_fail(&err);
    struct report report = {options, profile_open(&options->profile, &err), &sheet, TOOL_DONE};
    if (!report.profile) {
        sheet_abandon(&sheet);
        return tool_fail(&err);
    }

    if (!write_report(&report))
        sheet_abandon(&sheet);
    else if (!sheet_finish(&sheet, &err))
        report.status = tool_fail(&err);
    enum tool_status status = profile_close(report.profile);
    return MAX(status, report.status);
}
