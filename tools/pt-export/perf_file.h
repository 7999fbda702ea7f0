/*
 * A perf.data on its way. Its header names every event and the size of the data, so the records wait in a
 * scratch file until the input ends. The files that share this: perf_data.c reads the profile,
 * perf_records.c encodes, perf_flow.c makes samples of flow, and perf_header.c writes the output.
 */
#pragma once

#include "export.h"
#include "ids.h"
#include "perfdata/format.h"

enum {
    PERF_RECORD_MAX_SIZE = UINT16_MAX & ~7,
    PERF_NAME_MAX_SIZE = 4096, /* with its zero byte: PATH_MAX */
};

/* Events of one name and layout are one. The ID in its records is its index plus one. */
struct perf_event {
    struct perf_event_attr attr;
    const char *name;
    const char *format; /* of a tracepoint, or NULL */
};

/* What follows each record but a sample. If the first event has no CPU, that word is dropped on output. */
struct perf_sample_id {
    int32_t pid, tid;
    uint64_t time;
    int32_t cpu, reserved;
    uint64_t id;
};

struct perf_file {
    struct exporter *exporter;
    struct out spool;
    uint64_t size, sideband_count; /* of what was spooled */
    struct bytes record, chain;
    struct ids ids;

    VEC(struct perf_event) events;
    struct interner event_keys;
    struct table event_cache; /* (struct event and layout, its name) to an ID */

    struct bytes build_ids; /* struct perfdata_build_id, each with its name */
    struct interner build_id_names;
    uint32_t cpu_count;
    uint64_t cut_chains;
    bool has_kernel; /* a mapping of it, or a sample in it */
};

/* Adds a zero-terminated name of limited size, and zeros up to a multiple of 8. */
void perf_append_name(struct bytes *into, const char *name);

static inline void perf_append_u32(struct bytes *into, uint32_t value)
{
    bytes_append(into, &value, sizeof value);
}

static inline void perf_append_u64(struct bytes *into, uint64_t value)
{
    bytes_append(into, &value, sizeof value);
}

/* `attr` stands for that of `event`. A `chain` that is not NULL stands for the sample's. */
void perf_put_sample(struct perf_file *file, const struct recording *recording, const struct event *event,
                     const struct perf_event_attr *attr, const struct rec_sample *sample,
                     const struct bytes *chain);
/* Takes any other record, and writes those that perf has a form for. */
void perf_put_sideband(struct perf_file *file, const struct recording *recording, const struct rec *rec);
/* Promises that no later record is older than those before the previous promise. */
void perf_put_round(struct perf_file *file);

/* Writes the header, the spooled records and the features to the exporter's output. */
void perf_write_output(struct perf_file *file);
