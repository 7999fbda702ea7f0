/* Sleeps until a ring has filled to its mark, a signal has come, or time is up. */
#pragma once

#include "counters.h"

#include <signal.h>

struct waiter {
    int signal_fd;
    VEC(struct pollfd) fds;
    VEC(struct channel *) channels; /* in the order of `fds` */
};

struct signals_seen {
    int stop;           /* SIGINT, SIGTERM or SIGHUP; or 0 */
    bool from_terminal; /* it also went to the command */
    bool snapshot, child;
};

/* The signals that end a recording. */
sigset_t waiter_stop_signals(void);
/* From here on those signals are only seen through the waiter. */
bool waiter_init(struct waiter *waiter, struct err *err);
/* Also takes all zeros. */
void waiter_deinit(struct waiter *waiter);
/* Lets the next Ctrl-C end the tool at once. */
void waiter_release_signals(void);

/* Adds a channel for the next wait. */
void waiter_add_channel(struct waiter *waiter, struct channel *channel);
/* Returns whether a side-band ring ended the wait. */
bool waiter_wait(struct waiter *waiter, const struct perf_calls *calls, uint64_t nanoseconds,
                 struct signals_seen *seen);
