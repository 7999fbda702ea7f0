#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    HUGE_FILE_SIZE = 32 * 1024 * 1024,
    SLURP_STEP = 64 * 1024,
    PIPE_SIZE = 1024 * 1024
};

/* Writes at `offset`, or at the file's own position if that is negative. */
static bool write_all(int fd, const uint8_t *data, size_t size, off_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t count =
            TEMP_FAILURE_RETRY(offset < 0 ? write(fd, data + done, size - done)
                                          : pwrite(fd, data + done, size - done, offset + (off_t)done));
        if (count < 0)
            return false;
        done += (size_t)count;
    }
    return true;
}

bool file_write(int fd, const void *data, size_t size)
{
    return write_all(fd, data, size, -1);
}

bool file_write_at(int fd, const void *data, size_t size, uint64_t offset)
{
    return write_all(fd, data, size, (off_t)offset);
}

bool file_read_at(int fd, void *data, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t count =
            TEMP_FAILURE_RETRY(pread(fd, (uint8_t *)data + done, size - done, (off_t)(offset + done)));
        if (count == 0)
            errno = ENODATA;
        if (count <= 0)
            return false;
        done += (size_t)count;
    }
    return true;
}

void file_widen_pipe(int fd)
{
    fcntl(fd, F_SETPIPE_SZ, PIPE_SIZE);
}

ssize_t file_read_some(int fd, void *data, size_t size)
{
    return TEMP_FAILURE_RETRY(read(fd, data, size));
}

int file_open_regular(const char *path, struct err *err)
{
    /* Opening a device can have effects, so look first; and again after, as the path may have changed. */
    struct stat status;
    if (stat(path, &status) < 0) {
        err_set(err, "%s: %m", path);
        return -1;
    }
    if (S_ISREG(status.st_mode)) {
        int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
        if (fd < 0) {
            err_set(err, "%s: %m", path);
            return -1;
        }
        if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
            return fd;
        close(fd);
    }
    err_set(err, "%s: not a regular file", path);
    errno = EINVAL;
    return -1;
}

bool file_slurp(const char *path, size_t limit, struct bytes *into, struct err *err)
{
    int fd = file_open_regular(path, err);
    if (fd < 0)
        return false;
    size_t start = into->count;
    ssize_t count;
    do {
        VEC_RESERVE(*into, SLURP_STEP);
        count = file_read_some(fd, into->at + into->count, into->capacity - into->count - 1);
        into->count += (size_t)MAX(count, 0);
    } while (count > 0 && into->count - start <= limit);
    into->at[into->count] = 0;
    if (count < 0)
        err_set(err, "%s: %m", path);
    else if (count > 0)
        err_set(err, "%s: larger than the limit of %zu bytes", path, limit);
    close(fd);
    return count == 0;
}

bool file_map(int fd, struct mapped_file *file, struct err *err)
{
    *file = (struct mapped_file){0};
    struct stat status;
    if (fstat(fd, &status) < 0)
        return err_set(err, "%m");
    if (status.st_size == 0)
        return true;
    const uint8_t *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (data == MAP_FAILED)
        return err_set(err, "cannot map the file: %m");
    *file = (struct mapped_file){data, (size_t)status.st_size};
    /* What is not yet cached is then read in huge pages, which are far cheaper to map, now and in later runs.
     */
    if (file->size >= HUGE_FILE_SIZE)
        madvise((uint8_t *)data, file->size, MADV_HUGEPAGE);
    return true;
}

void file_release(const struct mapped_file *file, size_t start, size_t end)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    start -= start % page;
    end -= end % page;
    if (start < end)
        madvise((uint8_t *)file->data + start, end - start, MADV_DONTNEED);
}

void file_unmap(struct mapped_file *file)
{
    if (file->data)
        munmap((uint8_t *)file->data, file->size);
    *file = (struct mapped_file){0};
}

int file_scratch(struct err *err)
{
    const char *folder = getenv("TMPDIR");
    if (!folder || !*folder)
        folder = "/var/tmp";
    char *path = mem_format("%s/pt-XXXXXX", folder);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        err_set(err, "cannot make a scratch file in %s: %m; set TMPDIR to a folder with room", folder);
    else
        unlink(path);
    free(path);
    return fd;
}

bool sink_init(struct sink *sink, const char *path, uint32_t flags, struct err *err)
{
    bool is_stdout = !path || strcmp(path, "-") == 0;
    *sink = (struct sink){.path = is_stdout ? NULL : path, .fd = -1, .is_private = flags & SINK_PRIVATE};
    if (is_stdout && (flags & SINK_BINARY) && isatty(STDOUT_FILENO))
        return err_set(
            err, "cannot write to a terminal: the output is binary; pipe it to another tool, or use -o FILE");
    return true;
}

static bool sink_fail(struct sink *sink)
{
    sink->failed = true;
    return err_set(&sink->err, "cannot write %s: %m", sink->path ? sink->path : "standard output");
}

static bool sink_open(struct sink *sink)
{
    const mode_t mode = sink->is_private ? 0600 : 0666;
    sink->fd = sink->path ? open(sink->path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY, mode)
                          : STDOUT_FILENO;
    struct stat status;
    if (sink->fd < 0 || fstat(sink->fd, &status) < 0)
        return sink_fail(sink);
    /* Neither is needed for a right result: some file systems have no modes, and pipe sizes are rationed. */
    if (sink->path && sink->is_private && S_ISREG(status.st_mode))
        fchmod(sink->fd, mode);
    file_widen_pipe(sink->fd);
    return true;
}

bool sink_write_two(struct sink *sink, const void *head, size_t head_size, const void *data, size_t size)
{
    if (sink->failed || (sink->fd < 0 && !sink_open(sink)))
        return false;
    const struct iovec parts[] = {{(void *)head, head_size}, {(void *)data, size}};
    ssize_t count = TEMP_FAILURE_RETRY(writev(sink->fd, parts, COUNT_OF(parts)));
    if (count < 0)
        return sink_fail(sink);
    size_t of_head = MIN((size_t)count, head_size), of_data = (size_t)count - of_head;
    return (file_write(sink->fd, (const uint8_t *)head + of_head, head_size - of_head) &&
            file_write(sink->fd, (const uint8_t *)data + of_data, size - of_data)) ||
           sink_fail(sink);
}

bool sink_write(struct sink *sink, const void *data, size_t size)
{
    return sink_write_two(sink, "", 0, data, size);
}

bool sink_finish(struct sink *sink, struct err *err)
{
    sink_write(sink, "", 0);
    if (sink->path && sink->fd >= 0 && close(sink->fd) < 0 && !sink->failed)
        sink_fail(sink);
    sink->fd = -1;
    if (sink->failed)
        *err = sink->err;
    return !sink->failed;
}

void sink_abandon(struct sink *sink)
{
    if (sink->path && sink->fd >= 0)
        close(sink->fd);
    sink->fd = -1;
}
