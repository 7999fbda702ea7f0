/*
 * Inputs as one sequence of records in time order: the code of pt-sort, and of every tool that orders by
 * itself. The order is stable, with side-band first at equal times, and an untimed record stays ahead of all
 * that followed it. Flow is split where other records interleave. Sources and dictionaries are renumbered so
 * that they stay apart. Watermarks are used up.
 */
#pragma once

#include "perfdata/input.h"

#define ORDER_DEFAULT_MEMORY (128 * MIB)

struct order;

/* Merges the inputs, which stay the caller's to close after order_destroy(). */
struct order *order_create(struct input *const *inputs, size_t count, size_t memory);
void order_destroy(struct order *order);
/*
 * Live capture sends a copy of a file when the file vanishes, so such a copy overtakes the records that are
 * waiting. This turns that off: the output then depends on the input alone, not on its timing.
 */
void order_keep_places(struct order *order);

/* Valid until the next call; NULL at the end, or after a failure. It may be REC_BORROWED. */
const struct rec *order_next(struct order *order);
/* Why ordering stopped early, or NULL. */
const struct err *order_error(const struct order *order);
/*
 * Whether a pipe brought a further recording after records later than its own had been given out. Nothing is
 * lost then, and each recording is in order by itself.
 */
bool order_missed_merge(const struct order *order);
