#include "support/scene.h"

/* perf's bits for x86's BP, SP and IP. */
#define REGISTER_MASK UINT64_C(0x1c0)

void scene_init(struct scene *scene, uint16_t machine, uint32_t stages)
{
    *scene = (struct scene){.symbols = symbols_create(&(struct symbols_options){.symfs = "/nowhere"})};
    struct rec_header header = {.head = rec_head(REC_HEADER, 0, 0),
                                .shard = 1,
                                .shards = 1,
                                .stages = stages,
                                .machine = machine,
                                .word_size = 8};
    scene_apply(scene, REC_APPEND_FIXED(&scene->buffer, header));
}

void scene_deinit(struct scene *scene)
{
    symbols_destroy(scene->symbols);
    recordings_deinit(&scene->recordings);
    VEC_FREE(scene->buffer);
    VEC_FREE(scene->stack.frames);
}

void scene_apply(struct scene *scene, const struct rec *rec)
{
    scene->recording = recordings_apply(&scene->recordings, rec);
    symbols_apply(scene->symbols, scene->recording, rec);
    scene->buffer.count = 0;
}

struct image *scene_map(struct scene *scene, enum image_kind kind, const char *name, uint64_t start,
                        uint64_t size)
{
    struct rec_map map = {
        .head = rec_head(REC_MAP, 0, 0), .start = start, .size = size, .image = start, .kind = (uint8_t)kind};
    map.head.pid = map.head.tid = SCENE_PID;
    scene_apply(scene, REC_APPEND(&scene->buffer, map, rec_string_part(&map.name, name)));
    return recording_image(scene->recording, start);
}

void scene_unwind_table(struct scene *scene, const struct image *image, uint64_t offset, const void *table,
                        size_t size)
{
    struct rec_unwind unwind = {.head = rec_head(REC_UNWIND, 0, 0), .image = image->key, .offset = offset};
    scene_apply(scene, REC_APPEND(&scene->buffer, unwind, {&unwind.eh_frame, table, size}));
}

struct rec_sample *scene_sample(struct scene *scene, struct scene_registers registers, const void *copy,
                                size_t size)
{
    const uint64_t words[] = {REGISTER_MASK, registers.fp, registers.sp, registers.ip};
    struct rec_sample sample = {.head = rec_head(REC_SAMPLE, 0, 1), .mode = MODE_USER, .ip = registers.ip};
    sample.head.pid = sample.head.tid = SCENE_PID;
    scene->buffer.count = 0;
    return (struct rec_sample *)REC_APPEND(&scene->buffer, sample, {&sample.regs, words, sizeof words},
                                           {&sample.stack, copy, size});
}
