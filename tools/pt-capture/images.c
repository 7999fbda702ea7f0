#include "images.h"

#include "base/hash.h"
#include "base/tool.h"
#include "carry.h"
#include "symbols/kernel.h"
#include "sysfile.h"

#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    CHECK_SHARE = 100, /* looking for replaced files takes at most one part in this many of the time */
    SEARCHES = 16,
};

struct image_file {
    struct rec_map identity; /* its build ID and image */
    const char *name;
    struct stat status;
    int fd; /* -1 if there is nothing to carry */
    uint32_t searches_left;
    bool is_elf, is_handed_over;
};

struct file_list {
    struct image_file **at;
    size_t count, capacity;
};

/* A file that is to be watched once a process runs. */
struct waiting {
    struct image_file *file;
    struct waiting *next;
};

struct images {
    struct arena arena;
    struct table files;   /* by the identity that the kernel gave */
    struct table waiting; /* by pid: a struct waiting, whose `next` are those still to be handed over */
    struct rec_map vdso;

    pthread_mutex_t lock;
    struct file_list handed_over;
    bool is_finishing;

    /* The writing thread's. */
    struct file_list watched;
    uint64_t next_check;
    bool came_late;
};

struct images *images_create(void)
{
    struct images *images = NEW(struct images);
    pthread_mutex_init(&images->lock, NULL);
    return images;
}

void images_destroy(struct images *images)
{
    if (!images)
        return;
    for (size_t i = 0; i < images->files.capacity; i++) {
        const struct image_file *file = images->files.slots[i].value.pointer;
        if (file && file->fd >= 0)
            close(file->fd);
    }
    table_deinit(&images->files);
    table_deinit(&images->waiting);
    arena_deinit(&images->arena);
    VEC_FREE(images->handed_over);
    VEC_FREE(images->watched);
    free(images);
}

static void take_identity(struct rec_map *map, const struct rec_map *identity)
{
    memcpy(map->build_id, identity->build_id, sizeof map->build_id);
    map->build_id_size = identity->build_id_size;
    map->image = identity->image;
}

void images_describe_vdso(struct images *images, struct bytes *into)
{
    size_t size;
    const uint8_t *elf = kernel_vdso(&size);
    if (!elf)
        return;
    struct rec_map *vdso = &images->vdso;
    memory_build_id(elf, size, vdso);
    vdso->image = image_key("[vdso]", vdso->build_id, vdso->build_id_size, 0);
    struct rec_code code = {.head = rec_head(REC_CODE, 0, 0), .image = vdso->image, .flags = CODE_WHOLE_FILE};
    REC_APPEND(into, code, {&code.bytes, elf, size});
}

/* Takes `path` if it leads to the mapped file, and frees it. */
static bool try_path(struct image_file *file, const struct rec_map *map, char *path)
{
    struct err err;
    struct rec_map found = {0};
    /* Opening is spared where the inode decides; btrfs and overlayfs report another device than the
     * mapping's. */
    bool may_match = stat(path, &file->status) == 0 && (!map->inode || file->status.st_ino == map->inode);
    int fd = may_match ? file_open_regular(path, &err) : -1;
    free(path);
    if (fd < 0)
        return false;
    bool is_elf = read_build_id(fd, &found);
    bool matches = !map->build_id_size || (found.build_id_size == map->build_id_size &&
                                           memcmp(found.build_id, map->build_id, found.build_id_size) == 0);
    if (matches && is_elf && fstat(fd, &file->status) == 0) {
        file->fd = fd;
        file->is_elf = true;
        if (!map->build_id_size && found.build_id_size) {
            found.image = image_key(file->name, found.build_id, found.build_id_size, map->inode);
            take_identity(&file->identity, &found);
        }
    } else {
        close(fd);
    }
    return matches;
}

/* Without the right to follow map_files, a file that has no name may still be one that the process has open.
 */
static bool try_descriptors(struct image_file *file, const struct rec_map *map)
{
    struct names fds = sysfile_list("/proc/%d/fd", map->head.pid);
    bool found = false;
    VEC_EACH (fd, fds) {
        char *path = mem_format("/proc/%d/fd/%s", map->head.pid, *fd), target[PATH_MAX] = "";
        if (!found && readlink(path, target, sizeof target - 1) > 0 && strcmp(target, file->name) == 0)
            found = try_path(file, map, path);
        else
            free(path);
    }
    names_deinit(&fds);
    return found;
}

static bool find_file(struct image_file *file, const struct rec_map *map)
{
    int32_t pid = map->head.pid;
    bool is_identified = map->build_id_size || map->inode; /* not before Linux 3.16 */
    return try_path(file, map, mem_string(file->name)) ||
           try_path(file, map, mem_format("/proc/%d/root%s", pid, file->name)) ||
           try_path(file, map,
                    mem_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, map->start,
                               map->start + map->size)) ||
           (is_identified && try_path(file, map, mem_format("/proc/%d/exe", pid))) ||
           try_descriptors(file, map);
}

