/* A thread's trace on its way from its slot to the stream. For snapshots, only the most recent is kept. */
#pragma once

#include "emulate_encoder.h"
#include "stream/writer.h"

struct backlog {
    uint32_t number;
    int32_t pid, tid;
    uint8_t format;       /* enum aux_format */
    uint32_t chunk, used; /* how far the slot has been read */
    uint64_t time;        /* nothing that was read is later */
    uint64_t offset;      /* of `kept` in the thread's whole trace */
    bool is_cut;          /* the trace before `kept` was dropped */
    bool has_written;
    struct bytes kept;
    VEC(size_t) syncs; /* where chunks start in `kept` */
};

/* Reads up to `position`. False if the encoder has been overwritten. */
bool backlog_read(struct backlog *backlog, const struct encoder *encoder, uint64_t position);
/* Drops the oldest chunks until at most `limit` bytes are left. */
void backlog_trim(struct backlog *backlog, size_t limit);
/* Writes what is kept, and empties it. */
void backlog_write(struct backlog *backlog, struct writer *writer);
void backlog_destroy(struct backlog *backlog);
