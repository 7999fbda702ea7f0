/* Opens the ELF files of this machine, each once. */
#include "base/file.h"
#include "base/tool.h"
#include "state.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    SMALL_SIZE =
        8 * 1024,         /* such as those that `perf inject --jit` writes: reading costs less than mapping */
    MAPPED_LIMIT = 60000, /* a process has 65,530 mappings by default, and malloc() needs some */
    FOLDER_PRESENT = 1,
    FOLDER_ABSENT = 2,
};

struct binary *keep_binary(struct symbols *symbols, struct binary *binary)
{
    if (binary)
        VEC_PUSH(symbols->binaries, binary);
    return binary;
}

static bool is_packed(int fd, size_t size)
{
    uint8_t magic[8];
    return size <= UNPACKED_LIMIT && file_read_at(fd, magic, sizeof magic, 0) &&
           file_is_packed(magic, sizeof magic);
}

static struct binary *read_whole(int fd, size_t size, bool may_be_packed)
{
    struct bytes bytes = {0};
    if (!file_read_at(fd, bytes_add(&bytes, size), size, 0) ||
        (!may_be_packed && file_is_packed(bytes.at, size)))
        bytes.count = 0;
    return binary_adopt(&bytes);
}

static struct binary *map_whole(struct symbols *symbols, int fd)
{
    if (symbols->mapped_count++ == MAPPED_LIMIT)
        tool_warn("more than %d files are needed, and the rest are not read; select fewer samples",
                  MAPPED_LIMIT);
    return symbols->mapped_count <= MAPPED_LIMIT ? binary_open(fd) : NULL;
}

struct binary *open_descriptor(struct symbols *symbols, int fd, bool may_be_packed)
{
    if (fd < 0)
        return NULL;
    struct stat status;
    struct binary *binary = NULL;
    if (fstat(fd, &status) == 0 &&
        !(binary = table_get(&symbols->files, status.st_dev, status.st_ino).pointer)) {
        /* The files of /proc have a size of 0, and so are never read. */
        size_t size = (size_t)status.st_size;
        binary = size <= SMALL_SIZE || (may_be_packed && is_packed(fd, size))
                     ? read_whole(fd, size, may_be_packed)
                     : map_whole(symbols, fd);
        if (keep_binary(symbols, binary))
            table_put(&symbols->files, status.st_dev, status.st_ino)->pointer = binary;
    }
    close(fd);
    return binary;
}

struct binary *open_binary(struct symbols *symbols, const char *path, struct err *err)
{
    int fd = file_open_regular(path, err);
    struct binary *binary = open_descriptor(symbols, fd, strstr(path, ".ko."));
    if (fd >= 0 && !binary) {
        err_set(err, "%s: not an ELF file", path);
        errno = ENOEXEC;
    }
    return binary;
}

bool has_folders(struct symbols *symbols, char *path)
{
    for (char *slash = path; *slash && (slash = strchr(slash + 1, '/'));) {
        size_t length = (size_t)(slash - path);
        union table_value *value = table_put(&symbols->folders, hash_bytes(path, length, 0), length);
        if (!value->number) {
            *slash = 0;
            value->number = access(path, F_OK) == 0 ? FOLDER_PRESENT : FOLDER_ABSENT;
            *slash = '/';
        }
        if (value->number == FOLDER_ABSENT)
            return false;
    }
    return true;
}
