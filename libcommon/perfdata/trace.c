#include "trace.h"

enum {
    PADDING_MAX = 7
};

enum owner_kind {
    BY_CPU,
    BY_THREAD
};

static void add_note(struct trace *trace, enum owner_kind kind, int32_t owner, struct trace_note note)
{
    union table_value *place = table_put(&trace->notes, kind, (uint32_t)owner);
    if (!place->pointer)
        place->pointer = NEW(struct trace_notes);
    struct trace_notes *notes = place->pointer;
    VEC_PUSH(notes->list, note);
}

void trace_add_thread(struct trace *trace, int32_t pid, int32_t tid)
{
    if (pid != ID_NONE)
        table_put(&trace->pids, (uint32_t)tid, 0)->number = (uint32_t)pid + UINT64_C(1);
}

void trace_add_note(struct trace *trace, const struct record_origin *origin, struct cursor body)
{
    uint64_t offset = cursor_u64(&body), size = cursor_u64(&body), flags = cursor_u64(&body);
    /* In a buffer that is overwritten, the offset is that of the end. */
    if (flags & PERF_AUX_FLAG_OVERWRITE) {
        size = MIN(size, offset);
        offset -= size;
    }
    if (body.overrun || offset + size < offset)
        return;
    struct trace_note note = {.start = offset,
                              .end = offset + size,
                              .time = origin->time,
                              .pid = origin->pid,
                              .tid = origin->tid,
                              .flags = (flags & PERF_AUX_FLAG_TRUNCATED ? AUX_LOST_AFTER : 0) |
                                       (flags & PERF_AUX_FLAG_OVERWRITE ? AUX_SNAPSHOT : 0) |
                                       (flags & PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW ? AUX_UNFORMATTED : 0),
                              .is_estimated = !origin->is_timed};
    trace->uncopied_count += size && !(flags & PERF_AUX_FLAG_OVERWRITE);
    /* Until the first chunk it is not known whose the buffers are. */
    if (!trace->chunks.count || trace->is_per_cpu)
        add_note(trace, BY_CPU, origin->cpu, note);
    if (!trace->is_per_cpu)
        add_note(trace, BY_THREAD, origin->tid, note);
    trace_add_thread(trace, origin->pid, origin->tid);
}

void trace_add_chunk(struct trace *trace, const struct hardware *hardware, const uint8_t *record,
                     size_t extent, uint64_t now)
{
    struct trace_chunk chunk = {.time = now, .is_estimated = true};
    memcpy(&chunk.header, record, sizeof chunk.header);
    chunk.data = record + chunk.header.header.size;
    chunk.size = extent - chunk.header.header.size;
    chunk.header.offset = MIN(chunk.header.offset, UINT64_MAX - chunk.size);
    uint64_t counter = hardware_counter(hardware, chunk.header.reference);
    if (counter && hardware->tsc.mult) {
        chunk.time = tsc_to_time(&hardware->tsc, counter);
        chunk.is_estimated = false;
        if (chunk.header.cpu == ID_NONE && chunk.time)
            table_put(&trace->copy_times, (uint32_t)chunk.header.tid, 0)->number = chunk.time;
    }
    trace->is_per_cpu = chunk.header.cpu != ID_NONE;
    VEC_PUSH(trace->chunks, chunk);
}

uint64_t trace_copy_time(const struct trace *trace, int32_t tid)
{
    return table_get(&trace->copy_times, (uint32_t)tid, 0).number;
}

/* Without a CPU in the AUX records, a lone per-CPU buffer cannot be told from another, and has no notes. */
static struct trace_notes *notes_of(const struct trace *trace, const struct trace_chunk *chunk)
{
    bool is_per_cpu = chunk->header.cpu != ID_NONE;
    uint32_t owner = (uint32_t)(is_per_cpu ? chunk->header.cpu : chunk->header.tid);
    return table_get(&trace->notes, is_per_cpu ? BY_CPU : BY_THREAD, owner).pointer;
}

