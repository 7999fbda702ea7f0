/*
 * Inputs as one sequence of records in time order: the code of pt-sort, and of every tool that orders by
 * itself. Flow is split where threads interleave, and sources are renumbered so that they stay apart.
 */
#pragma once

#include "perfdata/input.h"

#define ORDER_DEFAULT_MEMORY (128 * MIB)

struct order;

/* Merges the inputs, which stay the caller's to close after order_destroy(). */
struct order *order_create(struct input *const *inputs, size_t count, size_t memory);
void order_destroy(struct order *order);

/* Valid until the next call; NULL at the end, or after a failure. It may be REC_BORROWED. */
const struct rec *order_next(struct order *order);
/* Why ordering stopped early, or NULL. */
const struct err *order_error(const struct order *order);
