/* Copies a stream without the emulator's copies of generated code, which real trace hardware cannot make. */
#include "perfdata/input.h"
#include "support/check.h"

int main(void)
{
    struct err err;
    struct writer writer;
    struct input *input = input_open(NULL, 0, NULL, &err);
    CHECK(input && writer_init(&writer, &(struct writer_options){0}, &err));
    for (const struct rec *rec; (rec = input_next(input));)
        if (rec->type != REC_MAP || REC_AS(map, rec)->kind != IMAGE_MEMORY)
            writer_put(&writer, rec);
    CHECK(writer_finish(&writer, &err));
    return (int)input_close(input);
}
