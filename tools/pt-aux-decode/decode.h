/* The filter: takes every record of the input, and writes it or what its trace decodes to. */
#pragma once

#include "perfdata/input.h"
#include "schedule.h"

struct decode_options {
    struct symbols_options symbols;
    struct selection selection;
    struct shard shard;
    uint32_t thread_count;
};

/* Stops early, with the cause, only if it cannot go on. The streams that it began are closed either way. */
bool decode_all(const struct decode_options *options, struct input *input, struct output *output,
                struct err *err);
