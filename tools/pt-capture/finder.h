/* Functions by name, in files and in running processes. */
#pragma once

#include "symbols/symbols.h"

struct finder;

struct finder *finder_create(void);
void finder_destroy(struct finder *finder);

struct extent {
    uint64_t start, size;
};

struct extents {
    struct extent *at;
    size_t count, capacity;
};

/*
 * Every function of that name, by its offset in the file: overloads, static ones and a compiler's clones.
 * None on failure.
 */
struct extents finder_in_file(struct finder *finder, const char *path, const char *name, struct err *err);
/* The same by address, from the first file of a process that has any; the program comes first. */
struct extents finder_in_process(struct finder *finder, int32_t pid, const char *name);
