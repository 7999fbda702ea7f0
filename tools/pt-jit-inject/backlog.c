#include "backlog.h"

#include "base/file.h"

#include <fcntl.h>
#include <unistd.h>

/* The file is a row of runs of about this size, each after its own size. */
#define RUN_SIZE (4 * MIB)

static bool spill(struct backlog *backlog)
{
    if (!backlog->has_file && (backlog->fd = file_scratch(&backlog->err)) < 0)
        return false;
    backlog->has_file = true;
    uint64_t size = backlog->newest.count;
    if (!file_write_at(backlog->fd, &size, sizeof size, backlog->write_offset) ||
        !file_write_at(backlog->fd, backlog->newest.at, size, backlog->write_offset + sizeof size))
        return err_set(&backlog->err,
                       "cannot write a scratch file: %m; set TMPDIR to a folder with more room");
    backlog->write_offset += sizeof size + size;
    backlog->newest.count = 0;
    return true;
}

void backlog_push(struct backlog *backlog, const struct rec *rec)
{
    if (backlog->newest.count >= RUN_SIZE && !backlog->failed)
        backlog->failed = !spill(backlog);
    rec_append_copy(&backlog->newest, rec);
}

static void read_run(struct backlog *backlog)
{
    uint64_t size = 0, start = backlog->read_offset;
    if (file_read_at(backlog->fd, &size, sizeof size, start) &&
        file_read_at(backlog->fd, bytes_add(&backlog->oldest, size), size, start + sizeof size)) {
        backlog->read_offset += sizeof size + size;
        /* Giving the space back is a courtesy that not every file system allows. */
        (void)!fallocate(backlog->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)start,
                         (off_t)(sizeof size + size));
        return;
    }
    backlog->failed = true;
    err_set(&backlog->err, "cannot read a scratch file: %m");
    backlog->oldest.count = 0;
    backlog->read_offset = backlog->write_offset;
}

const struct rec *backlog_peek(struct backlog *backlog)
{
    if (backlog->next == backlog->oldest.count) {
        backlog->next = backlog->oldest.count = 0;
        if (backlog->read_offset < backlog->write_offset)
            read_run(backlog);
        if (!backlog->oldest.count) {
            struct bytes empty = backlog->oldest;
            backlog->oldest = backlog->newest;
            backlog->newest = empty;
        }
    }
    return backlog->oldest.count ? (const struct rec *)(backlog->oldest.at + backlog->next) : NULL;
}

void backlog_pop(struct backlog *backlog)
{
    backlog->next += ((const struct rec *)(backlog->oldest.at + backlog->next))->size;
}

void backlog_deinit(struct backlog *backlog)
{
    VEC_FREE(backlog->oldest);
    VEC_FREE(backlog->newest);
    if (backlog->has_file)
        close(backlog->fd);
}
