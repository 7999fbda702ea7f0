/* Makes any bytes safe as text in a terminal, a table or a page. */
#include "base/out.h"

#include <stdio.h>

enum {
    NOT_UTF8 = 0x110000,
    REPLACEMENT_CHARACTER = 0xfffd,
    BLOCK_SIZE = 16,
};

/* Reads one character of more than one byte (RFC 3629), or else one stray byte. */
static uint32_t decode_utf8(const uint8_t *at, size_t left, size_t *length)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    size_t count = at[0] >= 0xf0 ? 4 : at[0] >= 0xe0 ? 3 : 2;
    *length = 1;
    if (at[0] < 0xc0 || at[0] >= 0xf8 || count > left)
        return NOT_UTF8;
    uint32_t code = at[0] & (0x7fU >> count);
    for (size_t i = 1; i < count; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return NOT_UTF8;
        code = code << 6 | (at[i] & 0x3fU);
    }
    if (code < smallest[count] || code >= NOT_UTF8 || (code >= 0xd800 && code <= 0xdfff))
        return NOT_UTF8;
    *length = count;
    return code;
}

/* Controls, line separators, and the characters that reorder what is around them. */
static bool is_unsafe(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code <= 0x9f) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069) || code == NOT_UTF8;
}

static char short_escape(uint32_t code, enum escape escape)
{
    if (escape == ESCAPE_TERMINAL)
        return 0;
    switch (code) {
    case '\t':
        return 't';
    case '\n':
        return 'n';
    case '\r':
        return 'r';
    case '\\':
        return '\\';
    case '"':
        return escape == ESCAPE_JSON ? '"' : 0;
    default:
        return 0;
    }
}

/* For a signed byte or a vector of them: whether it may need an escape. */
#define IS_SPECIAL(byte)                                                                                     \
    (((byte) < 0x20) | ((byte) == 0x7f) | ((byte) == '\\') | ((byte) == '"') | ((byte) == '<'))

static inline bool block_is_plain(const uint8_t *at)
{
    int8_t block __attribute__((vector_size(BLOCK_SIZE)));
    uint64_t halves[2];
    memcpy(&block, at, sizeof block);
    block = IS_SPECIAL(block);
    memcpy(halves, &block, sizeof halves);
    return !(halves[0] | halves[1]);
}

/* How many bytes at the start surely need no escape. */
static inline size_t plain_length(const uint8_t *at, size_t size)
{
    size_t length = 0;
    for (; size - length >= BLOCK_SIZE && block_is_plain(at + length); length += BLOCK_SIZE) {
        if (size - length <= 2 * BLOCK_SIZE && block_is_plain(at + size - BLOCK_SIZE))
            return size;
    }
    while (length < size && !IS_SPECIAL((int8_t)at[length]))
        length++;
    return length;
}

void escape_append(struct bytes *into, const char *text, size_t size, enum escape escape)
{
    for (const uint8_t *at = (const uint8_t *)text, *end = at + size; at < end;) {
        size_t length = plain_length(at, (size_t)(end - at));
        bytes_append(into, at, length);
        at += length;
        if (at == end)
            return;

        length = 1;
        uint32_t code = *at < 0x80 ? *at : decode_utf8(at, (size_t)(end - at), &length);
        char coded[16] = {'\\', short_escape(code, escape)};
        if (coded[1]) {
            bytes_append(into, coded, 2);
        } else if (escape == ESCAPE_JSON && (is_unsafe(code) || code == '<')) {
            snprintf(coded, sizeof coded, "\\u%04x", code == NOT_UTF8 ? REPLACEMENT_CHARACTER : code);
            bytes_append(into, coded, strlen(coded));
        } else if (is_unsafe(code)) {
            for (size_t i = 0; i < length; i++)
                bytes_append(into, coded, (size_t)snprintf(coded, sizeof coded, "\\x%02x", at[i]));
        } else {
            bytes_append(into, at, length);
        }
        at += length;
    }
}
