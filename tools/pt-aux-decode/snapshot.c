/* Finds where one snapshot of a ring overlaps the one before. A ring's head says too little: it wraps. */
#include "queue.h"

enum {
    PROBE_SIZE = 32,
    PADDING_MAX = 7,   /* perf pads each snapshot with zeros */
    CANDIDATE_MAX = 64 /* trace that repeats itself more than this cannot be lined up */
};

size_t snapshot_overlap(const struct bytes *before, const struct bytes *now)
{
    if (before->count < PROBE_SIZE || now->count < PROBE_SIZE)
        return 0;
    const uint8_t *end = before->at + before->count, *unpadded = end;
    while (end - unpadded < PADDING_MAX && !unpadded[-1])
        unpadded--;
    const uint8_t *at = before->at;
    for (uint32_t tries = 0;
         tries < CANDIDATE_MAX && (at = memmem(at, (size_t)(end - at), now->at, PROBE_SIZE)); tries++, at++) {
        size_t size = (size_t)(unpadded - at);
        if (size > now->count || memcmp(at, now->at, size) != 0)
            continue;
        while (at + size < end && size < now->count && !now->at[size])
            size++;
        return size;
    }
    return 0;
}
