/*
 * Moves hardware trace from the AUX areas into the stream. The kernel announces each piece with a
 * PERF_RECORD_AUX in the channel's ring, and only then moves the AUX head: see perf_aux_output_end().
 */
#pragma once

#include "counters.h"
#include "spill.h"

/* How long the kernel may take from stamping a record or a piece of trace to publishing it. */
#define PUBLISHING_DELAY UINT64_C(200000000)

struct aux_ring {
    const struct counters *counters;
    const struct channel *channel;
    struct spill *spill;
    const struct rec_tsc *tsc; /* mult is 0 if there is none */
    uint32_t queue;
    uint8_t format_flags; /* AUX_UNFORMATTED, as last announced */
    uint8_t trace_id;
    uint64_t tail, head;
    uint64_t
        announced_by;  /* the position in the channel's ring before which all up to `head` was announced */
    uint32_t restarts; /* still to be made after a loss */

    uint64_t published_until; /* all trace from before this time has been announced */
    uint64_t switched_out_at;
    int32_t running; /* the thread being traced; 0 if none, ID_NONE if that is not known */

    uint64_t snapshot_hash;
};

/* Reads the head, before the channel's ring is drained. */
void aux_refresh(struct aux_ring *aux);
/* Takes a PERF_RECORD_AUX or PERF_RECORD_AUX_OUTPUT_HW_ID, and ignores other records. */
void aux_take_record(struct aux_ring *aux, const uint8_t *record, uint64_t time);
/* Writes what lies before the head although its announcement was lost. */
void aux_take_rest(struct aux_ring *aux, uint64_t time);

/* Learns from a stream record of the channel, or from any REC_EXIT, whether the hardware is running. */
void aux_follow(struct aux_ring *aux, const struct rec *rec);
/* Turns tracing back on if a loss has just ended it; with `again`, also if one did a while ago. */
void aux_restart(struct aux_ring *aux, bool again);
/* Makes a CPU publish if it has not for a while. */
void aux_flush_if_quiet(struct aux_ring *aux, uint64_t now);
/* No trace that is still to come is older than this. */
uint64_t aux_oldest_unpublished(struct aux_ring *aux, uint64_t now);

/* Writes the last `size` bytes of a buffer that is overwritten, or all for 0. Tracing must be off. */
void aux_snapshot(struct aux_ring *aux, uint64_t size, uint64_t time);
