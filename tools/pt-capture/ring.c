#include "ring.h"

#include <unistd.h>

bool ring_map(struct ring *ring, const struct perf_calls *calls, int fd, uint64_t size)
{
    size_t page_size = (size_t)getpagesize();
    uint8_t *start = PERF_CALL(calls, map, fd, 0, page_size + size, true);
    if (start)
        *ring = (struct ring){
            .page = (struct perf_event_mmap_page *)start, .data = start + page_size, .size = size};
    return start;
}

void ring_unmap(struct ring *ring, const struct perf_calls *calls)
{
    if (ring->page)
        PERF_CALL(calls, unmap, (uint8_t *)ring->page, (size_t)getpagesize() + ring->size);
    ring->page = NULL;
}

void ring_copy(uint8_t *to, const uint8_t *data, uint64_t ring_size, uint64_t position, size_t size)
{
    size_t start = position & (ring_size - 1), before_end = MIN(size, ring_size - start);
    memcpy(to, data + start, before_end);
    memcpy(to + before_end, data, size - before_end);
}
