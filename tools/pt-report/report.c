#include "report.h"

bool report_refuse(struct report *report, enum tool_status status, const struct err *err)
{
    tool_fail(err);
    report->status = status;
    return false;
}
