/*
 * Flow as samples with exact weights: one for each instruction that a thread ran on a CPU, whose period says
 * how often. Counting starts anew whenever the process's mappings or names change.
 */
#pragma once

#include "perf_file.h"

struct flow_runner;

/* Set `file`, and leave the rest zero. */
struct perf_flow {
    struct perf_file *file;
    struct path_counts counts;
    struct table runners;   /* (event and weight, thread and CPU) to struct flow_runner */
    struct table processes; /* (origin, pid) to struct flow_process */
    VEC(struct flow_runner *) all;
    size_t open_count; /* runners with counts */
};

void perf_flow_add(struct perf_flow *flow, struct item *item);
/* Writes what was counted in process `pid`, or for ID_NONE in all. */
void perf_flow_settle(struct perf_flow *flow, const struct recording *recording, int32_t pid);
void perf_flow_deinit(struct perf_flow *flow);
