/*
 * The bounds-checked reader for all bytes from outside. A read past the end gives zeros and sets `overrun`,
 * so a parser reads a whole structure and checks once.
 */
#pragma once

#include "base/mem.h"

struct cursor {
    const uint8_t *at, *end;
    bool overrun;
    bool swap; /* the numbers are in the other byte order */
};

static inline struct cursor cursor_over(const void *data, size_t size)
{
    return (struct cursor){.at = data, .end = size ? (const uint8_t *)data + size : data};
}

static inline size_t cursor_left(const struct cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

/* The next `size` bytes, or NULL. */
static inline const uint8_t *cursor_take(struct cursor *cursor, uint64_t size)
{
    if (UNLIKELY(size > cursor_left(cursor))) {
        cursor->overrun = true;
        cursor->at = cursor->end;
        return NULL;
    }
    const uint8_t *start = cursor->at;
    if (size)
        cursor->at += size;
    return start;
}

static inline const uint8_t *cursor_take_array(struct cursor *cursor, uint64_t count, uint64_t size)
{
    uint64_t total;
    return cursor_take(cursor, __builtin_mul_overflow(count, size, &total) ? UINT64_MAX : total);
}

/* A cursor over the next `size` bytes. */
static inline struct cursor cursor_part(struct cursor *cursor, uint64_t size)
{
    const uint8_t *start = cursor_take(cursor, size);
    struct cursor part = cursor_over(start, start ? size : 0);
    part.overrun = cursor->overrun;
    part.swap = cursor->swap;
    return part;
}

/* A zero-terminated string; "" if its end is missing. */
static inline const char *cursor_string(struct cursor *cursor)
{
    size_t left = cursor_left(cursor);
    const uint8_t *text = cursor_take(cursor, (cursor->at ? strnlen((const char *)cursor->at, left) : 0) + 1);
    return text ? (const char *)text : "";
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
    const uint8_t *at = cursor_take(cursor, 1);
    return at ? *at : 0;
}

/* Defines load_uN(), which reads unaligned bytes that are known to be there, and cursor_uN(). */
#define CURSOR_NUMBER(bits)                                                                                  \
    static inline uint##bits##_t load_u##bits(const void *at)                                                \
    {                                                                                                        \
        uint##bits##_t value;                                                                                \
        memcpy(&value, at, sizeof value);                                                                    \
        return value;                                                                                        \
    }                                                                                                        \
    static inline uint##bits##_t cursor_u##bits(struct cursor *cursor)                                       \
    {                                                                                                        \
        const uint8_t *at = cursor_take(cursor, (bits) / 8);                                                 \
        uint##bits##_t value = at ? load_u##bits(at) : 0;                                                    \
        return UNLIKELY(cursor->swap) ? __builtin_bswap##bits(value) : value;                                \
    }
CURSOR_NUMBER(16)
CURSOR_NUMBER(32)
CURSOR_NUMBER(64)
