/* Functions by name, in files and in running processes. */
#pragma once

#include "symbols/symbols.h"

struct functions;

struct functions *functions_create(void);
void functions_destroy(struct functions *functions);

/* NULL on failure. The symbol's offset is in the file. */
const struct symbol *functions_find(struct functions *functions, const char *path, const char *name,
                                    struct err *err);
/* The address in a process, looking at the program before its libraries; 0 if there is none. */
uint64_t functions_find_mapped(struct functions *functions, int32_t pid, const char *name);
