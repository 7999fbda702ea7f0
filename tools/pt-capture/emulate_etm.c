/* Writes ETMv4 instruction trace of AArch64 at EL0, with timestamps (Arm IHI 0064, chapter 6). */
#include "emulate_encoder.h"

enum {
    TRACE_INFO = 0x000101, /* with an INFO section of zeros */
    TIMESTAMP = 0x02,
    TRACE_ON = 0x04,
    EXCEPTION = 0x06,
    ADDRESS_WITH_CONTEXT = 0x85,
    ADDRESS_AGAIN = 0x90,
    ADDRESS_SHORT = 0x95,
    ADDRESS_32 = 0x9a,
    ADDRESS_64 = 0x9d,
    ATOM_FORMAT_1 = 0xf6,
    ATOM_FORMAT_2 = 0xd8,
    ATOM_FORMAT_3 = 0xf8,
    CONTEXT_EL0_AARCH64 = 0x30,
    EXCEPTION_CALL = 2,
    EXCEPTION_IRQ = 14,
    CONTINUES = 0x80,
    TIMESTAMP_SHORT_BYTES = 8, /* of seven bits; a ninth has eight */
};
#define ALIGNMENT_SYNC_END UINT64_C(0x80000000)

/* A packet has its oldest atom in bit 0. */
static inline uint8_t *put_atoms(struct encoder *encoder, uint8_t *at)
{
    static const uint8_t reversed[8] = {0, 4, 2, 6, 1, 5, 3, 7};
    static const uint8_t formats[4] = {0, ATOM_FORMAT_1, ATOM_FORMAT_2, ATOM_FORMAT_3};
    uint64_t branches = encoder->branches;
    for (uint32_t left = branch_count(branches); left;) {
        uint32_t count = MIN(left, 3);
        left -= count;
        *at++ = formats[count] | reversed[branches >> left << (3 - count) & 7];
    }
    encoder->branches = NO_BRANCHES;
    return at;
}

/* Only as many groups of seven bits as reach the highest in `changed`. */
static inline uint8_t *put_timestamp(struct encoder *encoder, uint8_t *at, uint64_t changed)
{
    uint64_t time = encoder->stamped = encoder_time(encoder);
    *at++ = TIMESTAMP;
    for (uint32_t i = 0; i < TIMESTAMP_SHORT_BYTES; i++, time >>= 7) {
        changed >>= 7;
        *at++ = (uint8_t)((time & 127) | (changed ? CONTINUES : 0));
        if (!changed)
            return at;
    }
    return packet_put(at, time, 1);
}

static inline uint8_t *put_time(struct encoder *encoder, uint8_t *at)
{
    uint64_t changed = encoder_time(encoder) ^ encoder->stamped;
    return changed ? put_timestamp(encoder, at, changed) : at;
}

static inline uint8_t *put_long_address(uint8_t *at, uint32_t header, uint64_t address, uint32_t size)
{
    *at++ = (uint8_t)header;
    return packet_put(at, address >> 16 << 16 | (address >> 9 & 127) << 8 | (address >> 2 & 127), size);
}

static inline uint8_t *put_address(struct encoder *encoder, uint8_t *at, uint64_t address)
{
    uint64_t changed = address ^ encoder->last_address, low = address >> 2 & 127;
    encoder->last_address = address;
    if (!changed)
        return packet_put(at, ADDRESS_AGAIN, 1);
    if (!(changed >> 9))
        return packet_put(at, low << 8 | ADDRESS_SHORT, 2);
    if (!(changed >> 17))
        return packet_put(at, address >> 9 << 16 | (low | CONTINUES) << 8 | ADDRESS_SHORT, 3);
    return changed >> 32 ? put_long_address(at, ADDRESS_64, address, 8)
                         : put_long_address(at, ADDRESS_32, address, 4);
}

static uint8_t *put_position(struct encoder *encoder, uint8_t *at, uint64_t address)
{
    encoder->last_address = address;
    return packet_put(put_long_address(at, ADDRESS_WITH_CONTEXT, address, 8), CONTEXT_EL0_AARCH64, 1);
}

static uint8_t *flush(struct encoder *encoder, uint8_t *at)
{
    return put_time(encoder, put_atoms(encoder, at));
}

static uint8_t *branch(struct encoder *encoder, uint8_t *at, enum transfer transfer, uint64_t end,
                       uint64_t target)
{
    (void)end;
    encoder->branches = encoder->branches << 1 | 1;
    at = put_atoms(encoder, at);
    return put_time(encoder, transfer == TRANSFER_CALL ? at : put_address(encoder, at, target));
}

static uint8_t *put_exception(struct encoder *encoder, uint8_t *at, uint32_t type, uint64_t return_to)
{
    encoder->enabled = false;
    at = packet_put(put_atoms(encoder, at), (type << 1 | 1) << 8 | EXCEPTION, 2);
    return put_time(encoder, put_address(encoder, at, return_to));
}

static uint8_t *system_call(struct encoder *encoder, uint8_t *at, uint64_t end)
{
    return put_exception(encoder, at, EXCEPTION_CALL, end);
}

static uint8_t *interrupt(struct encoder *encoder, uint8_t *at, uint64_t address)
{
    return put_exception(encoder, at, EXCEPTION_IRQ, address);
}

static uint8_t *begin(struct encoder *encoder, uint8_t *at, uint64_t address)
{
    encoder->enabled = true;
    return put_position(encoder, packet_put(put_time(encoder, at), TRACE_ON, 1), address);
}

static uint8_t *sync_point(struct encoder *encoder, uint8_t *at, uint64_t address)
{
    at = packet_put(packet_put(packet_put(at, 0, 8), ALIGNMENT_SYNC_END, 4), TRACE_INFO, 3);
    at = put_timestamp(encoder, at, UINT64_MAX);
    return encoder->enabled ? put_position(encoder, at, address) : at;
}

const struct protocol etm_protocol = {
    .jumps_are_traced = true,
    .flush = flush,
    .branch = branch,
    .system_call = system_call,
    .interrupt = interrupt,
    .begin = begin,
    .sync = sync_point,
};
