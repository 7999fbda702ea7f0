/* What a trace decoder must know about one machine instruction. */
#pragma once

#include "base/mem.h"
#include "stream/flow.h"

enum {
    INSTRUCTION_MAX_SIZE = 15
};

/* Whether an Arm trace has an atom for the instruction. */
enum atom {
    ATOM_NEVER,
    ATOM_ALWAYS,
    ATOM_FOR_WAITS, /* WFI and WFE: on some trace units */
};

struct instruction {
    uint8_t length;
    uint8_t kind;         /* enum block_kind */
    uint8_t flags;        /* enum block_flags */
    uint8_t atom;         /* enum atom. A plain instruction that can have one also ends its block. */
    uint8_t guards;       /* T32: how many instructions after this one an IT makes conditional */
    uint8_t target_isa;   /* enum isa: where a direct branch arrives */
    int32_t displacement; /* of a direct branch, from the instruction's end */
};

enum {
    X86_CACHE_BITS = 12
};

/* Short instructions that are no branch recur all over a program, and need decoding once. All zeros is empty.
 */
struct x86_cache {
    uint64_t entries[1 << X86_CACHE_BITS]; /* up to 7 bytes of 64-bit code, above a byte with their count */
};

/* False if the bytes are no instruction, or too few. */
bool x86_classify(struct x86_cache *cache, enum isa isa, const uint8_t *bytes, size_t size,
                  struct instruction *instruction);
/* On entry, `instruction` describes the one before, or is all zeros. */
bool arm_classify(enum isa isa, uint64_t address, const uint8_t *bytes, size_t size,
                  struct instruction *instruction);
