/* The reports. Each reads the whole profile, and writes nothing if that leaves no right answer. */
#pragma once

#include "options.h"
#include "rows.h"

struct report {
    const struct report_options *options;
    struct profile *profile;
    struct sheet *sheet;
    enum tool_status status; /* a report's own verdict, beside that of the profile */
};

/* Writes the report that the options ask for, and returns the status to exit with. */
enum tool_status report_run(const struct report_options *options);

/* Says why there is no report, and returns false. */
bool report_refuse(struct report *report, enum tool_status status, const struct err *err);

/* Each returns whether it wrote its report. */
bool report_stats(struct report *report);
bool report_table(struct report *report);
bool report_tree(struct report *report);
bool report_annotate(struct report *report);
bool report_diff(struct report *report);
bool report_latency(struct report *report);

/* Fills `rows` from the whole profile, in one of the two ways below. */
bool rows_collect(struct report *report, struct rows *rows);
bool rows_collect_self(struct report *report, struct rows *rows);
/* From call stacks, for --children. */
bool rows_collect_totals(struct report *report, struct rows *rows);
