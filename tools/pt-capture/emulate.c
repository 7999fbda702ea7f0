#include "emulate.h"

#include "base/parse.h"
#include "base/tool.h"
#include "command.h"
#include "emulate_collector.h"
#include "emulate_qemu.h"
#include "hoist.h"
#include "images.h"
#include "waiter.h"

#include <signal.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

#define ROUND_INTERVAL (NS_PER_SECOND / 200)
#define FLUSH_INTERVAL (NS_PER_SECOND / 20)
#define REPEAT_INTERVAL (NS_PER_SECOND / 20) /* a signal within this of the first is the same one */
#define TIME_TO_END (2 * NS_PER_SECOND)      /* for the command, after we were told to stop */

struct session {
    const struct emulate_request *request;
    struct shared *shared;
    struct command command;
    struct collector collector;
    sigset_t signals; /* blocked, and taken between rounds */
    uint64_t stopped; /* when we were told to stop, or 0 */
};

/* System V memory is found by a number, so it outlasts an exec and takes none of the program's descriptors.
 */
static struct shared *share(struct emulator *emulator, struct err *err)
{
    emulator->segment = shmget(IPC_PRIVATE, sizeof(struct shared), SHM_NORESERVE | S_IRUSR | S_IWUSR);
    struct shared *shared = emulator->segment < 0 ? NULL : shmat(emulator->segment, NULL, 0);
    bool is_attached = shared && (intptr_t)shared != -1;
    if (!is_attached)
        err_set(err, "cannot reserve %zu MB of shared memory: %m", sizeof *shared / MIB);
    /* Linux keeps it, and lets others attach, until its last user has gone. */
    shmctl(emulator->segment, IPC_RMID, NULL);
    if (!is_attached)
        return NULL;
    shared->magic = SHARED_MAGIC;
    shared->emulator = *emulator;
    shared_lock_init(&shared->log_lock);
    shared_lock_init(&shared->who_lock);
    shared_lock_init(&shared->life);
    pthread_mutex_lock(&shared->life);
    return shared;
}

static void unshare_memory(struct shared *shared)
{
    pthread_mutex_unlock(&shared->life);
    shmdt(shared);
}

static bool start_command(struct session *session, struct launch *launch, struct err *err)
{
    sigset_t mask;
    uint64_t blocked;
    sigprocmask(SIG_SETMASK, NULL, &mask);
    memcpy(&blocked, &mask, sizeof blocked);
    launch_wrap(launch, &session->shared->emulator, environ, blocked);
    char **environment = environ;
    environ = launch->environment.at;
    bool prepared =
        command_prepare(&session->command, launch->arguments.at, session->request->output_to_stderr, err);
    environ = environment;
    if (!prepared)
        return false;
    session->command.name = session->request->command[0];

    session->signals = waiter_stop_signals();
    sigaddset(&session->signals, SIGUSR2);
    /* SIGPIPE waits until the command has been ended. */
    mask = session->signals;
    sigaddset(&mask, SIGPIPE);
    sigprocmask(SIG_BLOCK, &mask, NULL);
    return command_start(&session->command, err);
}

static void release_pipe_signal(void)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, SIGPIPE);
    sigprocmask(SIG_UNBLOCK, &one, NULL);
}

static void take_signals(struct session *session, uint64_t now)
{
    for (siginfo_t info; sigtimedwait(&session->signals, &info, &(struct timespec){0}) > 0;) {
        if (info.si_signo == SIGUSR2) {
            session->collector.snapshot_wanted = true;
        } else if (!session->stopped) {
            session->stopped = now;
            /* What comes from the terminal has reached the command too. */
            if (info.si_code != SI_KERNEL)
                kill(session->command.pid, info.si_signo);
        }
    }
    if (session->stopped && now - session->stopped >= REPEAT_INTERVAL &&
        sigismember(&session->signals, SIGINT)) {
        waiter_release_signals();
        sigemptyset(&session->signals);
        sigaddset(&session->signals, SIGUSR2);
    }
}

static bool follow_command(struct session *session, struct err *err)
{
    struct collector *collector = &session->collector;
    for (uint64_t flushed = 0;;) {
        uint32_t bell = session->shared->bell;
        uint64_t now = monotonic_now();
        take_signals(session, now);
        bool is_last =
            command_wait(&session->command, 0) || (session->stopped && now - session->stopped >= TIME_TO_END);
        collector->snapshot_wanted |= is_last && !session->request->trigger;
        if (!collector_round(collector, err) || !mapped_files_check(&collector->sideband.files, err))
            return false;
        if (is_last || collector->writer->sink.failed)
            return true;
        if (collector->has_started && now - flushed >= FLUSH_INTERVAL) {
            images_write(collector->sideband.files.watched, collector->writer);
            writer_flush(collector->writer);
            flushed = now;
        }
        shared_wait(&session->shared->bell, bell, ROUND_INTERVAL);
    }
}

static bool check_points(const struct session *session, struct err *err)
{
    const struct mapped_files *files = &session->collector.sideband.files;
    const struct emulate_request *request = session->request;
    for (uint32_t point = 0; point < POINT_COUNT; point++)
        if (files->point_names[point] && !files->namesakes[point])
            return err_set(err, "no function %s in %s or in anything that it loaded",
                           files->point_names[point], request->command[0]);
    if (request->trigger && !session->shared->triggered)
        tool_warn("%s was never entered%s", request->trigger,
                  session->collector.snapshot_count ? "" : ", so there is no trace");
    if (session->shared->phase == PHASE_BEFORE_START)
        tool_warn("%s was never entered, so there is no trace", request->start_at);
    return true;
}

static bool record(struct session *session, struct writer *writer, struct err *err)
{
    struct collector *collector = &session->collector;
    collector_init(collector, session->request, session->shared, writer);
    struct images *watched = collector->sideband.files.watched;
    bool is_whole_file = output_start(&writer->sink) == 0;
    bool good = follow_command(session, err);
    if (good && !collector->has_started && !session->stopped)
        good = err_set(err, "cannot emulate %s: %s did not start it with the plugin %s",
                       session->request->command[0], session->shared->emulator.qemu,
                       session->shared->emulator.plugin);
    if (good && !writer->sink.failed)
        good = check_points(session, err);
    session->shared->phase = PHASE_CLOSED;
    shared_signal(&session->shared->rounds);
    command_end(&session->command, SIGTERM);

    if (good || collector->has_started) {
        images_finish(watched);
        images_write(watched, writer);
        struct rec_end end = command_end_record(session->command.status, collector->time, !good);
        writer_put(writer, &end.head);
        writer_flush(writer);
        if (is_whole_file && images_came_late(watched))
            hoist_carried_files(writer);
    }
    collector_deinit(collector);
    return good;
}

bool emulate_run(const struct emulate_request *request, struct writer *writer, int *wait_status,
                 struct err *err)
{
    struct session session = {.request = request};
    struct launch launch = {0};
    struct emulator emulator = {0};
    bool good = qemu_resolve_command(&launch, request->command, wait_status, err) &&
                qemu_find(&emulator, &launch, err) && (session.shared = share(&emulator, err));
    if (good) {
        session.shared->phase = request->start_at ? PHASE_BEFORE_START : PHASE_TRACING;
        good = start_command(&session, &launch, err) && record(&session, writer, err);
        if (good)
            *wait_status = session.command.status;
        unshare_memory(session.shared);
        release_pipe_signal();
    }
    launch_deinit(&launch);
    return good;
}
