#include "stream/sorter.h"

#include "base/file.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    BUFFER_MIN = 4 * 1024,
    BUFFER_MAX = 128 * 1024,
    BUFFERS_IN_MEMORY = 256,
    /* This many runs of one level on disk are merged into one of the next. */
    FAN_IN = 32,
};

/* How a record is kept, in memory and on disk. */
struct entry {
    struct sort_key key;
    struct rec rec;
};

/* Entries in memory, or the read buffer of a run on disk. */
struct chunk {
    struct chunk *next_free;
    size_t capacity;
    size_t users;              /* its runs, and the sorter while it fills the chunk */
    uint64_t first, next, end; /* on disk: the run's bytes, and the first that is not in the buffer */
    uint32_t level;            /* on disk: how often its entries were written; otherwise 0 */
    _Alignas(8) uint8_t data[];
};

/* Entries in order. At least the start of one, its struct entry, is at `at`. */
struct run {
    uint64_t time;  /* of that entry */
    uint64_t place; /* its rank in the top bit, then the run's number: earlier runs win ties */
    const uint8_t *at, *end;
    struct chunk *chunk;
};

#define RANK_BIT (UINT64_C(1) << 63)

struct runs {
    struct run *at;
    size_t count, capacity;
};

struct sorter {
    struct runs heap;
    struct run open; /* the run that is growing; empty if `at` is `end` */
    struct sort_key last;
    uint64_t run_count, size;
    size_t memory, buffer_size, chunk_memory;
    struct chunk *free_chunks;
    struct chunk *spent; /* holds the record that was taken last */
    struct bytes taken;  /* that record, if it came from disk */
    int fd;
    uint64_t file_size;
};

struct sorter *sorter_create(size_t memory)
{
    struct sorter *sorter = NEW(struct sorter);
    sorter->memory = MAX(memory, SORTER_MIN_MEMORY);
    sorter->buffer_size = align8(MIN(MAX(memory / BUFFERS_IN_MEMORY, BUFFER_MIN), BUFFER_MAX));
    sorter->fd = -1;
    return sorter;
}

static struct chunk *chunk_get(struct sorter *sorter, size_t size)
{
    struct chunk *chunk = sorter->free_chunks;
    size = MAX(size, sorter->buffer_size);
    if (chunk && size == sorter->buffer_size)
        sorter->free_chunks = chunk->next_free;
    else
        chunk = mem_resize(NULL, 1, sizeof *chunk + size);
    *chunk = (struct chunk){.capacity = size, .users = 1};
    sorter->chunk_memory += size;
    return chunk;
}

static void chunk_put(struct sorter *sorter, struct chunk *chunk)
{
    if (!chunk || --chunk->users)
        return;
    /* Only to give the space back early: not every file system can. */
    if (chunk->level)
        fallocate(sorter->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)chunk->first,
                  (off_t)(chunk->end - chunk->first));
    sorter->chunk_memory -= chunk->capacity;
    if (chunk->capacity != sorter->buffer_size) {
        free(chunk);
        return;
    }
    chunk->next_free = sorter->free_chunks;
    sorter->free_chunks = chunk;
}

static void free_spare_chunks(struct sorter *sorter)
{
    for (struct chunk *chunk; (chunk = sorter->free_chunks); free(chunk))
        sorter->free_chunks = chunk->next_free;
}

void sorter_destroy(struct sorter *sorter)
{
    if (!sorter)
        return;
    VEC_EACH (run, sorter->heap)
        chunk_put(sorter, run->chunk);
    chunk_put(sorter, sorter->open.chunk);
    chunk_put(sorter, sorter->spent);
    free_spare_chunks(sorter);
    VEC_FREE(sorter->heap);
    VEC_FREE(sorter->taken);
    if (sorter->fd >= 0)
        close(sorter->fd);
    free(sorter);
}

static inline const struct entry *entry_of(const struct run *run)
{
    return (const struct entry *)run->at;
}

static inline size_t entry_size(const struct rec *rec)
{
    return sizeof(struct sort_key) + rec->size;
}

static inline void load_key(struct run *run)
{
    run->time = entry_of(run)->key.time;
    run->place = (run->place & ~RANK_BIT) | (entry_of(run)->key.rank ? RANK_BIT : 0);
}

static inline bool precedes(const struct run *a, const struct run *b)
{
    return ((__uint128_t)a->time << 64 | a->place) < ((__uint128_t)b->time << 64 | b->place);
}

