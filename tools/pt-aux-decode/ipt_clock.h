/* Estimates the TSC from timing packets (Intel SDM, volume 3, "Tracking Time"). */
#pragma once

#include "stream/record.h"

enum {
    CYCLE_FRACTION_BITS = 16
};

struct ipt_clock {
    uint64_t anchor;        /* the TSC at the last TSC or MTC packet; 0 before the first */
    uint64_t since;         /* TSC ticks that CYC packets have added, as a fixed-point number */
    uint64_t scale;         /* TSC ticks a core cycle, likewise */
    uint64_t ctc_tsc;       /* the TSC at the crystal tick that TMA named; 0 without one */
    uint64_t ctc_since;     /* crystal ticks since then */
    uint32_t ctc, ctc_mask; /* the crystal's count, and which of its bits are known */
};

static inline uint64_t ipt_clock_now(const struct ipt_clock *clock)
{
    return clock->anchor + (clock->since >> CYCLE_FRACTION_BITS);
}

/* The packet has 56 bits. The rest come from `near`, a count of about the same time, or 0. */
static inline void ipt_clock_tsc(struct ipt_clock *clock, uint64_t value, uint64_t near)
{
    clock->anchor = near >> 56 ? near + (uint64_t)((int64_t)((value - near) << 8) >> 8) : value;
    clock->since = clock->ctc_tsc = 0;
}

static inline void ipt_clock_tma(struct ipt_clock *clock, uint64_t payload)
{
    uint64_t fast_counter = payload >> 24 & 0x1ff;
    clock->ctc_tsc = clock->anchor - MIN(fast_counter, clock->anchor);
    clock->ctc_since = 0;
    clock->ctc_mask = 0xffff;
    clock->ctc = (uint16_t)payload;
}

static inline void ipt_clock_mtc(struct ipt_clock *clock, const struct rec_pt_info *info, uint8_t payload)
{
    if (!clock->ctc_tsc || !info->tsc_ctc_denominator)
        return;
    uint32_t period = info->mtc_period & 15, mask = (0x100U << period) - 1, ctc = (uint32_t)payload << period;
    clock->ctc_since += (ctc - clock->ctc) & mask & clock->ctc_mask;
    clock->ctc = ctc;
    clock->ctc_mask = mask;
    clock->anchor = clock->ctc_tsc + clock->ctc_since * info->tsc_ctc_numerator / info->tsc_ctc_denominator;
    clock->since = 0;
}

static inline void ipt_clock_cbr(struct ipt_clock *clock, const struct rec_pt_info *info, uint8_t ratio)
{
    clock->scale = ratio ? ((uint64_t)info->max_nonturbo_ratio << CYCLE_FRACTION_BITS) / ratio : 0;
}

static inline void ipt_clock_cyc(struct ipt_clock *clock, uint64_t cycles)
{
    clock->since += cycles * clock->scale;
}
