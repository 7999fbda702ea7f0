/* Parses a perf map and places its code. */
#include "fuzz.h"

#include "pt-jit-inject/perfmap.h"
#include "pt-jit-inject/timeless.h"

static void add(void *code, uint64_t address, uint64_t size, const char *name)
{
    timeless_add(code, address, size, 1, name);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes text = {0};
    bytes_append(&text, data, size);
    VEC_PUSH(text, 0);
    struct writer nowhere = {.sink.failed = true};
    struct code_writer writer = {.writer = &nowhere};
    struct timeless code = {0};
    perf_map_parse((char *)text.at, size, &(struct perf_map_visitor){add, &code});
    timeless_place(&code, &writer, 1, 0);
    timeless_deinit(&code);
    code_writer_deinit(&writer);
    VEC_FREE(nowhere.frame);
    VEC_FREE(text);
    return 0;
}
