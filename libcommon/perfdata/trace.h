/*
 * The trace of a perf.data. perf copies each buffer in chunks (AUXTRACE records) whenever it looks; the
 * kernel's AUX records say who wrote which bytes, and when. Either may come first in the file.
 */
#pragma once

#include "hardware.h"

/* What one AUX record says. */
struct trace_note {
    uint64_t start, end; /* offsets in the buffer's history */
    uint64_t time;
    int32_t pid, tid;
    uint8_t flags; /* enum aux_flags */
    bool is_estimated;
};

struct trace_notes {
    VEC(struct trace_note) list;
};

struct trace_chunk {
    struct perfdata_auxtrace header;
    const uint8_t *data;
    uint64_t size;   /* without padding */
    uint64_t time;   /* when it was copied, or an estimate */
    uint64_t oldest; /* no trace in this or a later chunk is older */
    bool is_estimated;
    bool lost_after; /* the buffer's next chunk starts beyond this one's end */
};

/* Where the second pass is. */
struct trace_place {
    size_t chunk;
    uint64_t given; /* how much of it is given out */
    bool is_split;  /* the last piece was cut for its size */
};

/* All zeros is empty. */
struct trace {
    VEC(struct trace_chunk) chunks;
    struct table notes;      /* struct trace_notes, by CPU or by thread */
    struct table pids;       /* a thread to its process + 1 */
    struct table copy_times; /* a thread to the time of its buffer's last chunk */
    uint64_t uncopied_count; /* AUX records, if the file has none of the bytes that they announce */
    bool is_per_cpu;
    struct trace_place place;
};

/* The first pass. `origin->time` is always set, and `now` is the latest time so far. */
void trace_add_note(struct trace *trace, const struct record_origin *origin, struct cursor body);
void trace_add_chunk(struct trace *trace, const struct hardware *hardware, const uint8_t *record,
                     size_t extent, uint64_t now);
void trace_add_thread(struct trace *trace, int32_t pid, int32_t tid);
/* When the thread's own buffer was last copied, or 0. */
uint64_t trace_copy_time(const struct trace *trace, int32_t tid);
void trace_finish_index(struct trace *trace, const struct hardware *hardware);

/* The next piece of the current chunk, with its bytes in `data`. After the last, false and the next chunk. */
bool trace_next_piece(struct trace *trace, const struct hardware *hardware, struct rec_aux *aux,
                      struct rec_part *data);
/* No trace that is still to come is older than this. */
uint64_t trace_oldest(const struct trace *trace);
void trace_deinit(struct trace *trace);
