/*
 * What profile-guided optimization needs: how often each branch was taken, and how often each range of code
 * ran from the target of one branch to the next taken one. From flow the counts are exact.
 */
#pragma once

#include "binaries.h"
#include "profile/profile.h"

/* A site is an image's number in `binaries` and an offset in it, or 0 for all other code. */
enum {
    SITE_OFFSET_BITS = 39
};
#define SITE_NUMBER(site) ((uint32_t)(((site) & ~SITE_FROM_ELSEWHERE) >> SITE_OFFSET_BITS))
#define SITE_OFFSET(site) ((site) & ((UINT64_C(1) << SITE_OFFSET_BITS) - 1))
/* In the start of a range: it was not reached by a jump inside its function. */
#define SITE_FROM_ELSEWHERE (UINT64_C(1) << 63)

/* Set the first two, and leave the rest zero. */
struct edges {
    struct profile *profile;
    struct binaries binaries;
    struct table branches, mispredicted; /* (from, to) */
    struct table ranges;                 /* (first instruction, last instruction) */
    bool has_source;                     /* there was flow, or a branch stack */

    struct interner states;
    struct table threads;           /* (recording, thread) to 1 + its state */
    VEC(struct edge_moves) by_slot; /* of a dictionary */
};

/* Takes every item of the profile, and uses up the batch of flow. */
void edges_put(struct edges *edges, struct item *item);
/* Comes after the last item. */
void edges_finish(struct edges *edges);
void edges_deinit(struct edges *edges);
