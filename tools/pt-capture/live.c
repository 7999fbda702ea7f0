#include "live.h"

#include "base/parse.h"
#include "base/tool.h"
#include "drain.h"
#include "hoist.h"
#include "kernel.h"
#include "preamble.h"
#include "trigger.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* A mapping wakes this process, so that its file is opened in time; but no more often than this. */
#define SIDEBAND_REST (NS_PER_SECOND / 1000)
/* A signal for a whole process group reaches the command too; only if it lives on is the signal passed on. */
#define TIME_TO_REACT (NS_PER_SECOND / 4)

struct session {
    struct plan *plan;
    struct command command;
    struct waiter waiter;
    struct targets targets;
    struct counters counters;
    struct event_clock clock;
    struct triggers *triggers;
    struct images *images;
    struct kernel *kernel;
    struct spill *spill;
    struct drain *drain;
    struct signals_seen seen;
};

static void raise_limit(__rlimit_resource_t resource)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(resource, &limit);
    }
}

static bool open_events(struct session *session, struct err *err)
{
    struct plan *plan = session->plan;
    raise_limit(RLIMIT_NOFILE);
    raise_limit(RLIMIT_MEMLOCK);
    for (struct refusal refusal;;) {
        if (!targets_find(&session->targets, plan->options, session->command.pid, err))
            return false;
        /* The clock's ring comes first, as the others may shrink to take all that can be locked. */
        bool has_clock = event_clock_init(&session->clock, plan->calls, plan->is_monotonic, err);
        if (counters_open(&session->counters, plan, &plan->events, &session->targets, plan->sizes, &refusal))
            return has_clock;
        counters_close(&session->counters);
        event_clock_deinit(&session->clock);
        if (!plan_retreat(plan, &refusal, err))
            return false;
    }
}

/* On the queue's thread, where slow reading holds up no ring. */
static void write_code_and_symbols(void *context, const uint8_t *records, size_t size, struct writer *writer)
{
    struct session *session = context;
    images_write(session->images, writer);
    kernel_write_symbols(session->kernel, records, size, writer);
}

static bool start_stream(struct session *session, struct writer *writer, struct err *err)
{
    const struct plan *plan = session->plan;
    const struct spill_options queue = {
        .disk_limit = plan->options->spill_limit,
        .memory = SPILL_DEFAULT_MEMORY,
        .hold = true, /* a start that fails must leave an old file untouched */
        .prepare = write_code_and_symbols,
        .context = session,
    };
    session->images = images_create();
    session->kernel = kernel_create(plan);
    if (!(session->spill = spill_create(writer, &queue, err)))
        return false;
    preamble_describe_recording(plan, writer_buffer(writer));
    images_describe_vdso(session->images, &writer->frame);
    kernel_describe(session->kernel, &writer->frame);
    session->drain =
        drain_create(&session->counters, &session->clock, session->images, session->kernel, session->spill);
    return true;
}

static bool start(struct session *session, struct writer *writer, struct err *err)
{
    struct plan *plan = session->plan;
    const struct options *options = plan->options;
    struct command *command = &session->command;
    if ((options->command &&
         !command_prepare(command, options->command, options_write_to_stdout(options), err)) ||
        !waiter_init(&session->waiter, err) || !open_events(session, err) ||
        !(session->triggers = triggers_create(plan, plan->follows_command ? command : NULL, err)) ||
        !start_stream(session, writer, err))
        return false;

    /* Changes are followed before the present state is read, so that none falls between the two. */
    counters_start(&session->counters, ROLE_TRACKING);
    counters_start(&session->counters, ROLE_KERNEL_CODE);
    kernel_carry_all(session->kernel, spill_outlet(session->spill));
    preamble_describe_tasks(plan, &session->targets, session->images, session->spill);
    if (!plan->follows_command && !triggers_set(session->triggers, &session->targets, err))
        return false;
    plan_announce(plan);
    counters_start(&session->counters, ROLE_SWITCHES);
    counters_start(&session->counters, ROLE_ASKED);
    return (!options->command || command_start(command, err)) &&
           (!plan->follows_command || triggers_set(session->triggers, &session->targets, err));
}

