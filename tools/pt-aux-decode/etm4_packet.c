#include "etm4_packet.h"

enum header {
    HEADER_EXTENSION = 0x00,
    HEADER_TRACE_INFO = 0x01,
    HEADER_TIMESTAMP = 0x02, /* plus 1 with a cycle count */
    HEADER_TRACE_ON = 0x04,
    HEADER_FUNCTION_RETURN = 0x05,
    HEADER_EXCEPTION = 0x06,
    HEADER_EXCEPTION_RETURN = 0x07,
    HEADER_INSTRUMENTATION = 0x09,
    HEADER_TRANSACTION_START = 0x0a,
    HEADER_TRANSACTION_COMMIT = 0x0b,
    HEADER_CYCLES_2 = 0x0c,
    HEADER_CYCLES_1 = 0x0e, /* plus 1 if the count is unknown */
    HEADER_CYCLES_3 = 0x10,
    HEADER_COMMIT = 0x2d,
    HEADER_CANCEL_1 = 0x2e, /* plus 1 with a misprediction */
    HEADER_MISPREDICT = 0x30,
    HEADER_CANCEL_2 = 0x34,
    HEADER_CANCEL_3 = 0x38,
    HEADER_EVENT = 0x70,
    HEADER_SAME_CONTEXT = 0x80,
    HEADER_CONTEXT = 0x81,
    HEADER_CONTEXT_AT_32 = 0x82,
    HEADER_CONTEXT_AT_64 = 0x85,
    HEADER_TIMESTAMP_MARKER = 0x88,
    HEADER_Q = 0xa0,
    HEADER_SOURCE = 0xb0,
};

enum {
    SYNC_ZEROS = ETM4_SYNC_SIZE - 1,
    SYNC_END = 0x80,
    EXTENSION_DISCARD = 0x03,
    EXTENSION_OVERFLOW = 0x05,
    INFO_SECTIONS = 5,
    INFO_SECTION_DEPTH = 2,
    NO_ATOMS = 1,
    INSTRUMENTATION_SIZE = 9,
    MORE = 0x80, /* another byte of the field follows */
    CONTEXT_64_BIT = 0x10,
    CONTEXT_HAS_VMID = 0x40,
    CONTEXT_HAS_ID = 0x80,
    EXCEPTION_AT_TARGET = 0x40,
    EXCEPTION_RESET = 0x00,
    EXCEPTION_TRANSACTION_FAILED = 0x18,
    Q_COUNT_ONLY = 0xc,
    Q_NOTHING = 0xf,
    NO_FORM = 0xf,
};

/* Format 6 is a run of taken atoms, and one more. */
#define RUN(count, last) (((2U << (count)) - 1) << 1 | (last))
#define SEVEN_RUNS(count, last)                                                                              \
    RUN(count, last), RUN((count) + 1, last), RUN((count) + 2, last), RUN((count) + 3, last),                \
        RUN((count) + 4, last), RUN((count) + 5, last), RUN((count) + 6, last)
#define RUNS(last) SEVEN_RUNS(3, last), SEVEN_RUNS(10, last), SEVEN_RUNS(17, last)

/* clang-format off */
const uint32_t etm4_atoms[64] = {
    RUNS(1),
    0x20, 0x2a, 0x35,                       /* format 5: NNNNN NENEN ENENE */
    0x4, 0x6, 0x5, 0x7,                     /* format 2 */
    0x17, 0x10, 0x15, 0x1a,                 /* format 4: NEEE NNNN NENE ENEN */
    RUNS(0),
    0x2f,                                   /* format 5: NEEEE */
    0x2, 0x3,                               /* format 1 */
    0x8, 0xc, 0xa, 0xe, 0x9, 0xd, 0xb, 0xf, /* format 3 */
};
/* clang-format on */

