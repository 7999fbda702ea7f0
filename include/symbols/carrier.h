/*
 * Makes the records that let a stream do without an image's files. It gives nothing that the stream already
 * carries, and nothing twice.
 */
#pragma once

#include "symbols/symbols.h"

struct carrier;

/* `wanted` has the SYMBOLS_WITH_* flags of what is to travel beside names. `emit` gets each record. */
struct carrier *carrier_create(struct symbols *symbols, uint32_t wanted,
                               void (*emit)(void *context, const struct rec *rec), void *context);
void carrier_destroy(struct carrier *carrier);

/* Notes that the stream uses `offset`. Returns the offset up to which later ones would add nothing. */
uint64_t carrier_add(struct carrier *carrier, struct image *image, uint64_t offset);
/* Emits all that was noted. It comes before the record that uses the offsets. */
void carrier_flush(struct carrier *carrier);
