#include "spe_packet.h"

enum {
    HEADER_PADDING = 0x00,
    HEADER_END = 0x01,
    HEADER_EXTENDED = 0x20, /* holds the high bits of an index; the true header follows */
    FIRST_WITH_PAYLOAD = 0x40,
};

static const struct kind {
    uint8_t mask, value, index_mask;
    enum spe_type type;
} kinds[] = {
    {0xf8, SPE_HEADER_PC, 7, SPE_ADDRESS}, {0xf8, 0x98, 7, SPE_COUNTER},   {0xfc, 0x48, 3, SPE_OPERATION},
    {0xcf, 0x42, 0, SPE_EVENTS},           {0xff, 0x71, 0, SPE_TIMESTAMP}, {0xfc, 0x64, 3, SPE_CONTEXT},
    {0xcf, 0x43, 0, SPE_DATA_SOURCE},      {0, 0, 0, SPE_UNKNOWN},
};

struct spe_packet spe_parse(struct cursor *cursor)
{
    uint8_t header = cursor_u8(cursor);
    uint32_t high_index = 0;
    if ((header & 0xfc) == HEADER_EXTENDED) {
        high_index = (header & 3U) << 3;
        header = cursor_u8(cursor);
    }
    if (header == HEADER_PADDING && !cursor->overrun) {
        while (cursor_left(cursor) && *cursor->at == HEADER_PADDING)
            cursor->at++;
        return (struct spe_packet){.type = SPE_PADDING};
    }
    if (header < FIRST_WITH_PAYLOAD)
        return (struct spe_packet){.type = cursor->overrun        ? SPE_CUT
                                           : header == HEADER_END ? SPE_END
                                                                  : SPE_BAD};

    const struct kind *kind = kinds;
    while ((header & kind->mask) != kind->value)
        kind++;
    uint32_t size_code = header >> 4 & 3;
    uint64_t value = size_code == 3   ? cursor_u64(cursor)
                     : size_code == 2 ? cursor_u32(cursor)
                     : size_code == 1 ? cursor_u16(cursor)
                                      : cursor_u8(cursor);
    return (struct spe_packet){cursor->overrun ? SPE_CUT : kind->type,
                               high_index | (header & kind->index_mask), value};
}

const char *spe_name(enum spe_type type)
{
    static const char *const names[] = {
        [SPE_BAD] = "BAD",
        [SPE_CUT] = "CUT",
        [SPE_PADDING] = "PAD",
        [SPE_END] = "END",
        [SPE_TIMESTAMP] = "TIMESTAMP",
        [SPE_ADDRESS] = "ADDRESS",
        [SPE_COUNTER] = "COUNTER",
        [SPE_CONTEXT] = "CONTEXT",
        [SPE_OPERATION] = "OPERATION",
        [SPE_EVENTS] = "EVENTS",
        [SPE_DATA_SOURCE] = "DATA_SOURCE",
        [SPE_UNKNOWN] = "UNKNOWN",
    };
    return names[type];
}
