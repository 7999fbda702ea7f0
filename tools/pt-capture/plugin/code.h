/* Makes sure that a decoder will find the bytes that QEMU has translated. The caller holds process.lock. */
#pragma once

#include "thread.h"

enum {
    BLOCK_INSTRUCTION_LIMIT = 1 << PLACE_INDEX_BITS /* QEMU's */
};

struct code {
    uint64_t start;
    const uint8_t *bytes;
    uint32_t size, count;
    uint8_t lengths[BLOCK_INSTRUCTION_LIMIT];
};

/* Sends the bytes unless they are a file's, or have been sent. Returns the time from which they hold. */
uint64_t code_publish(struct thread *thread, const struct code *code);
