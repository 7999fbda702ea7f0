/* One process holds every image. It has a thread for each trace unit, so that their call stacks stay apart.
 */
#include "raw.h"

#include "base/hash.h"
#include "base/parse.h"
#include "carry.h"
#include "perfdata/input.h"

#include <fcntl.h>
#include <gelf.h>
#include <unistd.h>

enum {
    RAW_PID = 1,
    TRACE_TIME = 1, /* just after the mappings */
    PIECE_SIZE = 1024 * 1024,
    RATE_SHIFT_MAX = 40,
};

/* An image that has been checked, and not yet written. */
struct loaded {
    char *path;
    int fd;
    VEC(struct rec_map) maps;
};

static struct rec process_head(enum rec_type type, uint64_t time)
{
    struct rec head = rec_head(type, 0, time);
    head.pid = head.tid = RAW_PID;
    return head;
}

static bool load_elf(struct loaded *loaded, struct rec_map map, uint64_t bias, struct err *err)
{
    map.kind = IMAGE_FILE;
    map.image = image_key(loaded->path, map.build_id, map.build_id_size, 0);
    Elf *elf = elf_begin(loaded->fd, ELF_C_READ_MMAP, NULL);
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        map.start = bias + segment.p_vaddr;
        map.size = MIN(segment.p_filesz, UINT64_MAX - map.start);
        map.offset = segment.p_offset;
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) && map.size)
            VEC_PUSH(loaded->maps, map);
    }
    elf_end(elf);
    return loaded->maps.count || err_set(err, "cannot use %s: it has no executable segment", loaded->path);
}

static bool load_dump(struct loaded *loaded, struct rec_map map, const struct raw_image *image,
                      struct err *err)
{
    struct mapped_file file;
    if (!image->has_address)
        return err_set(err, "cannot use %s: it is no ELF file, so give its address, as in %s@0x80000",
                       image->path, image->path);
    if (!file_map(loaded->fd, &file, err))
        return err_prefix(err, "%s", image->path);
    bool fits = file.size && file.size <= CARRY_LIMIT && file.size - 1 <= UINT64_MAX - image->address;
    map.kind = IMAGE_MEMORY;
    map.start = map.offset = image->address;
    map.size = MIN(file.size, UINT64_MAX - map.start);
    map.image = fits ? hash_bytes(file.data, file.size, image->address) | 1 : 0;
    file_unmap(&file);
    VEC_PUSH(loaded->maps, map);
    return fits ||
           err_set(err, "cannot use %s: a memory dump has from 1 byte to 1 GiB, within the address space",
                   image->path);
}

static bool load(struct loaded *loaded, const struct raw_image *image, struct err *err)
{
    if ((loaded->fd = file_open_regular(image->path, err)) < 0)
        return false;
    if (!(loaded->path = realpath(image->path, NULL)))
        return err_set(err, "cannot find %s: %m", image->path);
    struct rec_map map = {.head = process_head(REC_MAP, 0)};
    return read_build_id(loaded->fd, &map) ? load_elf(loaded, map, image->address, err)
                                           : load_dump(loaded, map, image, err);
}

static bool write_image(struct writer *writer, struct loaded *loaded, struct err *err)
{
    VEC_EACH (map, loaded->maps) {
        REC_APPEND(writer_buffer(writer), *map, rec_string_part(&map->name, loaded->path));
        if (map->kind == IMAGE_MEMORY &&
            !carry_range(writer_outlet(writer), map->image, map->offset, loaded->fd, 0, map->size, 0, err))
            return false;
    }
    return true;
}

static void write_rate(struct writer *writer, uint64_t rate)
{
    struct rec_tsc tsc = {.head = rec_head(REC_TSC, 0, 0), .shift = RATE_SHIFT_MAX};
    while (((__uint128_t)NS_PER_SECOND << tsc.shift) / rate > UINT32_MAX)
        tsc.shift--;
    tsc.mult = (uint32_t)(((__uint128_t)NS_PER_SECOND << tsc.shift) / rate);
    REC_APPEND_FIXED(writer_buffer(writer), tsc);
}

static void write_unit(struct writer *writer, struct rec_etm_unit unit)
{
    struct rec_switch start = {.head = process_head(REC_SWITCH, 0),
                               .other_pid = ID_NONE,
                               .other_tid = ID_NONE,
                               .flags = SWITCH_TRACE_START};
    start.head.cpu = unit.head.cpu;
    start.head.tid += unit.head.cpu;
    REC_APPEND_FIXED(writer_buffer(writer), unit);
    REC_APPEND_FIXED(writer_buffer(writer), start);
}

/* A unit without an ID stands for every source in the frames, and each is the CPU of that number. */
static void write_units(struct writer *writer, const struct raw_options *options)
{
    VEC_EACH (given, options->units) {
        struct rec_etm_unit unit = *given;
        unit.flags = options->counter_rate ? ETM_TIME_IS_KERNEL : 0;
        if (unit.trace_id || options->is_unformatted)
            write_unit(writer, unit);
        else
            while ((unit.head.cpu = ++unit.trace_id) < TRACE_ID_LIMIT)
                write_unit(writer, unit);
    }
}

