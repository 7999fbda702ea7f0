/*
 * Reads a perf.data in two passes. The first finds the records, describes the recording and indexes the
 * side-band. The second gives samples and trace in the file's order, each after all side-band up to its time.
 */
#pragma once

#include "base/tool.h"
#include "stream/feed.h"
#include "stream/record.h"

struct importer;

bool importer_recognizes(struct feed *feed);
/* Makes the first pass. `folder` is the folder that the feed's file `data` was found in, or NULL. */
struct importer *importer_create(struct feed *feed, const char *folder, struct progress *progress,
                                 struct err *err);
void importer_destroy(struct importer *importer);

void importer_skip_chains(struct importer *importer);

/* Appends the next records. False once it has given the end record. */
bool importer_next(struct importer *importer, struct bytes *into);
/* The first thing that was wrong with the input, or NULL. */
const struct err *importer_damage(const struct importer *importer);
