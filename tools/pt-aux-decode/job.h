/* The unit of parallel work: a stretch of one trace buffer that starts where a decoder can start. */
#pragma once

#include "process/selection.h"
#include "symbols/symbols.h"

#include <pthread.h>

/* What the decoders of all recordings share. `lock` guards `symbols` and every recording. */
struct shared {
    pthread_mutex_t lock;
    struct symbols *symbols;
    struct selection selection;
    bool timeless; /* --itrace=Z */
    bool dump;     /* list packets as text, and decode nothing */
};

/* How the trace was set up. A job keeps the setup that its first bytes met. */
struct setup {
    struct rec_tsc tsc;    /* mult is 0 if the counter cannot be converted */
    struct rec_pt_info pt; /* zeros if there is none; its `filter` part is in `filter` */
    const char *filter;
    const char *cpuid;
    VEC(struct rec_etm_unit) units;
    uint64_t period;      /* the event's sampling interval, or 1 */
    uint16_t spare_event; /* the first event number that the recording does not use */
};

/* The part of a job that came in one REC_AUX. */
struct job_piece {
    size_t start;       /* in the job's data */
    struct rec_aux aux; /* without its data */
};

enum {
    JOB_LOOKAHEAD = 512
};

struct job {
    struct recording *recording;
    const struct setup *setup;
    const struct trace_format *format;

    /* `size` bytes are the job's own. Up to JOB_LOOKAHEAD of the next job's follow, if it carries on. */
    struct bytes data;
    size_t size;
    size_t
        decoded; /* an earlier job gave the output of this many bytes, lookahead too: see walker_forget() */
    uint64_t position;            /* of the data in all that its buffer held */
    VEC(struct job_piece) pieces; /* at least one, and the first starts at 0 */
    uint64_t not_before;          /* the time of the piece before the first, or 0 */
    bool is_first;   /* nothing comes just before: the data may start anywhere, even inside a packet */
    bool is_lent;    /* more may come, and then the job runs again */
    bool lost_after; /* the walker adds the gap */

    struct bytes output; /* records in time order; or text, for a dump */
};

void job_deinit(struct job *job);

static inline size_t job_piece_end(const struct job *job, size_t index)
{
    return index + 1 < job->pieces.count ? job->pieces.at[index + 1].start : job->size;
}

/* Pieces that were split only for size, taken together. */
struct job_run {
    size_t first, last; /* pieces */
    size_t start, end;  /* bytes */
    size_t next;
};

/* Moves to the next run that has bytes; all zeros is before the first. False after the last. */
bool job_next_run(const struct job *job, struct job_run *run);

struct walker;

struct trace_format {
    /*
     * The first place at or after `from` where a job may start, or `size` if none is certain yet. `data` is
     * the start of a job. If this is NULL, jobs start where a record that is not AUX_CONTINUED does.
     */
    size_t (*find_sync)(const uint8_t *data, size_t size, size_t from);
    /* Tells the walker what the job's trace says. Runs on any thread. */
    void (*decode)(struct walker *walker, struct job *job);
    /* Appends a line a packet to the job's output. */
    void (*dump)(struct job *job);
    /* If not NULL, appends records that must precede all output of the event's trace. */
    void (*announce)(const struct setup *setup, const struct rec_aux *aux, struct bytes *records);
    /* The trace may hold other threads and CPUs than its records say. */
    bool names_threads;
};

/* NULL for a format that this release cannot decode. */
const struct trace_format *trace_format(const struct rec_aux *aux, const struct setup *setup);

extern const struct trace_format intel_pt_format, intel_bts_format, arm_spe_format;
const struct trace_format *coresight_format(const struct rec_aux *aux, const struct setup *setup);

/* Puts the output's records in time order. Those of equal time keep theirs. */
void job_sort_output(struct job *job);

/* Adds a line to a dump: the position and bytes of a packet, then the text. */
PRINTF_LIKE(4, 5) void job_dump_line(struct job *job, size_t start, size_t size, const char *format, ...);
/* The same for bytes that are not in the job's data. */
PRINTF_LIKE(5, 6)
void job_dump_bytes(struct job *job, uint64_t position, const uint8_t *bytes, size_t size, const char *format,
                    ...);
