/* The bytes of a perf.data: its header, and the stretches that hold records, wherever they had to be put. */
#pragma once

#include "base/cursor.h"
#include "perfdata/format.h"
#include "spool.h"
#include "stream/feed.h"

/* The first thing that was wrong. Reading goes on. */
struct damage {
    bool found;
    struct err err;
};

PRINTF_LIKE(2, 3) void damage_note(struct damage *damage, const char *format, ...);

struct stretch {
    const uint8_t *start, *end;
};

/* All zeros is empty. */
struct container {
    struct mapped_file whole;
    struct perfdata_header header; /* zeros in the pipe form */
    bool is_pipe_form, is_mapped;
    struct stretch passed;         /* read, and still resident */
    bool has_features;             /* the table of features is there to be read */
    VEC(struct stretch) stretches; /* more than one for `perf record --threads` */
    VEC(struct mapped_file) files;
    VEC(struct spool) spools;
};

bool container_open(struct container *container, struct feed *feed, const char *folder, struct damage *damage,
                    struct err *err);
void container_deinit(struct container *container);

/* Overrun if the section is not all in the file. */
struct cursor container_section(const struct container *container, struct perfdata_section section);

/* The records of `packed`, with the compressed ones replaced by what they hold. */
bool container_unpack(struct container *container, struct stretch packed, struct stretch *plain,
                      struct damage *damage, struct err *err);

/* Says that a stretch has been read, which keeps the resident set small however long the file is. */
void container_pass(struct container *container, struct stretch stretch);

/* Whether a record could start at `at`, going by its header alone. */
bool record_is_plausible(const uint8_t *at, const uint8_t *end);
/* After damage: the next place where records follow one another again, or `end`. */
const uint8_t *record_search(const uint8_t *at, const uint8_t *end);

/* Each record's place depends on the one before, so this guesses that the next ones are as long. */
static inline void record_prefetch(const uint8_t *at, size_t size)
{
    enum {
        LINE = 64,
        BYTES_AHEAD = 1024,
        RECORDS_AHEAD = 3,
        LINES_BEFORE_STACK = 6,
    };
    if (LIKELY(size < BYTES_AHEAD)) {
        __builtin_prefetch((const void *)((uintptr_t)at + BYTES_AHEAD));
        return;
    }
    for (size_t line = 0; line <= LINES_BEFORE_STACK; line++)
        __builtin_prefetch((const void *)((uintptr_t)at + RECORDS_AHEAD * size - LINE + line * LINE));
}

size_t record_extent_slowly(const uint8_t *at, size_t left);

/* The size of the record at `at` with the data that follows it; 0 unless all that is before `end`. */
static inline size_t record_extent(const uint8_t *at, const uint8_t *end)
{
    size_t left = (size_t)(end - at);
    struct perf_event_header header;
    if (UNLIKELY(left < sizeof header))
        return 0;
    memcpy(&header, at, sizeof header);
    if (UNLIKELY(header.type >= PERFDATA_FIRST_TOOL_TYPE))
        return record_extent_slowly(at, left);
    return header.size >= sizeof header && header.size <= left ? header.size : 0;
}
