/* Numbers for the images that a format is about. One file has one number in all recordings. */
#pragma once

#include "process/selection.h"

/* Set the first two, and leave the rest zero. */
struct binaries {
    const struct selection *selection;
    bool (*is_default)(const struct image *image); /* decides about files where there is no --dso */
    VEC(struct image *) all;                       /* number N is at N - 1 */
    struct table numbers;                          /* an image's key to 1 + its number */
};

/* 0 if `image` is NULL or not wanted. */
uint32_t binaries_number(struct binaries *binaries, struct image *image);
void binaries_deinit(struct binaries *binaries);

/* Whether a short name is neither that of a shared library nor one like "[vdso]". */
bool is_program_name(const char *name);
