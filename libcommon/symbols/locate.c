/* Finds the files of an image. One is used only if nothing shows it to differ from what was recorded. */
#include "base/file.h"
#include "base/out.h"
#include "functions.h"
#include "state.h"

#include <errno.h>
#include <limits.h>
#include <linux/fs.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>
#include <zlib.h>

#define DEBUG_FOLDER "/usr/lib/debug"
#define DELETED " (deleted)"
#define CHECKSUM_LIMIT (4 * GIB)

static const char *root(const struct symbols *symbols)
{
    return symbols->options.symfs ?: "";
}

/* "ab/cdef...", as the folders of build IDs have it. */
struct id_path {
    char text[2 * BUILD_ID_MAX + 2];
};

static struct id_path id_path(const struct build_id *id)
{
    struct id_path path = {{0}};
    if (id->size)
        hex_of_bytes(stpcpy(hex_of_bytes(path.text, id->bytes, 1), "/"), id->bytes + 1, id->size - 1);
    return path;
}

char *perf_cache_path(const struct symbols *symbols, const struct build_id *id, const char *leaf)
{
    const char *home = symbols->options.symfs ?: getenv("HOME");
    return mem_format("%s/.debug/.build-id/%s%s", home ?: "", id_path(id).text, leaf);
}

/* A search for a file with one build ID, which ends at the first that is good. */
struct search {
    struct symbols *symbols;
    struct build_id id;
    bool (*is_good)(const struct binary *binary);
    struct binary *found;
};

static void consider(struct search *search, struct binary *binary)
{
    if (binary && build_id_equal(&binary->build_id, &search->id) && search->is_good(binary))
        search->found = binary;
}

PRINTF_LIKE(2, 3) static void try_path(struct search *search, const char *format, ...)
{
    if (search->found || !search->id.size)
        return;
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    struct err ignored;
    if (length > 0 && (size_t)length < sizeof path && has_folders(search->symbols, path))
        consider(search, open_binary(search->symbols, path, &ignored));
}

static void try_perf_cache(struct search *search, const char *leaf)
{
    if (search->found || !search->id.size)
        return;
    char *path = perf_cache_path(search->symbols, &search->id, leaf);
    try_path(search, "%s", path);
    free(path);
}

static void try_debuginfod(struct search *search, bool wants_debug)
{
    struct symbols *symbols = search->symbols;
    if (!search->found && search->id.size && !symbols->is_offline)
        consider(search,
                 open_descriptor(symbols, debuginfod_fetch(symbols, &search->id, wants_debug), false));
}

static void try_debug_stores(struct search *search)
{
    try_path(search, "%s" DEBUG_FOLDER "/.build-id/%s.debug", root(search->symbols),
             id_path(&search->id).text);
    try_perf_cache(search, "/debug");
}

static bool has_code(const struct binary *binary)
{
    return !binary->is_debug_only;
}

static bool has_symbols(const struct binary *binary)
{
    return binary_section_of_type(binary, SHT_SYMTAB) || binary_has_lines(binary);
}

static bool is_anything(const struct binary *binary)
{
    return binary;
}

static void set_problem(struct symbols *symbols, struct origin *origin, enum symbols_problem problem,
                        const char *why)
{
    origin->problem = problem;
    origin->why = intern_string(&symbols->strings, why);
}

/* Without a build ID, only the inode or the machine's name can show that a file is not the mapped one. */
static bool is_other_file(const struct image *image, const char *path)
{
    struct utsname machine;
    const char *host = recording_info(image->recording, INFO_HOSTNAME);
    if (!image->inode)
        return *host && uname(&machine) == 0 && strcmp(host, machine.nodename) != 0;

    struct err ignored;
    struct stat status;
    uint64_t generation = 0;
    int fd = file_open_regular(path, &ignored);
    /* Overlay file systems put a layer's number in the high bits, and not all file systems tell generations.
     */
    bool is_other = fd < 0 || fstat(fd, &status) < 0 || (uint32_t)status.st_ino != (uint32_t)image->inode ||
                    (image->inode_generation && ioctl(fd, FS_IOC_GETVERSION, &generation) == 0 &&
                     generation && generation != image->inode_generation);
    if (fd >= 0)
        close(fd);
    return is_other;
}

