/* --itrace: turns flow into samples. */
#pragma once

#include "stream/writer.h"

struct itrace;

/* `spec` has perf's letters and periods. NULL, with the cause, if it is wrong or names an unsupported one. */
struct itrace *itrace_create(const char *spec, struct err *err);
void itrace_destroy(struct itrace *itrace);

/* Z: the decoders ignore the trace's timestamps. */
bool itrace_is_timeless(const struct itrace *itrace);

/* Takes every record that the tool would have written, and writes it or the samples that stand for it. */
bool itrace_put(struct itrace *itrace, const struct rec *rec, struct writer *writer, struct err *err);
