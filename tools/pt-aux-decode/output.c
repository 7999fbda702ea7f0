#include "output.h"

void output_pass(struct output *output, const struct rec *rec)
{
    if (output->is_text)
        return;
    /* After a failure the end must still get through, to say so. */
    if (output->itrace && !output->failed)
        output->failed = !itrace_put(output->itrace, rec, &output->writer, &output->err);
    else
        writer_put(&output->writer, rec);
}

void output_put_all(struct output *output, const uint8_t *records, size_t size)
{
    if (output->is_text) {
        sink_write(&output->writer.sink, size ? records : (const uint8_t *)"", size);
    } else if (!output->itrace) {
        writer_put_all(&output->writer, records, size);
    } else {
        for (size_t at = 0; at < size && !output->failed; at += ((const struct rec *)(records + at))->size)
            output_pass(output, (const struct rec *)(records + at));
    }
}
