/* The selection options that the tools share. Each takes a comma-separated list; all zeros selects all. */
#pragma once

#include "process/recording.h"

#include <argp.h>

struct id_range {
    int32_t first, last;
};
struct id_list {
    struct id_range *at;
    size_t count, capacity;
};
struct name_list {
    char **at;
    size_t count, capacity;
};

struct selection {
    struct id_list pids, tids, cpus;
    struct name_list comms, events, dsos, symbols;
    bool has_time;
    uint64_t from, to; /* --time, both inclusive */
};

/* Its input is a struct selection. */
extern const struct argp selection_argp;
/* Only --pid, --tid, --cpu and --time. */
extern const struct argp selection_scope_argp;
void selection_deinit(struct selection *selection);

/* An empty list accepts all. */
bool id_list_accepts(const struct id_list *list, int32_t id);
/* Whether --pid, --tid and --cpu all accept the record. */
bool selection_accepts_scope(const struct selection *selection, const struct rec *rec);
/* Whether --pid, --tid, --cpu, --comm and --event all accept the record. */
bool selection_accepts(const struct selection *selection, const struct rec *rec, const char *comm,
                       const struct event *event);
/* Whether --time overlaps the period. */
bool selection_accepts_time(const struct selection *selection, uint64_t from, uint64_t to);
/* Whether --dso and --symbol accept the code. `image` may be NULL. */
bool selection_accepts_code(const struct selection *selection, const struct image *image, const char *symbol);
