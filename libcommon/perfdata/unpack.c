/* `perf record -z`: one zstd stream runs through all compressed records, and may split a record anywhere. */
#include "container.h"

#include <zstd.h>

enum {
    STEP = 256 * 1024,
    /* Stack copies that are mostly zeros shrink some hundred times. */
    RATIO_LIMIT = 4096,
    ALWAYS_ALLOWED = 16 * 1024 * 1024,
    PENDING_LIMIT = 64 * 1024 * 1024,
};

struct unpacker {
    ZSTD_DStream *zstd;
    struct bytes pending; /* the start of a record */
    struct spool *spool;
    uint64_t allowance;
    struct damage *damage;
    struct err *err;
    bool failed;
};

static bool keep(struct unpacker *unpacker, const uint8_t *records, size_t size)
{
    unpacker->failed = !spool_append(unpacker->spool, records, size, unpacker->err);
    return !unpacker->failed;
}

static bool keep_whole_records(struct unpacker *unpacker)
{
    struct bytes *pending = &unpacker->pending;
    const uint8_t *at = pending->at, *end = at + pending->count;
    for (size_t size; (size = record_extent(at, end));)
        at += size;
    if (at == pending->at)
        return true;
    if (!keep(unpacker, pending->at, (size_t)(at - pending->at)))
        return false;
    pending->count = (size_t)(end - at);
    memmove(pending->at, at, pending->count);
    return true;
}

static bool inflate_record(struct unpacker *unpacker, struct cursor packed)
{
    ZSTD_inBuffer in = {packed.at, cursor_left(&packed), 0};
    ZSTD_outBuffer out;
    unpacker->allowance += in.size * RATIO_LIMIT;
    do {
        VEC_RESERVE(unpacker->pending, STEP);
        out = (ZSTD_outBuffer){unpacker->pending.at + unpacker->pending.count, STEP, 0};
        size_t result = ZSTD_decompressStream(unpacker->zstd, &out, &in);
        unpacker->pending.count += out.pos;
        if (!keep_whole_records(unpacker))
            return false;
        if (ZSTD_isError(result) || packed.overrun) {
            damage_note(unpacker->damage, "a compressed record cannot be read: %s",
                        packed.overrun ? "its size is wrong" : ZSTD_getErrorName(result));
            return false;
        }
        if (out.pos > unpacker->allowance || unpacker->pending.count > PENDING_LIMIT) {
            damage_note(unpacker->damage, "its compressed records grow more than the limit of %u times",
                        RATIO_LIMIT);
            return false;
        }
        unpacker->allowance -= out.pos;
    } while (in.pos < in.size || out.pos == out.size);
    return true;
}

static bool unpack_record(struct unpacker *unpacker, const uint8_t *record, size_t size)
{
    const uint32_t type = load_u32(record);
    if (type != PERFDATA_COMPRESSED && type != PERFDATA_COMPRESSED2)
        return keep(unpacker, record, size);
    struct cursor body = cursor_over(record, size);
    cursor_take(&body, sizeof(struct perf_event_header));
    /* The second kind is padded, and so gives the size of its data. */
    return inflate_record(unpacker,
                          type == PERFDATA_COMPRESSED ? body : cursor_part(&body, cursor_u64(&body)));
}

bool container_unpack(struct container *container, struct stretch packed, struct stretch *plain,
                      struct damage *damage, struct err *err)
{
    VEC_PUSH(container->spools, (struct spool){0});
    struct unpacker unpacker = {.zstd = ZSTD_createDStream(),
                                .spool = &VEC_LAST(container->spools),
                                .allowance = ALWAYS_ALLOWED,
                                .damage = damage,
                                .err = err};
    if (!unpacker.zstd)
        return err_set(err, "out of memory");
    const uint8_t *at = packed.start;
    for (size_t size; (size = record_extent(at, packed.end)) && unpack_record(&unpacker, at, size);
         at += size)
        container_pass(container, (struct stretch){at, at + size});
    if (at != packed.end || unpacker.pending.count)
        damage_note(damage, "its last record is cut short");
    ZSTD_freeDStream(unpacker.zstd);
    VEC_FREE(unpacker.pending);

    struct mapped_file whole;
    if (unpacker.failed || !spool_finish(unpacker.spool, &whole, err))
        return false;
    *plain = (struct stretch){whole.data, whole.size ? whole.data + whole.size : whole.data};
    return true;
}
