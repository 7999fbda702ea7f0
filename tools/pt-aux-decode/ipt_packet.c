#include "ipt_packet.h"

enum {
    EXTENDED_OVF = 0xf3,
    EXTENDED_PSB = 0x82,
    MNT_THIRD_BYTE = 0x88,
    CYC_MAX_SIZE = 10,
    IP_BIT = 0x80
};

static const uint8_t psb[IPT_PSB_SIZE] = {2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82,
                                          2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82};

/* Packets that start with IPT_OPCODE_EXTENDED, by their second byte. */
static const struct {
    uint8_t type, size;
    bool has_ip;
} extended[256] = {
    [0x03] = {IPT_CBR, 4, false},    [0x12] = {IPT_PTW, 6, false},        [0x13] = {IPT_CFE, 4, false},
    [0x22] = {IPT_PWRE, 4, false},   [0x23] = {IPT_PSBEND, 2, false},     [0x32] = {IPT_PTW, 10, false},
    [0x33] = {IPT_BEP, 2, false},    [0x43] = {IPT_PIP, 8, false},        [0x53] = {IPT_EVD, 11, false},
    [0x62] = {IPT_EXSTOP, 2, false}, [0x63] = {IPT_BBP, 3, false},        [0x73] = {IPT_TMA, 7, false},
    [0x82] = {IPT_PSB, 16, false},   [0x83] = {IPT_TRACE_STOP, 2, false}, [0x92] = {IPT_PTW, 6, true},
    [0xa2] = {IPT_PWRX, 7, false},   [0xa3] = {IPT_TNT, 8, false},        [0xb2] = {IPT_PTW, 10, true},
    [0xb3] = {IPT_BEP, 2, true},     [0xc2] = {IPT_MWAIT, 10, false},     [0xc3] = {IPT_MNT, 11, false},
    [0xc8] = {IPT_VMCS, 7, false},   [0xe2] = {IPT_EXSTOP, 2, true},      [0xf3] = {IPT_OVF, 2, false},
};

const char *ipt_name(enum ipt_type type)
{
    static const char *const names[] = {
        "bad",      "cut", "PAD",    "TNT",       "TIP", "TIP.PGE", "TIP.PGD", "FUP",  "MODE.Exec",
        "MODE.TSX", "PIP", "VMCS",   "TraceStop", "CBR", "TSC",     "MTC",     "TMA",  "CYC",
        "OVF",      "PSB", "PSBEND", "MNT",       "PTW", "EXSTOP",  "MWAIT",   "PWRE", "PWRX",
        "BBP",      "BIP", "BEP",    "CFE",       "EVD", "TRIG",
    };
    _Static_assert(COUNT_OF(names) == IPT_TRIG + 1, "a name for each type");
    return names[type];
}

size_t ipt_find_psb(const uint8_t *data, size_t size, size_t from)
{
    const uint8_t *found = from < size ? memmem(data + from, size - from, psb, sizeof psb) : NULL;
    if (!found)
        return size;
    /* The payload before a PSB may look like its start, so the packet is the end of the pattern. */
    size_t end = (size_t)(found - data) + sizeof psb;
    while (end + 2 <= size && data[end] == IPT_OPCODE_EXTENDED && data[end + 1] == EXTENDED_PSB)
        end += 2;
    return end + 2 <= size ? end - sizeof psb : size;
}

/* A packet of `size` bytes, whose value is all after the first `header_size`. */
static struct ipt_packet sized(enum ipt_type type, uint32_t header_size, uint32_t size, const uint8_t *at,
                               const uint8_t *end)
{
    if (size > end - at)
        return (struct ipt_packet){.type = IPT_CUT};
    struct ipt_packet packet = {.type = type, .size = size};
    for (uint32_t i = MIN(size, header_size + 8); i > header_size; i--)
        packet.value = packet.value << 8 | at[i - 1];
    return packet;
}

static struct ipt_packet parse_extended(struct ipt_parser *parser, const uint8_t *at, const uint8_t *end)
{
    if (end - at < 2)
        return (struct ipt_packet){.type = IPT_CUT};
    enum ipt_type type = extended[at[1]].type;
    struct ipt_packet packet =
        sized(type, type == IPT_MNT || type == IPT_EVD ? 3 : 2, extended[at[1]].size, at, end);
    packet.has_ip = extended[at[1]].has_ip || (packet.type == IPT_CFE && (packet.value & IP_BIT));
    if ((packet.type == IPT_PSB && memcmp(at, psb, sizeof psb) != 0) ||
        (packet.type == IPT_MNT && at[2] != MNT_THIRD_BYTE) || (packet.type == IPT_TNT && !packet.value))
        packet.type = IPT_BAD;
    if (packet.type == IPT_PSB || packet.type == IPT_OVF)
        parser->last_ip = 0;
    if (packet.type == IPT_PSB || packet.type == IPT_OVF || packet.type == IPT_BEP)
        parser->item_size = 0;
    if (packet.type == IPT_BBP)
        parser->item_size = packet.value & 0x80 ? 4 : 8;
    return packet;
}

