/* The argument of --itrace. */
#pragma once

#include "base/mem.h"

enum period_unit {
    PERIOD_NANOSECONDS,
    PERIOD_TICKS,
    PERIOD_INSTRUCTIONS,
};

enum {
    ITRACE_MAX_ENTRIES = 1024 /* of a call chain or a branch stack */
};

struct itrace_spec {
    bool instructions, branches, transactions, ptwrites, power, errors;
    bool is_timeless;
    uint32_t branch_filter; /* enum branch_flags: one of them must be set, unless this is 0 */
    uint64_t period;
    enum period_unit unit;
    uint32_t chain_size, branch_stack_size; /* 0 for none */
    uint64_t skip;
};

bool itrace_spec_parse(struct itrace_spec *spec, const char *text, struct err *err);

/* Z alone changes how trace is decoded, and leaves the flow as it is. */
static inline bool itrace_spec_replaces_flow(const struct itrace_spec *spec)
{
    return spec->instructions || spec->branches || spec->transactions || spec->ptwrites || spec->power ||
           spec->errors;
}
