/*
 * A file that vanishes during a capture is carried only then, after samples that need it. A reader of the
 * pipe has opened it by that time, but a reader of a saved stream cannot, so there the code is moved to the
 * front.
 */
#pragma once

#include "stream/writer.h"

/* How many bytes will be in the output ahead of the stream; -1 if it is no regular file. */
off_t output_start(const struct sink *sink);
/* Rewrites the finished recording, which must be all that a regular file holds. */
void hoist_carried_files(struct writer *writer);
