/*
 * Reads the records of a stream. Whatever the bytes were, what comes out is well formed: each record is
 * checked and belongs to an open source, and each source is closed. Damage is skipped, and marks the
 * REC_END of the sources that were open.
 */
#pragma once

#include "stream/feed.h"
#include "stream/record.h"

struct reader;

bool reader_recognizes(struct feed *feed);
struct reader *reader_create(struct feed *feed);
void reader_destroy(struct reader *reader);

/* Valid until the next call; NULL at the end. */
const struct rec *reader_next(struct reader *reader);
/* Waits until reader_next() has bytes to go on with. False if monotonic_now() reaches `deadline` first. */
bool reader_wait(struct reader *reader, uint64_t deadline);
/* In place of reader_next(): counts the header records of one more frame, unchecked. False at the end. */
bool reader_skim(struct reader *reader, uint64_t *header_count);
/* The first thing that was wrong with the input, or NULL. */
const struct err *reader_damage(const struct reader *reader);
