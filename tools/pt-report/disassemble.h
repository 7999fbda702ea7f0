/* x86 instructions as text. */
#pragma once

#include "base/mem.h"
#include "stream/flow.h"

struct instruction {
    char text[256];
    uint8_t length;  /* 1 for a byte that starts no instruction */
    bool has_target; /* it is a direct branch, to `distance` bytes from its own start */
    int64_t distance;
};

static inline bool isa_is_x86(enum isa isa)
{
    return isa == ISA_X86_64 || isa == ISA_X86_32 || isa == ISA_X86_16;
}

/* The first instruction of at least one byte of code. */
struct instruction disassemble(enum isa isa, bool intel_syntax, const uint8_t *code, size_t size,
                               uint64_t address);
