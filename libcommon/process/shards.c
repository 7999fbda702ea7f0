/* Tells which shards belong together, and checks that those of each recording are all there, once. */
#include "process/recording.h"

uint64_t recording_origin(struct table *origins, const struct recording *recording)
{
    if (recording->header.shards <= 1)
        return recording->index + 1;
    uint64_t id[2];
    memcpy(id, recording->header.id, sizeof id);
    union table_value *origin = table_put(origins, id[0], id[1]);
    if (!origin->number)
        origin->number = recording->index + 1;
    return origin->number;
}

static int compare_headers(const void *left, const void *right)
{
    const struct rec_header *a = left, *b = right;
    int by_id = memcmp(a->id, b->id, sizeof a->id);
    return by_id ? by_id : COMPARE(a->shard, b->shard);
}

/* `headers` are those of one recording, by rising shard. */
static bool check_one(const struct rec_header *headers, size_t count, struct err *err)
{
    uint32_t shards = headers[0].shards;
    for (size_t i = 0; i < count; i++)
        if (headers[i].shards != shards)
            return err_set(err, "cannot merge shards: one recording is split in %u and in %u", shards,
                           headers[i].shards);
    /* A whole recording may be given twice on purpose. */
    for (uint32_t i = 0; shards > 1 && i < MAX(count, shards); i++) {
        if (i < count && headers[i].shard <= i)
            return err_set(err, "cannot merge shards: shard %u/%u is repeated", headers[i].shard, shards);
        if (i >= count || headers[i].shard > i + 1)
            return err_set(err, "cannot merge shards: shard %u/%u is missing", i + 1, shards);
    }
    return true;
}

bool recordings_check_shards(const struct recordings *recordings, struct err *err)
{
    size_t count = recordings->all.count;
    struct rec_header *headers = NEW_ARRAY(struct rec_header, count);
    for (size_t i = 0; i < count; i++)
        headers[i] = recordings->all.at[i]->header;
    qsort(headers, count, sizeof *headers, compare_headers);
    bool whole = true;
    for (size_t first = 0, end = 0; first < count && whole; first = end) {
        while (end < count && memcmp(headers[end].id, headers[first].id, sizeof headers->id) == 0)
            end++;
        whole = check_one(headers + first, end - first, err);
    }
    free(headers);
    return whole;
}