/* Returns whether the recording has served its purpose. */
static bool obey_triggers(struct session *session)
{
    bool is_done = false;
    if (triggers_fired(session->triggers, TRIGGER_START))
        drain_set_tracing(session->drain, true);
    if (triggers_fired(session->triggers, TRIGGER_SNAPSHOT)) {
        drain_snapshot(session->drain);
        is_done = true;
    }
    if (triggers_fired(session->triggers, TRIGGER_STOP)) {
        drain_set_tracing(session->drain, false);
        is_done = true;
    }
    triggers_resume(session->triggers);
    return is_done && !session->plan->options->command;
}

static bool targets_have_ended(const struct session *session)
{
    if (session->plan->follows_command)
        return false;
    VEC_EACH (channel, session->counters.channels)
        if (!channel->is_sideband && channel_fd(channel) >= 0)
            return false;
    return true;
}

static void run(struct session *session)
{
    const struct options *options = session->plan->options;
    uint64_t now = monotonic_now(), resting_until = 0;
    uint64_t deadline = options->duration ? now + options->duration : UINT64_MAX;
    for (;;) {
        bool is_resting = now < resting_until;
        VEC_EACH (channel, session->counters.channels)
            if (!is_resting || !channel->is_sideband)
                waiter_add_channel(&session->waiter, channel);
        triggers_watch(session->triggers, &session->waiter);
        uint64_t wake = MIN(MIN(now + DRAIN_TICK, deadline), is_resting ? resting_until : UINT64_MAX);
        bool by_sideband = waiter_wait(&session->waiter, session->plan->calls, wake - now, &session->seen);

        now = monotonic_now();
        if (obey_triggers(session) || session->seen.stop || now >= deadline || targets_have_ended(session) ||
            (session->seen.child && options->command && command_wait(&session->command, 0)) ||
            spill_failed(session->spill))
            return;
        if (session->seen.snapshot && options->snapshot)
            drain_snapshot(session->drain);
        drain_round(session->drain);
        if (by_sideband)
            resting_until = now + SIDEBAND_REST;
    }
}

static bool was_killed(int status)
{
    return status != STATUS_NONE && WIFSIGNALED(status);
}

static void end_command(struct session *session)
{
    struct command *command = &session->command;
    if (session->seen.stop && !command_wait(command, TIME_TO_REACT)) {
        command_end(command, session->seen.from_terminal ? 0 : session->seen.stop);
    } else if (!command_wait(command, 0)) {
        /* Being ended because the recording is over is no failure of the command's. */
        command_end(command, SIGTERM);
        command->status = STATUS_NONE;
    }
}

static void finish(struct session *session)
{
    const struct options *options = session->plan->options;
    counters_stop(&session->counters);
    obey_triggers(session);
    triggers_report(session->triggers);
    triggers_destroy(session->triggers);
    session->triggers = NULL;
    drain_set_tracing(session->drain, false);
    bool wants_last = !options->trigger || session->seen.snapshot || was_killed(session->command.status);
    if (options->snapshot && wants_last)
        drain_snapshot(session->drain);
    uint64_t time = drain_finish(session->drain);

    waiter_release_signals();
    end_command(session);
    images_finish(session->images);
    struct rec_end end = command_end_record(session->command.status, time, false);
    REC_APPEND_FIXED(spill_buffer(session->spill), end);
}

bool live_run(struct plan *plan, struct writer *writer, int *wait_status, struct err *err)
{
    struct session session = {.plan = plan, .command = {.gate = -1, .status = STATUS_NONE}};
    bool good = start(&session, writer, err);
    if (good) {
        /* A decoder that is traced makes more work for itself than it can do, so it waits until the end. */
        off_t ahead = output_start(&writer->sink);
        if (ahead >= 0 || !plan->format || !options_cpu_wide(plan->options) || plan->options->snapshot)
            spill_release(session.spill);
        spill_flush(session.spill);
        run(&session);
        finish(&session);
        good = spill_finish(session.spill, err);
        if (good && ahead == 0 && images_came_late(session.images))
            hoist_carried_files(writer);
    } else {
        command_cancel(&session.command);
        triggers_destroy(session.triggers);
        spill_abandon(session.spill);
    }
    *wait_status = session.command.status;
    drain_destroy(session.drain);
    kernel_destroy(session.kernel);
    images_destroy(session.images);
    event_clock_deinit(&session.clock);
    counters_close(&session.counters);
    waiter_deinit(&session.waiter);
    VEC_FREE(session.targets);
    return good;
}
