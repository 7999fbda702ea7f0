#include "spill.h"

#include "base/hash.h"
#include "base/tool.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

/* Past the disk limit, side-band is kept in this much more memory; after that the producer waits. */
#define SIDEBAND_RESERVE (128 * MIB)
enum {
    SPARE_BUFFERS = 8
};

struct batch {
    struct batch *next;
    struct bytes records; /* empty if they are on disk */
    uint64_t position, size;
};

struct spill {
    struct spill_options options;
    struct writer *writer;
    pthread_t thread;
    atomic_bool failed;

    /* The producer's. */
    struct bytes open;
    uint64_t dropped;
    struct err why_dropped;

    /* The thread's, until it ends. */
    bool reader_is_gone, unreadable;
    struct err err;

    /* Shared, under the lock. */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct batch *first, *last;
    VEC(struct bytes) spares;
    uint64_t in_memory, on_disk;
    bool finishing;
    int fd; /* set once, before a batch refers to it */
    uint64_t file_end;
};

static struct batch *take_batch(struct spill *spill)
{
    pthread_mutex_lock(&spill->lock);
    while (!spill->finishing && (!spill->first || spill->options.hold))
        pthread_cond_wait(&spill->changed, &spill->lock);
    struct batch *batch = spill->first;
    if (batch)
        spill->first = batch->next;
    pthread_mutex_unlock(&spill->lock);
    return batch;
}

static void release_batch(struct spill *spill, struct batch *batch)
{
    pthread_mutex_lock(&spill->lock);
    *(batch->records.at ? &spill->in_memory : &spill->on_disk) -= batch->size;
    if (batch->records.at && spill->spares.count < SPARE_BUFFERS)
        VEC_PUSH(spill->spares, (struct bytes){batch->records.at, 0, batch->records.capacity});
    else
        free(batch->records.at);
    pthread_cond_broadcast(&spill->changed);
    pthread_mutex_unlock(&spill->lock);
    free(batch);
}

static void write_batch(struct spill *spill, const struct batch *batch, struct bytes *loaded)
{
    const uint8_t *records = batch->records.at;
    if (!records) {
        VEC_RESERVE(*loaded, batch->size);
        if (!file_read_at(spill->fd, loaded->at, batch->size, batch->position)) {
            err_set(&spill->err, "cannot read the spill file back: %m");
            spill->failed = spill->unreadable = true;
            return;
        }
        records = loaded->at;
        /* Gives the space back where the file system can. */
        fallocate(spill->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)batch->position,
                  (off_t)batch->size);
    }
    if (spill->options.prepare)
        spill->options.prepare(spill->options.context, records, batch->size, spill->writer);
    writer_put_all(spill->writer, records, batch->size);
    writer_flush(spill->writer);
    if (spill->writer->sink.failed)
        spill->failed = true;
}

static void *feed_writer(void *context)
{
    struct spill *spill = context;
    struct bytes loaded = {0};
    for (struct batch *batch; (batch = take_batch(spill)); release_batch(spill, batch))
        if (!spill->failed)
            write_batch(spill, batch, &loaded);
    VEC_FREE(loaded);
    sigset_t pending;
    spill->reader_is_gone = sigpending(&pending) == 0 && sigismember(&pending, SIGPIPE);
    return NULL;
}

struct spill *spill_create(struct writer *writer, const struct spill_options *options, struct err *err)
{
    struct spill *spill = NEW(struct spill);
    *spill = (struct spill){.options = *options,
                            .writer = writer,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .changed = PTHREAD_COND_INITIALIZER,
                            .fd = -1};
    sigset_t all, old;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    int cause = pthread_create(&spill->thread, NULL, feed_writer, spill);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    if (!cause)
        return spill;
    err_set(err, "cannot start a thread: %s", strerror(cause));
    free(spill);
    return NULL;
}

/* Keeps what later records depend on. An empty piece tells each trace buffer's decoder of its loss. */
static void drop_bulk(struct spill *spill)
{
    struct bytes kept = {0};
    struct table queues = {0};
    struct rec_lost lost = {.head = rec_head(REC_LOST, 0, 0), .kind = LOST_SPILL};
    size_t lost_at = 0;
    for (size_t at = 0; at < spill->open.count;) {
        const struct rec *rec = (const struct rec *)(spill->open.at + at);
        at += rec->size;
        if (rec->type != REC_SAMPLE && rec->type != REC_AUX) {
            rec_append_copy(&kept, rec);
            continue;
        }
        if (!lost.count++) {
            lost_at = kept.count;
            lost.head.time = rec->time;
            REC_APPEND_FIXED(&kept, lost);
        }
        if (rec->type == REC_AUX && !table_put(&queues, REC_AS(aux, rec)->queue, 0)->number++) {
            struct rec_aux empty = *REC_AS(aux, rec);
            empty.flags |= AUX_LOST_AFTER;
            REC_APPEND(&kept, empty, {&empty.data, NULL, 0});
        }
    }
    if (lost.count)
        memcpy(kept.at + lost_at, &lost, sizeof lost);
    spill->dropped += lost.count;
    table_deinit(&queues);
    VEC_FREE(spill->open);
    spill->open = (struct bytes){mem_resize(kept.at, kept.count, 1), kept.count, kept.count};
}

