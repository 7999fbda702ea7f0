/*
 * Empties the kernel's rings into the stream, merged by time. A round reads the AUX heads, then the clock,
 * then the rings' heads, and takes only records up to that reading of the clock. Whatever such a record
 * depends on was published before it was stamped, and so is in this round or an earlier one.
 */
#pragma once

#include "clock.h"
#include "counters.h"
#include "images.h"
#include "kernel.h"

#define DRAIN_TICK UINT64_C(100000000)

struct drain;

struct drain *drain_create(struct counters *counters, struct event_clock *clock, struct images *images,
                           const struct kernel *kernel, struct spill *spill);
void drain_destroy(struct drain *drain);

/* Call it at least once a tick. That often it also writes a watermark, and flushes the queue. */
void drain_round(struct drain *drain);
/* Once the events are stopped: takes all that is left. Returns a time that no record is later than. */
uint64_t drain_finish(struct drain *drain);

/* Turns the hardware trace on or off. */
void drain_set_tracing(struct drain *drain, bool on);
/* Writes the latest trace of every buffer. */
void drain_snapshot(struct drain *drain);
