/*
 * What the symbols layer parses itself. A stream goes through pt-symbolize, and all that it carries is then
 * listed. An ELF file has its functions listed and unwound. Anything else is read as a kallsyms list, and as
 * the unwind table of JIT code.
 */
#include "fuzz.h"
#include "pt-symbolize/symbolize.h"
#include "stream/schema.h"
#include "stream/writer.h"
#include "support/check.h"
#include "support/scene.h"
#include "symbols/kernel.h"

#include <elf.h>

enum {
    CODE = 0x10000,
    CODE_SIZE = 0x10000,
    JIT_SIZE = 0x40,
    SP = 0x70000,
    COPY_WORDS = 16,
    VISIT_LIMIT = 64,
};

struct visit {
    struct scene *scene;
    struct image *image;
    uint32_t count;
};

static void unwind_from(struct scene *scene, uint64_t offset)
{
    uint64_t copy[COPY_WORDS];
    for (uint64_t i = 0; i < COPY_WORDS; i++)
        copy[i] = i % 4 == 2 ? SP + 8 * (i + 4) : CODE + offset + i;
    const struct scene_registers registers = {SP + 16, SP, CODE + offset};
    symbols_stack(scene->symbols, scene->recording, scene_sample(scene, registers, copy, sizeof copy),
                  &scene->stack);
    CHECK(scene->stack.frames.count <= STACK_MAX_FRAMES && scene->stack.frames.at->address == registers.ip);
}

static void visit_function(void *context, const struct symbol *symbol)
{
    struct visit *visit = context;
    CHECK(strlen(symbol->name));
    if (visit->count++ >= VISIT_LIMIT)
        return;
    const struct source_line *lines;
    if (visit->image->is_whole_file) {
        unwind_from(visit->scene, symbol->offset + symbol->size / 2);
        return;
    }
    size_t count = symbols_lines(visit->scene->symbols, visit->image, symbol->offset, true, &lines);
    for (size_t i = 0; i < count; i++)
        CHECK(lines[i].file && (!lines[i].inlined || strlen(lines[i].inlined)));
}

static void symbolize_stream(struct input *input)
{
    struct writer writer;
    struct err err;
    CHECK(writer_init(&writer, &(struct writer_options){.path = "/dev/null"}, &err));
    symbolize_all(input, &(struct symbols_options){.symfs = "/nowhere"}, SYMBOLS_WITH_LINES, &writer, &err);
    writer_abandon(&writer);
    input_close(input);
}

static void list_stream(struct scene *scene, struct input *input)
{
    for (const struct rec *rec; (rec = input_next(input));)
        scene_apply(scene, rec);
    for (size_t i = 0; i < scene->recording->images.count; i++) {
        struct visit visit = {scene, scene->recording->images.at[i], 0};
        symbols_each_function(scene->symbols, visit.image, visit_function, &visit);
    }
    input_close(input);
}

static void read_file(struct scene *scene, const uint8_t *data, size_t size)
{
    struct visit visit = {scene, scene_map(scene, IMAGE_FILE, "/file", CODE, CODE_SIZE), 0};
    struct rec_code code = {
        .head = rec_head(REC_CODE, 0, 0), .image = visit.image->key, .flags = CODE_WHOLE_FILE};
    scene_apply(scene, REC_APPEND(&scene->buffer, code, {&code.bytes, data, size}));
    symbols_each_function(scene->symbols, visit.image, visit_function, &visit);
}

static void read_unwind_table(struct scene *scene, const uint8_t *data, size_t size)
{
    scene_unwind_table(scene, scene_map(scene, IMAGE_JIT, "jit", CODE, JIT_SIZE), JIT_SIZE, data, size);
    for (uint64_t offset = 0; offset < JIT_SIZE; offset += 7)
        unwind_from(scene, offset);
}

static void read_kallsyms(const uint8_t *data, size_t size)
{
    struct err err;
    struct kallsyms *list = kallsyms_parse((const char *)data, size, &err);
    if (!list)
        return;
    struct bytes record = {0};
    kallsyms_append(list, kallsyms_address(list, "_text"), UINT64_MAX, 0, 1, &record);
    CHECK(!record.count || rec_check((const struct rec *)record.at, &err));
    VEC_FREE(record);
    kallsyms_destroy(list);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct scene scene;
    scene_init(&scene, EM_X86_64, 0);
    struct err err;
    struct input *input;
    if (size >= SELFMAG && memcmp(data, ELFMAG, SELFMAG) == 0) {
        read_file(&scene, data, size);
    } else if ((input = input_open_memory(data, size, &err))) {
        symbolize_stream(input);
        list_stream(&scene, input_open_memory(data, size, &err));
    } else {
        read_kallsyms(data, size);
        read_unwind_table(&scene, data, size);
    }
    scene_deinit(&scene);
    return 0;
}
