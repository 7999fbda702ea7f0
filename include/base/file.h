/* Files: whole reads and writes, mappings, scratch files, and the one output of a tool. */
#pragma once

#include "base/mem.h"

#include <sys/types.h>

/* These go on after signals and short transfers. They leave the cause of a failure in errno. */
bool file_write(int fd, const void *data, size_t size);
bool file_write_at(int fd, const void *data, size_t size, uint64_t offset);
/* Fails unless all `size` bytes are there. */
bool file_read_at(int fd, void *data, size_t size, uint64_t offset);
/* If `fd` is a pipe, gives it room for long writes, so that its two ends wake each other seldom. */
void file_widen_pipe(int fd);
/* One read(2): 0 at the end, -1 on failure. */
ssize_t file_read_some(int fd, void *data, size_t size);

/* Opens a path that a recording names. Anything but a regular file is refused unopened. -1 on failure. */
int file_open_regular(const char *path, struct err *err);

/* Appends a whole file of at most `limit` bytes to `into`, and a zero byte that is not counted. */
bool file_slurp(const char *path, size_t limit, struct bytes *into, struct err *err);

struct mapped_file {
    const uint8_t *data; /* NULL if empty */
    size_t size;
};

/* The mapping outlives `fd`. */
bool file_map(int fd, struct mapped_file *file, struct err *err);
/* Takes the pages between two offsets out of the resident set. They come back when they are read. */
void file_release(const struct mapped_file *file, size_t start, size_t end);
void file_unmap(struct mapped_file *file);

/* A file without a name in $TMPDIR or /var/tmp. -1 on failure. */
int file_scratch(struct err *err);

/*
 * Where a tool's result goes. A named file is created or emptied only by the first write, so a failed start
 * leaves an old one untouched. After one failure, writes do nothing.
 */
struct sink {
    const char *path; /* NULL for standard output */
    int fd;           /* -1 before the first write */
    bool is_private;  /* mode 0600 */
    bool failed;
    struct err err;
};

enum sink_flags {
    SINK_BINARY = 1,  /* refuse a terminal */
    SINK_PRIVATE = 2, /* mode 0600 */
};

/* A `path` of NULL or "-" is standard output. */
bool sink_init(struct sink *sink, const char *path, uint32_t flags, struct err *err);
bool sink_write(struct sink *sink, const void *data, size_t size);
/* Both in one system call, so that a reader wakes once. */
bool sink_write_two(struct sink *sink, const void *head, size_t head_size, const void *data, size_t size);
/* Closes, and reports any failure so far. */
bool sink_finish(struct sink *sink, struct err *err);
/* Closes without creating the file. */
void sink_abandon(struct sink *sink);
