/*
 * How to get from a frame to its caller, as a short list of additions and loads.
 *
 * libunwind interprets the unwind table anew at every step, and keeps its result to itself. So it is asked
 * once for each address, to step a frame whose registers and memory hold tokens instead of values. The tokens
 * that come back show what it did, and that is then done to real frames without it.
 */
#pragma once

#include "frames.h"

/* Registers have their DWARF numbers. */
#if defined(__x86_64__)
enum {
    HOST_MACHINE = EM_X86_64,
    REGISTER_FP = 6,
    REGISTER_SP = 7,
    REGISTER_IP = 16,
    REGISTER_COUNT = 17,
};
#elif defined(__aarch64__)
enum {
    HOST_MACHINE = EM_AARCH64,
    REGISTER_FP = 29,
    REGISTER_SP = 31,
    REGISTER_IP = 32,
    REGISTER_COUNT = 33,
};
#else
#error "the registers of this architecture are not described"
#endif

enum {
    RULE_MAX_LOADS = REGISTER_COUNT + 8,
    RULE_MAX_VALUES = REGISTER_COUNT + RULE_MAX_LOADS,
};

/* Values are numbered: first the frame's registers, then the result of each load. */
struct term {
    int32_t offset;
    uint8_t base;   /* the value that `offset` is added to */
    uint8_t target; /* in a move: the caller's register */
};

enum rule_kind {
    RULE_STEP,
    RULE_OUTERMOST,
    RULE_UNKNOWN,
};

struct rule {
    uint8_t kind; /* enum rule_kind */
    uint8_t load_count, move_count;
    bool is_signal;
    struct term terms[RULE_MAX_LOADS + REGISTER_COUNT]; /* the loads, then the moves */
};

/* An unknown rule, with zeros in its padding, so that equal rules have equal bytes. */
static inline void rule_init(struct rule *rule)
{
    memset(rule, 0, sizeof *rule);
    rule->kind = RULE_UNKNOWN;
}

/* How much of the structure is in use. */
static inline size_t rule_size(const struct rule *rule)
{
    return offsetof(struct rule, terms) + (size_t)(rule->load_count + rule->move_count) * sizeof(struct term);
}

struct rule_finder;

struct rule_finder *rule_finder_create(void);
void rule_finder_destroy(struct rule_finder *finder);
void rule_find(struct rule_finder *finder, struct frames *frames, uint64_t address, struct rule *rule);