struct etm4_parser etm4_parser_for(const struct rec_etm_unit *unit)
{
    uint32_t no_commits = TRCIDR0_CYCLE_COUNTS | TRCIDR0_NO_COMMITS_IN_COUNTS;
    return (struct etm4_parser){.is_ete = unit->protocol == ETM_ETE,
                                .commits_in_counts = (unit->idr0 & no_commits) != no_commits,
                                .transactions_are_p0 = !(unit->idr0 & TRCIDR0_TRANSACTIONS_ARE_NOT_P0),
                                .most_speculation = unit->idr8,
                                .context_id_size = (uint8_t)MIN(unit->idr2 >> 5 & 31, 4),
                                .vmid_size = (uint8_t)MIN(unit->idr2 >> 10 & 31, 4)};
}

const uint8_t *etm4_find_sync(const uint8_t *at, const uint8_t *end)
{
    static const uint8_t sync[SYNC_ZEROS + 1] = {[SYNC_ZEROS] = SYNC_END};
    const uint8_t *found = memmem(at, (size_t)(end - at), sync, sizeof sync);
    return found ? found + sizeof sync : end;
}

/* Seven bits a byte, the lowest first. */
static uint32_t read_field(struct cursor *cursor)
{
    uint32_t value = 0;
    for (uint32_t shift = 0, byte = MORE; byte & MORE; shift = MIN(shift + 7, 32)) {
        byte = cursor_u8(cursor);
        value |= (uint32_t)((uint64_t)(byte & (MORE - 1)) << shift);
    }
    return value;
}

static uint32_t read_number(struct cursor *cursor, uint8_t size)
{
    uint32_t value = 0;
    for (uint32_t i = 0; i < size; i++)
        value |= (uint32_t)cursor_u8(cursor) << (8 * i);
    return value;
}

static enum etm4_type read_address(struct etm4_parser *parser, struct cursor *cursor, uint32_t form,
                                   struct etm4_packet *packet, enum etm4_type type)
{
    uint64_t bytes = 0;
    memcpy(&bytes, cursor->at, MIN(cursor_left(cursor), sizeof bytes));
    int32_t size = etm4_read_address(parser, form, bytes);
    packet->has_address = size >= 0 && cursor_take(cursor, (uint32_t)size);
    return packet->has_address ? type : ETM4_BAD;
}

static void read_context(struct etm4_parser *parser, struct cursor *cursor, struct etm4_packet *packet)
{
    uint8_t flags = cursor_u8(cursor);
    parser->is_64_bit = flags & CONTEXT_64_BIT;
    packet->has_context = true;
    packet->has_vmid = flags & CONTEXT_HAS_VMID;
    packet->has_context_id = flags & CONTEXT_HAS_ID;
    packet->vmid = read_number(cursor, packet->has_vmid ? parser->vmid_size : 0);
    packet->context_id = read_number(cursor, packet->has_context_id ? parser->context_id_size : 0);
}

static enum etm4_type read_extension(struct cursor *cursor)
{
    uint32_t zeros = 1;
    uint8_t byte;
    while (!(byte = cursor_u8(cursor)) && !cursor->overrun)
        zeros++;
    if (zeros == 1)
        return byte == EXTENSION_OVERFLOW  ? ETM4_OVERFLOW
               : byte == EXTENSION_DISCARD ? ETM4_DISCARD
                                           : ETM4_BAD;
    return zeros >= SYNC_ZEROS && byte == SYNC_END ? ETM4_OTHER : ETM4_BAD;
}

static void read_trace_info(struct etm4_parser *parser, struct cursor *cursor, struct etm4_packet *packet)
{
    uint8_t sections = cursor_u8(cursor);
    if (sections & MORE)
        read_field(cursor);
    for (uint32_t i = 0; i < INFO_SECTIONS; i++) {
        uint32_t section = sections >> i & 1 ? read_field(cursor) : 0;
        if (i == INFO_SECTION_DEPTH)
            packet->value = section;
    }
    memset(parser->addresses, 0, sizeof parser->addresses);
    parser->timestamp = 0;
}

