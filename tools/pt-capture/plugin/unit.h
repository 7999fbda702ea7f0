/* A thread's slot: taking it, turning its trace on and off, and moving from chunk to chunk. */
#pragma once

#include "thread.h"

/* Sets thread->slot. If none is free, it is a private one whose trace goes nowhere. */
void unit_open(struct thread *thread);
void unit_close(struct thread *thread);

/* Ends tracing before `address`, if it is on. */
void unit_interrupt(struct thread *thread, uint64_t address);

static inline bool unit_is_unsettled(const struct thread *thread, uint64_t born)
{
    const struct encoder *encoder = &thread->slot->encoder;
    return !encoder->enabled || born > encoder->stamped || encoder->used >= CHUNK_FULL ||
           atomic_load_explicit(&process.shared->phase, memory_order_relaxed) != thread->phase;
}

/* Prepares for code at `address` that the stream has from time `born` on. Afterwards tracing is on. */
void unit_settle(struct thread *thread, uint64_t address, uint64_t born, bool after_branch);
