/* Turns the kernel's ring records into stream records, for live capture and for perf.data alike. */
#pragma once

#include "stream/record.h"

#include <linux/perf_event.h>

struct converter;

struct converter *converter_create(uint32_t source);
void converter_destroy(struct converter *converter);

/* Declares the layout of the records of stream event `event`. `attr` may have any size. */
void converter_add_event(struct converter *converter, uint16_t event, const uint8_t *attr, size_t attr_size);
/* Says that the kernel's `id` belongs to `event`. */
void converter_add_id(struct converter *converter, uint16_t event, uint64_t id);
/* Gives a build ID to later mappings of the file `name` that have none of their own. */
void converter_add_build_id(struct converter *converter, const char *name, const uint8_t *id, size_t size);
/* Lends a PERF_RECORD_CALLCHAIN_DEFERRED, which completes the chains of samples converted after this. */
void converter_add_deferred_chain(struct converter *converter, const uint8_t *record);

/* From now on samples come without their call chains. */
void converter_skip_chains(struct converter *converter);

/* What the kernel says about any record. Absent fields are ID_NONE, or time 0. */
struct record_origin {
    uint64_t time;
    int32_t pid, tid, cpu;
    uint16_t event;
    bool is_timed; /* time 0 is also what perf gives the tasks and mappings that it found at the start */
};

/* `record` starts with a perf_event_header, and that header's size is readable. It need not be aligned. */
bool converter_origin(struct converter *converter, const uint8_t *record, struct record_origin *origin);

/*
 * Appends the stream's form of a record to `into`: SAMPLE, MMAP, MMAP2, COMM, FORK, EXIT, SWITCH,
 * SWITCH_CPU_WIDE, ITRACE_START, LOST, LOST_SAMPLES, THROTTLE, KSYMBOL and TEXT_POKE. Other types add
 * nothing. With `lend`, a stack copy is borrowed from `record`. Fails if the record is malformed.
 */
bool converter_convert(struct converter *converter, const uint8_t *record, bool lend, struct bytes *into,
                       struct err *err);

/*
 * Sets the `kind`, `offset`, `anchor` and `image` of a mapping from its name, start and file offset, and
 * appends it. head.pid is ID_NONE for the kernel's.
 */
void map_append(struct bytes *into, struct rec_map *map, const char *name);
