/* Memory: allocation that ends the tool when it fails, growable arrays, and arenas. */
#pragma once

#include "base/err.h"

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)
#ifndef MIN
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#endif
/* The sign of a - b, for qsort. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static inline size_t align8(size_t size)
{
    return (size + 7) & ~(size_t)7;
}

__attribute__((returns_nonnull)) void *mem_zeroed(size_t count, size_t size);
__attribute__((returns_nonnull)) void *mem_resize(void *old, size_t count, size_t size);
/* Uninitialized, on a cache line; `size` is a multiple of 64. A large block gets huge pages. */
__attribute__((returns_nonnull)) void *mem_aligned(size_t size);
__attribute__((returns_nonnull)) char *mem_string(const char *text);
__attribute__((returns_nonnull)) PRINTF_LIKE(1, 2) char *mem_format(const char *format, ...);
#define NEW(type) ((type *)mem_zeroed(1, sizeof(type)))
#define NEW_ARRAY(type, count) ((type *)mem_zeroed(count, sizeof(type)))

/* A growable array; all zeros is empty. The macros evaluate `vec` more than once. */
#define VEC(type)                                                                                            \
    struct {                                                                                                 \
        type *at;                                                                                            \
        size_t count, capacity;                                                                              \
    } /* NOLINT(bugprone-macro-parentheses) */

__attribute__((returns_nonnull)) void *vec_enlarge(void *at, size_t *capacity, size_t needed, size_t size);

/* Makes room for `extra` more elements. */
#define VEC_RESERVE(vec, extra)                                                                              \
    (UNLIKELY(!(vec).at || (vec).count + (extra) > (vec).capacity)                                           \
         ? (void)((vec).at =                                                                                 \
                      vec_enlarge((vec).at, &(vec).capacity, (vec).count + (extra), sizeof *(vec).at))       \
         : (void)0)
#define VEC_PUSH(vec, ...) (VEC_RESERVE(vec, 1), (vec).at[(vec).count] = (__VA_ARGS__), (void)(vec).count++)
/* Adds zeroed elements until there are at least `wanted`. */
#define VEC_EXTEND(vec, wanted)                                                                              \
    do {                                                                                                     \
        size_t wanted_ = (wanted);                                                                           \
        if (wanted_ > (vec).count) {                                                                         \
            VEC_RESERVE(vec, wanted_ - (vec).count);                                                         \
            memset((vec).at + (vec).count, 0, (wanted_ - (vec).count) * sizeof *(vec).at);                   \
            (vec).count = wanted_;                                                                           \
        }                                                                                                    \
    } while (0)
#define VEC_LAST(vec) ((vec).at[(vec).count - 1])
/* Loops with `item` pointing at each element. */
#define VEC_EACH(item, vec)                                                                                  \
    for (__typeof__ (*(vec).at)(*(item)) = (vec).at; (item) && (item) < (vec).at + (vec).count; (item)++)
#define VEC_SORT(vec, compare)                                                                               \
    ((vec).count ? qsort((vec).at, (vec).count, sizeof *(vec).at, compare) : (void)0)
#define VEC_FREE(vec) (free((vec).at), (vec).at = NULL, (void)((vec).count = (vec).capacity = 0))

/* A byte buffer; the VEC macros apply. */
struct bytes {
    uint8_t *at;
    size_t count, capacity;
};

/* Adds `size` uninitialized bytes and returns them. */
static inline uint8_t *bytes_add(struct bytes *bytes, size_t size)
{
    VEC_RESERVE(*bytes, size);
    bytes->count += size;
    return bytes->at + bytes->count - size;
}

static inline void bytes_append(struct bytes *bytes, const void *data, size_t size)
{
    if (size)
        memcpy(bytes_add(bytes, size), data, size);
}

/* Memory that is freed all at once and never moves; all zeros is empty. */
struct arena {
    struct arena_chunk *chunks;
    uint8_t *next;
    size_t left, total;
};

/* Zeroed, and aligned to 8. */
__attribute__((returns_nonnull)) void *arena_alloc(struct arena *arena, size_t size);
/* The copy is followed by a zero byte, so it also makes strings. */
__attribute__((returns_nonnull)) void *arena_copy(struct arena *arena, const void *data, size_t size);
void arena_deinit(struct arena *arena);
#define ARENA_NEW(arena, type) ((type *)arena_alloc(arena, sizeof(type)))
