/* The names of events: the kernel's generic ones, tracepoints, and lists of all that a machine has. */
#pragma once

#include "perf_calls.h"
#include "sysfile.h"

/* Sets the type and config of a generic hardware, cache or software event, or of rNNN. */
bool generic_event(const char *name, struct perf_event_attr *attr);

/* Where tracefs has its events. NULL if it cannot be read. */
const char *tracepoint_folder(struct err *err);
/* Adds "system:name" for each tracepoint that matches both patterns. */
void tracepoints_matching(const char *folder, const char *system, const char *name, struct names *found);

/* Fails with "`name`: no such `what`", and the nearest of `known` if there is a near one. */
bool fail_unknown(const char *name, const char *what, const struct names *known, struct err *err);
/* The same, among the names of all events. */
bool fail_unknown_event(const char *name, struct err *err);

/* Prints the events of this machine that match one of the patterns, or all if `patterns` is NULL. */
bool events_list(const struct perf_calls *calls, char *const *patterns, const char *path, struct err *err);
