#include "signals.h"

#include <sys/syscall.h>
#include <unistd.h>

/* Below this, a signal has one number for the program and for QEMU. */
enum {
    FIRST_REALTIME = 32
};

/* Sets the kernel's mask, with the signals that libc keeps for itself. Returns the old one. */
static uint64_t change_mask(const uint64_t *blocked)
{
    uint64_t old = 0;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, blocked, &old, sizeof old);
    return old;
}

void signals_block_only(uint64_t blocked)
{
    change_mask(&blocked);
}

void signals_init(uint64_t blocked)
{
    for (int number = 1; number < FIRST_REALTIME; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            process.signals.ignored |= SIGNAL_BIT(number);
    }
    signals_block_only(blocked & ~SIGNAL_BIT(FIRST_REALTIME));
}

static void set_member(_Atomic uint64_t *set, uint64_t number, bool is_member)
{
    if (is_member)
        *set |= SIGNAL_BIT(number);
    else
        *set &= ~SIGNAL_BIT(number);
}

void signals_set_action(uint64_t number, uint64_t handler, uint64_t flags)
{
    struct signal_actions *actions = &process.signals;
    if (number < 1 || number > SIGNAL_COUNT)
        return;
    actions->handlers[number - 1] = handler;
    actions->filter[handler_hash(handler)] = true;
    set_member(&actions->ignored, number, handler == (uintptr_t)SIG_IGN);
    set_member(&actions->never_blocked, number,
               (flags & SA_NODEFER) || number == SIGSEGV || number == SIGBUS || number >= FIRST_REALTIME);
}

uint64_t signals_search_handlers(uint64_t address)
{
    uint64_t signals = 0;
    for (uint32_t number = 1; number <= SIGNAL_COUNT; number++)
        if (process.signals.handlers[number - 1] == address)
            signals |= SIGNAL_BIT(number);
    return signals;
}

bool signals_any_blocked(uint64_t signals)
{
    return signals & (process.signals.never_blocked | change_mask(NULL));
}

bool signals_prepare_exec(uint64_t *blocked)
{
    *blocked = change_mask(&(uint64_t){UINT64_MAX});
    /* QEMU blocks this one only while it holds a signal for the program, which an exec would lose. */
    if (*blocked & SIGNAL_BIT(FIRST_REALTIME)) {
        signals_block_only(*blocked);
        return false;
    }
    /* QEMU catches some signals that the program ignores, and an exec would reset those. */
    for (int number = 1; number < FIRST_REALTIME; number++)
        if (process.signals.ignored & SIGNAL_BIT(number) & ~FAULT_SIGNALS)
            signal(number, SIG_IGN);
    return true;
}
