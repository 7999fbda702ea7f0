/* Parses a jitdump in two parts, and checks every record that is made from it. */
#include "fuzz.h"

#include "pt-jit-inject/jitdump.h"
#include "stream/schema.h"
#include "support/check.h"

static void check_record(void *context, const struct rec *rec)
{
    struct err err;
    (void)context;
    CHECK(rec_check(rec, &err));
}

static void define(void *context, const struct jitdump_event *event)
{
    struct code_writer *writer = context;
    struct code code = event->code;
    if (event->is_move)
        return;
    code.name = code_name(writer, code.name);
    code_define(writer, &code);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct writer nowhere = {.sink.failed = true};
    struct code_writer writer = {.writer = &nowhere, .observe = check_record};
    struct jitdump dump = {.visit = define, .context = &writer};
    size_t used = jitdump_parse(&dump, data, size / 2);
    if (size)
        used += jitdump_parse(&dump, data + used, size - used);
    CHECK_EQUAL(used, dump.position);
    jitdump_deinit(&dump);
    code_writer_deinit(&writer);
    VEC_FREE(nowhere.frame);
    return 0;
}
