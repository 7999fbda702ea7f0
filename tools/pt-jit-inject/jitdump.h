/* The jitdump format (tools/perf/Documentation/jitdump-specification.txt in Linux), read as a file grows. */
#pragma once

#include "code.h"

#define JITDUMP_RECORD_LIMIT (32 * MIB)

/* Code was loaded at `address`, or moved there. It is valid during the visit. */
struct jitdump_event {
    uint64_t timestamp;
    int32_t pid; /* in the runtime's own namespace */
    bool is_move;
    uint64_t address, old_address, index;
    struct code code; /* of a move, only the size */
};

/* All zeros but the visitor is the start of a file. */
struct jitdump {
    void (*visit)(void *context, const struct jitdump_event *event);
    void *context;

    bool has_header, is_swapped, is_from_v8;
    bool uses_counter; /* timestamps are the hardware counter, not CLOCK_MONOTONIC */
    bool is_closed;
    int32_t pid;
    uint64_t position; /* of the next record */
    uint64_t loads;    /* how many there were, empty ones too */
    uint64_t latest;   /* timestamp */
    bool is_lost;      /* no further record can be found */
    bool is_damaged;   /* `damage` says how, the first time */
    struct err damage;

    /* What waits for its load. */
    struct table debug_by_address; /* struct bytes */
    struct bytes unwinding;
    uint64_t least_line_distance; /* plus one; 0 before the first line */
    struct code_lines lines;
};

/* Takes the bytes from `position` on. Returns how many it used, which leaves out a record that is not whole.
 */
size_t jitdump_parse(struct jitdump *dump, const uint8_t *data, size_t size);
void jitdump_deinit(struct jitdump *dump);
