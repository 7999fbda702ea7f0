/* Builds a recording in memory, runs pt-aux-decode's filter on it, and expands the flow to instructions. */
#pragma once

#include "stream/record.h"

enum {
    TEST_PID = 100
};

/* The records of one recording. Event 0 is its trace, and its counter counts nanoseconds. */
struct recorded {
    struct bytes records;
};

void recorded_init(struct recorded *recorded, uint16_t machine);
void recorded_deinit(struct recorded *recorded);

void recorded_put(struct recorded *recorded, struct rec *rec, size_t size);
void recorded_info(struct recorded *recorded, const char *key, const char *value);
/* Maps an image whose bytes travel in the stream; with `code` NULL, a file that does not exist. */
void recorded_map(struct recorded *recorded, int32_t pid, uint64_t time, uint64_t address,
                  const uint8_t *code, size_t size, const char *name);
/* The record for a piece of the trace of thread TEST_PID, to adjust and pass to recorded_aux(). */
struct rec_aux recorded_piece(enum aux_format format, uint64_t time);
void recorded_aux(struct recorded *recorded, struct rec_aux aux, const uint8_t *data, size_t size);

/* Frames records as a stream, and adds an end if asked. */
struct bytes records_to_stream(const struct bytes *records, bool add_end, bool compress);

struct ran {
    uint64_t address, time;
    int32_t tid;
};

struct decoded {
    VEC(struct ran) instructions;
    uint64_t branches, samples;
    uint32_t gaps[GAP_UNSUPPORTED + 1], gap_count;
    uint32_t marks[MARK_POWER + 1];
    struct err last_gap;
};

/* The recording can be added to and decoded again. */
struct decoded recorded_decode(const struct recorded *recorded, uint32_t thread_count);
void decoded_deinit(struct decoded *decoded);
/* Fails unless the same instructions ran, with no gap. */
void decoded_check_addresses(const struct decoded *actual, const struct decoded *truth);

/* For fuzzers: decodes any bytes as two pieces like `aux`, and at times lists them. The high four bits of
 * `choice` say how they come.
 */
void recorded_decode_noise(struct recorded *recorded, struct rec_aux aux, uint8_t choice, const uint8_t *data,
                           size_t size);
