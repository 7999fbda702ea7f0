#include "emulate_files.h"

#include "carry.h"
#include "finder.h"
#include "images.h"
#include "perfdata/convert.h"

#include <sys/stat.h>
#include <unistd.h>

void mapped_files_init(struct mapped_files *files, const struct emulate_request *request,
                       struct writer *writer)
{
    *files = (struct mapped_files){.writer = writer, .watched = images_create()};
    files->point_names[POINT_TRIGGER] = request->trigger;
    files->point_names[POINT_START] = request->start_at;
    files->point_names[POINT_STOP] = request->stop_at;
    clock_gettime(CLOCK_REALTIME, &files->start);
}

void mapped_files_deinit(struct mapped_files *files)
{
    images_destroy(files->watched);
    table_deinit(&files->carried);
    table_deinit(&files->point_offsets);
}

/* -1 unless `path` is the file that the message means. */
static int open_same(const char *path, const struct map_message *wanted, struct stat *status)
{
    struct err ignored;
    int fd = file_open_regular(path, &ignored);
    if (fd < 0 ||
        (fstat(fd, status) == 0 && status->st_dev == wanted->device && status->st_ino == wanted->inode))
        return fd;
    close(fd);
    return -1;
}

static bool is_before(struct timespec a, struct timespec b)
{
    return a.tv_sec < b.tv_sec || (a.tv_sec == b.tv_sec && a.tv_nsec < b.tv_nsec);
}

static bool carry_once(struct mapped_files *files, uint64_t image, int fd)
{
    struct err ignored;
    if (table_get(&files->carried, image, 0).number)
        return true;
    if (!carry_file(writer_outlet(files->writer), image, fd, &ignored))
        return false;
    table_put(&files->carried, image, 0)->number = true;
    return true;
}

static void watch(struct mapped_files *files, struct rec_map map, const char *path)
{
    struct bytes record = {0};
    REC_APPEND(&record, map, rec_string_part(&map.name, path));
    images_identify(files->watched, (struct rec_map *)record.at, map.offset, false);
    VEC_FREE(record);
}

/* 0 unless the mapping holds the point's function. */
static uint64_t find_point(struct mapped_files *files, const struct rec_map *map, const char *path,
                           enum point point)
{
    union table_value *known = table_put(&files->point_offsets, map->image, point);
    if (!known->number) {
        /* A path may mean another file next time, so nothing is kept by it. */
        struct err ignored;
        struct finder *finder = finder_create();
        const struct symbol *symbol = finder_in_file(finder, path, files->point_names[point], &ignored);
        known->number = symbol ? symbol->offset + 1 : UINT64_MAX;
        files->point_found[point] |= symbol != NULL;
        finder_destroy(finder);
    }
    uint64_t distance = known->number - 1 - map->offset;
    return distance < map->size ? map->start + distance : 0;
}

/* `open_path` leads to the file now, and is `path` unless that does not. */
static struct file_answer add_program(struct mapped_files *files, struct rec_map *map, const char *path,
                                      const char *open_path, int fd, const struct stat *status)
{
    struct file_answer answer = {.is_readable = true};
    /* A file that the command has made is likely to be gone or written over before it is decoded. */
    if (open_path != path || is_before(files->start, status->st_ctim)) {
        uint64_t version = hash_bytes(&status->st_mtim, sizeof status->st_mtim, map->inode);
        map->image = image_key(path, map->build_id, map->build_id_size, version);
        answer.is_readable = carry_once(files, map->image, fd);
    } else {
        map->image = image_key(path, map->build_id, map->build_id_size, map->inode);
        watch(files, *map, path);
    }
    REC_APPEND(writer_buffer(files->writer), *map, rec_string_part(&map->name, path));
    for (enum point point = 0; point < POINT_COUNT; point++)
        if (files->point_names[point])
            answer.points[point] = find_point(files, map, open_path, point);
    return answer;
}

struct file_answer mapped_files_add(struct mapped_files *files, struct rec_map map,
                                    const struct map_message *message, const char *path)
{
    struct stat status;
    struct file_answer answer = {0};
    char *link = mem_format("/proc/%d/fd/%d", map.head.tid, message->fd);
    const char *open_path = path;
    int fd = open_same(open_path, message, &status);
    if (fd < 0)
        fd = open_same(open_path = link, message, &status);
    map.inode = message->inode;
    /* Code in anything but an ELF file is copied as it runs. */
    if (fd >= 0 && read_build_id(fd, &map))
        answer = add_program(files, &map, path, open_path, fd, &status);
    else
        map_append(writer_buffer(files->writer), &map, path);
    if (fd >= 0)
        close(fd);
    free(link);
    return answer;
}