static void hand_over(struct images *images, struct image_file *file)
{
    if (file->is_handed_over)
        return;
    file->is_handed_over = true;
    pthread_mutex_lock(&images->lock);
    VEC_PUSH(images->handed_over, file);
    pthread_mutex_unlock(&images->lock);
}

static void hand_over_later(struct images *images, struct image_file *file, int32_t pid)
{
    union table_value *list = table_put(&images->waiting, (uint64_t)pid, 0);
    if (!list->pointer)
        list->pointer = ARENA_NEW(&images->arena, struct waiting);
    struct waiting *first = list->pointer, *added = ARENA_NEW(&images->arena, struct waiting);
    *added = (struct waiting){file, first->next};
    first->next = added;
}

static struct image_file *file_of(struct images *images, const struct rec_map *map)
{
    const char *name = REC_STRING(map, name);
    uint64_t key = image_key(name, map->build_id, map->build_id_size, map->inode);
    union table_value *slot = table_put(&images->files, key, 0);
    if (!slot->pointer) {
        struct image_file *added = slot->pointer = ARENA_NEW(&images->arena, struct image_file);
        *added = (struct image_file){.identity = *map,
                                     .name = arena_copy(&images->arena, name, strlen(name)),
                                     .searches_left = SEARCHES};
        added->identity.image = key;
        added->fd = -1;
    }
    /* If its first process had ended too soon, a later one may lead to it. */
    struct image_file *file = slot->pointer;
    if (file->searches_left)
        file->searches_left = find_file(file, map) ? 0 : file->searches_left - 1;
    return file;
}

void images_identify(struct images *images, struct rec_map *map, uint64_t file_offset, bool if_run)
{
    /* A 32-bit process has another vDSO. */
    if (map->kind == IMAGE_VDSO && images->vdso.image && map->start > UINT32_MAX)
        take_identity(map, &images->vdso);
    bool is_memfd = strncmp(REC_STRING(map, name), "/memfd:", strlen("/memfd:")) == 0;
    if ((map->kind != IMAGE_FILE && !is_memfd) || (map->flags & MAP_IS_DATA) || map->head.pid <= 0)
        return;
    struct image_file *file = file_of(images, map);
    /* Any other memfd is a JIT's memory. */
    if (is_memfd && !file->is_elf)
        return;
    map->kind = IMAGE_FILE;
    map->offset = file_offset;
    take_identity(map, &file->identity);
    if (!file->is_elf || file->is_handed_over)
        return;
    if (if_run)
        hand_over_later(images, file, map->head.pid);
    else
        hand_over(images, file);
}

void images_note_run(struct images *images, int32_t pid)
{
    struct waiting *first = table_get(&images->waiting, (uint64_t)pid, 0).pointer;
    for (; first && first->next; first->next = first->next->next)
        hand_over(images, first->next->file);
}

void images_finish(struct images *images)
{
    pthread_mutex_lock(&images->lock);
    images->is_finishing = true;
    pthread_mutex_unlock(&images->lock);
}

bool images_came_late(const struct images *images)
{
    return images->came_late;
}

static bool is_at_its_path(const struct image_file *file)
{
    struct stat now;
    return stat(file->name, &now) == 0 && now.st_dev == file->status.st_dev &&
           now.st_ino == file->status.st_ino;
}

static void carry(struct image_file *file, struct writer *writer)
{
    struct err err;
    struct stat now;
    /* What was written over in place is gone; its build ID tells later stages so. */
    bool is_intact = fstat(file->fd, &now) == 0 && now.st_size == file->status.st_size &&
                     memcmp(&now.st_mtim, &file->status.st_mtim, sizeof now.st_mtim) == 0;
    if (is_intact && !carry_file(writer_outlet(writer), file->identity.image, file->fd, &err))
        tool_warn("cannot put %s into the stream: %s", file->name, err.text);
    close(file->fd);
    file->fd = -1;
}

void images_write(struct images *images, struct writer *writer)
{
    struct file_list *watched = &images->watched;
    size_t old_count = watched->count;
    uint64_t start = monotonic_now();
    pthread_mutex_lock(&images->lock);
    size_t kept = images->is_finishing || start >= images->next_check ? 0 : watched->count;
    images->is_finishing = false;
    VEC_EACH (file, images->handed_over)
        VEC_PUSH(*watched, *file);
    images->handed_over.count = 0;
    pthread_mutex_unlock(&images->lock);

    bool checks_all = !kept;
    struct file_list gone = {0};
    for (size_t i = kept; i < watched->count; i++) {
        if (is_at_its_path(watched->at[i])) {
            watched->at[kept++] = watched->at[i];
        } else {
            VEC_PUSH(gone, watched->at[i]);
            images->came_late |= i < old_count;
        }
    }
    watched->count = kept;
    if (checks_all)
        images->next_check = start + (monotonic_now() - start) * CHECK_SHARE;
    VEC_EACH (file, gone)
        carry(*file, writer);
    VEC_FREE(gone);
}
