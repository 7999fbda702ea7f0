#include "job.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

enum {
    DUMP_BYTES = 16,
    DUMP_LINE_MAX = 512
};

const struct trace_format *trace_format(enum aux_format format)
{
    switch (format) {
    case AUX_INTEL_PT:
        return &intel_pt_format;
    default:
        return NULL;
    }
}

void job_deinit(struct job *job)
{
    VEC_FREE(job->data);
    VEC_FREE(job->pieces);
    VEC_FREE(job->output);
}

void job_dump_line(struct job *job, size_t start, size_t size, const char *format, ...)
{
    char bytes[DUMP_BYTES * 2 + 1] = "", text[DUMP_LINE_MAX / 2];
    for (size_t i = 0; i < MIN(size, DUMP_BYTES) && start + i < job->data.count; i++) {
        bytes[2 * i] = "0123456789abcdef"[job->data.at[start + i] >> 4];
        bytes[2 * i + 1] = "0123456789abcdef"[job->data.at[start + i] & 15];
    }
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    VEC_RESERVE(job->output, DUMP_LINE_MAX);
    job->output.count += (size_t)snprintf((char *)job->output.at + job->output.count, DUMP_LINE_MAX,
                                          "%u\t%08" PRIx64 "\t%-22s\t%s\n", job->pieces.at[0].aux.queue,
                                          job->position + start, bytes, text);
}
