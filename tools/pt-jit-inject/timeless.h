/* Code whose lifetime is unknown. An address that held several functions is named as such, never guessed at.
 */
#pragma once

#include "code.h"

struct timeless_piece {
    uint64_t address, size;
    uint64_t image;
    uint32_t name; /* in `names` */
};

/* All zeros is empty. */
struct timeless {
    VEC(struct timeless_piece) pieces;
    struct interner names;
};

/* The piece is not empty, and does not reach past the last address. */
void timeless_add(struct timeless *code, uint64_t address, uint64_t size, uint64_t image, const char *name);
/* Places it all in a process. Returns how many ranges held more than one function. */
uint64_t timeless_place(const struct timeless *code, struct code_writer *writer, int32_t pid, uint64_t time);
void timeless_deinit(struct timeless *code);
