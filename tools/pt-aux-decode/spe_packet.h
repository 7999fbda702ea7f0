/* The packets of the Arm Statistical Profiling Extension (Arm DDI 0487, "Statistical Profiling Extension
 * Sample Record Specification"). */
#pragma once

#include "base/cursor.h"

enum spe_type {
    SPE_BAD,
    SPE_CUT,
    SPE_PADDING,
    SPE_END,
    SPE_TIMESTAMP, /* ends a record too */
    SPE_ADDRESS,
    SPE_COUNTER,
    SPE_CONTEXT,
    SPE_OPERATION, /* `index` is its class */
    SPE_EVENTS,
    SPE_DATA_SOURCE,
    SPE_UNKNOWN, /* of a later version, but its header tells its size */
};

enum spe_address {
    SPE_PC,
    SPE_TARGET,
    SPE_DATA,
    SPE_PHYSICAL,
    SPE_ADDRESSES
};

enum spe_counter {
    SPE_TOTAL,
    SPE_ISSUE,
    SPE_TRANSLATION,
    SPE_COUNTERS
};

enum {
    SPE_HEADER_PC = 0xb0
};

struct spe_packet {
    enum spe_type type;
    uint32_t index;
    uint64_t value;
};

/* Reads one packet, or a run of padding. The cursor is not at its end. */
struct spe_packet spe_parse(struct cursor *cursor);
const char *spe_name(enum spe_type type);
