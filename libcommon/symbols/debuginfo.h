/* Source lines and inlined calls, from the DWARF of one file. Addresses here are the file's own. */
#pragma once

#include "binary.h"
#include "symbols/symbols.h"

struct debug_info;

/* Gives the file that dwz shared out, or NULL. */
typedef struct binary *shared_file_finder(void *context, const char *name, const struct build_id *id);

/* NULL if the file has no readable DWARF. */
struct debug_info *binary_debug_info(struct binary *binary, shared_file_finder *find_shared, void *context);
void debug_info_destroy(struct debug_info *info);

/* The lines that hold for all of [start, end). Inlined functions have their names as in a symbol table. */
struct line_span {
    uint64_t start, end;
    VEC(struct source_line) lines; /* innermost first; none for code without a line */
};

/* Replaces the contents of `span`, which the caller frees with VEC_FREE. */
void debug_info_lines(struct debug_info *info, uint64_t address, bool inlines, struct line_span *span);
/* A row's `offset` is its address. */
void debug_info_each_row(struct debug_info *info, void (*visit)(void *context, const struct line_row *row),
                         void *context);
