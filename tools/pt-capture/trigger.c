#include "trigger.h"

#include "base/parse.h"
#include "base/tool.h"
#include "finder.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define TIME_TO_STOP (2 * NS_PER_SECOND)
enum {
    STOP_POLL_MICROSECONDS = 100
};

/* An event in one process, whose first sample is all that matters. */
struct tripwire {
    struct event_spec event;
    struct event_specs events;
    struct counters counters;
};

struct trigger {
    const char *option, *symbol;
    VEC(struct tripwire *) wires;
    bool has_fired;
};

struct triggers {
    const struct plan *plan;
    struct command *command;
    struct tripwire *at_exec;
    struct trigger all[TRIGGER_KINDS];
    bool may_be_stopped;
};

static void tripwire_destroy(struct tripwire *wire)
{
    if (wire)
        counters_close(&wire->counters);
    free(wire);
}

static struct tripwire *tripwire_create(struct triggers *triggers, struct perf_event_attr attr,
                                        const struct targets *threads, struct err *err)
{
    const struct plan *plan = triggers->plan;
    attr.inherit = attr.type == PERF_TYPE_BREAKPOINT && plan->events.at->attr.inherit;
    attr.wakeup_events = 1;
    /* After an exec the address means something else. */
    attr_add_features(&attr, attr.enable_on_exec ? 0 : FEATURE_REMOVE_ON_EXEC);
    if (attr.remove_on_exec && perf_probe(plan->calls, &attr) == EINVAL)
        attr.remove_on_exec = 0;
    struct tripwire *wire = NEW(struct tripwire);
    wire->event.attr = attr;
    wire->events = (struct event_specs){&wire->event, 1, 1};
    struct refusal refusal;
    if (!counters_open(&wire->counters, plan, &wire->events, threads,
                       (struct ring_sizes){.data = (uint64_t)getpagesize()}, &refusal)) {
        err_set(err, "cannot set a breakpoint: %s",
                refusal.cause == ENOSPC ? "all of the CPU's are in use" : strerror(refusal.cause));
        tripwire_destroy(wire);
        return NULL;
    }
    VEC_EACH (channel, wire->counters.channels) {
        VEC_EACH (counter, channel->counters) {
            if (triggers->command && fcntl(counter->fd, F_SETOWN, triggers->command->pid) == 0 &&
                fcntl(counter->fd, F_SETSIG, SIGSTOP) == 0)
                fcntl(counter->fd, F_SETFL, O_ASYNC);
        }
    }
    return wire;
}

static struct tripwire *breakpoint_create(struct triggers *triggers, uint64_t address,
                                          const struct targets *threads, struct err *err)
{
    struct perf_event_attr attr = dummy_attr();
    attr.type = PERF_TYPE_BREAKPOINT;
    attr.config = 0;
    attr.bp_type = HW_BREAKPOINT_X;
    attr.bp_addr = address;
    attr.bp_len = CODE_BREAKPOINT_LENGTH;
    return tripwire_create(triggers, attr, threads, err);
}

static bool is_tripped(struct tripwire *wire)
{
    bool has_sample = false;
    VEC_EACH (channel, wire->counters.channels) {
        ring_refresh(&channel->ring);
        has_sample |= channel->ring.head != 0;
    }
    return has_sample;
}

/* Whether the command is stopped or has ended. It is not reaped. */
static bool is_at_rest(const struct command *command)
{
    siginfo_t info = {0};
    return !command->pid ||
           waitid(P_PID, (id_t)command->pid, &info, WSTOPPED | WEXITED | WNOHANG | WNOWAIT) < 0 ||
           info.si_pid;
}

/* The sample can be seen before the signal is sent, and a SIGCONT that came first would leave it stopped. */
static void await_stop(struct triggers *triggers)
{
    uint64_t deadline = monotonic_now() + TIME_TO_STOP;
    triggers->may_be_stopped = true;
    while (triggers->command && !is_at_rest(triggers->command) && monotonic_now() < deadline)
        usleep(STOP_POLL_MICROSECONDS);
}

