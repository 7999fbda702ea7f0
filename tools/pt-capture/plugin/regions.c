#include "regions.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* The index of the first region that ends after `address`. */
static size_t search(uint64_t address)
{
    size_t low = 0, high = process.regions.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (process.regions.at[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct region *insert(struct region region)
{
    size_t index = search(region.start);
    VEC_RESERVE(process.regions, 1);
    struct region *at = process.regions.at + index;
    memmove(at + 1, at, (process.regions.count++ - index) * sizeof *at);
    *at = region;
    return at;
}

void regions_forget(uint64_t start, uint64_t size)
{
    uint64_t end = start + size;
    for (size_t index;
         (index = search(start)) < process.regions.count && process.regions.at[index].start < end;) {
        struct region *at = process.regions.at + index, old = *at;
        memmove(at, at + 1, (--process.regions.count - index) * sizeof *at);
        /* What is left of a file is found again if it runs. */
        free(old.points);
        if (old.file)
            munmap((void *)old.file, old.file_size);
        if (!old.file && old.start < start)
            insert((struct region){.start = old.start, .end = start, .time = old.time});
        if (!old.file && old.end > end)
            insert((struct region){.start = end, .end = old.end, .time = old.time});
    }
}

/* `fd` is -1 if the file cannot be opened. */
static struct region *add(struct thread *thread, struct map_message map, const char *path, int fd)
{
    struct stat status = {0};
    if (fd >= 0)
        fstat(fd, &status);
    map.device = status.st_dev;
    map.inode = status.st_ino;
    map.fd = S_ISREG(status.st_mode) ? fd : -1;
    map.slot = thread->has_shared_slot ? (uint32_t)(thread->slot - process.shared->slots) : SLOT_LIMIT;
    struct message message = {.kind = *path ? MESSAGE_FILE : MESSAGE_ANONYMOUS,
                              .size = (uint32_t)strlen(path),
                              .pid = process.pid,
                              .tid = thread->tid,
                              .map = map};
    struct file_answer *answer = &thread->slot->answer;
    *answer = (struct file_answer){0};
    uint64_t position = process_post(&message, path, process_latest_time());
    struct region region = {.start = map.start, .end = map.start + map.size, .time = message.time};
    if (map.fd < 0 || !process_await_log(position) || !answer->is_readable ||
        (uint64_t)status.st_size <= map.offset)
        return insert(region);

    for (enum point point = 0; point < POINT_COUNT && !region.points; point++)
        if (answer->points.count[point])
            region.points = memcpy(NEW(struct point_addresses), &answer->points, sizeof answer->points);
    uint64_t size = MIN(map.size, (uint64_t)status.st_size - map.offset);
    const uint8_t *file = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, (off_t)map.offset);
    if (file != MAP_FAILED) {
        region.file = file;
        region.file_size = size;
    }
    return insert(region);
}

void regions_add_file(struct thread *thread, uint64_t start, uint64_t size, uint64_t offset, int fd)
{
    char link[32], path[PATH_MAX];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    ssize_t length = readlink(link, path, sizeof path - 1);
    path[MAX(length, 0)] = 0;
    add(thread, (struct map_message){.start = start, .size = size, .offset = offset}, path, fd);
}

struct area {
    uint64_t start, end, offset;
    char path[PATH_MAX]; /* empty unless it is a file */
};

/*
 * Looks in QEMU's own mappings. Neighbours without a file count as one, because QEMU splits them when it
 * write-protects the pages that it has translated.
 */
static bool find_area(uint64_t address, struct area *area)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    char *line = NULL;
    size_t capacity = 0;
    *area = (struct area){0};
    while (maps && getline(&line, &capacity, maps) > 0) {
        uint64_t start, end, offset;
        int name = 0;
        sscanf(line, "%" SCNx64 "-%" SCNx64 " %*s %" SCNx64 " %*s %*s %n", &start, &end, &offset, &name);
        if (!name)
            break;
        start -= process.guest_base;
        end -= process.guest_base;
        const char *path = line[name] == '/' ? line + name : "";
        if (start == area->end && !*path && !*area->path) {
            area->end = end;
            continue;
        }
        if (area->start <= address && address < area->end)
            break;
        area->start = start;
        area->end = end;
        area->offset = offset;
        snprintf(area->path, sizeof area->path, "%.*s", (int)strcspn(path, "\n"), path);
    }
    free(line);
    if (maps)
        fclose(maps);
    return area->start <= address && address < area->end;
}

/*
 * Guest code is not executable on the host, so QEMU's mappings join it to the read-only segments beside it.
 * The kernel would have told of the one segment, and llvm-profgen knows a program by that.
 */
static void narrow_to_segment(struct map_message *map, uint64_t address, int fd)
{
    const uint64_t bias = map->start - map->offset;
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    if (pread(fd, &header, sizeof header, 0) != sizeof header || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return;
    for (uint64_t i = 0; i < header.e_phnum; i++) {
        if (pread(fd, &segment, sizeof segment, (off_t)(header.e_phoff + i * sizeof segment)) !=
            sizeof segment)
            return;
        if (segment.p_type != PT_LOAD || address - bias - segment.p_offset >= segment.p_filesz)
            continue;
        uint64_t first = bias + segment.p_offset, last = first + segment.p_filesz - 1;
        uint64_t end = MIN(map->start + map->size, (last | (GUEST_PAGE_SIZE - 1)) + 1);
        map->start = MAX(map->start, first - first % GUEST_PAGE_SIZE);
        map->size = end - map->start;
        map->offset = map->start - bias;
        return;
    }
}

const struct region *regions_find(struct thread *thread, uint64_t address)
{
    size_t index = search(address);
    const struct region *regions = process.regions.at;
    if (index < process.regions.count && regions[index].start <= address)
        return &regions[index];

    struct area area;
    uint64_t page = address - address % GUEST_PAGE_SIZE;
    if (!find_area(address, &area))
        area = (struct area){.start = page, .end = page + GUEST_PAGE_SIZE};
    uint64_t start = index ? MAX(area.start, regions[index - 1].end) : area.start;
    uint64_t end = index < process.regions.count ? MIN(area.end, regions[index].start) : area.end;
    struct stat status;
    bool is_regular = *area.path && stat(area.path, &status) == 0 && S_ISREG(status.st_mode);
    int fd = is_regular ? open(area.path, O_RDONLY | O_CLOEXEC) : -1;
    struct map_message map = {
        .start = start, .size = end - start, .offset = area.offset + start - area.start};
    if (fd >= 0)
        narrow_to_segment(&map, address, fd);
    const struct region *region = add(thread, map, area.path, fd);
    if (fd >= 0)
        close(fd);
    return region;
}