static int compare_notes(const void *left, const void *right)
{
    const struct trace_note *a = left, *b = right;
    return a->end != b->end       ? COMPARE(a->end, b->end)
           : a->start != b->start ? COMPARE(a->start, b->start)
                                  : COMPARE(a->time, b->time);
}

/* Sorts the notes, and folds each one without bytes, which can only report a loss, into the one before. */
static void tidy_notes(struct trace_notes *notes)
{
    VEC_SORT(notes->list, compare_notes);
    size_t kept = 0;
    VEC_EACH (note, notes->list) {
        if (note->start != note->end)
            notes->list.at[kept++] = *note;
        else if (kept)
            notes->list.at[kept - 1].flags |= note->flags & AUX_LOST_AFTER;
    }
    notes->list.count = kept;
}

/* How many notes end at or before `offset`. */
static size_t notes_before(const struct trace_notes *notes, uint64_t offset)
{
    size_t low = 0;
    for (size_t high = notes ? notes->list.count : 0; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (notes->list.at[middle].end <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Padding shows where the chunk's true end is known, and only zeros follow that. */
static void drop_padding(struct trace_chunk *chunk, uint64_t true_end)
{
    static const uint8_t zeros[PADDING_MAX] = {0};
    uint64_t padding = chunk->header.offset + chunk->header.size - true_end;
    if (padding <= PADDING_MAX && padding < chunk->size && chunk->size == chunk->header.size &&
        memcmp(chunk->data + chunk->size - padding, zeros, padding) == 0)
        chunk->size -= padding;
}

void trace_finish_index(struct trace *trace, const struct hardware *hardware)
{
    for (size_t i = 0; i < trace->notes.capacity; i++)
        if (trace->notes.slots[i].value.pointer)
            tidy_notes(trace->notes.slots[i].value.pointer);

    struct table following = {0}; /* a buffer to its next chunk */
    uint64_t oldest = UINT64_MAX;
    for (size_t i = trace->chunks.count; i--;) {
        struct trace_chunk *chunk = &trace->chunks.at[i];
        union table_value *place = table_put(&following, chunk->header.index, 0);
        const struct trace_chunk *next = place->pointer;
        const struct trace_notes *notes = notes_of(trace, chunk);
        size_t through = notes_before(notes, chunk->header.offset + chunk->size);
        size_t before = notes_before(notes, chunk->header.offset);
        place->pointer = chunk;
        if (next && !hardware->is_snapshot)
            drop_padding(chunk, next->header.offset);
        chunk->lost_after =
            next && !hardware->is_snapshot && next->header.offset > chunk->header.offset + chunk->size;
        if (through)
            drop_padding(chunk, notes->list.at[through - 1].end);
        /* Only the kernel's word bounds the age of trace: perf may have looked while some was unpublished. */
        const struct trace_note *last = before && !hardware->is_snapshot ? &notes->list.at[before - 1] : NULL;
        chunk->oldest = oldest = MIN(oldest, last && !last->is_estimated ? last->time : 0);
    }
    table_deinit(&following);
    if (trace->chunks.count || hardware->is_snapshot)
        trace->uncopied_count = 0;
}

uint64_t trace_oldest(const struct trace *trace)
{
    return trace->place.chunk < trace->chunks.count ? trace->chunks.at[trace->place.chunk].oldest
                                                    : UINT64_MAX;
}

static void apply_note(const struct trace_note *note, const struct trace_chunk *chunk, struct rec_aux *aux)
{
    aux->head.pid = note->pid;
    aux->head.tid = note->tid;
    aux->flags |= note->flags & (AUX_SNAPSHOT | AUX_UNFORMATTED);
    if (note->is_estimated && !chunk->is_estimated) {
        aux->head.time = MAX(chunk->time, note->time);
        return;
    }
    aux->head.time = note->time;
    aux->head.flags = note->is_estimated ? REC_TIME_ESTIMATED : 0;
}

/* Describes the bytes from aux->offset on, and returns where that description ends. */
static uint64_t describe_piece(const struct trace *trace, const struct trace_chunk *chunk,
                               struct rec_aux *aux)
{
    const uint64_t chunk_end = chunk->header.offset + chunk->size;
    const struct trace_notes *notes = notes_of(trace, chunk);
    size_t index = notes_before(notes, aux->offset);
    if (!notes || index == notes->list.count)
        return chunk_end;
    const struct trace_note *note = &notes->list.at[index];
    /* Only CoreSight's offsets still count up in snapshot mode. */
    if (((aux->flags | note->flags) & AUX_SNAPSHOT) && aux->format != AUX_CORESIGHT) {
        aux->flags |= AUX_SNAPSHOT;
        return chunk_end;
    }
    if (note->start > aux->offset) {
        /* An AUX record was lost. These bytes are of the same kind as the next, and not later. */
        aux->flags |= note->flags & AUX_UNFORMATTED;
        if (!note->is_estimated)
            aux->head.time = MIN(aux->head.time, note->time);
        return MIN(note->start, chunk_end);
    }
    apply_note(note, chunk, aux);
    if (note->start < aux->offset && !(aux->flags & AUX_SNAPSHOT))
        aux->flags |= AUX_CONTINUED;
    if (note->end <= chunk_end)
        aux->flags |= note->flags & AUX_LOST_AFTER;
    return MIN(note->end, chunk_end);
}

bool trace_next_piece(struct trace *trace, const struct hardware *hardware, struct rec_aux *aux,
                      struct rec_part *data)
{
    const struct trace_chunk *chunk = &trace->chunks.at[trace->place.chunk];
    if (trace->place.given == chunk->size) {
        trace->place.chunk++;
        trace->place.given = 0;
        return false;
    }
    const bool is_per_cpu = chunk->header.cpu != ID_NONE;
    *aux = (struct rec_aux){
        .head = rec_head(REC_AUX, 0, chunk->time),
        .queue = chunk->header.index,
        .format = hardware->format,
        .flags = (hardware->is_snapshot ? AUX_SNAPSHOT : 0) | (trace->place.is_split ? AUX_CONTINUED : 0),
        .offset = chunk->header.offset + trace->place.given,
        .counter = hardware_counter(hardware, chunk->header.reference),
    };
    aux->head.cpu = chunk->header.cpu;
    aux->head.flags = chunk->is_estimated ? REC_TIME_ESTIMATED : 0;
    if (!is_per_cpu) {
        aux->head.tid = chunk->header.tid;
        uint64_t known = table_get(&trace->pids, (uint32_t)chunk->header.tid, 0).number;
        aux->head.pid = known ? (int32_t)(known - 1) : chunk->header.tid;
    }
    uint64_t size = describe_piece(trace, chunk, aux) - aux->offset;
    /* perf leaves out the unused end of a BTS ring, so the kernel's offsets can fall inside a record. */
    if (aux->format == AUX_INTEL_BTS)
        size = MIN(size + (BTS_RECORD_SIZE - (trace->place.given + size) % BTS_RECORD_SIZE) % BTS_RECORD_SIZE,
                   chunk->size - trace->place.given);
    trace->place.is_split = size > AUX_PIECE_MAX;
    if (trace->place.is_split) {
        size = AUX_PIECE_MAX;
        aux->flags &= (uint8_t)~AUX_LOST_AFTER;
    }
    if (chunk->lost_after && trace->place.given + size == chunk->size && !(aux->flags & AUX_SNAPSHOT))
        aux->flags |= AUX_LOST_AFTER;
    if (aux->format != AUX_CORESIGHT)
        aux->flags &= (uint8_t)~AUX_UNFORMATTED;
    aux->head.flags |= REC_BORROWED;
    *data = (struct rec_part){&aux->data, chunk->data + trace->place.given, size};
    trace->place.given += size;
    return true;
}

void trace_deinit(struct trace *trace)
{
    for (size_t i = 0; i < trace->notes.capacity; i++) {
        struct trace_notes *notes = trace->notes.slots[i].value.pointer;
        if (notes)
            VEC_FREE(notes->list);
        free(notes);
    }
    table_deinit(&trace->notes);
    table_deinit(&trace->pids);
    table_deinit(&trace->copy_times);
    VEC_FREE(trace->chunks);
}
