/* Numbers as text. Eight digits are worked out at once, each in a byte of a word, the leading one lowest. */
#include "base/out.h"

#define EACH_BYTE(value) (UINT64_C(0x0101010101010101) * (value))

enum {
    GROUP = 8,
    DECIMAL_GROUP_LIMIT = 100000000,
};

/* Each step halves the fields. The products stand for divisions by 100 and by 10, exact in their range. */
static inline uint64_t decimal_digits(uint32_t value)
{
    uint64_t fours = value / 10000 | (uint64_t)(value % 10000) << 32;
    uint64_t hundreds = fours * 10486 >> 20 & 0x0000007f0000007f;
    uint64_t twos = hundreds | (fours - hundreds * 100) << 16;
    uint64_t tens = twos * 103 >> 10 & 0x000f000f000f000f;
    return tens | (twos - tens * 10) << 8;
}

static inline uint64_t hex_digits(uint32_t value)
{
    uint64_t spread = (value | (uint64_t)value << 16) & 0x0000ffff0000ffff;
    spread = (spread | spread << 8) & 0x00ff00ff00ff00ff;
    return __builtin_bswap64((spread | spread << 4) & EACH_BYTE(0x0f));
}

static inline uint64_t letters_of(uint64_t digits)
{
    uint64_t above_nine = (digits + EACH_BYTE(6)) >> 4 & EACH_BYTE(1);
    return digits + EACH_BYTE('0') + above_nine * ('a' - '9' - 1);
}

/* `first` loses its leading zeros; the `count` groups of `rest` keep theirs. */
static inline void put_groups(struct bytes *into, uint64_t first, const uint64_t *rest, size_t count,
                              size_t width, char fill)
{
    size_t zeros = (size_t)__builtin_ctzll(first | UINT64_C(1) << 56) / 8;
    size_t digits = GROUP - zeros + count * GROUP, size = MAX(digits, width);
    VEC_RESERVE(*into, size + GROUP);
    uint8_t *start = into->at + into->count, *end = start + size;
    into->count += size;
    /* Whole words are stored from left to right, each over the excess of the one before. */
    for (uint8_t *at = start; at < end - digits; at += GROUP)
        memcpy(at, &(uint64_t){EACH_BYTE((uint8_t)fill)}, GROUP);
    memcpy(end - digits, &(uint64_t){letters_of(first) >> 8 * zeros}, GROUP);
    for (size_t i = 0; i < count; i++)
        memcpy(end - (count - i) * GROUP, &(uint64_t){letters_of(rest[i])}, GROUP);
}

void decimal_append(struct bytes *into, uint64_t value, size_t width, char fill)
{
    if (LIKELY(value < DECIMAL_GROUP_LIMIT)) {
        put_groups(into, decimal_digits((uint32_t)value), NULL, 0, width, fill);
        return;
    }
    uint64_t rest[2];
    size_t start = COUNT_OF(rest);
    for (; value >= DECIMAL_GROUP_LIMIT; value /= DECIMAL_GROUP_LIMIT)
        rest[--start] = decimal_digits((uint32_t)(value % DECIMAL_GROUP_LIMIT));
    put_groups(into, decimal_digits((uint32_t)value), rest + start, COUNT_OF(rest) - start, width, fill);
}

void hex_append(struct bytes *into, uint64_t value, size_t width, char fill)
{
    uint64_t low = hex_digits((uint32_t)value);
    if (value >> 32)
        put_groups(into, hex_digits((uint32_t)(value >> 32)), &low, 1, width, fill);
    else
        put_groups(into, low, NULL, 0, width, fill);
}

char *hex_of_bytes(char *to, const uint8_t *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        *to++ = "0123456789abcdef"[bytes[i] >> 4];
        *to++ = "0123456789abcdef"[bytes[i] & 15];
    }
    return to;
}