/* Only the low bits that changed are given: 7 a byte, and 8 in the ninth. */
static uint64_t read_timestamp(struct etm4_parser *parser, struct cursor *cursor)
{
    uint8_t byte = MORE;
    for (uint32_t shift = 0; shift < 63 && (byte & MORE); shift += 7) {
        uint64_t mask = (shift == 56 ? UINT64_C(0xff) : 0x7f) << shift;
        byte = cursor_u8(cursor);
        parser->timestamp = (parser->timestamp & ~mask) | ((uint64_t)byte << shift & mask);
    }
    return parser->timestamp;
}

static enum etm4_type read_exception(struct etm4_parser *parser, struct cursor *cursor,
                                     struct etm4_packet *packet)
{
    uint8_t info = cursor_u8(cursor);
    packet->value = info >> 1 & 31;
    packet->is_p0 = !parser->is_ete || packet->value != EXCEPTION_TRANSACTION_FAILED;
    packet->is_at_target = info & EXCEPTION_AT_TARGET;
    if (parser->is_ete &&
        (packet->value == EXCEPTION_RESET || packet->value == EXCEPTION_TRANSACTION_FAILED)) {
        cursor_u8(cursor); /* stands for an unknown address, which counts as 0 */
        etm4_read_address(parser, ETM4_LONG_64, 0);
        return ETM4_STOP;
    }
    if (info & MORE)
        packet->value |= (cursor_u8(cursor) & 31U) << 5;
    return ETM4_EXCEPTION;
}

static enum etm4_type read_cycles(const struct etm4_parser *parser, struct cursor *cursor, uint8_t header,
                                  struct etm4_packet *packet)
{
    if (header < HEADER_CYCLES_1)
        packet->commits = (cursor_u8(cursor) >> 4U) + (header & 1 ? parser->most_speculation - 15 : 1);
    else if (header >= HEADER_CYCLES_3)
        packet->commits = (header >> 2 & 3U) + 1;
    else if (parser->commits_in_counts)
        packet->commits = read_field(cursor);
    if (header == HEADER_CYCLES_1)
        read_field(cursor);
    packet->value = NO_ATOMS;
    return parser->commits_in_counts && parser->most_speculation ? ETM4_SPECULATION : ETM4_OTHER;
}

static void read_speculation(struct cursor *cursor, uint8_t header, struct etm4_packet *packet)
{
    static const uint8_t atoms[] = {NO_ATOMS, 0x3, 0x7, 0x2}; /* none, E, EE, N */
    packet->mispredicts = header > HEADER_CANCEL_1;
    packet->value = atoms[header < HEADER_MISPREDICT ? 0 : header & (header < HEADER_CANCEL_3 ? 3 : 1)];
    if (header == HEADER_COMMIT)
        packet->commits = read_field(cursor);
    else if (header < HEADER_MISPREDICT)
        packet->cancels = read_field(cursor);
    else
        packet->cancels = header >= HEADER_CANCEL_3 ? (header >> 1 & 3U) + 2 : header >= HEADER_CANCEL_2;
}

static enum etm4_type read_q(struct etm4_parser *parser, struct cursor *cursor, uint32_t form,
                             struct etm4_packet *packet)
{
    if (form == ETM4_LONG_64 || form == ETM4_LONG_64_T32 ||
        (form < Q_COUNT_ONLY && read_address(parser, cursor, form, packet, ETM4_Q) == ETM4_BAD))
        return ETM4_BAD;
    if (form != Q_NOTHING)
        read_field(cursor);
    return ETM4_Q;
}

