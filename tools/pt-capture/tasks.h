/* The tasks to record, and what /proc says about those that are already running. */
#pragma once

#include "options.h"

struct target {
    int32_t pid, tid; /* ID_NONE for whatever runs */
    bool is_recorded; /* otherwise it only shares the mappings of a thread that is */
};

struct targets {
    struct target *at;
    size_t count, capacity;
};

/* The threads that the options name now, grouped by process. `command` is the child's pid, if it is the one.
 */
bool targets_find(struct targets *targets, const struct options *options, int32_t command, struct err *err);

/* The numbers in /proc, or with a `pid` in its task folder. */
struct id_list tasks_list(int32_t pid);

/* The task that has the ID `inner` in the PID namespace of that inode, and is not in one below it; or
 * ID_NONE. */
int32_t task_in_namespace(uint64_t inode, int32_t inner);

struct process_map {
    uint64_t start, end, offset, inode;
    bool is_code;
    const char *name; /* "" for anonymous memory */
};

struct process_maps {
    VEC(struct process_map) all;
    char *text;
};

/* None if the process has ended or may not be read. */
struct process_maps process_maps_read(int32_t pid);
void process_maps_deinit(struct process_maps *maps);

/* Appends the threads of a process and their names, at time 0. */
void process_describe(int32_t pid, struct bytes *into);
