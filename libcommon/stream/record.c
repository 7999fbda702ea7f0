#include "stream/record.h"

#include "base/hash.h"
#include "stream/schema.h"

struct rec rec_head(enum rec_type type, uint32_t source, uint64_t time)
{
    return (struct rec){.type = (uint16_t)type,
                        .flags = rec_schema((uint16_t)type)->flags,
                        .size = sizeof(struct rec),
                        .time = time,
                        .pid = ID_NONE,
                        .tid = ID_NONE,
                        .cpu = ID_NONE,
                        .source = source};
}

static void copy_padded(uint8_t *to, const void *data, size_t size)
{
    if (!size)
        return;
    memset(to + align8(size) - 8, 0, 8);
    memcpy(to, data, size);
}

struct rec *rec_append(struct bytes *into, struct rec *fixed, size_t fixed_size, const struct rec_part *parts,
                       size_t part_count)
{
    size_t copied = part_count && (fixed->flags & REC_BORROWED) ? part_count - 1 : part_count;
    size_t size = fixed_size;
    for (size_t i = 0; i < part_count; i++) {
        *parts[i].span = (struct span){(uint32_t)size, (uint32_t)parts[i].size};
        size += i < copied ? align8(parts[i].size) : sizeof(uint64_t);
    }
    fixed->size = (uint32_t)size;

    uint8_t *record = bytes_add(into, size);
    memcpy(record, fixed, fixed_size);
    for (size_t i = 0; i < copied; i++)
        copy_padded(record + parts[i].span->offset, parts[i].data, parts[i].size);
    if (copied < part_count)
        copy_padded(record + parts[copied].span->offset, &parts[copied].data, sizeof parts->data);
    return (struct rec *)record;
}

struct rec *rec_append_copy(struct bytes *into, const struct rec *rec)
{
    if (!(rec->flags & REC_BORROWED))
        return memcpy(bytes_add(into, rec->size), rec, rec->size);

    struct span bulk = rec->type == REC_AUX ? REC_AS(aux, rec)->data : REC_AS(sample, rec)->stack;
    size_t size = bulk.offset + align8(bulk.size);
    struct rec *copy = memcpy(bytes_add(into, size), rec, bulk.offset);
    copy_padded((uint8_t *)copy + bulk.offset, rec_bulk(rec, bulk), bulk.size);
    copy->size = (uint32_t)size;
    copy->flags &= (uint16_t)~REC_BORROWED;
    return copy;
}

uint64_t image_key(const char *name, const uint8_t *build_id, size_t build_id_size, uint64_t inode)
{
    uint64_t content = build_id_size ? hash_bytes(build_id, build_id_size, 0) : inode;
    return hash_bytes(name, strlen(name), content) | 1;
}
