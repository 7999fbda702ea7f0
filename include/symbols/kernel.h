/* The kernel's symbol list, as in /proc/kallsyms, and the identity of the running kernel and its vDSO. */
#pragma once

#include "stream/record.h"

struct kallsyms;

/* Fails if the text has no symbol with an address, as when the kernel hides them. */
struct kallsyms *kallsyms_parse(const char *text, size_t size, struct err *err);
struct kallsyms *kallsyms_read(const char *path, struct err *err);
void kallsyms_destroy(struct kallsyms *kallsyms);

/* The address of a symbol of the kernel proper, or 0. */
uint64_t kallsyms_address(const struct kallsyms *kallsyms, const char *name);

/* Appends one REC_SYMBOLS for `image` with the symbols that overlap [start, end), if there are any. */
void kallsyms_append(const struct kallsyms *kallsyms, uint64_t start, uint64_t end, uint32_t source,
                     uint64_t image, struct bytes *into);

/* Shorter IDs are padded with zeros, and longer ones cut, as in perf's records. */
struct build_id {
    uint8_t bytes[BUILD_ID_MAX];
    uint8_t size; /* 0 if there is none */
};

/* Of the running kernel for a `module` of NULL, or of a loaded module such as "ext4". */
struct build_id kernel_build_id(const char *module);

/* This process's own vDSO, or NULL. */
const uint8_t *kernel_vdso(size_t *size);
