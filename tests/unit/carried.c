/* Names and lines that arrive in random order and pieces, between lookups, against a plain array. */
#include "support/check.h"
#include "support/scene.h"

enum {
    SLOTS = 3000,
    SLOT_SIZE = 16,
};

struct model {
    struct scene scene;
    struct image *image;
    uint64_t base, seed;
    uint32_t sizes[SLOTS]; /* 0 until it is carried */
};

static void carry(struct model *model, uint32_t count)
{
    VEC(struct symbol_entry) names = {0};
    VEC(struct line_entry) lines = {0};
    struct bytes strings = {0};
    bytes_append(&strings, "", 1);
    while (count--) {
        uint32_t slot = random_below(&model->seed, SLOTS), name = (uint32_t)strings.count;
        if (model->sizes[slot])
            continue;
        uint32_t size = model->sizes[slot] = 1 + random_below(&model->seed, SLOT_SIZE);
        uint64_t offset = model->base + slot * SLOT_SIZE;
        char text[16];
        bytes_append(&strings, text, (size_t)snprintf(text, sizeof text, "%" PRIu32, slot) + 1);
        VEC_PUSH(names, (struct symbol_entry){offset, size, name});
        for (uint32_t depth = slot % 3 + 1; depth--;)
            VEC_PUSH(lines, (struct line_entry){offset, size, slot + depth, name, depth ? name : 0});
    }
    struct scene *scene = &model->scene;
    struct rec_symbols symbols = {.head = rec_head(REC_SYMBOLS, 0, 0), .image = model->image->key};
    scene_apply(scene, REC_APPEND(&scene->buffer, symbols,
                                  {&symbols.entries, names.at, names.count * sizeof *names.at},
                                  {&symbols.strings, strings.at, strings.count}));
    struct rec_lines rec = {
        .head = rec_head(REC_LINES, 0, 0), .image = model->image->key, .flags = LINES_WITH_INLINES};
    scene_apply(scene,
                REC_APPEND(&scene->buffer, rec, {&rec.entries, lines.at, lines.count * sizeof *lines.at},
                           {&rec.strings, strings.at, strings.count}));
    VEC_FREE(names);
    VEC_FREE(lines);
    VEC_FREE(strings);
}

static void look_up(struct model *model)
{
    uint32_t slot = random_below(&model->seed, SLOTS), into = random_below(&model->seed, SLOT_SIZE);
    uint64_t offset = model->base + slot * SLOT_SIZE + into;
    struct symbols *symbols = model->scene.symbols;
    const struct symbol *symbol = symbols_find(symbols, model->image, offset);
    const struct source_line *lines;
    size_t count = symbols_lines(symbols, model->image, offset, true, &lines);
    if (into >= model->sizes[slot]) {
        CHECK(!symbol && !count);
        return;
    }
    CHECK(symbol && symbol == symbols_find(symbols, model->image, offset - into));
    CHECK_EQUAL(strtoul(symbol->name, NULL, 10), slot);
    CHECK_EQUAL(count, slot % 3 + 1);
    CHECK(lines[count - 1].line == slot && !lines[count - 1].inlined);
    CHECK_EQUAL(symbols_lines(symbols, model->image, offset, false, &lines), 1);
    CHECK(lines->line == slot + slot % 3 && !lines->inlined);
}

int main(void)
{
    for (uint64_t seed = 0; seed < 20; seed++) {
        struct model model = {.seed = seed};
        model.base = random_next(&model.seed) >> 1;
        scene_init(&model.scene, 0, 0);
        model.image = scene_map(&model.scene, IMAGE_JIT, "jit", 0x1000, 0x1000);
        for (uint32_t round = 0; round < 1000; round++) {
            carry(&model, random_below(&model.seed, random_below(&model.seed, 100) ? 4 : 600));
            for (uint32_t i = random_below(&model.seed, 20); i; i--)
                look_up(&model);
        }
        scene_deinit(&model.scene);
    }
    return 0;
}
