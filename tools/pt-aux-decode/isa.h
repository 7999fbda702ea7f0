/* What a trace decoder must know about one machine instruction. */
#pragma once

#include "base/mem.h"
#include "stream/flow.h"

enum {
    INSTRUCTION_MAX_SIZE = 15
};

struct instruction {
    uint8_t length;
    uint8_t kind;         /* enum block_kind */
    uint8_t flags;        /* enum block_flags. A plain instruction with any also ends its block. */
    uint8_t target_isa;   /* enum isa: where a direct branch arrives */
    int32_t displacement; /* of a direct branch, from the instruction's end */
};

/* False if the bytes are no instruction, or too few. */
bool x86_classify(enum isa isa, const uint8_t *bytes, size_t size, struct instruction *instruction);
