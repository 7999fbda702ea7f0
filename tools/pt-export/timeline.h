/*
 * JSON in Chrome's Trace Event Format, with a track for each thread. A slice is a "B" and an "E" event, since
 * their order keeps the nesting where times are equal. A "B" waits until its slice is known to be long
 * enough.
 */
#pragma once

#include "export.h"
#include "ids.h"

struct slice {
    const struct function *function;
    uint64_t start;
    uint64_t weight; /* the track's at its start */
};

struct track {
    int32_t pid, tid;
    const char *comm;
    char ids[48]; /* the text between an event's name and its time */
    size_t ids_size;
    VEC(struct slice) open; /* outermost first */
    size_t begun;           /* how many of them have their "B" */
    uint64_t time;          /* of its latest start or end */
    const char *unit;       /* of its weights */

    /* These belong to chrome.c. */
    const struct event *sampled; /* the event whose samples make its slices, if any */
    uint64_t sample_time, sample_span, sample_weight;
    bool has_flow, is_timeless;
    uint64_t first_time;
};

struct timeline {
    struct out *out;
    uint64_t min_duration;
    uint64_t slice_count; /* of those written */
    bool has_events;
    struct ids ids;
    struct table tracks; /* (pid, tid) as written */
    VEC(struct track *) all;
    VEC(struct bytes) names; /* by function: its name and category */
};

void timeline_init(struct timeline *timeline, struct exporter *exporter);
/* Comes after the last slice has ended. */
void timeline_finish(struct timeline *timeline);
void timeline_deinit(struct timeline *timeline);

/* The track of a sample, flow or gap. */
struct track *timeline_track(struct timeline *timeline, const struct item *item);

/* Times that would fall are held still. */
void track_begin(struct track *track, const struct function *function, uint64_t time, uint64_t weight);
/* Ends the innermost slice. `remarks` is more members for its "args", each with a comma before it. */
void track_end(struct timeline *timeline, struct track *track, uint64_t time, uint64_t weight,
               const char *remarks);

/*
 * Starts an instant on a track, or for NULL across all. The caller writes the members of its "args" to the
 * output, and calls timeline_close_instant().
 */
void timeline_open_instant(struct timeline *timeline, const struct track *track, const char *name,
                           const char *category, uint64_t time);
void timeline_close_instant(struct timeline *timeline);
