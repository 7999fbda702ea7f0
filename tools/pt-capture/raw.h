/* -i TRACE --raw FORMAT: a recording made of bare trace bytes and the images that they ran. */
#pragma once

#include "stream/writer.h"

struct raw_options {
    const char *format; /* NULL without --raw */
};
/* --raw and the options that go with it. Its input is a struct raw_options. */
extern const struct argp raw_argp;
void raw_options_deinit(struct raw_options *options);

/* Writes a whole recording, from header to end. */
bool raw_import(const char *path, const struct raw_options *options, struct writer *writer, struct err *err);