/* The file that the recording or an option names. This is the one whose faults the user is told. */
static void try_named(struct search *search, struct image *image, const char *path, bool is_vouched_for)
{
    struct err err;
    struct binary *binary = open_binary(search->symbols, path, &err);
    enum symbols_problem problem =
        errno == ENOENT || errno == ENOTDIR ? PROBLEM_NOT_FOUND : PROBLEM_UNREADABLE;
    if (binary) {
        if (search->id.size)
            problem = build_id_equal(&binary->build_id, &search->id) ? PROBLEM_NONE : PROBLEM_BUILD_ID;
        else
            problem = !is_vouched_for && is_other_file(image, path) ? PROBLEM_OTHER_FILE : PROBLEM_NONE;
        if (problem)
            err_set(&err, "%s: %s", path, problem_text(problem));
    }
    if (problem) {
        set_problem(search->symbols, image->symbols->origin, problem, err.text);
        return;
    }
    search->found = binary;
}

static struct binary *open_carried(struct symbols *symbols, const struct image *image)
{
    struct bytes bytes = {0};
    const uint8_t *piece;
    for (size_t size; (piece = image_carried(image, bytes.count, &size)) && size;)
        bytes_append(&bytes, piece, size);
    if (file_is_packed(bytes.at, bytes.count))
        bytes.count = 0;
    return keep_binary(symbols, binary_adopt(&bytes));
}

static void seek_mapped_file(struct search *search, struct image *image)
{
    const char *symfs = search->symbols->options.symfs;
    char *path = mem_format("%s%s%s", symfs ?: "", symfs && *image->name != '/' ? "/" : "", image->name);
    char *deleted = strstr(path, DELETED);
    if (deleted && !deleted[strlen(DELETED)] && (search->id.size || symfs))
        *deleted = 0;
    try_named(search, image, path, symfs);
    if (symfs)
        try_path(search, "%s%s", symfs, strrchr(path, '/'));
    free(path);
}

static void seek_vdso(struct search *search, struct image *image)
{
    set_problem(search->symbols, image->symbols->origin, PROBLEM_OTHER_KERNEL,
                "[vdso]: not in the recording, and this machine's is not known to be the same");
    struct bytes bytes = {0};
    size_t size;
    const uint8_t *own = kernel_vdso(&size);
    bytes_append(&bytes, own, size);
    struct binary *binary = keep_binary(search->symbols, binary_adopt(&bytes));
    consider(search, binary);
    /* A 32-bit process has another vDSO from the same kernel. */
    if (!search->id.size && image->start > UINT32_MAX && is_running_kernel(image->recording))
        search->found = binary;
    try_perf_cache(search, "/vdso");
}

static void seek_vmlinux(struct search *search, struct image *image)
{
    struct symbols *symbols = search->symbols;
    const char *release = recording_info(image->recording, INFO_KERNEL), *top = root(symbols);
    set_problem(symbols, image->symbols->origin, PROBLEM_NOT_FOUND,
                "[kernel.kallsyms]: no copy of the kernel's code; give one with --kcore or --vmlinux");
    if (symbols->options.vmlinux)
        try_named(search, image, symbols->options.vmlinux, true);
    try_path(search, "%s" DEBUG_FOLDER "/boot/vmlinux-%s", top, release);
    try_path(search, "%s" DEBUG_FOLDER "/lib/modules/%s/vmlinux", top, release);
    try_path(search, "%s/boot/vmlinux-%s", top, release);
    try_path(search, "%s/lib/modules/%s/build/vmlinux", top, release);
}

/* Address randomization moved the kernel by as much as it moved the anchor. */
static uint64_t kernel_shift(const struct image *image, const struct binary *file)
{
    if (image->kind == IMAGE_MODULE)
        return image->start;
    uint64_t linked = image->anchor ? binary_symbol_address(file, kernel_anchor_name(image)) : 0;
    const struct section *text = binary_section(file, ".head.text") ?: binary_section(file, ".text");
    if (!linked && image->anchor && text)
        linked = text->header.sh_addr;
    return linked ? image->anchor - linked : 0;
}

struct binary *image_file(struct symbols *symbols, struct image *image)
{
    if (image->kind != IMAGE_FILE && image->kind != IMAGE_VDSO && image->kind != IMAGE_KERNEL &&
        image->kind != IMAGE_MODULE)
        return NULL;
    struct origin *origin = image_origin(symbols, image);
    bool is_carried = image->is_whole_file || (image->kind == IMAGE_VDSO && image->pieces.count);
    if (origin->file ||
        (origin->file_sought && (!is_carried || origin->carried_pieces == image->pieces.count)))
        return origin->file;
    origin->file_sought |= !symbols->is_offline;
    origin->carried_pieces = image->pieces.count;

