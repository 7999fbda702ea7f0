/* CoreSight formatter frames (Arm IHI 0029), which interleave the bytes of several trace sources. */
#pragma once

#include "base/cursor.h"
#include "stream/aux.h"

/* All zeros is empty. */
struct trace_sources {
    struct bytes by_id[TRACE_ID_LIMIT];
    bool is_from_port; /* sync packets lie between the frames, so four in a row are no barrier */
};

/*
 * Replaces the bytes of each source with those of the next frames. Stops after a barrier, which Linux puts
 * where trace does not carry on.
 */
void trace_sources_read(struct trace_sources *sources, struct cursor *frames);
void trace_sources_deinit(struct trace_sources *sources);
