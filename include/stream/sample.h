/* The sample record. */
#pragma once

#include "stream/format.h"

enum cpu_mode {
    MODE_UNKNOWN = 0,
    MODE_KERNEL = 1,
    MODE_USER = 2,
    MODE_HYPERVISOR = 3,
    MODE_GUEST_KERNEL = 4,
    MODE_GUEST_USER = 5,
};

enum sample_flags {
    SAMPLE_HAS_ADDR = 1 << 0,
    SAMPLE_REGS_32 = 1 << 1,           /* `regs` are those of a 32-bit task */
    SAMPLE_CHAIN_CUT = 1 << 2,         /* unwinding ended before the outermost frame */
    SAMPLE_IS_BRANCH = 1 << 3,         /* `ip` branched to `addr`; `branch` says how */
    SAMPLE_BRANCH_CALL_STACK = 1 << 4, /* `branches` is the user call stack (LBR) */
};

/* What a branch did, for synthesized samples and for flow. */
enum branch_flags {
    BRANCH_CALL = 1 << 0,
    BRANCH_RETURN = 1 << 1,
    BRANCH_CONDITIONAL = 1 << 2,
    BRANCH_SYSCALL = 1 << 3, /* with CALL or RETURN */
    BRANCH_ASYNC = 1 << 4,
    BRANCH_INTERRUPT = 1 << 5, /* with CALL or RETURN */
    BRANCH_TX_ABORT = 1 << 6,
    BRANCH_TRACE_BEGIN = 1 << 7,
    BRANCH_TRACE_END = 1 << 8,
};

/* As the kernel's struct perf_branch_entry. */
struct branch_entry {
    uint64_t from, to, flags;
};

enum value_kind {
    VALUE_WEIGHT = 1,
    VALUE_DATA_SOURCE = 2,
    VALUE_PHYSICAL_ADDRESS = 3,
    VALUE_COUNTER = 4, /* another event of the group: `event` counted `value` since the last sample */
};

struct sample_value {
    uint32_t kind, event;
    uint64_t value;
};

struct rec_sample {
    struct rec head;
    uint16_t event;
    uint8_t mode; /* enum cpu_mode */
    uint8_t flags;
    uint32_t branch; /* enum branch_flags */
    uint64_t ip, addr, period;
    struct span chain;    /* uint64_t: as the kernel gives it, innermost first, with PERF_CONTEXT_* markers */
    struct span branches; /* struct branch_entry, newest first */
    struct span raw;      /* bytes that the event's format describes */
    struct span values;   /* struct sample_value */
    struct span regs;     /* uint64_t: a mask of perf's register numbers, then each user register in it */
    struct span stack;    /* bulk: the user stack from the stack pointer up */
};
