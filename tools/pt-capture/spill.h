/*
 * A queue of records in front of the writer, so that a slow reader never holds up the producer. A thread
 * feeds the writer; what waits is kept in memory, then in a file without a name. Only when that file is at
 * its limit are samples and trace dropped, and records of the loss take their place. All is of source 0.
 */
#pragma once

#include "carry.h"
#include "stream/writer.h"

#define SPILL_DEFAULT_LIMIT (8 * GIB)
#define SPILL_DEFAULT_MEMORY (32 * MIB)

struct spill_options {
    uint64_t disk_limit;
    size_t memory; /* how much may wait before the disk is used */
    bool hold;     /* write nothing before spill_release() or spill_finish() */
    /* May be NULL. Runs on the queue's thread before each batch is written, and may write ahead of it. */
    void (*prepare)(void *context, const uint8_t *records, size_t size, struct writer *writer);
    void *context;
};

struct spill;

/* `writer` belongs to the queue until spill_finish(). Nothing reaches it before the first flush. */
struct spill *spill_create(struct writer *writer, const struct spill_options *options, struct err *err);

/* The buffer to append one record to. The record must not be REC_BORROWED. */
struct bytes *spill_buffer(struct spill *spill);
struct record_outlet spill_outlet(struct spill *spill);
/* Hands over what has been appended. */
void spill_flush(struct spill *spill);
/* Ends the hold. */
void spill_release(struct spill *spill);
/* Whether the output has failed, so that there is no use in going on. */
bool spill_failed(const struct spill *spill);

/*
 * Writes everything and frees the queue. If the reader has gone, SIGPIPE is raised here, so end the command
 * first. A failure of the writer is left for writer_finish() to report.
 */
bool spill_finish(struct spill *spill, struct err *err);
/* Frees the queue without writing what waits. Takes NULL. */
void spill_abandon(struct spill *spill);
