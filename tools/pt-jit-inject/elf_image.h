/* One function as a small shared object. */
#pragma once

#include "base/mem.h"

enum {
    ELF_IMAGE_BUILD_ID_SIZE = 20
};

struct elf_image {
    uint16_t machine;
    bool is_32_bit;
    const char *name;
    uint64_t address;
    const uint8_t *bytes;
    size_t size;
    uint8_t build_id[ELF_IMAGE_BUILD_ID_SIZE];
};

bool elf_image_write(const struct elf_image *image, int fd, struct err *err);
