/* The text of source files on this machine. */
#pragma once

#include "base/hash.h"

/* All zeros is empty. */
struct sources {
    struct interner paths;
    VEC(struct source_file) files; /* by path */
};

/* A line without its indentation or line end, or "" if it cannot be read. It lives until sources_deinit(). */
const char *sources_line(struct sources *sources, const char *path, uint32_t line);
void sources_deinit(struct sources *sources);
