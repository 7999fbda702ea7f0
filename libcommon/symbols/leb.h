/* LEB128: numbers of seven bits to a byte, lowest first. */
#pragma once

#include "base/cursor.h"

static inline uint64_t cursor_leb(struct cursor *cursor, bool is_signed)
{
    uint64_t value = 0;
    for (uint32_t shift = 7; shift <= 70; shift += 7) {
        uint8_t byte = cursor_u8(cursor);
        value |= (uint64_t)(byte & 0x7f) << (shift - 7);
        if (!(byte & 0x80))
            return is_signed && (byte & 0x40) && shift < 64 ? value | UINT64_MAX << shift : value;
    }
    cursor->overrun = true;
    return 0;
}
