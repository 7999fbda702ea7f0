/*
 * The kernel's ring of records, as perf_event_open(2) describes it under "MMAP layout". Positions count all
 * bytes ever written. The kernel owns the head; the bytes before the tail are given back to it.
 */
#pragma once

#include "perf_calls.h"

enum {
    RECORD_SIZE_LIMIT = 65536
};

struct ring {
    struct perf_event_mmap_page *page; /* NULL if it is not mapped */
    const uint8_t *data;
    uint64_t size; /* a power of two */
    uint64_t head; /* as of the last ring_refresh() */
    uint64_t tail;
};

/* Fails with errno. */
bool ring_map(struct ring *ring, const struct perf_calls *calls, int fd, uint64_t size);
void ring_unmap(struct ring *ring, const struct perf_calls *calls);

/* Copies from a ring of `ring_size` bytes, across its end. */
void ring_copy(uint8_t *to, const uint8_t *data, uint64_t ring_size, uint64_t position, size_t size);

static inline void ring_refresh(struct ring *ring)
{
    ring->head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
}

static inline void ring_release(struct ring *ring)
{
    __atomic_store_n(&ring->page->data_tail, ring->tail, __ATOMIC_RELEASE);
}

/* Records are aligned to 8, so a word never wraps. */
static inline const uint8_t *ring_at(const struct ring *ring, uint64_t position)
{
    return ring->data + (position & (ring->size - 1));
}

/* The header of the record at the tail; NULL if there is none. */
static inline const struct perf_event_header *ring_peek(const struct ring *ring)
{
    return ring->tail < ring->head ? (const struct perf_event_header *)ring_at(ring, ring->tail) : NULL;
}

/* The time of that record, for events with COMMON_SAMPLE_TYPE. */
static inline uint64_t ring_peek_time(const struct ring *ring, const struct perf_event_header *header)
{
    /* A sample has its header, identifier, address and thread first; others end with time, CPU, identifier.
     */
    uint64_t offset =
        header->type == PERF_RECORD_SAMPLE ? 4 * sizeof(uint64_t) : header->size - 3 * sizeof(uint64_t);
    return *(const uint64_t *)ring_at(ring, ring->tail + offset);
}

/* Steps over that record, and gives it in one piece: in the ring, or in `spare` of RECORD_SIZE_LIMIT bytes.
 */
static inline const uint8_t *ring_take(struct ring *ring, const struct perf_event_header *header,
                                       uint8_t *spare)
{
    const uint8_t *record = (const uint8_t *)header;
    if (UNLIKELY(record + header->size > ring->data + ring->size)) {
        ring_copy(spare, ring->data, ring->size, ring->tail, header->size);
        record = spare;
    }
    ring->tail += header->size;
    return record;
}
