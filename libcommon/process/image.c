/* Images: their names, the bytes that travelled with them, and their mappings. */
#include "state.h"

#include <stdio.h>

struct image *recording_image(struct recording *recording, uint64_t key)
{
    union table_value *value = table_put(&recording->state->images, key, 0);
    if (!value->pointer) {
        struct image *image = ARENA_NEW(&recording->state->arena, struct image);
        *image = (struct image){.key = key,
                                .index = (uint32_t)recording->images.count,
                                .name = "",
                                .short_name = "[unknown]",
                                .recording = recording};
        VEC_PUSH(recording->images, image);
        value->pointer = image;
    }
    return value->pointer;
}

/* "/lib/modules/6.1/kernel/snd-pcm.ko.xz" is "[snd_pcm]", as the kernel spells it. */
static const char *module_name(struct interner *names, const char *file)
{
    const char *extension = strstr(file, ".ko");
    if (!extension)
        return file;
    char *name = mem_format("[%.*s]", (int)(extension - file), file);
    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    const char *kept = intern_string(names, name);
    free(name);
    return kept;
}

/* perf's name. Equal addresses in two processes are not the same generated code. */
static const char *generated_code_name(struct interner *names, int32_t pid)
{
    char name[32];
    snprintf(name, sizeof name, "[JIT] tid %d", pid);
    return intern_string(names, name);
}

static const char *short_name(struct interner *names, const struct image *image, const struct rec_map *map)
{
    const char *slash = strrchr(image->name, '/');
    const char *file = slash && slash[1] && image->name[0] != '[' ? slash + 1 : image->name;
    if (image->kind == IMAGE_KERNEL)
        return "[kernel.kallsyms]";
    if (image->kind == IMAGE_MODULE)
        return module_name(names, file);
    if (image->kind == IMAGE_ANON && !(map->flags & MAP_IS_DATA))
        return generated_code_name(names, map->head.pid);
    if (!*file || strcmp(image->name, "//anon") == 0)
        return "[anon]";
    return file;
}

static struct image *describe_image(struct recording *recording, const struct rec_map *map)
{
    struct image *image = recording_image(recording, map->image);
    if (*image->name)
        return image;
    image->kind = map->kind;
    image->name = intern_string(&recording->state->names, REC_STRING(map, name));
    image->short_name = short_name(&recording->state->names, image, map);
    memcpy(image->build_id, map->build_id, map->build_id_size);
    image->build_id_size = map->build_id_size;
    image->anchor = map->anchor;
    image->inode = map->inode;
    image->inode_generation = map->inode_generation;
    image->start = map->start;
    image->size = map->size;
    return image;
}

void images_map(struct recording *recording, const struct rec_map *map)
{
    uint64_t end = map->start + MIN(map->size, UINT64_MAX - map->start);
    if (end == map->start)
        return;
    struct mapping *mapping = ARENA_NEW(&recording->state->arena, struct mapping);
    *mapping = (struct mapping){.start = map->start,
                                .end = end,
                                .bias = map->start - map->offset,
                                .time = map->head.time,
                                .image = map->flags & MAP_IS_REMOVAL ? NULL : describe_image(recording, map),
                                .flags = map->flags};
    space_add(recording_space(recording, map->head.pid, map->head.time), &recording->state->arena, mapping);
}

const uint8_t *image_carried(const struct image *image, uint64_t offset, size_t *size)
{
    size_t count = COUNT_UP_TO(image->pieces, offset);
    const struct code_piece *piece = count ? &image->pieces.at[count - 1] : NULL;
    if (!piece || offset - piece->offset >= piece->size)
        return NULL;
    *size = piece->size - (offset - piece->offset);
    return piece->bytes + (offset - piece->offset);
}

void images_code(struct recording *recording, const struct rec_code *code)
{
    struct image *image = recording_image(recording, code->image);
    image->is_whole_file |= (code->flags & CODE_WHOLE_FILE) != 0;
    size_t present = 0;
    if (!code->bytes.size || (image_carried(image, code->offset, &present) && present >= code->bytes.size))
        return;
    const uint8_t *bytes =
        arena_copy(&recording->state->arena, REC_ARRAY(uint8_t, code, bytes), code->bytes.size);
    INSERT_IN_ORDER(image->pieces, code->offset, (struct code_piece){code->offset, bytes, code->bytes.size});
}

bool recording_is_kernel(struct recording *recording, uint64_t address)
{
    if (address >> 63)
        return true;
    /* A 32-bit kernel's share of the addresses is a build option. perf's oldest kernel mappings start at 0.
     */
    if (recording->header.word_size != 4 || address >> 31 == 0)
        return false;
    return space_find(recording_space(recording, ID_NONE, 0), address, UINT64_MAX) != NULL;
}

const struct mapping *recording_find(struct recording *recording, int32_t pid, enum cpu_mode mode,
                                     uint64_t address, uint64_t time)
{
    if (mode == MODE_KERNEL || (mode == MODE_UNKNOWN && recording_is_kernel(recording, address)))
        return space_find(recording_space(recording, ID_NONE, 0), address, time);
    if ((mode != MODE_USER && mode != MODE_UNKNOWN) || pid == ID_NONE)
        return NULL;
    return space_find(recording_space(recording, pid, time), address, time);
}
