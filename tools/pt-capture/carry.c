#include "carry.h"

#include "stream/writer.h"

#include <elfutils/libdwelf.h>
#include <sys/stat.h>

#define PIECE_SIZE MIB

static struct bytes *buffer_of_writer(void *writer)
{
    return writer_buffer(writer);
}

struct record_outlet writer_outlet(struct writer *writer)
{
    return (struct record_outlet){buffer_of_writer, writer};
}

static bool take_build_id(Elf *elf, struct rec_map *map)
{
    bool is_elf = elf_kind(elf) == ELF_K_ELF;
    if (is_elf) {
        const void *id = NULL;
        ssize_t size = dwelf_elf_gnu_build_id(elf, &id);
        memset(map->build_id, 0, sizeof map->build_id);
        map->build_id_size = (uint8_t)(size > 0 ? MIN(size, BUILD_ID_MAX) : 0);
        if (size > 0)
            memcpy(map->build_id, id, map->build_id_size);
    }
    elf_end(elf);
    return is_elf;
}

bool read_build_id(int fd, struct rec_map *map)
{
    /* Read, not mapped: the file may shrink meanwhile. */
    elf_version(EV_CURRENT);
    return take_build_id(elf_begin(fd, ELF_C_READ, NULL), map);
}

bool memory_build_id(const uint8_t *image, size_t size, struct rec_map *map)
{
    elf_version(EV_CURRENT);
    char *copy = memcpy(NEW_ARRAY(char, size), image, size); /* libelf may write to it */
    bool is_elf = take_build_id(elf_memory(copy, size), map);
    free(copy);
    return is_elf;
}

bool carry_range(struct record_outlet outlet, uint64_t image, uint64_t offset, int fd, uint64_t position,
                 uint64_t size, uint32_t code_flags, struct err *err)
{
    uint8_t *piece = mem_resize(NULL, PIECE_SIZE, 1);
    bool good = true;
    for (uint64_t done = 0; good && done < size; done += PIECE_SIZE) {
        size_t count = MIN(size - done, PIECE_SIZE);
        struct rec_code code = {
            .head = rec_head(REC_CODE, 0, 0), .image = image, .offset = offset + done, .flags = code_flags};
        good = file_read_at(fd, piece, count, position + done) || err_set(err, "%m");
        if (good)
            REC_APPEND(outlet.buffer(outlet.context), code, {&code.bytes, piece, count});
    }
    free(piece);
    return good;
}

bool carry_file(struct record_outlet outlet, uint64_t image, int fd, struct err *err)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return err_set(err, "%m");
    if ((uint64_t)status.st_size > CARRY_LIMIT)
        return err_set(err, "larger than the limit of %zu MB", CARRY_LIMIT / MIB);
    return carry_range(outlet, image, 0, fd, 0, (uint64_t)status.st_size, CODE_WHOLE_FILE, err);
}