static void heap_add(struct runs *heap, struct run run)
{
    VEC_RESERVE(*heap, 1);
    size_t at = heap->count++;
    for (; at && precedes(&run, &heap->at[(at - 1) / 2]); at = (at - 1) / 2)
        heap->at[at] = heap->at[(at - 1) / 2];
    heap->at[at] = run;
}

/* Puts `run` in the place of the top. */
static inline void heap_replace(struct runs *heap, struct run run)
{
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
        child += child + 1 < heap->count && precedes(&heap->at[child + 1], &heap->at[child]);
        if (!precedes(&heap->at[child], &run))
            break;
        heap->at[at] = heap->at[child];
    }
    heap->at[at] = run;
}

static bool read_back(const struct sorter *sorter, struct chunk *chunk, uint8_t *to, size_t size,
                      struct err *err)
{
    chunk->next += size;
    return file_read_at(sorter->fd, to, size, chunk->next - size) ||
           err_set(err, "cannot read the scratch file back: %m");
}

/* Fills the buffer of a run on disk, if it no longer holds the start of an entry. */
static bool refill(const struct sorter *sorter, struct run *run, struct err *err)
{
    struct chunk *chunk = run->chunk;
    size_t left = (size_t)(run->end - run->at), size = MIN(chunk->capacity - left, chunk->end - chunk->next);
    if (left >= sizeof(struct entry))
        return true;
    run->at = memmove(chunk->data, run->at, left);
    run->end = run->at + left + size;
    return read_back(sorter, chunk, chunk->data + left, size, err);
}

/* Copies the first entry of a run on disk, which may be larger than the buffer. */
static const struct entry *take_from_disk(struct sorter *sorter, struct run *run, struct err *err)
{
    size_t size = entry_size(&entry_of(run)->rec), buffered = MIN(size, (size_t)(run->end - run->at));
    sorter->taken.count = 0;
    uint8_t *copy = memcpy(bytes_add(&sorter->taken, size), run->at, buffered);
    run->at += buffered;
    bool is_read =
        read_back(sorter, run->chunk, copy + buffered, size - buffered, err) && refill(sorter, run, err);
    return is_read ? (const struct entry *)copy : NULL;
}

static inline const struct entry *take_from(struct sorter *sorter, struct runs *heap, struct err *err)
{
    struct run run = *heap->at;
    const struct entry *entry = entry_of(&run);
    if (UNLIKELY(sorter->spent)) {
        chunk_put(sorter, sorter->spent);
        sorter->spent = NULL;
    }
    if (LIKELY(!run.chunk->level))
        run.at += entry_size(&entry->rec);
    else if (!(entry = take_from_disk(sorter, &run, err)))
        return NULL;
    if (LIKELY(run.at != run.end)) {
        load_key(&run);
    } else {
        sorter->spent = run.chunk;
        run = heap->at[--heap->count];
    }
    heap_replace(heap, run);
    return entry;
}

/* Hands the growing run to the heap. */
static void close_run(struct sorter *sorter)
{
    struct run *run = &sorter->open;
    if (run->at == run->end)
        return;
    run->chunk->users++;
    heap_add(&sorter->heap, *run);
    run->at = run->end;
}

static bool write_out(struct sorter *sorter, const void *data, size_t size, struct err *err)
{
    sorter->file_size += size;
    return file_write_at(sorter->fd, data, size, sorter->file_size - size) ||
           err_set(err, "cannot write a scratch file: %m; set TMPDIR to a folder with room");
}

/* Empties `runs` into the end of the file, by way of the buffer of `chunk`. */
static bool write_merged(struct sorter *sorter, struct runs *runs, struct chunk *chunk, struct err *err)
{
    size_t used = 0;
    while (runs->count) {
        const struct entry *entry = take_from(sorter, runs, err);
        if (!entry)
            return false;
        size_t size = entry_size(&entry->rec);
        if (used + size > chunk->capacity) {
            if (!write_out(sorter, chunk->data, used, err))
                return false;
            used = 0;
        }
        if (size <= chunk->capacity) {
            memcpy(chunk->data + used, entry, size);
            used += size;
        } else if (!write_out(sorter, entry, size, err)) {
            return false;
        }
    }
    return write_out(sorter, chunk->data, used, err);
}

/*
 * Merges the runs of one level into one of the next. Lower levels are empty and higher ones are older, so the
 * new run is the latest, and the order stays stable.
 */
