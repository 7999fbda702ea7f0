/*
 * One thread's trace unit. It lives in shared memory: the plugin drives it, and pt-capture reads its chunks
 * and finishes its trace if the thread dies. Every chunk starts with a sync point.
 */
#pragma once

#include "base/mem.h"

#include <stdatomic.h>

enum {
    CHUNK_SIZE = 16 * 1024,
    CHUNK_FULL = CHUNK_SIZE - 512, /* leaves room for all that can come before the next check */
    CHUNK_COUNT = 16,
    RETURN_STACK_SIZE = 64,
    PENDING_BRANCHES_MAX = 48,
    CORE_TO_BUS_RATIO = 10, /* Intel PT: also the nominal one, so that a cycle is a tick of the TSC */
    NO_BRANCHES = 1,
};

/* A place in a block: an instruction's address, and above it how many instructions come before it. */
enum {
    PLACE_ADDRESS_BITS = 52,
    PLACE_INDEX_BITS = 9,
    PLACE_BITS = PLACE_ADDRESS_BITS + PLACE_INDEX_BITS,
};

static inline uint64_t place_address(uint64_t place)
{
    return place & ((UINT64_C(1) << PLACE_ADDRESS_BITS) - 1);
}

static inline uint32_t place_index(uint64_t place)
{
    return place >> PLACE_ADDRESS_BITS & ((1U << PLACE_INDEX_BITS) - 1);
}

struct encoder {
    uint64_t branches;        /* outcomes that are not written yet, the oldest highest, below a leading 1 */
    _Atomic uint64_t reached; /* the last place known to have begun; 0 while the encoder is inconsistent */
    _Atomic uint64_t time;    /* at the start of the running block */
    uint64_t stamped;         /* the last time in the trace */

    uint32_t chunk, used;      /* where the next byte goes; `chunk` never wraps */
    _Atomic uint64_t position; /* the same two, as far as they may be read */
    _Atomic uint64_t settled;  /* no trace after `position` is older */
    bool enabled;              /* between a start and an end of tracing */
    bool muted;                /* nothing is published */
    uint32_t return_top, return_depth;
    uint64_t last_address;
    uint64_t returns[RETURN_STACK_SIZE];

    uint32_t sizes[CHUNK_COUNT]; /* of the chunks before `chunk` */
    uint8_t chunks[CHUNK_COUNT][CHUNK_SIZE];
};

/* How control leaves a block. */
enum transfer {
    TRANSFER_NONE, /* it runs on */
    TRANSFER_REPEAT,
    TRANSFER_CONDITIONAL,
    TRANSFER_JUMP,
    TRANSFER_CALL,
    TRANSFER_INDIRECT_JUMP,
    TRANSFER_INDIRECT_CALL,
    TRANSFER_RETURN,
    TRANSFER_KERNEL,
};

/* A packet format. Each function writes at `at`, and returns the end of what it wrote. */
struct protocol {
    bool jumps_are_traced;   /* a direct jump adds to `branches` */
    bool syncs_within_block; /* else only at a branch's target, or while tracing is off */
    /* The pending branches, then the time. */
    uint8_t *(*flush)(struct encoder *encoder, uint8_t *at);
    /* A call, a return or an indirect jump, whose instruction ends at `end`. */
    uint8_t *(*branch)(struct encoder *encoder, uint8_t *at, enum transfer transfer, uint64_t end,
                       uint64_t target);
    /* Tracing ends with the system call that ends at `end`. */
    uint8_t *(*system_call)(struct encoder *encoder, uint8_t *at, uint64_t end);
    /* Tracing ends before `address` runs. */
    uint8_t *(*interrupt)(struct encoder *encoder, uint8_t *at, uint64_t address);
    uint8_t *(*begin)(struct encoder *encoder, uint8_t *at, uint64_t address);
    /* A sync point, after a flush. `address` runs next, if tracing is on. */
    uint8_t *(*sync)(struct encoder *encoder, uint8_t *at, uint64_t address);
};

extern const struct protocol intel_protocol, etm_protocol;

static inline uint64_t encoder_time(const struct encoder *encoder)
{
    return atomic_load_explicit(&encoder->time, memory_order_relaxed);
}

static inline void encoder_set_time(struct encoder *encoder, uint64_t time)
{
    atomic_store_explicit(&encoder->time, time, memory_order_relaxed);
}

static inline uint8_t *encoder_chunk(struct encoder *encoder)
{
    return encoder->chunks[encoder->chunk % CHUNK_COUNT];
}

static inline uint8_t *encoder_at(struct encoder *encoder)
{
    return encoder_chunk(encoder) + encoder->used;
}

/* Publishes everything before `at`. */
static inline void encoder_commit(struct encoder *encoder, const uint8_t *at)
{
    encoder->used = (uint32_t)(at - encoder_chunk(encoder));
    if (encoder->muted)
        return;
    atomic_store_explicit(&encoder->position, (uint64_t)encoder->chunk << 32 | encoder->used,
                          memory_order_release);
    atomic_store_explicit(&encoder->settled, encoder->stamped, memory_order_release);
}

/* Writes the low `size` bytes of `value`, and spoils the rest of eight. */
static inline uint8_t *packet_put(uint8_t *at, uint64_t value, uint32_t size)
{
    memcpy(at, &value, sizeof value);
    return at + size;
}

/* How many outcomes `branches` holds. */
static inline uint32_t branch_count(uint64_t branches)
{
    return 63 - (uint32_t)__builtin_clzll(branches | 1);
}