void triggers_resume(struct triggers *triggers)
{
    if (triggers->may_be_stopped && triggers->command && triggers->command->pid)
        kill(triggers->command->pid, SIGCONT);
    triggers->may_be_stopped = false;
}

/* Lets the command run until the wire stops it, and frees the wire. */
static bool run_to(struct triggers *triggers, struct tripwire *wire, struct err *err)
{
    counters_start(&wire->counters, ROLE_ASKED);
    triggers_resume(triggers);
    siginfo_t info = {0};
    TEMP_FAILURE_RETRY(waitid(P_PID, (id_t)triggers->command->pid, &info, WSTOPPED | WEXITED | WNOWAIT));
    triggers->may_be_stopped = true;
    tripwire_destroy(wire);
    return info.si_code == CLD_STOPPED ||
           err_set(err, "%s ended before a breakpoint could be set", triggers->command->name);
}

struct triggers *triggers_create(const struct plan *plan, struct command *command, struct err *err)
{
    const struct options *options = plan->options;
    struct triggers *triggers = NEW(struct triggers);
    *triggers =
        (struct triggers){.plan = plan,
                          .command = command,
                          .all = {[TRIGGER_START] = {.option = "--start-at", .symbol = options->start_at},
                                  [TRIGGER_SNAPSHOT] = {.option = "--trigger", .symbol = options->trigger},
                                  [TRIGGER_STOP] = {.option = "--stop-at", .symbol = options->stop_at}}};
    if (!command || !(options->start_at || options->trigger || options->stop_at))
        return triggers;
    /* A new program's first instruction is in a page that is not present yet. */
    struct perf_event_attr attr = dummy_attr();
    attr.config = PERF_COUNT_SW_PAGE_FAULTS;
    attr.enable_on_exec = 1;
    struct target thread = {command->pid, command->pid, true};
    triggers->at_exec = tripwire_create(triggers, attr, &(struct targets){&thread, 1, 1}, err);
    if (triggers->at_exec)
        return triggers;
    free(triggers);
    return NULL;
}

static void remove_wires(struct trigger *trigger)
{
    VEC_EACH (wire, trigger->wires)
        tripwire_destroy(*wire);
    VEC_FREE(trigger->wires);
}

void triggers_destroy(struct triggers *triggers)
{
    if (!triggers)
        return;
    tripwire_destroy(triggers->at_exec);
    for (enum trigger_kind kind = 0; kind < TRIGGER_KINDS; kind++) {
        triggers_fired(triggers, kind);
        remove_wires(&triggers->all[kind]);
    }
    triggers_resume(triggers);
    free(triggers);
}

/* Where the program starts once its libraries are loaded; 0 if it has none. */
static uint64_t entry_after_loader(int32_t pid)
{
    char *path = mem_format("/proc/%d/auxv", pid);
    struct bytes bytes = {0};
    struct err err;
    uint64_t entry = 0, loader = 0;
    if (file_slurp(path, MIB, &bytes, &err)) {
        const Elf64_auxv_t *items = (const Elf64_auxv_t *)bytes.at;
        for (size_t i = 0; i < bytes.count / sizeof *items; i++) {
            entry = items[i].a_type == AT_ENTRY ? items[i].a_un.a_val : entry;
            loader = items[i].a_type == AT_BASE ? items[i].a_un.a_val : loader;
        }
    }
    VEC_FREE(bytes);
    free(path);
    return loader ? entry : 0;
}

static void arm(const struct trigger *trigger)
{
    VEC_EACH (wire, trigger->wires)
        counters_start(&(*wire)->counters, ROLE_ASKED);
}

static bool set_at(struct triggers *triggers, struct trigger *trigger, const struct extents *functions,
                   const struct targets *threads, struct err *err)
{
    VEC_EACH (function, *functions) {
        struct tripwire *wire = breakpoint_create(triggers, function->start, threads, err);
        if (!wire && functions->count > 1)
            err_prefix(err, "%zu functions have that name", functions->count);
        if (!wire)
            return err_prefix(err, "%s %s", trigger->option, trigger->symbol);
        VEC_PUSH(trigger->wires, wire);
    }
    return true;
}

