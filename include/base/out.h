/* Buffered text output, with the escapes that keep a name from a recording plain text. */
#pragma once

#include "base/file.h"

enum escape {
    ESCAPE_TERMINAL, /* controls, direction overrides and bytes that are not UTF-8 become \xHH */
    ESCAPE_TSV,      /* the same, but \t, \n, \r and \\ for those four */
    ESCAPE_JSON,     /* the inside of a JSON string that is also safe in an HTML script element */
};

void escape_append(struct bytes *into, const char *text, size_t size, enum escape escape);
/* Right-aligned in `width` columns, filled with `fill`; a width of 0 adds nothing. */
void decimal_append(struct bytes *into, uint64_t value, size_t width, char fill);
void hex_append(struct bytes *into, uint64_t value, size_t width, char fill);
/* Writes two digits for each byte, and no terminator. Returns their end. */
char *hex_of_bytes(char *to, const uint8_t *bytes, size_t count);

struct out {
    struct bytes buffer;
    struct sink sink; /* a long loop stops once sink.failed is set */
    bool is_memory;   /* only a buffer for text to be used again: it is never flushed */
};

enum {
    OUT_FLUSH_SIZE = 128 * 1024
};

bool out_init(struct out *out, const char *path, uint32_t sink_flags, struct err *err);
void out_flush(struct out *out);
/* Flushes, closes and frees, and reports any failure so far. */
bool out_finish(struct out *out, struct err *err);
/* Frees without writing what is buffered. */
void out_abandon(struct out *out);
bool out_is_terminal(const struct out *out);

/* Room for `size` bytes. The caller adds what it used to buffer.count. */
static inline char *out_reserve(struct out *out, size_t size)
{
    if (UNLIKELY(out->buffer.count >= OUT_FLUSH_SIZE))
        out_flush(out);
    VEC_RESERVE(out->buffer, size);
    return (char *)out->buffer.at + out->buffer.count;
}

static inline void out_bytes(struct out *out, const void *data, size_t size)
{
    memcpy(out_reserve(out, size), data, size);
    out->buffer.count += size;
}

static inline void out_text(struct out *out, const char *text)
{
    out_bytes(out, text, strlen(text));
}

static inline void out_char(struct out *out, char letter)
{
    out_bytes(out, &letter, 1);
}

static inline void out_decimal(struct out *out, uint64_t value, size_t width, char fill)
{
    out_reserve(out, 0);
    decimal_append(&out->buffer, value, width, fill);
}

static inline void out_hex(struct out *out, uint64_t value, size_t width, char fill)
{
    out_reserve(out, 0);
    hex_append(&out->buffer, value, width, fill);
}

void out_repeat(struct out *out, char letter, size_t count);
void out_signed(struct out *out, int64_t value);
/* Nanoseconds as seconds with nine decimals. */
void out_seconds(struct out *out, uint64_t nanoseconds);
void out_escaped(struct out *out, const char *text, enum escape escape);
/* With its quotes. */
void out_json_string(struct out *out, const char *text);
PRINTF_LIKE(2, 3) void out_format(struct out *out, const char *format, ...);
