/* Holds trace that cannot be decoded yet: where it was lent, in memory, or past a bound in a scratch file. */
#pragma once

#include "base/file.h"

struct stored {
    const uint8_t *bytes; /* NULL if in the file */
    uint64_t offset;
    uint32_t size;
    bool is_owned;
};

struct store {
    size_t in_memory;
    int fd; /* -1 until it is needed */
    uint64_t file_end, in_file;
};

void store_init(struct store *store);
void store_deinit(struct store *store);

/* With `is_lent`, the bytes stay where they are. */
bool store_put(struct store *store, const uint8_t *bytes, uint32_t size, bool is_lent, struct stored *stored,
               struct err *err);
/* Appends `size` of the bytes, from `start` on. */
bool store_read(const struct store *store, const struct stored *stored, size_t start, size_t size,
                struct bytes *into, struct err *err);
void store_release(struct store *store, struct stored *stored);