    struct search search = {symbols, image_build_id(image), has_code, NULL};
    if (is_carried)
        search.found = open_carried(symbols, image);
    if (!search.found && image->kind == IMAGE_VDSO)
        seek_vdso(&search, image);
    else if (!search.found && image->kind == IMAGE_KERNEL)
        seek_vmlinux(&search, image);
    else if (!search.found)
        seek_mapped_file(&search, image);
    try_perf_cache(&search, "/elf");
    try_perf_cache(&search, "");
    try_path(&search, "%s" DEBUG_FOLDER "/.build-id/%s", root(symbols), id_path(&search.id).text);
    try_debuginfod(&search, false);
    search.is_good = has_symbols;
    try_debug_stores(&search);
    try_debuginfod(&search, true);

    origin->file = search.found;
    if (origin->file && image_is_kernel(image))
        origin->shift = kernel_shift(image, origin->file);
    return origin->file;
}

/* A file without a build ID is tied to its debug file by the checksum in the link. */
static void try_link(struct search *search, const char *path, uint32_t checksum)
{
    struct err ignored;
    try_path(search, "%s", path);
    struct binary *binary =
        search->found || search->id.size ? NULL : open_binary(search->symbols, path, &ignored);
    if (binary && search->is_good(binary) && binary->size <= CHECKSUM_LIMIT &&
        crc32_z(0, binary->data, binary->size) == checksum)
        search->found = binary;
}

static void try_debug_link(struct search *search, const struct image *image, const struct binary *file)
{
    struct cursor link = binary_contents(file, binary_section(file, ".gnu_debuglink"));
    const char *name = cursor_string(&link), *slash = strrchr(image->name, '/'), *top = root(search->symbols);
    cursor_take(&link, -(strlen(name) + 1) % 4);
    uint32_t checksum = cursor_u32(&link);
    if (link.overrun || !slash)
        return;
    int length = (int)MIN(slash - image->name, PATH_MAX);
    char *paths[] = {mem_format("%s/%.*s/%s", top, length, image->name, name),
                     mem_format("%s/%.*s/.debug/%s", top, length, image->name, name),
                     mem_format("%s" DEBUG_FOLDER "/%.*s/%s", top, length, image->name, name)};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        try_link(search, paths[i], checksum);
        free(paths[i]);
    }
}

struct binary *image_debug_file(struct symbols *symbols, struct image *image)
{
    struct binary *file = image_file(symbols, image);
    if (!file)
        return NULL;
    struct origin *origin = image->symbols->origin;
    if (origin->debug || origin->debug_sought)
        return origin->debug;
    origin->debug_sought = !symbols->is_offline;

    struct search search = {symbols, file->build_id, has_symbols, binary_has_lines(file) ? file : NULL};
    try_debug_stores(&search);
    try_debug_link(&search, image, file);
    try_path(&search, "%s" DEBUG_FOLDER "%s.debug", root(symbols), image->name);
    try_path(&search, "%s" DEBUG_FOLDER "%s", root(symbols), image->name);
    try_perf_cache(&search, "/elf"); /* it may have been stripped since */
    if (search.found == file && !binary_has_lines(file))
        search.found = NULL;
    try_debuginfod(&search, true);
    return origin->debug = search.found;
}

struct binary *shared_debug_file(struct symbols *symbols, const char *name, const struct build_id *id)
{
    struct search search = {symbols, *id, is_anything, NULL};
    const char *folder = strstr(name, "/.dwz/");
    try_debug_stores(&search);
    try_path(&search, "%s%s", root(symbols), name);
    if (folder)
        try_path(&search, "%s" DEBUG_FOLDER "%s", root(symbols), folder);
    try_debuginfod(&search, true);
    return search.found;
}

bool image_to_address(const struct image *image, uint64_t offset, uint64_t *address)
{
    const struct origin *origin = image->symbols->origin;
    *address = offset - origin->shift;
    return image_is_kernel(image) || segments_address(&origin->file->segments, offset, address);
}

bool image_to_offset(const struct image *image, uint64_t address, uint64_t *offset)
{
    const struct origin *origin = image->symbols->origin;
    *offset = address + origin->shift;
    return image_is_kernel(image) || segments_offset(&origin->file->segments, address, offset);
}
