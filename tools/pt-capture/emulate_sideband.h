/* Turns the plugin's messages into records. */
#pragma once

#include "base/hash.h"
#include "emulate.h"
#include "emulate_shared.h"

struct sideband {
    struct writer *writer;
    struct shared *shared;
    struct timespec start;  /* of the recording, by the wall clock */
    struct rec_clock clock; /* the last one written */
    struct table tickets;   /* of the forks that are written */
    struct table images;    /* whose bytes are written */

    const char *point_names[POINT_COUNT]; /* NULL if not asked for */
    bool point_found[POINT_COUNT];
    struct table point_offsets; /* (image, point) to one more than the offset, or to UINT64_MAX */
};

/* Writes the records that open the stream. */
void sideband_init(struct sideband *sideband, const struct emulate_request *request, struct shared *shared,
                   struct writer *writer);
void sideband_deinit(struct sideband *sideband);

/* `data` is followed by a zero byte. */
void sideband_take(struct sideband *sideband, const struct message *message, const char *data);
/* Pairs the clocks, unless that tells nothing new. */
void sideband_clock(struct sideband *sideband, uint64_t time, uint64_t monotonic);
/* Warns that a thread goes on without a trace, and writes a gap. */
void sideband_untraced(struct sideband *sideband, int32_t pid, int32_t tid, uint64_t time, const char *why);

struct rec thread_head(enum rec_type type, int32_t pid, int32_t tid, uint64_t time);
