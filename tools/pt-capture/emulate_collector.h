/* Empties the shared memory into the stream, round by round: side-band first, then trace, then a watermark.
 */
#pragma once

#include "emulate_backlog.h"
#include "emulate_sideband.h"

/* What a round saw of a slot. */
struct reading {
    struct backlog *backlog; /* NULL while the slot is free */
    uint64_t position;
    bool has_died;
};

struct collector {
    struct shared *shared;
    struct writer *writer;
    struct sideband sideband;
    VEC(struct reading) readings; /* by slot */
    uint32_t queue_count;
    uint64_t time, watermark;
    bool has_started; /* the plugin has been heard from */

    size_t snapshot_size; /* 0 if all trace is written */
    bool snapshot_wanted;
    uint32_t snapshot_count;
    VEC(struct backlog *) ended; /* of threads that have ended since the last snapshot, the oldest first */
    size_t ended_size;
};

void collector_init(struct collector *collector, const struct emulate_request *request, struct shared *shared,
                    struct writer *writer);
void collector_deinit(struct collector *collector);

/* False if the program has overwritten the shared memory. */
bool collector_round(struct collector *collector, struct err *err);
