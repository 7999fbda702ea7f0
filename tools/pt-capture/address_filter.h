/* Address filters for hardware trace: from perf's syntax, which has symbols, to the kernel's, which has not.
 */
#pragma once

#include "event.h"

/* Sets event->filter from "ACTION START [/ SIZE] [@ FILE]", repeated. Kernel symbols are in `proc`/kallsyms.
 */
bool address_filter(struct event_spec *event, const char *text, const char *proc, struct err *err);
