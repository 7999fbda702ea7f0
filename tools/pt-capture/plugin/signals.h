/* The program's signal actions. QEMU does not tell a plugin when it delivers a signal. */
#pragma once

#include "process.h"

#include <signal.h>

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))
#define FAULT_SIGNALS (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE))

/* Takes over what the exec left, and blocks just `blocked`. */
void signals_init(uint64_t blocked);
void signals_set_action(uint64_t number, uint64_t handler, uint64_t flags);

/* Blocks all, and sets ignored ones as an exec should find them. False if QEMU has a signal to deliver. */
bool signals_prepare_exec(uint64_t *blocked);
void signals_block_only(uint64_t blocked);

uint64_t signals_search_handlers(uint64_t address);
bool signals_any_blocked(uint64_t signals);

static inline size_t handler_hash(uint64_t address)
{
    return (address >> 2 ^ address >> 14) % HANDLER_FILTER_SIZE;
}

/* The signals whose handler is at `address`. */
static inline uint64_t signals_handled_at(uint64_t address)
{
    bool may_be = atomic_load_explicit(&process.signals.filter[handler_hash(address)], memory_order_relaxed);
    return UNLIKELY(may_be) ? signals_search_handlers(address) : 0;
}

/* Whether a signal brought the thread to `address`, rather than a call through a pointer. */
static inline bool signals_just_delivered(uint64_t address)
{
    uint64_t signals = signals_handled_at(address);
    return signals && signals_any_blocked(signals);
}
