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
    arena_deinit(&files->arena);
}

bool mapped_files_check(const struct mapped_files *files, struct err *err)
{
    for (enum point point = 0; point < POINT_COUNT; point++)
        if (files->namesakes[point] > NAMESAKE_LIMIT)
            return err_set(err, "one file has %zu functions %s, and the limit is %d; give a mangled name",
                           files->namesakes[point], files->point_names[point], NAMESAKE_LIMIT);
    return true;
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

static const struct extents *functions_of(struct mapped_files *files, uint64_t image, const char *path,
                                          enum point point)
{
    union table_value *known = table_put(&files->point_offsets, image, point);
    if (known->pointer)
        return known->pointer;
    /* A path may mean another file next time, so nothing is kept by it. */
    struct err ignored;
    struct finder *finder = finder_create();
    struct extents found = finder_in_file(finder, path, files->point_names[point], &ignored);
    finder_destroy(finder);
    files->namesakes[point] = MAX(files->namesakes[point], found.count);
    struct extents *kept = known->pointer = ARENA_NEW(&files->arena, struct extents);
    kept->count = MIN(found.count, NAMESAKE_LIMIT);
    kept->at = found.count ? arena_copy(&files->arena, found.at, kept->count * sizeof *kept->at) : NULL;
    VEC_FREE(found);
    return kept;
}

static void find_points(struct mapped_files *files, const struct rec_map *map, const char *path,
                        struct point_addresses *points)
{
    for (enum point point = 0; point < POINT_COUNT; point++) {
        if (!files->point_names[point])
            continue;
        const struct extents *functions = functions_of(files, map->image, path, point);
        VEC_EACH (function, *functions)
            if (function->start - map->offset < map->size)
                points->at[point][points->count[point]++] = map->start + function->start - map->offset;
    }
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
    find_points(files, map, open_path, &answer.points);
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