static enum etm4_type read_packet(struct etm4_parser *parser, struct cursor *cursor,
                                  struct etm4_packet *packet)
{
    static const uint8_t source_forms[] = {ETM4_MATCH,   ETM4_MATCH + 1,  ETM4_MATCH + 2, NO_FORM,
                                           ETM4_SHORT,   ETM4_SHORT_T32,  ETM4_LONG_32,   ETM4_LONG_32_T32,
                                           ETM4_LONG_64, ETM4_LONG_64_T32};
    uint8_t header = cursor_u8(cursor);
    switch (header) {
    case ETM4_FIRST_ATOM_HEADER ... UINT8_MAX:
        packet->value = etm4_atoms[header - ETM4_FIRST_ATOM_HEADER];
        return ETM4_ATOMS;
    case ETM4_ADDRESS_HEADERS ... ETM4_ADDRESS_HEADERS + 15:
        return read_address(parser, cursor, header & 15, packet, ETM4_ADDRESS);
    case HEADER_CONTEXT_AT_32 ... HEADER_CONTEXT_AT_32 + 1:
    case HEADER_CONTEXT_AT_64 ... HEADER_CONTEXT_AT_64 + 1:
        read_address(parser, cursor, header - HEADER_CONTEXT_AT_32 + ETM4_LONG_32, packet, ETM4_ADDRESS);
        read_context(parser, cursor, packet);
        return ETM4_ADDRESS;
    case HEADER_CONTEXT:
        read_context(parser, cursor, packet);
        return ETM4_CONTEXT;
    case HEADER_SOURCE ... HEADER_SOURCE + sizeof source_forms - 1:
        return parser->is_ete ? read_address(parser, cursor, source_forms[header & 15], packet, ETM4_SOURCE)
                              : ETM4_BAD;
    case HEADER_Q ... HEADER_Q + 15:
        return read_q(parser, cursor, header & 15, packet);
    case HEADER_EXTENSION:
        return read_extension(cursor);
    case HEADER_TRACE_INFO:
        read_trace_info(parser, cursor, packet);
        return ETM4_TRACE_INFO;
    case HEADER_TIMESTAMP ... HEADER_TIMESTAMP + 1:
        packet->value = read_timestamp(parser, cursor);
        if (header != HEADER_TIMESTAMP)
            read_field(cursor);
        return ETM4_TIMESTAMP;
    case HEADER_TRACE_ON:
        return ETM4_TRACE_ON;
    case HEADER_EXCEPTION:
        return read_exception(parser, cursor, packet);
    case HEADER_CYCLES_2 ... HEADER_CYCLES_3 + 15:
        return read_cycles(parser, cursor, header, packet);
    case HEADER_COMMIT ... HEADER_MISPREDICT + 15:
        read_speculation(cursor, header, packet);
        return ETM4_SPECULATION;
    case HEADER_INSTRUMENTATION ... HEADER_TRANSACTION_COMMIT:
        packet->is_p0 = header == HEADER_TRANSACTION_START && parser->transactions_are_p0;
        cursor_take(cursor, header == HEADER_INSTRUMENTATION ? INSTRUMENTATION_SIZE : 0);
        return parser->is_ete ? ETM4_OTHER : ETM4_BAD;
    case HEADER_FUNCTION_RETURN:
    case HEADER_EXCEPTION_RETURN:
    case HEADER_EVENT ... HEADER_SAME_CONTEXT:
    case HEADER_TIMESTAMP_MARKER:
        return ETM4_OTHER;
    default:
        return ETM4_BAD;
    }
}

struct etm4_packet etm4_parse(struct etm4_parser *parser, const uint8_t *at, const uint8_t *end)
{
    struct cursor cursor = {.at = at, .end = end};
    struct etm4_packet packet = {0};
    packet.type = read_packet(parser, &cursor, &packet);
    packet.size = (uint32_t)(cursor.at - at);
    packet.address = etm4_address(parser);
    packet.isa = (uint8_t)etm4_isa(parser);
    packet.is_p0 =
        packet.type != ETM4_BAD && (packet.is_p0 || packet.type == ETM4_SOURCE || packet.type == ETM4_Q);
    if (cursor.overrun)
        packet.type = ETM4_CUT;
    return packet;
}
