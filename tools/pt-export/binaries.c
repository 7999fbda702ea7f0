#include "binaries.h"

uint32_t binaries_number(struct binaries *binaries, struct image *image)
{
    if (!image)
        return 0;
    union table_value *value = table_put(&binaries->numbers, image->key, 0);
    if (!value->number) {
        const struct selection by_dso = {.dsos = binaries->selection->dsos};
        bool is_wanted = by_dso.dsos.count ? selection_accepts_code(&by_dso, image, "")
                                           : image->kind == IMAGE_FILE && binaries->is_default(image);
        if (is_wanted)
            VEC_PUSH(binaries->all, image);
        value->number = 1 + (is_wanted ? binaries->all.count : 0);
    }
    return (uint32_t)(value->number - 1);
}

void binaries_deinit(struct binaries *binaries)
{
    VEC_FREE(binaries->all);
    table_deinit(&binaries->numbers);
}

bool is_program_name(const char *name)
{
    const char *suffix = strstr(name, ".so");
    return *name != '[' && (!suffix || !strchr(". ", suffix[strlen(".so")]));
}
