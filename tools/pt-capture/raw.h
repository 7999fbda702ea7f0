/* -i TRACE --raw FORMAT: a recording made of bare trace bytes and the images that they ran. */
#pragma once

#include "stream/writer.h"

struct raw_image {
    char *path;
    uint64_t address;
    bool has_address;
};

struct raw_options {
    const char *format; /* NULL without --raw */
    enum aux_format aux_format;
    VEC(struct raw_image) images;
    VEC(struct rec_etm_unit) units;
    struct rec_pt_info pt;
    char *cpuid;
    uint64_t counter_rate; /* 0 if unknown */
    bool is_unformatted;
};
/* --raw and the options that go with it. Its input is a struct raw_options. */
extern const struct argp raw_argp;
void raw_options_deinit(struct raw_options *options);

/* Writes a whole recording, from header to end. */
bool raw_import(char *path, const struct raw_options *options, struct writer *writer, struct err *err);