static bool merge_level(struct sorter *sorter, uint32_t level, struct err *err)
{
    struct runs all = sorter->heap, *kept = &sorter->heap;
    const size_t count = all.count;
    *kept = (struct runs){0};
    all.count = 0;
    for (size_t i = 0; i < count; i++)
        heap_add(all.at[i].chunk->level == level ? &all : kept, all.at[i]);

    struct chunk *chunk = chunk_get(sorter, 0);
    struct run run = {.place = sorter->run_count++, .at = chunk->data, .end = chunk->data, .chunk = chunk};
    chunk->first = chunk->next = sorter->file_size;
    bool is_written = write_merged(sorter, &all, chunk, err);
    chunk->end = sorter->file_size;
    chunk->level = level + 1;
    VEC_EACH (left, all)
        chunk_put(sorter, left->chunk);
    VEC_FREE(all);
    if (!is_written || !refill(sorter, &run, err)) {
        chunk_put(sorter, chunk);
        return false;
    }
    load_key(&run);
    heap_add(kept, run);
    return true;
}

static size_t runs_of_level(const struct sorter *sorter, uint32_t level)
{
    size_t count = 0;
    VEC_EACH (run, sorter->heap)
        count += run->chunk->level == level;
    return count;
}

static bool spill(struct sorter *sorter, struct err *err)
{
    const size_t fan_in = MIN(FAN_IN, sorter->memory / sorter->buffer_size / 4);
    if (sorter->fd < 0 && (sorter->fd = file_scratch(err)) < 0)
        return false;
    for (uint32_t level = 0; runs_of_level(sorter, level) >= (level ? fan_in : 1); level++)
        if (!merge_level(sorter, level, err))
            return false;
    return true;
}

/* Makes room for an entry of `size` bytes in a new chunk. */
static bool start_chunk(struct sorter *sorter, size_t size, struct err *err)
{
    close_run(sorter);
    chunk_put(sorter, sorter->open.chunk);
    sorter->open = (struct run){0};
    /* The heap may double while this chunk fills, and a spill needs a buffer. */
    size_t needed = sorter->chunk_memory + MAX(size, sorter->buffer_size) + sorter->buffer_size +
                    2 * sorter->heap.count * sizeof(struct run);
    if (needed > sorter->memory && sorter->heap.count && !spill(sorter, err))
        return false;
    if (size > sorter->buffer_size)
        free_spare_chunks(sorter);
    struct chunk *chunk = chunk_get(sorter, size);
    sorter->open = (struct run){.at = chunk->data, .end = chunk->data, .chunk = chunk};
    return true;
}

struct rec *sorter_push(struct sorter *sorter, struct sort_key key, const struct rec *rec, struct err *err)
{
    struct run *run = &sorter->open;
    const size_t size = entry_size(rec);
    if (UNLIKELY(!run->chunk || size > run->chunk->capacity - (size_t)(run->end - run->chunk->data))) {
        if (!start_chunk(sorter, size, err))
            return NULL;
    } else if (key.time < sorter->last.time ||
               (key.time == sorter->last.time && key.rank < sorter->last.rank)) {
        close_run(sorter);
    }
    struct entry *entry = (struct entry *)run->end;
    entry->key = sorter->last = key;
    memcpy(&entry->rec, rec, rec->size);
    if (run->at == run->end) {
        run->place = sorter->run_count++;
        load_key(run);
    }
    run->end += size;
    sorter->size += size;
    return &entry->rec;
}

static inline bool open_run_is_first(const struct sorter *sorter)
{
    return sorter->open.at != sorter->open.end &&
           (!sorter->heap.count || precedes(&sorter->open, sorter->heap.at));
}

const struct sort_key *sorter_first(const struct sorter *sorter)
{
    if (open_run_is_first(sorter))
        return &entry_of(&sorter->open)->key;
    return sorter->heap.count ? &entry_of(sorter->heap.at)->key : NULL;
}

const struct rec *sorter_take(struct sorter *sorter, struct err *err)
{
    if (open_run_is_first(sorter))
        close_run(sorter);
    const struct entry *entry = take_from(sorter, &sorter->heap, err);
    if (!entry)
        return NULL;
    sorter->size -= entry_size(&entry->rec);
    return &entry->rec;
}

uint64_t sorter_size(const struct sorter *sorter)
{
    return sorter->size;
}
