/* The names of functions: demangling, and the choice among aliases. */
#pragma once

#include "ranges.h"

/* The tag of a range whose `name` is a symbol's. Of aliases, the one with the greatest tag is shown. */
enum name_rank {
    RANK_NOT_WEAK = 1 << 1,
    RANK_GLOBAL = 1 << 0,
    RANK_SIZED = 1 << 2,
};

/* A C++ or Rust name as people write it, without parameters. The caller frees it. NULL for other names. */
char *name_demangle(const char *name);

/* Of the ranges that start with `last`, the one whose name perf shows. */
const struct range *names_choose(const struct ranges *names, const struct range *last);
