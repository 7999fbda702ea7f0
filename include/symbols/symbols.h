/*
 * What is in an image: its bytes, names and source lines, from the stream or from files whose build ID
 * matches. Everything returned lives until symbols_destroy(). Not thread-safe.
 */
#pragma once

#include "process/recording.h"

#include <argp.h>

struct symbols_options {
    const char *symfs, *vmlinux, *kallsyms, *kcore;
    bool no_demangle;
};
/* The options that say where code and symbols are. Its input is a struct symbols_options. */
extern const struct argp symbols_argp;

struct symbols;

struct symbols *symbols_create(const struct symbols_options *options);
/* Comes before the recordings are destroyed. */
void symbols_destroy(struct symbols *symbols);

/* Takes every record after recordings_apply(), and learns from those of stream/symbols.h. */
void symbols_apply(struct symbols *symbols, struct recording *recording, const struct rec *rec);

/* The bytes at `offset`, and in `size` how many follow. NULL with the file and the reason if there are none.
 */
const uint8_t *symbols_code(struct symbols *symbols, struct image *image, uint64_t offset, size_t *size,
                            struct err *err);

struct symbol {
    const char *name; /* demangled */
    uint64_t offset, size;
    bool is_nameless; /* a function known only from the unwind table; `name` is made from its address */
};

/* The function that holds `offset`, or NULL. One function always gives one pointer. */
const struct symbol *symbols_find(struct symbols *symbols, struct image *image, uint64_t offset);
/* A function by its plain or mangled name, or NULL. */
const struct symbol *symbols_lookup(struct symbols *symbols, struct image *image, const char *name);
/* Why the image has no names, or few: "not found", "build ID differs", "stripped". NULL if all is well. */
const char *symbols_problem(struct symbols *symbols, struct image *image);

/* The segment of the image's own ELF file that loads `offset`; NULL if there is none, or no such file. */
const struct segment_entry *symbols_segment(struct symbols *symbols, struct image *image, uint64_t offset);
/* The address that the image's own ELF file gives to `offset`, as objdump shows it. */
uint64_t symbols_file_address(struct symbols *symbols, struct image *image, uint64_t offset);

struct source_line {
    const char *file;
    const char *inlined; /* the inlined function that holds the line; NULL in the outermost */
    uint32_t line;
};

/* The lines of `offset`, innermost first, and how many. Without `inlines`, only the innermost, unnamed. */
size_t symbols_lines(struct symbols *symbols, struct image *image, uint64_t offset, bool inlines,
                     const struct source_line **lines);

/* Visits every function of the image, by rising offset. */
void symbols_each_function(struct symbols *symbols, struct image *image,
                           void (*visit)(void *context, const struct symbol *symbol), void *context);

/* A row of the line table: `size` bytes of code that belong to one line. */
struct line_row {
    uint64_t offset, size;
    const char *file;
    uint32_t line;
};

/* Visits every row of the image, in no particular order. */
void symbols_each_line(struct symbols *symbols, struct image *image,
                       void (*visit)(void *context, const struct line_row *row), void *context);

/*
 * Whether a call so far asked for code, lines, inlines or a whole list that pt-symbolize left out of the
 * stream, and whose file is not here either. The answer was then incomplete, so a report fails with this
 * error, which names the option that was needed. NULL if nothing was lacking.
 */
const struct err *symbols_lacking(const struct symbols *symbols);

/* An image for a file on this machine, for tools that take a path. NULL on failure. */
struct image *symbols_open_file(struct symbols *symbols, struct recording *recording, const char *path,
                                struct err *err);
