/* Untimed records that say what is in an image. Positions are image offsets. Records for one image add up. */
#pragma once

#include "stream/format.h"

struct symbol_entry {
    uint64_t offset;
    uint32_t size;
    uint32_t name; /* an offset in `strings` */
};

struct rec_symbols {
    struct rec head;
    uint64_t image;
    uint32_t flags, reserved;
    struct span entries; /* struct symbol_entry */
    struct span strings; /* zero-terminated strings, one after another */
};

/* The entries for one range are consecutive, innermost first. */
struct line_entry {
    uint64_t offset;
    uint32_t size;
    uint32_t line;
    uint32_t file;    /* an offset in `strings` */
    uint32_t inlined; /* an offset in `strings`: the inlined function that holds the line, or "" */
};

struct rec_lines {
    struct rec head;
    uint64_t image;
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
