/* The identity of mapped files, and putting code that later stages could not open into the stream. */
#pragma once

#include "stream/record.h"

#define CARRY_LIMIT GIB /* of one file */

/* Gives the buffer to append the next record to: writer_buffer() or spill_buffer(), on `context`. */
struct record_outlet {
    struct bytes *(*buffer)(void *context);
    void *context;
};

struct writer;
struct record_outlet writer_outlet(struct writer *writer);

/* Whether the file is ELF. If so, sets the build ID of `map`: its size is 0 if there is none. */
bool read_build_id(int fd, struct rec_map *map);
/* The same for an image in memory. */
bool memory_build_id(const uint8_t *image, size_t size, struct rec_map *map);

/* Writes `size` bytes at `position` of the file as REC_CODE pieces of `image`, from `offset` on. */
bool carry_range(struct record_outlet outlet, uint64_t image, uint64_t offset, int fd, uint64_t position,
                 uint64_t size, uint32_t code_flags, struct err *err);
/* Writes a whole file. */
bool carry_file(struct record_outlet outlet, uint64_t image, int fd, struct err *err);
