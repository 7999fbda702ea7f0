/* Turns the plugin's messages into records. */
#pragma once

#include "emulate_files.h"

struct sideband {
    struct writer *writer;
    struct shared *shared;
    struct mapped_files files;
    struct rec_clock clock; /* the last one written */
    struct table tickets;   /* of the forks that are written */
    struct table copies;    /* the images of code that is written */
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
