/* Reading and building records. A record that passed rec_check() has every span inside it. */
#pragma once

#include "base/mem.h"
#include "stream/aux.h"
#include "stream/flow.h"
#include "stream/sample.h"
#include "stream/sideband.h"
#include "stream/symbols.h"

/* REC_AS(sample, rec) is `rec` as a struct rec_sample. */
#define REC_AS(name, rec) ((const struct rec_##name *)(rec))
/* The elements of a variable part, and how many there are. */
#define REC_ARRAY(type, record, part) ((const type *)((const uint8_t *)(record) + (record)->part.offset))
#define REC_COUNT(type, record, part) ((record)->part.size / sizeof(type))
#define REC_STRING(record, part) ((record)->part.size ? REC_ARRAY(char, record, part) : "")

/*
 * The bytes of a bulk part: AUX data or a stack copy. To spare a copy, an importer may lend them: the record
 * is then REC_BORROWED and ends with a pointer, which stays valid until the input is closed.
 */
static inline const uint8_t *rec_bulk(const struct rec *rec, struct span span)
{
    const uint8_t *at = (const uint8_t *)rec + span.offset;
    return rec->flags & REC_BORROWED ? *(const uint8_t *const *)at : at;
}

/* The record's process and thread, as one key for a table. */
static inline uint64_t rec_thread_key(const struct rec *rec)
{
    return (uint64_t)(uint32_t)rec->pid << 32 | (uint32_t)rec->tid;
}

/* A head with the type's usual flags, and no thread or CPU. */
struct rec rec_head(enum rec_type type, uint32_t source, uint64_t time);

/* A variable part to be copied into a record. `span` points into the fixed part. */
struct rec_part {
    struct span *span;
    const void *data;
    size_t size;
};

static inline struct rec_part rec_string_part(struct span *span, const char *text)
{
    return (struct rec_part){span, text, text && *text ? strlen(text) + 1 : 0};
}

/*
 * Appends a record to `into`, and returns it there. Sets the size and the spans in `fixed`. If `fixed` is
 * REC_BORROWED, the last part is lent and not copied.
 */
struct rec *rec_append(struct bytes *into, struct rec *fixed, size_t fixed_size, const struct rec_part *parts,
                       size_t part_count);
#define REC_APPEND(into, record, ...)                                                                        \
    rec_append(into, &(record).head, sizeof(record), (struct rec_part[]){__VA_ARGS__},                       \
               COUNT_OF(((struct rec_part[]){__VA_ARGS__})))
#define REC_APPEND_FIXED(into, record) rec_append(into, &(record).head, sizeof(record), NULL, 0)

/* Appends a copy that holds its own bulk part. */
struct rec *rec_append_copy(struct bytes *into, const struct rec *rec);

/* The identity of a file, the vDSO or the kernel; never 0. JIT code and memory copies hash their bytes. */
uint64_t image_key(const char *name, const uint8_t *build_id, size_t build_id_size, uint64_t inode);

static inline uint64_t tsc_to_time(const struct rec_tsc *tsc, uint64_t counter)
{
    if (tsc->mask)
        counter = tsc->cycles + ((counter - tsc->cycles) & tsc->mask);
    return tsc->zero + (uint64_t)(((__uint128_t)counter * tsc->mult) >> (tsc->shift & 63));
}
