#include "emulate_backlog.h"

#include "emulate_sideband.h"

bool backlog_read(struct backlog *backlog, const struct encoder *encoder, uint64_t position)
{
    uint32_t last = (uint32_t)(position >> 32);
    if (last - backlog->chunk >= CHUNK_COUNT)
        return false;
    for (;; backlog->chunk++, backlog->used = 0) {
        uint32_t index = backlog->chunk % CHUNK_COUNT;
        uint32_t size = backlog->chunk == last ? (uint32_t)position : encoder->sizes[index];
        if (size < backlog->used || size > CHUNK_SIZE)
            return false;
        if (size && !backlog->used)
            VEC_PUSH(backlog->syncs, backlog->kept.count);
        bytes_append(&backlog->kept, encoder->chunks[index] + backlog->used, size - backlog->used);
        backlog->used = size;
        if (backlog->chunk == last)
            return true;
    }
}

void backlog_trim(struct backlog *backlog, size_t limit)
{
    size_t first = 0;
    if (backlog->kept.count <= limit || !backlog->syncs.count)
        return;
    while (first + 1 < backlog->syncs.count && backlog->kept.count - backlog->syncs.at[first] > limit)
        first++;
    size_t dropped = backlog->syncs.at[first];
    backlog->kept.count -= dropped;
    memmove(backlog->kept.at, backlog->kept.at + dropped, backlog->kept.count);
    backlog->syncs.count -= first;
    for (size_t i = 0; i < backlog->syncs.count; i++)
        backlog->syncs.at[i] = backlog->syncs.at[first + i] - dropped;
    backlog->offset += dropped;
    backlog->is_cut |= dropped > 0;
}

static void put_piece(const struct backlog *backlog, struct writer *writer, size_t start, size_t size,
                      uint32_t flags)
{
    struct rec_aux aux = {.head = thread_head(REC_AUX, backlog->pid, backlog->tid, backlog->time),
                          .queue = backlog->number,
                          .format = backlog->format,
                          .flags =
                              (uint8_t)(flags | (backlog->format == AUX_CORESIGHT ? AUX_UNFORMATTED : 0)),
                          .offset = backlog->offset + start,
                          .counter = backlog->time};
    REC_APPEND(writer_buffer(writer), aux, {&aux.data, backlog->kept.at + start, size});
}

void backlog_write(struct backlog *backlog, struct writer *writer)
{
    /* Unless the piece says that it continues, a CoreSight decoder starts afresh. */
    bool continues = backlog->has_written && !backlog->is_cut;
    if (backlog->has_written && backlog->is_cut)
        put_piece(backlog, writer, 0, 0, AUX_CONTINUED | AUX_LOST_AFTER);
    for (size_t done = 0; done < backlog->kept.count; done += AUX_PIECE_MAX) {
        put_piece(backlog, writer, done, MIN(backlog->kept.count - done, AUX_PIECE_MAX),
                  continues ? AUX_CONTINUED : 0);
        continues = backlog->has_written = true;
    }
    backlog->offset += backlog->kept.count;
    backlog->kept.count = backlog->syncs.count = 0;
    backlog->is_cut = false;
}

void backlog_destroy(struct backlog *backlog)
{
    if (!backlog)
        return;
    VEC_FREE(backlog->kept);
    VEC_FREE(backlog->syncs);
    free(backlog);
}
