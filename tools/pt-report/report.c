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
