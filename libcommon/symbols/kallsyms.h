/* The inside of a kernel symbol list. */
#pragma once

#include "base/hash.h"
#include "ranges.h"
#include "symbols/kernel.h"

struct kallsyms {
    struct bytes text;       /* the names point into it */
    struct ranges *groups;   /* sorted: the kernel proper, then each module, by its number in `modules` */
    struct interner modules; /* "" first, then names as in "[ext4]" */
};

/* The symbols of a module such as "[ext4]", or of the kernel proper for "". NULL if there are none. */
struct ranges *kallsyms_group(const struct kallsyms *kallsyms, const char *module);
