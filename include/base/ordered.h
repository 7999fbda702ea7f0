/* Arrays kept in order of a uint64_t at the start of each element. */
#pragma once

#include "base/mem.h"

/* How many of `count` elements, each starting with a rising uint64_t, have that at or below `key`. */
static inline size_t count_up_to(const void *elements, size_t count, size_t size, uint64_t key)
{
    size_t low = 0;
    for (size_t high = count, probe = count - 1; low < high; probe = low + (high - low) / 2) {
        if (*(const uint64_t *)((const uint8_t *)elements + probe * size) <= key)
            low = probe + 1;
        else
            high = probe;
    }
    return low;
}
#define COUNT_UP_TO(vec, key) count_up_to((vec).at, (vec).count, sizeof *(vec).at, key)

/* Inserts after all elements with a key at or below `key`. That is nearly always the end. */
#define INSERT_IN_ORDER(vec, key, ...)                                                                       \
    do {                                                                                                     \
        size_t place_ = COUNT_UP_TO(vec, key);                                                               \
        VEC_RESERVE(vec, 1);                                                                                 \
        memmove((vec).at + place_ + 1, (vec).at + place_, ((vec).count++ - place_) * sizeof *(vec).at);      \
        (vec).at[place_] = (__VA_ARGS__);                                                                    \
    } while (0)
