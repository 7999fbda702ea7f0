/* Undecoded hardware trace, and what a decoder must know about the hardware. */
#pragma once

#include "stream/format.h"

enum aux_format {
    AUX_INTEL_PT = 1,
    AUX_INTEL_BTS = 2,
    AUX_CORESIGHT = 3,
    AUX_ARM_SPE = 4,
};

enum aux_flags {
    AUX_LOST_AFTER = 1 << 0,  /* trace was lost between this piece and the next of its queue */
    AUX_SNAPSHOT = 1 << 1,    /* may start anywhere, and repeat the end of the queue's previous snapshot */
    AUX_UNFORMATTED = 1 << 2, /* CoreSight: one unit's bytes, without frames */
    AUX_CONTINUED = 1 << 3,   /* carries on the previous record, which was split only for size */
};

enum {
    AUX_PIECE_MAX = 4 * 1024 * 1024,
    BTS_RECORD_SIZE = 24,  /* source, target and flags */
    TRACE_ID_LIMIT = 0x70, /* CoreSight sources have the IDs from 1 to below this */
};

/*
 * The next bytes of one trace buffer, without padding. head.cpu is set for a per-CPU buffer, and otherwise
 * head.pid and head.tid name the traced thread. A per-CPU piece may name the thread that ran when it was
 * published. head.time is when that was: no trace in the piece is later.
 */
struct rec_aux {
    struct rec head;
    uint32_t queue; /* the buffer */
    uint16_t event;
    uint8_t format; /* enum aux_format */
    uint8_t flags;
    uint64_t offset;  /* of the first byte in all that the buffer ever held */
    uint64_t counter; /* the hardware counter near head.time, or 0 */
    struct span data; /* bulk */
};

enum pt_info_flags {
    PT_HAS_TSC = 1 << 0,
    PT_HAS_MTC = 1 << 1,
    PT_HAS_CYC = 1 << 2,
    PT_NO_RETURN_COMPRESSION = 1 << 3,
    PT_TRACES_USER = 1 << 4,
    PT_TRACES_KERNEL = 1 << 5,
    PT_NO_BRANCHES = 1 << 6,
    PT_ONE_ADDRESS_SPACE = 1 << 7, /* a raw trace: guest code is looked up like any other */
};

/* Untimed. How Intel PT was set up for an event. */
struct rec_pt_info {
    struct rec head;
    uint32_t event;
    uint32_t flags;
    uint32_t mtc_period;
    uint32_t tsc_ctc_numerator, tsc_ctc_denominator; /* CPUID leaf 0x15 */
    uint32_t max_nonturbo_ratio;
    struct span filter; /* string: the address filter as the kernel got it */
};

enum etm_protocol {
    ETM_V3 = 1,
    ETM_PTM = 2,
    ETM_V4 = 3,
    ETM_ETE = 4,
};

/* The major version in ETMIDR tells the two older protocols apart. */
static inline uint8_t etm3_protocol(uint32_t etmidr)
{
    return (etmidr >> 8 & 15) == 3 ? ETM_PTM : ETM_V3;
}

enum {
    ETM_TIME_IS_KERNEL = 1
}; /* timestamps are the counter that REC_TSC converts */

/* Untimed. The CoreSight trace unit of head.cpu. A later record for the CPU replaces this one. */
struct rec_etm_unit {
    struct rec head;
    uint8_t protocol; /* enum etm_protocol */
    uint8_t trace_id;
    uint16_t flags;
    uint32_t config;                 /* TRCCONFIGR, or ETMCR */
    uint32_t idr0, idr1, idr2, idr8; /* TRCIDRn; for ETMv3 and PTM, idr0 is ETMIDR and idr1 is ETMCCER */
    uint32_t authstatus, devarch;
};
