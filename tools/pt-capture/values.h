/* The small languages of option values, event terms and sysfs files. */
#pragma once

#include "options.h"

enum {
    CPU_LIMIT = 8192,
    DEFAULT_STACK_SIZE = 8192,
    MAX_STACK_SIZE = 65528, /* a record's size has 16 bits */
};

/* Adds the numbers of "0,2-5" to `list`, which ends up sorted and without repeats. */
bool parse_id_list(const char *text, int32_t lowest, int32_t highest, struct id_list *list);
/* Also drops repeats. */
void id_list_sort(struct id_list *list);
bool id_list_has(const struct id_list *list, int32_t id);

/* "fp[,DEPTH]", "dwarf[,SIZE]", "lbr" or "no". */
bool parse_chain(const char *text, struct chain_choice *chain, struct err *err);
bool chain_set_stack_size(struct chain_choice *chain, const char *text, struct err *err);
bool chain_set_depth(struct chain_choice *chain, const char *text, struct err *err);

/* "any_call,u" as PERF_SAMPLE_BRANCH_* bits. */
bool parse_branch_filter(const char *text, uint64_t *filter, struct err *err);

/* A count of pages, or a size with a unit, as bytes. */
bool parse_ring_size(const char *text, uint64_t *bytes);
/* The least size of a ring that holds `bytes`: a power of two of pages. */
uint64_t ring_size_for(uint64_t bytes);
