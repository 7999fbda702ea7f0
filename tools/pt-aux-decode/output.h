/* Where decoded records go: into the stream, through --itrace if it was given; or packets as text. */
#pragma once

#include "itrace.h"

struct output {
    struct writer writer; /* a dump uses only its sink */
    struct itrace *itrace;
    bool is_text;
    bool failed;
    struct err err;
};

/* Whole records, none of them borrowed; or text. */
void output_put_all(struct output *output, const uint8_t *records, size_t size);
/* A record of the input, which a dump leaves out. */
void output_pass(struct output *output, const struct rec *rec);

static inline bool output_failed(const struct output *output)
{
    return output->failed || output->writer.sink.failed;
}