static void write_description(struct writer *writer, const struct raw_options *options, const char *name)
{
    bool is_intel = options->aux_format == AUX_INTEL_PT || options->aux_format == AUX_INTEL_BTS;
    bool is_arm32 = options->units.count && options->units.at[0].protocol < ETM_V4;
    struct rec_header header = header_create(0);
    header.machine = is_intel ? EM_X86_64 : is_arm32 ? EM_ARM : EM_AARCH64;
    header.word_size = is_arm32 ? 4 : 8;
    header.clock = STREAM_CLOCK_OTHER;
    REC_APPEND_FIXED(writer_buffer(writer), header);

    struct rec_event event = {.head = rec_head(REC_EVENT, 0, 0), .kind = EVENT_TRACE};
    REC_APPEND(writer_buffer(writer), event, rec_string_part(&event.name, options->format));
    struct rec_info info = {.head = rec_head(REC_INFO, 0, 0)};
    if (options->cpuid)
        REC_APPEND(writer_buffer(writer), info, rec_string_part(&info.key, INFO_CPUID),
                   rec_string_part(&info.value, options->cpuid));
    if (options->counter_rate)
        write_rate(writer, options->counter_rate);
    struct rec_pt_info pt = options->pt;
    pt.head = rec_head(REC_PT_INFO, 0, 0);
    pt.flags |=
        PT_ONE_ADDRESS_SPACE | PT_TRACES_USER | PT_TRACES_KERNEL | (options->counter_rate ? PT_HAS_TSC : 0);
    if (options->aux_format == AUX_INTEL_PT)
        REC_APPEND_FIXED(writer_buffer(writer), pt);
    struct rec_comm comm = {.head = process_head(REC_COMM, 0)};
    REC_APPEND(writer_buffer(writer), comm, rec_string_part(&comm.name, basename(name)));
    write_units(writer, options);
}

/* Fills `piece` unless the input ends, so that the stream is the same from a file and from a pipe. */
static bool read_piece(int fd, const char *name, struct bytes *piece, struct err *err)
{
    piece->count = 0;
    VEC_RESERVE(*piece, PIECE_SIZE);
    ssize_t size = 0;
    while (piece->count < PIECE_SIZE &&
           (size = file_read_some(fd, piece->at + piece->count, PIECE_SIZE - piece->count)) > 0)
        piece->count += (size_t)size;
    return size >= 0 || err_set(err, "cannot read %s: %m", name);
}

/* `piece` holds the first bytes. */
static bool write_trace(struct writer *writer, const struct raw_options *options, int fd, const char *name,
                        struct bytes *piece, struct err *err)
{
    struct rec_aux aux = {.head = process_head(REC_AUX, TRACE_TIME),
                          .format = (uint8_t)options->aux_format,
                          .flags = options->is_unformatted ? AUX_UNFORMATTED : 0};
    aux.head.flags |= REC_TIME_ESTIMATED;
    while (piece->count && !writer->sink.failed) {
        REC_APPEND(writer_buffer(writer), aux, {&aux.data, piece->at, piece->count});
        aux.offset += piece->count;
        aux.flags |= AUX_CONTINUED;
        if (!read_piece(fd, name, piece, err))
            return false;
    }
    struct rec_end end = {.head = rec_head(REC_END, 0, TRACE_TIME)};
    REC_APPEND_FIXED(writer_buffer(writer), end);
    return true;
}

/* Every input is tried before anything is written, so that a mistake leaves an old output alone. */
static bool import(int fd, const char *name, const struct raw_options *options, struct writer *writer,
                   struct err *err)
{
    struct loaded *images = NEW_ARRAY(struct loaded, options->images.count + 1);
    struct bytes piece = {0};
    size_t count = 0;
    bool good = true;
    for (; good && count < options->images.count; count++)
        good = load(&images[count], &options->images.at[count], err);
    good = good && read_piece(fd, name, &piece, err) &&
           (piece.count || err_set(err, "cannot use %s: it is empty", name));
    if (good)
        write_description(writer, options, name);
    for (size_t i = 0; i < count; i++) {
        good = good && write_image(writer, &images[i], err);
        if (images[i].fd >= 0)
            close(images[i].fd);
        free(images[i].path);
        VEC_FREE(images[i].maps);
    }
    good = good && write_trace(writer, options, fd, name, &piece, err);
    VEC_FREE(piece);
    free(images);
    return good;
}

bool raw_import(char *path, const struct raw_options *options, struct writer *writer, struct err *err)
{
    if (!input_check_paths(&path, 1, writer->sink.path, err))
        return false;
    VEC_EACH (image, options->images)
        if (!input_check_paths(&image->path, 1, writer->sink.path, err))
            return false;
    if (strcmp(path, "-") == 0)
        return import(STDIN_FILENO, "standard input", options, writer, err);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return err_set(err, "cannot open %s: %m", path);
    bool good = import(fd, path, options, writer, err);
    close(fd);
    return good;
}
