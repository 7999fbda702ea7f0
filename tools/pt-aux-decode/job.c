#include "job.h"

#include "base/out.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

enum {
    DUMP_BYTES = 16,
    DUMP_LINE_MAX = 512
};

const struct trace_format *trace_format(const struct rec_aux *aux, const struct setup *setup)
{
    switch (aux->format) {
    case AUX_INTEL_PT:
        return &intel_pt_format;
    case AUX_CORESIGHT:
        return coresight_format(aux, setup);
    case AUX_INTEL_BTS:
        return &intel_bts_format;
    case AUX_ARM_SPE:
        return &arm_spe_format;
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

bool job_next_run(const struct job *job, struct job_run *run)
{
    while (run->next < job->pieces.count) {
        run->first = run->last = run->next++;
        while (run->next < job->pieces.count && (job->pieces.at[run->next].aux.flags & AUX_CONTINUED))
            run->last = run->next++;
        run->start = job->pieces.at[run->first].start;
        run->end = job_piece_end(job, run->last);
        if (run->start < run->end)
            return true;
    }
    return false;
}

static int compare_records(const void *left, const void *right)
{
    const struct rec *a = *(const struct rec *const *)left, *b = *(const struct rec *const *)right;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a, b);
}

void job_sort_output(struct job *job)
{
    VEC(const struct rec *) records = {0};
    bool is_sorted = true;
    for (size_t at = 0; at < job->output.count; at += VEC_LAST(records)->size) {
        const struct rec *rec = (const struct rec *)(job->output.at + at);
        is_sorted &= !records.count || VEC_LAST(records)->time <= rec->time;
        VEC_PUSH(records, rec);
    }
    if (!is_sorted) {
        struct bytes sorted = {0};
        VEC_SORT(records, compare_records);
        VEC_EACH (rec, records)
            bytes_append(&sorted, *rec, (*rec)->size);
        VEC_FREE(job->output);
        job->output = sorted;
    }
    VEC_FREE(records);
}

PRINTF_LIKE(5, 0)
static void dump(struct job *job, uint64_t position, const uint8_t *bytes, size_t size, const char *format,
                 va_list arguments)
{
    char hex[DUMP_BYTES * 2 + 1] = "", text[DUMP_LINE_MAX / 2];
    hex_of_bytes(hex, bytes, MIN(size, DUMP_BYTES));
    vsnprintf(text, sizeof text, format, arguments);
    VEC_RESERVE(job->output, DUMP_LINE_MAX);
    job->output.count +=
        (size_t)snprintf((char *)job->output.at + job->output.count, DUMP_LINE_MAX,
                         "%u\t%08" PRIx64 "\t%-22s\t%s\n", job->pieces.at[0].aux.queue, position, hex, text);
}

void job_dump_line(struct job *job, size_t start, size_t size, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    dump(job, job->position + start, job->data.at + start, MIN(size, job->data.count - start), format,
         arguments);
    va_end(arguments);
}

void job_dump_bytes(struct job *job, uint64_t position, const uint8_t *bytes, size_t size, const char *format,
                    ...)
{
    va_list arguments;
    va_start(arguments, format);
    dump(job, position, bytes, size, format, arguments);
    va_end(arguments);
}
