/* Untimed records that say what is in an image. Positions are image offsets. Records for one image add up. */
#pragma once

#include "stream/format.h"

struct symbol_entry {
    uint64_t offset;
    uint32_t size;
    uint32_t name; /* an offset in `strings`: not demangled, and "" for a function without a name */
};

/* The image's own ELF file gives `address` to the byte at `offset`. */
struct segment_entry {
    uint64_t offset, size, address;
};

/* What pt-symbolize knew of an image, and what it carries for each address that the stream uses. */
enum symbols_flags {
    SYMBOLS_SOUGHT = 1 << 0, /* the other flags and `problem` are set, and replace earlier ones */
    SYMBOLS_HAD_CODE = 1 << 1,
    SYMBOLS_HAD_LINES = 1 << 2,
    SYMBOLS_WITH_CODE = 1 << 3, /* of the whole function */
    SYMBOLS_WITH_LINES = 1 << 4,
    SYMBOLS_WITH_INLINES = 1 << 5,
    SYMBOLS_WITH_UNUSED = 1 << 6, /* also the functions and lines that the stream does not use */
};

enum symbols_problem {
    PROBLEM_NONE = 0,
    PROBLEM_STRIPPED = 1,
    PROBLEM_NOT_FOUND = 2,
    PROBLEM_UNREADABLE = 3,
    PROBLEM_BUILD_ID = 4,     /* the file has another build ID */
    PROBLEM_OTHER_FILE = 5,   /* no build ID was recorded, and the file is not the one that was mapped */
    PROBLEM_OTHER_KERNEL = 6, /* nothing proves this machine's kernel to be the recorded one */
    PROBLEM_HIDDEN = 7,       /* the kernel hides its addresses from this user */
};

struct rec_symbols {
    struct rec head;
    uint64_t image;
    uint32_t flags;       /* enum symbols_flags */
    uint32_t problem;     /* enum symbols_problem */
    struct span entries;  /* struct symbol_entry; they do not overlap */
    struct span strings;  /* zero-terminated strings, one after another */
    struct span segments; /* struct segment_entry; if there are any, they replace earlier ones */
};

/* The entries for one range are consecutive, innermost first. */
struct line_entry {
    uint64_t offset;
    uint32_t size;
    uint32_t line;
    uint32_t file;    /* an offset in `strings` */
    uint32_t inlined; /* an offset in `strings`: the inlined function that holds the line, or "" */
};

enum {
    LINES_WITH_INLINES = 1
}; /* a range with one entry is known not to be inlined */

struct rec_lines {
    struct rec head;
    uint64_t image;
    uint32_t flags, reserved;
    struct span entries; /* struct line_entry */
    struct span strings;
};

/* Unwind tables of JIT code, laid out as if they followed the image's code at `offset`. */
struct rec_unwind {
    struct rec head;
    uint64_t image;
    uint64_t offset;
    struct span eh_frame, eh_frame_hdr;
};