static struct ipt_packet parse_cyc(const struct ipt_parser *parser, const uint8_t *at, const uint8_t *end)
{
    struct ipt_packet packet = {.type = IPT_CYC, .size = 1, .value = at[0] >> 3};
    bool more = at[0] & 4;
    if (more && parser->overflow_cuts_cyc && end - at >= 3 && at[1] == IPT_OPCODE_EXTENDED &&
        at[2] == EXTENDED_OVF)
        return packet;
    for (; more; more = at[packet.size++] & 1) {
        if (packet.size == end - at || packet.size == CYC_MAX_SIZE)
            return (struct ipt_packet){.type = packet.size == CYC_MAX_SIZE ? IPT_BAD : IPT_CUT};
        packet.value |= (uint64_t)(at[packet.size] >> 1) << (7 * packet.size - 2);
    }
    return packet;
}

static struct ipt_packet parse_ip(struct ipt_parser *parser, enum ipt_type type, const uint8_t *at,
                                  const uint8_t *end)
{
    uint32_t size = ipt_ip_size(at[0]);
    struct ipt_packet packet =
        sized(size || at[0] <= IPT_IP_OPCODE_MASK ? type : IPT_BAD, 1, 1 + size, at, end);
    packet.has_ip = size && packet.size > 1;
    if (packet.has_ip)
        parser->last_ip = packet.value = ipt_expand_ip(at[0], packet.value, parser->last_ip);
    parser->item_size = type == IPT_FUP ? parser->item_size : 0;
    return packet;
}

static struct ipt_packet parse_mode(const uint8_t *at, const uint8_t *end)
{
    struct ipt_packet packet = sized(IPT_MODE_EXEC, 1, 2, at, end);
    uint64_t leaf = packet.value >> 5;
    if (leaf)
        packet.type = leaf == 1 ? IPT_MODE_TSX : IPT_BAD;
    packet.value &= 0x1f;
    return packet;
}

static struct ipt_packet parse_trig(const uint8_t *at, const uint8_t *end)
{
    enum {
        HAS_INSTRUCTION_COUNT = 0x40
    };
    struct ipt_packet packet =
        sized(IPT_TRIG, 1, end - at > 1 && (at[1] & HAS_INSTRUCTION_COUNT) ? 5 : 3, at, end);
    packet.has_ip = packet.value & IP_BIT;
    return packet;
}

struct ipt_packet ipt_parse(struct ipt_parser *parser, const uint8_t *at, const uint8_t *end)
{
    enum {
        PGD = 0x01,
        PGE = 0x11,
        FUP = 0x1d,
        TSC = 0x19,
        MODE = 0x99,
        TRIG = 0xd9,
        BIP_MASK = 7,
        BIP = 4
    };
    uint8_t header = *at;
    if (parser->item_size && (header & BIP_MASK) == BIP)
        return sized(IPT_BIP, 1, 1U + parser->item_size, at, end);
    if (ipt_is_short_tnt(header))
        return (struct ipt_packet){.type = IPT_TNT, .size = 1, .value = header >> 1};
    if (ipt_is_cyc(header))
        return parse_cyc(parser, at, end);
    switch (header & IPT_IP_OPCODE_MASK) {
    case IPT_OPCODE_TIP:
        return parse_ip(parser, IPT_TIP, at, end);
    case PGE:
        return parse_ip(parser, IPT_TIP_PGE, at, end);
    case PGD:
        return parse_ip(parser, IPT_TIP_PGD, at, end);
    case FUP:
        return parse_ip(parser, IPT_FUP, at, end);
    default:
        break;
    }
    switch (header) {
    case 0:
        return (struct ipt_packet){.type = IPT_PAD, .size = 1};
    case IPT_OPCODE_EXTENDED:
        return parse_extended(parser, at, end);
    case TSC:
        return sized(IPT_TSC, 1, 8, at, end);
    case IPT_OPCODE_MTC:
        return sized(IPT_MTC, 1, 2, at, end);
    case MODE:
        return parse_mode(at, end);
    case TRIG:
        return parse_trig(at, end);
    default:
        return (struct ipt_packet){.type = IPT_BAD};
    }
}

static bool is_about_flow(enum ipt_type type)
{
    return (type <= IPT_FUP && type != IPT_PAD) || type == IPT_OVF;
}

struct ipt_status ipt_read_status(struct ipt_parser parser, const uint8_t *at, const uint8_t *end)
{
    struct ipt_status status = {0};
    for (const uint8_t *start = at; at < end && !status.end;) {
        struct ipt_packet packet = ipt_parse(&parser, at, end);
        if (packet.type == IPT_CUT)
            break;
        if (packet.type == IPT_FUP)
            status.address = packet.value;
        else if (packet.type == IPT_TSC)
            status.tsc = packet.value;
        else if (packet.type == IPT_PSBEND)
            status.end = at + packet.size;
        else if (is_about_flow(packet.type) || (packet.type == IPT_PSB && at > start))
            status.end = at; /* an overflow can take the PSBEND with it */
        at += packet.size;
    }
    return status;
}

enum ipt_type ipt_next_flow_type(struct ipt_parser parser, const uint8_t *at, const uint8_t *end)
{
    enum {
        NEAR = 256
    };
    for (end = at + MIN(end - at, NEAR); at < end;) {
        struct ipt_packet packet = ipt_parse(&parser, at, end);
        if (is_about_flow(packet.type))
            return packet.type;
        at += packet.size;
    }
    return IPT_CUT;
}
