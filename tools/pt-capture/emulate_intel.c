/* Writes Intel PT as a 64-bit user-only trace with TSC and CYC packets (Intel SDM volume 3, chapter 33). */
#include "emulate_encoder.h"

#define PSB_HALF UINT64_C(0x8202820282028202)
enum {
    TIP = 0x0d,
    TIP_PGE = 0x11,
    TIP_PGD = 0x01,
    FUP = 0x1d,
    TSC = 0x19,
    CYC = 0x03,
    CBR = 0x0302,
    MODE_EXEC_64 = 0x0199,
    PSBEND = 0x2302,
    SHORT_TNT_BITS = 6,
    TSC_BYTES = 7,
    IP_FORM_SHIFT = 5,
};

static inline uint8_t *put_branches(struct encoder *encoder, uint8_t *at)
{
    uint64_t branches = encoder->branches;
    for (uint32_t left = branch_count(branches); left;) {
        uint32_t count = MIN(left, SHORT_TNT_BITS), stop = 1U << count;
        left -= count;
        *at++ = (uint8_t)((stop | (branches >> left & (stop - 1))) << 1);
    }
    encoder->branches = NO_BRANCHES;
    return at;
}

/* Five bits in the first byte and seven in each other, with a bit that says whether more follow. */
static inline uint8_t *put_cycles(struct encoder *encoder, uint8_t *at)
{
    uint64_t cycles = encoder_time(encoder) - encoder->stamped;
    if (!cycles)
        return at;
    encoder->stamped += cycles;
    *at++ = (uint8_t)(cycles << 3 | (cycles >= 32 ? 4U : 0U) | CYC);
    for (cycles >>= 5; cycles; cycles >>= 7)
        *at++ = (uint8_t)(cycles << 1 | (cycles >= 128));
    return at;
}

static uint8_t *put_time(struct encoder *encoder, uint8_t *at)
{
    encoder->stamped = encoder_time(encoder);
    return packet_put(at, encoder->stamped << 8 | TSC, 1 + TSC_BYTES);
}

static inline uint8_t *put_address(struct encoder *encoder, uint8_t *at, uint32_t opcode, uint64_t address)
{
    uint64_t changed = address ^ encoder->last_address;
    uint32_t form = 1U + (changed >> 16 != 0) + (changed >> 32 != 0);
    encoder->last_address = address;
    return packet_put(at, address << 8 | form << IP_FORM_SHIFT | opcode, 1 + 2 * form);
}

static uint8_t *flush(struct encoder *encoder, uint8_t *at)
{
    return put_cycles(encoder, put_branches(encoder, at));
}

static uint8_t *branch(struct encoder *encoder, uint8_t *at, enum transfer transfer, uint64_t end,
                       uint64_t target)
{
    /* A call to the next instruction only reads its own address, and the hardware does not stack it. */
    if (transfer == TRANSFER_INDIRECT_CALL || (transfer == TRANSFER_CALL && target != end)) {
        encoder->returns[++encoder->return_top % RETURN_STACK_SIZE] = end;
        encoder->return_depth += encoder->return_depth < RETURN_STACK_SIZE;
    }
    at = put_cycles(encoder, put_branches(encoder, at));
    if (transfer == TRANSFER_CALL)
        return at;
    if (transfer == TRANSFER_RETURN) {
        if (encoder->return_depth && encoder->returns[encoder->return_top % RETURN_STACK_SIZE] == target) {
            encoder->return_top--;
            encoder->return_depth--;
            encoder->branches = NO_BRANCHES << 1 | 1;
            return at;
        }
        /* Decoders differ on whether such a return pops their stack, so nothing on it is relied on again. */
        encoder->return_depth = 0;
    }
    return put_address(encoder, at, TIP, target);
}

static uint8_t *put_end(struct encoder *encoder, uint8_t *at)
{
    encoder->enabled = false;
    encoder->return_depth = 0;
    return packet_put(at, TIP_PGD, 1);
}

static uint8_t *system_call(struct encoder *encoder, uint8_t *at, uint64_t end)
{
    (void)end;
    return put_end(encoder, flush(encoder, at));
}

static uint8_t *interrupt(struct encoder *encoder, uint8_t *at, uint64_t address)
{
    return put_end(encoder, put_address(encoder, flush(encoder, at), FUP, address));
}

static uint8_t *begin(struct encoder *encoder, uint8_t *at, uint64_t address)
{
    if (encoder_time(encoder) != encoder->stamped)
        at = put_time(encoder, at);
    encoder->enabled = true;
    return put_address(encoder, packet_put(at, MODE_EXEC_64, 2), TIP_PGE, address);
}

static uint8_t *sync_point(struct encoder *encoder, uint8_t *at, uint64_t address)
{
    encoder->last_address = 0;
    encoder->return_depth = 0;
    at = put_time(encoder, packet_put(packet_put(at, PSB_HALF, 8), PSB_HALF, 8));
    at = packet_put(at, CORE_TO_BUS_RATIO << 16 | CBR, 4);
    if (encoder->enabled)
        at = put_address(encoder, packet_put(at, MODE_EXEC_64, 2), FUP, address);
    return packet_put(at, PSBEND, 2);
}

const struct protocol intel_protocol = {
    .syncs_within_block = true,
    .flush = flush,
    .branch = branch,
    .system_call = system_call,
    .interrupt = interrupt,
    .begin = begin,
    .sync = sync_point,
};
