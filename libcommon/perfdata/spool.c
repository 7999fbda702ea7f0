#include "spool.h"

#include <unistd.h>

enum {
    MEMORY_LIMIT = 4 * 1024 * 1024,
    WRITE_SIZE = 64 * 1024
};

static bool write_out(struct spool *spool, const void *data, size_t size, struct err *err)
{
    return file_write(spool->fd, data, size) ||
           err_set(err, "cannot write a scratch file: %m; set TMPDIR to a folder with room");
}

static bool flush(struct spool *spool, struct err *err)
{
    size_t size = spool->buffer.count;
    spool->buffer.count = 0;
    return write_out(spool, spool->buffer.at, size, err);
}

bool spool_append(struct spool *spool, const void *data, size_t size, struct err *err)
{
    spool->size += size;
    if (spool->buffer.count + size <= (spool->on_disk ? WRITE_SIZE : MEMORY_LIMIT)) {
        bytes_append(&spool->buffer, data, size);
        return true;
    }
    if (!spool->on_disk && (spool->fd = file_scratch(err)) < 0)
        return false;
    spool->on_disk = true;
    return flush(spool, err) && write_out(spool, data, size, err);
}

bool spool_finish(struct spool *spool, struct mapped_file *whole, struct err *err)
{
    *whole = (struct mapped_file){spool->buffer.at, spool->buffer.count};
    if (!spool->on_disk)
        return true;
    bool done = flush(spool, err) && file_map(spool->fd, &spool->file, err);
    close(spool->fd);
    spool->on_disk = false;
    VEC_FREE(spool->buffer);
    *whole = spool->file;
    return done;
}

void spool_deinit(struct spool *spool)
{
    if (spool->on_disk)
        close(spool->fd);
    file_unmap(&spool->file);
    VEC_FREE(spool->buffer);
    *spool = (struct spool){0};
}
