/*
 * Puts records in stable time order, side-band first at equal times, in bounded memory. Untimed records stay
 * ahead of all that followed them. It releases records as watermarks and ends allow, and spills the rest.
 */
#pragma once

#include "stream/record.h"

struct sorter;

struct sorter *sorter_create(size_t memory);
void sorter_destroy(struct sorter *sorter);

/* Copies the record. Call sorter_next() until it gives NULL before the next push. */
bool sorter_push(struct sorter *sorter, const struct rec *rec, struct err *err);

/* The next record whose place is certain, valid until the next call; or NULL. Check sorter_error() then. */
const struct rec *sorter_next(struct sorter *sorter);
/* Why a spilled run could not be read back, or NULL. */
const struct err *sorter_error(const struct sorter *sorter);
