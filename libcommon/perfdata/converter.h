/* What the files of the converter share. */
#pragma once

#include "base/cursor.h"
#include "base/hash.h"
#include "perfdata/convert.h"

/* Where the fields of fixed size are, in bytes; 0 if absent. */
struct field_offsets {
    uint8_t ip, tid, time, addr, id, cpu, period;
    uint8_t size;
};

struct layout {
    struct perf_event_attr attr;
    struct field_offsets sample;  /* from the start of a sample */
    struct field_offsets trailer; /* back from the end of any other record */
    uint16_t event;
    bool is_defined, defers_chains;
    bool is_plain; /* nothing of use follows the fixed fields but a call chain */
};

struct known_build_id {
    uint8_t id[BUILD_ID_MAX];
    uint8_t size;
};

struct converter {
    uint32_t source;
    bool skips_chains;
    VEC(struct layout) layouts; /* by event */
    const struct layout *first;
    size_t defined_count;
    struct table events;   /* ID to event + 1 */
    struct table counters; /* (ID, thread) to the last value read + 1 */
    struct table build_ids;
    struct arena arena;
    uint64_t last_id;
    const struct layout *last_layout;
    VEC(struct sample_value) values;
    struct table deferred_chains; /* a cookie to the address of a count and that many frames */
};

static inline struct perf_event_header record_header(const uint8_t *record)
{
    struct perf_event_header header;
    memcpy(&header, record, sizeof header);
    return header;
}

const struct layout *converter_look_up(struct converter *converter, uint64_t id);

/* The kernel and perf keep the ID at one place in the records of all events that share a buffer. */
static inline const struct layout *sample_layout(struct converter *converter, const uint8_t *record,
                                                 size_t size)
{
    const struct layout *layout = converter->first;
    if (converter->defined_count > 1 && layout->sample.id) {
        if (size < layout->sample.id + sizeof(uint64_t))
            return NULL;
        uint64_t id = load_u64(record + layout->sample.id);
        layout = id == converter->last_id ? converter->last_layout : converter_look_up(converter, id);
    }
    return layout && size >= layout->sample.size ? layout : NULL;
}

bool convert_sample(struct converter *converter, const uint8_t *record, bool lend, struct bytes *into,
                    struct err *err);
/* `body` follows the header. If it is overrun, the caller drops what was appended. */
void convert_sideband(struct converter *converter, struct perf_event_header header, struct cursor *body,
                      const struct record_origin *origin, struct bytes *into);
