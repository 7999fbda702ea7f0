/* Gathers the names, lines and code of one image into records of moderate size. */
#pragma once

#include "debuginfo.h"

struct parcel_lines {
    VEC(struct line_entry) entries;
    struct bytes strings;
    struct table places; /* the address of a string, to its offset in `strings` plus one */
};

struct courier {
    void (*emit)(void *context, const struct rec *rec);
    void *context;
    struct bytes record;
};

struct parcel {
    struct courier *courier;
    const struct image *image;
    uint32_t flags; /* enum symbols_flags, until they are sent */
    enum symbols_problem problem;
    const struct segments *segments; /* or NULL; sent with the flags */
    VEC(struct symbol_entry) names;
    struct bytes strings;
    struct parcel_lines lines, inlines;
};

void parcel_add_name(struct parcel *parcel, uint64_t offset, uint64_t size, const char *name);
/* The strings of `lines` stay where they are until the parcel is sent. */
void parcel_add_lines(struct parcel *parcel, uint64_t offset, uint64_t size, const struct source_line *lines,
                      size_t count, bool with_inlines);
void parcel_send_code(struct parcel *parcel, uint64_t offset, const uint8_t *bytes, size_t size);
/* Emits all that was added, and frees it. */
void parcel_send(struct parcel *parcel);
