/*
 * Decoded trace. A dictionary numbers paths through the code, and flow is batches of those numbers.
 * A dictionary begins with its first REC_REGION and ends with REC_RETIRE.
 */
#pragma once

#include "stream/format.h"

enum {
    DICTIONARY_PATH_LIMIT = 1 << 24
};

/*
 * Untimed. Defines the dictionary's next region, numbered from 0: an image as one mapping placed it.
 * A block at `address` in it is at offset `address - bias` of the image.
 */
struct rec_region {
    struct rec head;
    uint32_t dictionary;
    uint32_t mode;  /* enum cpu_mode */
    uint64_t image; /* 0 if nothing is known to be mapped there */
    uint64_t bias;
};

/* How a block's last instruction ends it. */
enum block_kind {
    BLOCK_PLAIN = 0, /* no branch */
    BLOCK_JUMP = 1,
    BLOCK_CALL = 2,
    BLOCK_RETURN = 3,
    BLOCK_SYSCALL = 4, /* this and the next three are far transfers, which `branches` does not count */
    BLOCK_SYSRET = 5,
    BLOCK_INTERRUPT = 6, /* int, far call, VM entry */
    BLOCK_IRET = 7,      /* iret, far return, eret */
};

enum block_flags {
    BLOCK_CONDITIONAL = 1 << 0,
    BLOCK_INDIRECT = 1 << 1,
    BLOCK_NO_CODE = 1 << 2, /* stands for a branch known without its code: `count` and `size` are 0 */
};

enum isa {
    ISA_X86_64 = 0,
    ISA_X86_32 = 1,
    ISA_X86_16 = 2,
    ISA_A64 = 3,
    ISA_A32 = 4,
    ISA_T32 = 5,
};

enum {
    BLOCK_MAX_INSTRUCTIONS = 16
};

/* Instructions that run one after another. Longer runs are several blocks. */
struct block_entry {
    uint64_t address;
    uint64_t lengths;     /* four bits an instruction, the first lowest */
    int32_t displacement; /* a direct branch goes to address + size + displacement */
    uint32_t region;
    uint8_t count, size; /* instructions, bytes */
    uint8_t kind;        /* enum block_kind */
    uint8_t flags : 4, isa : 4;
} __attribute__((packed, aligned(4)));

enum {
    PATH_MAX_STEPS = 256
};

/*
 * Untimed. Defines the dictionary's next numbers, counted from 0. Each entry starts with a word N:
 *   N = 0  a struct block_entry follows. It takes two numbers, its steps: the branch not taken, then taken.
 *   N > 0  N steps follow, which run in this order. The path takes one number.
 */
struct rec_paths {
    struct rec head;
    uint32_t dictionary;
    uint32_t first;      /* the first number that it defines */
    struct span entries; /* uint32_t */
};

/* In one batch, the region lies `shift` bytes above where it was defined. */
struct region_shift {
    uint64_t shift;
    uint32_t region, reserved;
};

/*
 * An item of flow is a path number, or a mark:
 *   FLOW_TICK | N                     time advances by N nanoseconds
 *   FLOW_MARK | kind << 8 | N         N words follow; 64-bit values are two words, the low one first
 * A taken branch goes to the next block, unless a mark with an address comes first.
 */
#define FLOW_TICK UINT32_C(0x80000000)
#define FLOW_MARK UINT32_C(0xc0000000)
#define FLOW_TICK_MAX UINT32_C(0x3fffffff)

enum mark_kind {
    MARK_TIME = 1,        /* time */
    MARK_BEGIN = 2,       /* address: tracing starts or resumes there */
    MARK_END = 3,         /* address: tracing stops; the last step led there, or 0 if unknown */
    MARK_ASYNC = 4,       /* address, target: an interrupt came before `address` ran; target 0 ends tracing */
    MARK_TX_ABORT = 5,    /* address, target: as MARK_ASYNC, for an aborted transaction */
    MARK_NEXT = 6,        /* address: the batch ends, and the thread's next one goes on there */
    MARK_TRANSACTION = 7, /* address, 1 for begin or 0 for commit */
    MARK_PTWRITE = 8,     /* address, payload */
    MARK_POWER = 9,       /* enum power_event, payload */
};

enum power_event {
    POWER_CBR = 1,
    POWER_MWAIT = 2,
    POWER_ENTRY = 3,
    POWER_EXEC_STOP = 4,
    POWER_EXIT = 5,
};

enum {
    FLOW_WEIGHT_IS_BRANCHES = 1
}; /* BTS */

/* What one thread ran on one CPU from head.time to `end_time`. A thread's batches come in its own order. */
struct rec_flow {
    struct rec head;
    uint32_t dictionary;
    uint16_t event, flags;
    uint64_t end_time;
    struct span shifts; /* struct region_shift */
    struct span items;  /* uint32_t */
};

/* No later record uses the dictionary. head.time is not before the end of any batch that did. */
struct rec_retire {
    struct rec head;
    uint32_t dictionary, reserved;
};

enum gap_reason {
    GAP_OVERFLOW = 1,  /* the trace unit could not keep up */
    GAP_LOST_DATA = 2, /* the buffer was full */
    GAP_NO_CODE = 3,
    GAP_MISMATCH = 4, /* trace and code disagree */
    GAP_BAD_PACKET = 5,
    GAP_ENDLESS_LOOP = 6,
    GAP_UNSUPPORTED = 7,
};

/* Part of the thread's flow is missing here. */
struct rec_gap {
    struct rec head;
    uint32_t reason; /* enum gap_reason */
    uint32_t event;
    uint64_t address; /* where decoding stopped, or 0 */
    struct span text; /* string: the cause, with the file if there is one */
};
