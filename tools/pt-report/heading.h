/* The lines that say what a text report is about, and how far it can be trusted. */
#pragma once

#include "report.h"

/* What was recorded, its gaps and loss, and whether the command failed. `label` starts the first line. */
void heading_write(struct sheet *sheet, const struct profile *profile, const char *label);
/* The event and its totals. */
void heading_write_section(const struct report *report, const struct section *section);

/* The title of a column of weights. */
const char *unit_title(const struct report_options *options, enum unit unit);
