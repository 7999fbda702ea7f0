/* Writes records as frames. After one failure it drops them, and writer_finish() reports the cause. */
#pragma once

#include "base/file.h"
#include "stream/record.h"

#include <argp.h>

struct writer_options {
    const char *path; /* -o */
    bool compress;    /* -z */
};
/* The options -o and -z. Its input is a struct writer_options. */
extern const struct argp writer_argp;

struct writer {
    struct bytes frame; /* the open frame: records are appended here */
    struct bytes packed;
    struct sink sink; /* a long loop stops once sink.failed is set */
    uint32_t sequence;
    bool compress;
};

bool writer_init(struct writer *writer, const struct writer_options *options, struct err *err);
/* Writes the open frame now. */
void writer_flush(struct writer *writer);
/* Flushes, closes and frees. */
bool writer_finish(struct writer *writer, struct err *err);
/* Frees without writing the open frame. */
void writer_abandon(struct writer *writer);

/* The buffer to append one record to, with REC_APPEND(). The record must not be REC_BORROWED. */
static inline struct bytes *writer_buffer(struct writer *writer)
{
    if (UNLIKELY(writer->frame.count >= FRAME_TARGET_SIZE))
        writer_flush(writer);
    return &writer->frame;
}

/* The copy may be changed until the next call. */
static inline struct rec *writer_put(struct writer *writer, const struct rec *rec)
{
    return rec_append_copy(writer_buffer(writer), rec);
}

/* Passes a record on, as a filter does: a header also learns that `stage` has run. */
void writer_pass(struct writer *writer, const struct rec *rec, enum stream_stage stage);

/* Writes a run of whole records. */
void writer_put_all(struct writer *writer, const uint8_t *records, size_t size);

/* The header of a new, whole recording of this machine's kind, with a random ID. */
struct rec_header header_create(uint32_t source);
