/* Functions by name, in files and in running processes. */
#pragma once

#include "symbols/symbols.h"

struct finder;

struct finder *finder_create(void);
void finder_destroy(struct finder *finder);

/* NULL on failure. The symbol's offset is in the file. */
const struct symbol *finder_in_file(struct finder *finder, const char *path, const char *name,
                                    struct err *err);
/* The address in a process, looking at the program before its libraries; 0 if there is none. */
uint64_t finder_in_process(struct finder *finder, int32_t pid, const char *name);
