/* What every tool does alike: options, messages, exit statuses, Ctrl-C and progress. */
#pragma once

#include "base/mem.h"

#include <argp.h>

enum tool_status {
    TOOL_DONE = 0,
    TOOL_FAILED = 1, /* also: the input was cut short or damaged */
    TOOL_USAGE = 2,
};

/* argp_parse() with --version and exit status 2. Parsers report mistakes with argp_error(). */
void tool_parse(const struct argp *argp, int argc, char **argv, uint32_t argp_flags, void *options);

/* Print "TOOL: text" on standard error, escaped for a terminal. */
PRINTF_LIKE(1, 2) void tool_warn(const char *format, ...);
/* Returns TOOL_FAILED. */
enum tool_status tool_fail(const struct err *err);

/* Lets the first Ctrl-C pass; the second ends the tool. */
void tool_survive_interrupt(void);

/* The number of CPUs that this process may use. */
uint32_t tool_cpu_count(void);

/* A line on standard error, drawn only on a terminal and only once the work has taken a second. */
struct progress {
    uint64_t next_draw;
    bool enabled, drawn;
};

void progress_init(struct progress *progress);
void progress_update(struct progress *progress, uint64_t done, uint64_t total);
void progress_finish(struct progress *progress);

/* CLOCK_MONOTONIC in nanoseconds. */
uint64_t monotonic_now(void);
