/* What a recording says about where it was made. */
#pragma once

#include "stream/record.h"

/* Appends a REC_INFO for source 0, unless `value` is NULL or empty. */
void info_append(struct bytes *into, const char *key, const char *value);

/* Appends the host's name, kernel and boot ID, and `command` unless it is NULL. They follow the header. */
void machine_describe(struct bytes *into, char *const *command);
/* Appends the CPU's model. A decoder picks errata by it, so an emulated trace goes without. */
void machine_describe_cpu(struct bytes *into);