/* Sets each trigger whose function is mapped in the process of `threads`, unless it is to be set only once.
 */
static bool set_in_process(struct triggers *triggers, struct finder *finder, const struct targets *threads,
                           struct err *err)
{
    for (struct trigger *trigger = triggers->all; trigger < triggers->all + TRIGGER_KINDS; trigger++) {
        if (!trigger->symbol || (triggers->command && trigger->wires.count))
            continue;
        struct extents functions = finder_in_process(finder, threads->at->pid, trigger->symbol);
        bool good = set_at(triggers, trigger, &functions, threads, err);
        VEC_FREE(functions);
        if (!good)
            return false;
    }
    return true;
}

static const struct trigger *first_unset(const struct triggers *triggers)
{
    for (enum trigger_kind kind = 0; kind < TRIGGER_KINDS; kind++)
        if (triggers->all[kind].symbol && !triggers->all[kind].wires.count)
            return &triggers->all[kind];
    return NULL;
}

static bool set_in_command(struct triggers *triggers, struct finder *finder, const struct targets *thread,
                           struct err *err)
{
    struct tripwire *wire = triggers->at_exec;
    triggers->at_exec = NULL;
    if (!run_to(triggers, wire, err) || !set_in_process(triggers, finder, thread, err))
        return false;
    uint64_t entry = first_unset(triggers) ? entry_after_loader(thread->at->pid) : 0;
    return !entry || ((wire = breakpoint_create(triggers, entry, thread, err)) &&
                      run_to(triggers, wire, err) && set_in_process(triggers, finder, thread, err));
}

static bool set_in_targets(struct triggers *triggers, struct finder *finder, const struct targets *targets,
                           struct err *err)
{
    for (size_t first = 0, end = 0; first < targets->count; first = end) {
        while (end < targets->count && targets->at[end].pid == targets->at[first].pid)
            end++;
        if (!set_in_process(triggers, finder, &(struct targets){targets->at + first, end - first, 0}, err))
            return false;
    }
    return true;
}

bool triggers_set(struct triggers *triggers, const struct targets *targets, struct err *err)
{
    if (!first_unset(triggers))
        return true;
    struct finder *finder = finder_create();
    bool good = (triggers->command ? set_in_command : set_in_targets)(triggers, finder, targets, err);
    finder_destroy(finder);
    const struct trigger *unset = first_unset(triggers);
    if (good && unset)
        good = err_set(err, "%s %s: no such function in the program, or in the libraries that it %s",
                       unset->option, unset->symbol, triggers->command ? "starts with" : "has loaded");
    if (!good)
        return false;
    arm(&triggers->all[TRIGGER_SNAPSHOT]);
    arm(&triggers->all[triggers->all[TRIGGER_START].symbol ? TRIGGER_START : TRIGGER_STOP]);
    triggers_resume(triggers);
    return true;
}

void triggers_watch(struct triggers *triggers, struct waiter *waiter)
{
    for (enum trigger_kind kind = 0; kind < TRIGGER_KINDS; kind++) {
        VEC_EACH (wire, triggers->all[kind].wires) {
            VEC_EACH (channel, (*wire)->counters.channels)
                waiter_add_channel(waiter, channel);
        }
    }
}

bool triggers_fired(struct triggers *triggers, enum trigger_kind kind)
{
    struct trigger *trigger = &triggers->all[kind];
    bool has_fired = false;
    VEC_EACH (wire, trigger->wires)
        has_fired |= is_tripped(*wire);
    if (!has_fired)
        return false;
    trigger->has_fired = true;
    await_stop(triggers);
    remove_wires(trigger);
    if (kind == TRIGGER_START)
        arm(&triggers->all[TRIGGER_STOP]);
    return true;
}

void triggers_report(const struct triggers *triggers)
{
    for (const struct trigger *trigger = triggers->all; trigger < triggers->all + TRIGGER_STOP; trigger++)
        if (trigger->symbol && !trigger->has_fired)
            tool_warn("%s %s: the function was never entered", trigger->option, trigger->symbol);
}
