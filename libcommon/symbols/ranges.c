#include "ranges.h"

enum {
    RADIX_BITS = 11,
    RADIX = 1 << RADIX_BITS,
    FEW = 128, /* below this, counting digits costs more than it saves */
};

static void insertion_sort(struct range *at, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct range moved = at[i];
        size_t place = i;
        for (; place && at[place - 1].start > moved.start; place--)
            at[place] = at[place - 1];
        at[place] = moved;
    }
}

static void distribute(const struct range *from, struct range *to, size_t count, uint32_t shift)
{
    size_t places[RADIX] = {0};
    for (size_t i = 0; i < count; i++)
        places[(from[i].start >> shift) % RADIX]++;
    for (size_t digit = 0, total = 0; digit < RADIX; digit++) {
        size_t here = places[digit];
        places[digit] = total;
        total += here;
    }
    for (size_t i = 0; i < count; i++)
        to[places[(from[i].start >> shift) % RADIX]++] = from[i];
}

static void sort_run(struct range *at, size_t count)
{
    if (count < FEW) {
        insertion_sort(at, count);
        return;
    }
    uint64_t varying = 0;
    bool is_sorted = true;
    for (size_t i = 1; i < count; i++) {
        varying |= at[i].start ^ at[0].start;
        is_sorted &= at[i - 1].start <= at[i].start;
    }
    if (is_sorted)
        return;

    struct range *spare = mem_resize(NULL, count, sizeof *spare), *from = at, *to = spare;
    while (varying) {
        uint32_t shift = (uint32_t)__builtin_ctzll(varying);
        distribute(from, to, count, shift);
        varying &= ~((uint64_t)(RADIX - 1) << shift);
        struct range *filled = to;
        to = from;
        from = filled;
    }
    if (from != at)
        memcpy(at, from, count * sizeof *at);
    free(spare);
}

void ranges_sort(struct ranges *ranges)
{
    if (ranges->ordered != ranges->count)
        sort_run(ranges->at, ranges->count);
    ranges->ordered = ranges->settled = ranges->count;
}

static size_t highest_bit(size_t value)
{
    return (size_t)1 << (63 - __builtin_clzll(value));
}

static void settle(struct ranges *ranges)
{
    size_t before = ranges->settled - ranges->ordered, now = ranges->count - ranges->ordered;
    if (now >= ranges->ordered) {
        ranges_sort(ranges);
        return;
    }
    size_t kept = now & ~(2 * highest_bit(before ^ now) - 1);
    sort_run(ranges->at + ranges->ordered + kept, now - kept);
    ranges->settled = ranges->count;
}

static size_t rank_in(const struct range *at, size_t count, uint64_t address)
{
    size_t low = 0;
    while (count) {
        size_t half = count / 2;
        bool is_above = at[low + half].start <= address;
        low += is_above ? half + 1 : 0;
        count = is_above ? count - half - 1 : half;
    }
    return low;
}

size_t ranges_rank(const struct ranges *ranges, uint64_t address)
{
    return rank_in(ranges->at, ranges->count, address);
}

const struct range *ranges_find(struct ranges *ranges, uint64_t address)
{
    if (ranges->settled != ranges->count)
        settle(ranges);
    const struct range *best = NULL;
    for (size_t first = 0, length; first < ranges->count; first += length) {
        length = first ? highest_bit(ranges->count - first) : ranges->ordered;
        size_t rank = rank_in(ranges->at + first, length, address);
        if (rank && (!best || ranges->at[first + rank - 1].start >= best->start))
            best = &ranges->at[first + rank - 1];
    }
    return best && range_holds(best, address) ? best : NULL;
}
