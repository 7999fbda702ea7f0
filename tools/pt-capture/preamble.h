/* What a live recording starts with: the machine, the events, and whatever was already running. */
#pragma once

#include "images.h"
#include "plan.h"
#include "spill.h"
#include "tasks.h"

/* The header, the machine and the events. */
void preamble_describe_recording(const struct plan *plan, struct bytes *into);
/* The threads, names and mappings of the targets, at time 0. */
void preamble_describe_tasks(const struct plan *plan, const struct targets *targets, struct images *images,
                             struct spill *spill);
