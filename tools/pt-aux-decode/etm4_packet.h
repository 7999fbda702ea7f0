/* The instruction trace packets of ETMv4 (Arm IHI 0064) and of ETE, which extends it (Arm DDI 0487). */
#pragma once

#include "base/cursor.h"
#include "stream/aux.h"
#include "stream/flow.h"

/* Bits of the unit's registers. */
enum {
    TRCCONFIGR_LOADS_AND_STORES = 3 << 1,
    TRCCONFIGR_CONTEXT_ID = 1 << 6,
    TRCCONFIGR_VMID = 1 << 7,
    TRCCONFIGR_CONDITIONS = 7 << 8,
    TRCCONFIGR_TIMESTAMPS = 1 << 11,
    TRCCONFIGR_RETURN_STACK = 1 << 12,
    TRCCONFIGR_VMID_IS_CONTEXT_ID = 1 << 15, /* CONTEXTIDR_EL2, for a kernel at EL2 */
    TRCIDR0_CYCLE_COUNTS = 1 << 7,
    TRCIDR0_NO_COMMITS_IN_COUNTS = 1 << 29,
    TRCIDR0_TRANSACTIONS_ARE_NOT_P0 = 1 << 30,
};
#define TRCIDR2_WAITS_ARE_P0 UINT32_C(0x80000000)

enum etm4_type {
    ETM4_BAD,
    ETM4_CUT,
    ETM4_OTHER, /* says nothing about the flow */
    ETM4_ATOMS, /* `value` has them as the walker's decisions */
    ETM4_ADDRESS,
    ETM4_CONTEXT,
    ETM4_EXCEPTION,  /* `value` is its type; an address packet follows */
    ETM4_SOURCE,     /* ETE: the branch at the address was taken, and none before it */
    ETM4_TIMESTAMP,  /* `value` is the whole of it */
    ETM4_TRACE_INFO, /* `value` is the depth of speculation */
    ETM4_TRACE_ON,
    ETM4_OVERFLOW,
    ETM4_STOP,        /* a reset or a failed transaction: what runs next is unknown */
    ETM4_DISCARD,     /* the same, and all speculation is cancelled */
    ETM4_Q,           /* instructions ran, on a path that the trace leaves out */
    ETM4_SPECULATION, /* the atoms in `value`, then commits, or cancels and perhaps a misprediction */
};

enum {
    ETM4_EXCEPTION_CALL = 2
};

struct etm4_packet {
    enum etm4_type type;
    uint32_t size;
    uint64_t value;
    uint64_t address; /* the last one so far, in the last context */
    uint8_t isa;      /* enum isa */
    bool has_address;
    bool is_p0, mispredicts; /* for speculation */
    bool has_context, has_context_id, has_vmid;
    bool is_at_target; /* an exception's address is also the target of the last branch */
    uint32_t context_id, vmid;
    uint32_t commits, cancels;
};

struct etm4_address {
    uint64_t value;
    bool is_t32;
};

struct etm4_parser {
    struct etm4_address addresses[3]; /* the latest first */
    uint64_t timestamp;
    bool is_64_bit;
    bool is_ete, commits_in_counts, transactions_are_p0;
    uint32_t most_speculation;
    uint8_t context_id_size, vmid_size;
};

static inline enum isa etm4_isa(const struct etm4_parser *parser)
{
    return parser->is_64_bit ? ISA_A64 : parser->addresses[0].is_t32 ? ISA_T32 : ISA_A32;
}

static inline uint64_t etm4_address(const struct etm4_parser *parser)
{
    return parser->is_64_bit ? parser->addresses[0].value : (uint32_t)parser->addresses[0].value;
}

struct etm4_parser etm4_parser_for(const struct rec_etm_unit *unit);
/* The first byte after the next alignment packet, or `end`. */
const uint8_t *etm4_find_sync(const uint8_t *at, const uint8_t *end);
struct etm4_packet etm4_parse(struct etm4_parser *parser, const uint8_t *at, const uint8_t *end);

enum {
    ETM4_FIRST_ATOM_HEADER = 0xc0,
    ETM4_MOST_ATOMS = 24,
    ETM4_ADDRESS_HEADERS = 0x90, /* the high half of the header */
    ETM4_LONGEST_ADDRESS = 9,
    ETM4_SYNC_SIZE = 12,
};

/* The atoms of each header from ETM4_FIRST_ATOM_HEADER on: bits below a leading 1, the oldest highest. */
extern const uint32_t etm4_atoms[64];

/* How an address is written: the low half of a plain address packet's header. */
enum etm4_address_form {
    ETM4_MATCH = 0x0, /* plus the index of an earlier address */
    ETM4_SHORT = 0x5,
    ETM4_SHORT_T32 = 0x6,
    ETM4_LONG_32 = 0xa,
    ETM4_LONG_32_T32 = 0xb,
    ETM4_LONG_64 = 0xd,
    ETM4_LONG_64_T32 = 0xe,
};

/* Reads an address out of the 8 bytes after a header. Returns how many it takes, or -1 if `form` is none. */
static inline int32_t etm4_read_address(struct etm4_parser *parser, uint32_t form, uint64_t bytes)
{
    struct etm4_address address = parser->addresses[0];
    int32_t size = 0;
    if (form == ETM4_SHORT || form == ETM4_SHORT_T32) {
        uint32_t is_long = bytes >> 7 & 1, shift = form == ETM4_SHORT ? 2 : 1;
        uint64_t mask = ((is_long ? UINT64_C(0x8000) : 0x80) << shift) - 1;
        uint64_t bits = ((bytes & 0x7f) | (bytes & 0xff00) >> 1) << shift;
        address = (struct etm4_address){(address.value & ~mask) | (bits & mask), form == ETM4_SHORT_T32};
        size = 1 + (int32_t)is_long;
    } else if (form < COUNT_OF(parser->addresses)) {
        address = parser->addresses[form];
    } else if (form >= ETM4_LONG_32 && form <= ETM4_LONG_64_T32 && form != ETM4_LONG_32_T32 + 1) {
        address.is_t32 = form == ETM4_LONG_32_T32 || form == ETM4_LONG_64_T32;
        uint64_t low = address.is_t32 ? (bytes & 0x7f) << 1 | (bytes & 0xff00)
                                      : (bytes & 0x7f) << 2 | (bytes & 0x7f00) << 1;
        uint64_t high = form >= ETM4_LONG_64 ? bytes : parser->is_64_bit ? address.value : 0;
        address.value = high >> 32 << 32 | (bytes & 0xffff0000) | low;
        size = form >= ETM4_LONG_64 ? 8 : 4;
    } else {
        return -1;
    }
    parser->addresses[2] = parser->addresses[1];
    parser->addresses[1] = parser->addresses[0];
    parser->addresses[0] = address;
    return size;
}
