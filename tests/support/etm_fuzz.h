/* CoreSight for fuzzers. An input's first byte picks the unit's options, frames or none, and how trace comes.
 */
#pragma once

#include "support/etm_model.h"

enum {
    ETM_FUZZ_FRAMES = 8
};

/* The protocol is `oldest`, or the one after it. */
struct etm_options etm_fuzz_options(enum etm_protocol oldest, uint8_t choice);
void etm_fuzz(enum etm_protocol oldest, const uint8_t *data, size_t size);
