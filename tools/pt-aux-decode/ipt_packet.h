/* Intel PT packets, as the Intel SDM, volume 3, defines them in "Trace Packets and Data Types". */
#pragma once

#include "base/cursor.h"

enum ipt_type {
    IPT_BAD,
    IPT_CUT, /* the data ends inside the packet */
    IPT_PAD,
    IPT_TNT,
    IPT_TIP,
    IPT_TIP_PGE,
    IPT_TIP_PGD,
    IPT_FUP,
    IPT_MODE_EXEC,
    IPT_MODE_TSX,
    IPT_PIP,
    IPT_VMCS,
    IPT_TRACE_STOP,
    IPT_CBR,
    IPT_TSC,
    IPT_MTC,
    IPT_TMA,
    IPT_CYC,
    IPT_OVF,
    IPT_PSB,
    IPT_PSBEND,
    IPT_MNT,
    IPT_PTW,
    IPT_EXSTOP,
    IPT_MWAIT,
    IPT_PWRE,
    IPT_PWRX,
    IPT_BBP,
    IPT_BIP,
    IPT_BEP,
    IPT_CFE,
    IPT_EVD,
    IPT_TRIG,
};

enum {
    IPT_PSB_SIZE = 16,
    IPT_OPCODE_EXTENDED = 0x02,
    IPT_OPCODE_MTC = 0x59,
    IPT_OPCODE_TIP = 0x0d,
    IPT_IP_OPCODE_MASK = 0x1f,
    IPT_EXEC_64 = 1, /* CS.L */
    IPT_EXEC_32 = 2, /* CS.D */
    IPT_TSX_INSIDE = 1,
    IPT_TSX_ABORT = 2,
    IPT_PIP_NON_ROOT = 1,
};

struct ipt_packet {
    enum ipt_type type;
    uint32_t size;
    bool has_ip;    /* an IP packet has one; for other packets, a FUP follows and belongs to this one */
    uint64_t value; /* the whole IP; TNT bits below a leading 1; or the payload */
};

/* What the meaning of a packet depends on. */
struct ipt_parser {
    uint64_t last_ip;
    uint8_t item_size;      /* of BIP packets while inside a block, or 0 */
    bool overflow_cuts_cyc; /* erratum SKD007 */
};

/* The packet at `at`, which is before `end`. */
struct ipt_packet ipt_parse(struct ipt_parser *parser, const uint8_t *at, const uint8_t *end);
const char *ipt_name(enum ipt_type type);

/* What a PSB+ says. */
struct ipt_status {
    const uint8_t *end;    /* NULL if it is not whole */
    uint64_t address, tsc; /* 0 if absent; without an address, tracing is off */
};

/* `at` is at the PSB. */
struct ipt_status ipt_read_status(struct ipt_parser parser, const uint8_t *at, const uint8_t *end);
/* The type of the next packet that says anything about control flow, if one is near. */
enum ipt_type ipt_next_flow_type(struct ipt_parser parser, const uint8_t *at, const uint8_t *end);

/* The first PSB at or after `from` that is certain to be one, or `size`. */
size_t ipt_find_psb(const uint8_t *data, size_t size, size_t from);

static inline bool ipt_is_short_tnt(uint8_t header)
{
    return !(header & 1) && header > IPT_OPCODE_EXTENDED;
}

static inline bool ipt_is_cyc(uint8_t header)
{
    return (header & 3) == 3;
}

/* How many bytes of IP follow the header. Reserved forms give 0, as a suppressed IP does. */
static inline uint32_t ipt_ip_size(uint8_t header)
{
    return 0x08066420U >> (header >> 5) * 4 & 15;
}

/* The IP of a packet that has one. `payload` is the 8 bytes after its header. */
static inline uint64_t ipt_expand_ip(uint8_t header, uint64_t payload, uint64_t last_ip)
{
    enum {
        FORM_SIGN_EXTENDED = 3
    };
    uint64_t mask = UINT64_MAX >> (64 - 8 * ipt_ip_size(header));
    uint64_t upper = header >> 5 == FORM_SIGN_EXTENDED ? -(payload >> 47 & 1) : last_ip;
    return (payload & mask) | (upper & ~mask);
}
