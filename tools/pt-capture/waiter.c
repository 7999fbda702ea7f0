#include "waiter.h"

#include <sys/signalfd.h>
#include <unistd.h>

static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP};

sigset_t waiter_stop_signals(void)
{
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++) {
        /* nohup is obeyed; but a script's background job, which starts with SIGINT ignored, can be stopped.
         */
        struct sigaction action;
        if (stop_signals[i] != SIGHUP ||
            (sigaction(SIGHUP, NULL, &action) == 0 && action.sa_handler != SIG_IGN))
            sigaddset(&set, stop_signals[i]);
    }
    return set;
}

bool waiter_init(struct waiter *waiter, struct err *err)
{
    sigset_t set = waiter_stop_signals();
    sigaddset(&set, SIGCHLD);
    sigaddset(&set, SIGUSR2);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    *waiter = (struct waiter){.signal_fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK)};
    return waiter->signal_fd >= 0 || err_set(err, "cannot wait for signals: %m");
}

void waiter_deinit(struct waiter *waiter)
{
    if (waiter->signal_fd > 0)
        close(waiter->signal_fd);
    VEC_FREE(waiter->fds);
    VEC_FREE(waiter->channels);
}

void waiter_release_signals(void)
{
    /* One that is already waiting is a repeat: timeout(1) signals its child, and then its whole group. */
    sigset_t set = waiter_stop_signals();
    while (sigtimedwait(&set, NULL, &(struct timespec){0}) > 0)
        continue;
    signal(SIGINT, SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}

void waiter_add_channel(struct waiter *waiter, struct channel *channel)
{
    VEC_PUSH(waiter->fds, (struct pollfd){.fd = channel_fd(channel), .events = POLLIN});
    VEC_PUSH(waiter->channels, channel);
}

static void read_signals(const struct waiter *waiter, struct signals_seen *seen)
{
    struct signalfd_siginfo info;
    while (read(waiter->signal_fd, &info, sizeof info) == sizeof info) {
        if (info.ssi_signo == SIGCHLD) {
            seen->child = true;
        } else if (info.ssi_signo == SIGUSR2) {
            seen->snapshot = true;
        } else {
            seen->stop = (int)info.ssi_signo;
            seen->from_terminal = info.ssi_code == SI_KERNEL;
        }
    }
}

bool waiter_wait(struct waiter *waiter, const struct perf_calls *calls, uint64_t nanoseconds,
                 struct signals_seen *seen)
{
    VEC_PUSH(waiter->fds, (struct pollfd){.fd = waiter->signal_fd, .events = POLLIN});
    PERF_CALL(calls, poll, waiter->fds.at, waiter->fds.count, nanoseconds);
    bool by_sideband = false;
    for (size_t i = 0; i < waiter->channels.count; i++) {
        /* The ring outlives the task of this descriptor, and the next one will do as well. */
        if (waiter->fds.at[i].revents & (POLLHUP | POLLERR))
            waiter->channels.at[i]->alive++;
        by_sideband |= waiter->channels.at[i]->is_sideband && (waiter->fds.at[i].revents & POLLIN);
    }
    *seen = (struct signals_seen){0};
    if (VEC_LAST(waiter->fds).revents)
        read_signals(waiter, seen);
    waiter->fds.count = waiter->channels.count = 0;
    return by_sideband;
}
