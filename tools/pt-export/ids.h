/*
 * Process and thread IDs for formats that hold one machine. The first recording to use an ID keeps it; in a
 * later one it is replaced by a number that Linux never gives out.
 */
#pragma once

#include "process/recording.h"

/* All zeros is empty. */
struct ids {
    struct table owners;       /* an ID to its origin */
    struct table replacements; /* (origin, ID) */
    struct table origins;      /* for recording_origin() */
};

int32_t ids_get(struct ids *ids, const struct recording *recording, int32_t id);
void ids_deinit(struct ids *ids);
