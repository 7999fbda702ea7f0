/* Reads the kernel's code from a kcore file. The kernel's own cannot be mapped, so it is read in windows. */
#include "base/file.h"
#include "state.h"

#include <sys/stat.h>
#include <unistd.h>

enum {
    WINDOW = 16 * 1024,
    OVERLAP = 256, /* so that a block of instructions near the end of a window is whole */
};

struct core {
    int fd;
    struct segments segments;
    struct table windows; /* a file offset, to the bytes from there */
    struct err err;       /* why there are no segments */
};

static void read_segments(struct core *core, const char *path)
{
    core->fd = file_open_regular(path, &core->err);
    if (core->fd < 0)
        return;
    err_set(&core->err, "%s: not a kcore file", path);
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(core->fd, ELF_C_READ, NULL);
    GElf_Phdr header;
    for (int i = 0; elf && i < PN_XNUM && gelf_getphdr(elf, i, &header); i++)
        if (header.p_type == PT_LOAD)
            VEC_PUSH(core->segments,
                     (struct segment_entry){header.p_offset, header.p_filesz, header.p_vaddr});
    elf_end(elf);
}

static struct core *open_core(struct symbols *symbols, const char *path)
{
    union table_value *value =
        table_put(&symbols->cores, (uintptr_t)intern_string(&symbols->strings, path), 0);
    if (!value->pointer) {
        struct stat status;
        char *file =
            mem_format(stat(path, &status) == 0 && S_ISDIR(status.st_mode) ? "%s/kcore" : "%s", path);
        read_segments(value->pointer = ARENA_NEW(&symbols->arena, struct core), file);
        free(file);
    }
    return value->pointer;
}

void cores_destroy(struct symbols *symbols)
{
    for (size_t i = 0; i < symbols->cores.capacity; i++) {
        struct core *core = symbols->cores.slots[i].value.pointer;
        if (!core)
            continue;
        if (core->fd >= 0)
            close(core->fd);
        VEC_FREE(core->segments);
        table_deinit(&core->windows);
    }
    table_deinit(&symbols->cores);
}

static struct core *image_core(struct symbols *symbols, struct image *image)
{
    struct origin *origin = image_origin(symbols, image);
    if (origin->core_sought)
        return origin->core;
    origin->core_sought = true;
    char *recorded = recorded_kernel_file(image->recording, "kcore");
    const char *path = symbols->options.kcore ?: recorded;
    if (path)
        origin->core = open_core(symbols, path);
    else if (!symbols->options.vmlinux && is_same_boot(image->recording) && access("/proc/kcore", R_OK) == 0)
        origin->core = open_core(symbols, "/proc/kcore");
    free(recorded);
    return origin->core;
}

bool image_has_core(struct symbols *symbols, struct image *image)
{
    const struct core *core = image_core(symbols, image);
    return core && core->segments.count;
}

static const uint8_t *read_window(struct symbols *symbols, struct core *core, uint64_t offset, size_t size)
{
    uint8_t *bytes = table_get(&core->windows, offset, size).pointer, buffer[WINDOW + OVERLAP];
    if (!bytes && file_read_at(core->fd, buffer, size, offset))
        bytes = table_put(&core->windows, offset, size)->pointer = arena_copy(&symbols->arena, buffer, size);
    return bytes;
}

const uint8_t *image_core_code(struct symbols *symbols, struct image *image, uint64_t address, size_t *size,
                               struct err *err)
{
    struct core *core = image_core(symbols, image);
    if (!core)
        return NULL;
    VEC_EACH (segment, core->segments) {
        uint64_t into = address - segment->address, start = into - into % WINDOW;
        if (into >= segment->size)
            continue;
        size_t length = MIN(segment->size - start, WINDOW + OVERLAP);
        const uint8_t *window = read_window(symbols, core, segment->offset + start, length);
        if (!window)
            break;
        *size = length - into % WINDOW;
        return window + into % WINDOW;
    }
    if (core->segments.count)
        err_set(err, "%s: the kcore file does not hold this address", image->short_name);
    else
        *err = core->err;
    return NULL;
}
