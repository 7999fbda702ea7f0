/* Recording a running system through perf_event_open(2). */
#pragma once

#include "plan.h"
#include "stream/writer.h"

/* Writes a whole recording, from header to end. `wait_status` gets the command's, or STATUS_NONE. */
bool live_run(struct plan *plan, struct writer *writer, int *wait_status, struct err *err);