static bool store_on_disk(struct spill *spill, uint64_t on_disk, struct batch *batch)
{
    if (on_disk + batch->size > spill->options.disk_limit)
        return err_set(&spill->why_dropped, "more than %" PRIu64 " MB were waiting; raise --spill-limit",
                       spill->options.disk_limit / MIB);
    if (spill->fd < 0 && (spill->fd = file_scratch(&spill->why_dropped)) < 0)
        return false;
    batch->position = on_disk ? spill->file_end : 0;
    if (!file_write_at(spill->fd, spill->open.at, batch->size, batch->position))
        return err_set(&spill->why_dropped,
                       "cannot write the spill file: %m; set TMPDIR to a folder with room");
    spill->file_end = batch->position + batch->size;
    return true;
}

void spill_flush(struct spill *spill)
{
    if (!spill->open.count)
        return;
    struct batch *batch = NEW(struct batch);
    batch->size = spill->open.count;

    pthread_mutex_lock(&spill->lock);
    bool fits = spill->in_memory < spill->options.memory;
    uint64_t on_disk = spill->on_disk;
    pthread_mutex_unlock(&spill->lock);
    bool is_on_disk = !fits && store_on_disk(spill, on_disk, batch);
    if (!fits && !is_on_disk)
        drop_bulk(spill);

    pthread_mutex_lock(&spill->lock);
    while (spill->in_memory > spill->options.memory + SIDEBAND_RESERVE) {
        spill->options.hold = false;
        pthread_cond_broadcast(&spill->changed);
        pthread_cond_wait(&spill->changed, &spill->lock);
    }
    if (is_on_disk) {
        spill->on_disk += batch->size;
        spill->open.count = 0;
    } else {
        batch->records = spill->open;
        batch->size = spill->open.count;
        spill->in_memory += batch->size;
        spill->open = spill->spares.count ? spill->spares.at[--spill->spares.count] : (struct bytes){0};
    }
    *(spill->first ? &spill->last->next : &spill->first) = batch;
    spill->last = batch;
    pthread_cond_broadcast(&spill->changed);
    pthread_mutex_unlock(&spill->lock);
}

struct bytes *spill_buffer(struct spill *spill)
{
    if (UNLIKELY(spill->open.count >= FRAME_TARGET_SIZE))
        spill_flush(spill);
    return &spill->open;
}

static struct bytes *buffer_of_spill(void *spill)
{
    return spill_buffer(spill);
}

struct record_outlet spill_outlet(struct spill *spill)
{
    return (struct record_outlet){buffer_of_spill, spill};
}

void spill_release(struct spill *spill)
{
    pthread_mutex_lock(&spill->lock);
    spill->options.hold = false;
    pthread_cond_broadcast(&spill->changed);
    pthread_mutex_unlock(&spill->lock);
}

bool spill_failed(const struct spill *spill)
{
    return spill->failed;
}

bool spill_finish(struct spill *spill, struct err *err)
{
    spill_flush(spill);
    pthread_mutex_lock(&spill->lock);
    spill->finishing = true;
    pthread_cond_broadcast(&spill->changed);
    pthread_mutex_unlock(&spill->lock);
    pthread_join(spill->thread, NULL);

    if (spill->reader_is_gone)
        raise(SIGPIPE);
    if (spill->dropped)
        tool_warn("%" PRIu64 " records were dropped before they could be written: %s", spill->dropped,
                  spill->why_dropped.text);
    bool good = !spill->unreadable || err_set(err, "%s", spill->err.text);
    if (spill->fd >= 0)
        close(spill->fd);
    VEC_EACH (spare, spill->spares)
        VEC_FREE(*spare);
    VEC_FREE(spill->spares);
    VEC_FREE(spill->open);
    free(spill);
    return good;
}

void spill_abandon(struct spill *spill)
{
    struct err err;
    if (!spill)
        return;
    spill->failed = true;
    spill_finish(spill, &err);
}
