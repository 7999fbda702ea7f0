#include "hoist.h"

#include "stream/reader.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

off_t output_start(const struct sink *sink)
{
    struct stat status;
    if (sink->path)
        return stat(sink->path, &status) < 0 || S_ISREG(status.st_mode) ? 0 : -1;
    return fstat(STDOUT_FILENO, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : -1;
}

static bool goes_first(const struct rec *rec)
{
    return rec->type == REC_HEADER || (rec->type == REC_CODE && (REC_AS(code, rec)->flags & CODE_WHOLE_FILE));
}

static void copy_records(struct mapped_file stream, bool first, struct writer *writer)
{
    struct feed feed;
    feed_init_memory(&feed, stream.data, stream.size);
    struct reader *reader = reader_create(&feed);
    for (const struct rec *rec; (rec = reader_next(reader));)
        if (goes_first(rec) == first)
            writer_put(writer, rec);
    reader_destroy(reader);
}

/* A mapped copy of the file, which may be open only for writing. Empty if there is no room for one. */
static struct mapped_file set_aside(int fd)
{
    struct err err;
    struct mapped_file original = {0}, copy = {0};
    char *path = mem_format("/proc/self/fd/%d", fd);
    int readable = file_open_regular(path, &err), scratch = readable < 0 ? -1 : file_scratch(&err);
    if (scratch >= 0 && file_map(readable, &original, &err) &&
        file_write(scratch, original.data, original.size))
        file_map(scratch, &copy, &err);
    file_unmap(&original);
    if (scratch >= 0)
        close(scratch);
    if (readable >= 0)
        close(readable);
    free(path);
    return copy;
}

void hoist_carried_files(struct writer *writer)
{
    int fd = writer->sink.fd;
    writer_flush(writer);
    struct mapped_file stream = writer->sink.failed ? (struct mapped_file){0} : set_aside(fd);
    if (stream.size && ftruncate(fd, 0) == 0 && lseek(fd, 0, SEEK_SET) == 0) {
        writer->sequence = 0;
        copy_records(stream, true, writer);
        copy_records(stream, false, writer);
    }
    file_unmap(&stream);
}
