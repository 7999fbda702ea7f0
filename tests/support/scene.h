/* A recording of one process, made record by record, with the symbols layer looking on. */
#pragma once

#include "symbols/stack.h"

enum {
    SCENE_PID = 7
};

struct scene {
    struct recordings recordings;
    struct recording *recording;
    struct symbols *symbols;
    struct bytes buffer; /* to build a record in */
    struct stack stack;
};

void scene_init(struct scene *scene, uint16_t machine, uint32_t stages);
void scene_deinit(struct scene *scene);
void scene_apply(struct scene *scene, const struct rec *rec);
/* Maps an image from offset 0; its key is `start`. */
struct image *scene_map(struct scene *scene, enum image_kind kind, const char *name, uint64_t start,
                        uint64_t size);
/* Gives JIT code an unwind table, as if it lay at `offset` of the image. */
void scene_unwind_table(struct scene *scene, const struct image *image, uint64_t offset, const void *table,
                        size_t size);

struct scene_registers {
    uint64_t fp, sp, ip;
};

/* A sample of x86-64 user code with a copy of its stack. It is valid until the next record is built. */
struct rec_sample *scene_sample(struct scene *scene, struct scene_registers registers, const void *copy,
                                size_t size);
