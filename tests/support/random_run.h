/*
 * A made-up machine that runs a random program, and notes what really happened: the stack at each block, and
 * each branch. Function N starts at N * FUNCTION_SIZE, in the kernel's half if it is a kernel function.
 */
#pragma once

#include "flow/branches.h"

enum {
    FUNCTION_SIZE = 0x1000,
    COLD_FUNCTION = 99, /* a detached part of whoever jumps to it */
};

/* A block that ran, or a mark. */
struct happening {
    struct mark mark; /* kind 0 for a block */
    uint32_t step;
    uint64_t stack; /* see stack_hash() */
};

struct random_run {
    uint64_t seed, address;
    VEC(uint32_t) stack; /* function numbers */
    size_t landing;      /* during a longjmp, the depth that it goes to */
    VEC(struct happening) run;
    VEC(struct branch) branches; /* `from`, `to` and `flags` */
    struct dictionary dictionary;
    struct interner blocks;
};

static inline uint32_t function_at(uint64_t address)
{
    return (uint32_t)address / FUNCTION_SIZE;
}

static inline uint64_t stack_hash(uint64_t callers, uint32_t function)
{
    return hash_pair(callers, function);
}

/* Fills `run`, `branches` and the dictionary's blocks. */
void random_run_init(struct random_run *machine, uint64_t seed, size_t length);
void random_run_deinit(struct random_run *machine);

/* Writes the items of one batch, of random size and paths, from run.at[*next] on. */
void random_run_encode(struct random_run *machine, size_t *next, struct bytes *items);
