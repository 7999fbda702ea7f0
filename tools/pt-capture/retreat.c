/* When the kernel refuses a plan: what can be given up, and how to tell the user. */
#include "base/tool.h"
#include "plan.h"
#include "sysfile.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    LEAST_RING_PAGES = 2
};

static int32_t paranoia(void)
{
    return (int32_t)perf_setting("paranoid", 2);
}

/* Halves the largest ring whose size the user did not choose. */
static bool shrink(struct plan *plan)
{
    const struct options *options = plan->options;
    uint64_t *largest = &plan->sizes.sideband;
    if (!options->ring_size && plan->sizes.data > *largest)
        largest = &plan->sizes.data;
    if (plan->format && !options->aux_size && !options->snapshot_size && plan->sizes.aux > *largest)
        largest = &plan->sizes.aux;
    if (*largest <= LEAST_RING_PAGES * (uint64_t)getpagesize())
        return false;
    *largest /= 2;
    return true;
}

static bool find_missing_features(struct plan *plan)
{
    if (plan->given_up.probed)
        return false;
    plan->given_up.probed = true;
    for (uint32_t feature = 1; feature < FEATURE_LIMIT; feature <<= 1) {
        struct perf_event_attr attr = dummy_attr();
        attr_add_features(&attr, feature);
        int cause = perf_probe(plan->calls, &attr);
        if (cause == EINVAL || cause == E2BIG)
            plan->given_up.features |= feature;
    }
    return plan->given_up.features;
}

/* Sets a concession, unless it has been made. */
static bool concede(bool *concession)
{
    bool is_new = !*concession;
    *concession = true;
    return is_new;
}

static bool concede_to_permissions(struct plan *plan, const struct event_spec *event)
{
    const struct options *options = plan->options;
    if (event->role == ROLE_KERNEL_CODE)
        return concede(&plan->given_up.kernel_changes);
    /* Nearly all tracepoints are in the kernel, so without it they would silently count nothing. */
    return !event->attr.exclude_kernel && !event->privileges && event->kind != EVENT_TRACEPOINT &&
           !options->all_kernel && options->user_chains && concede(&plan->given_up.kernel);
}

static bool concede_to_open(struct plan *plan, const struct event_spec *event, int cause)
{
    struct concessions *given_up = &plan->given_up;
    bool is_invalid = cause == EINVAL || cause == EOPNOTSUPP;
    if (cause == EACCES || cause == EPERM)
        return concede_to_permissions(plan, event);
    if ((cause == EINVAL || cause == E2BIG) && find_missing_features(plan))
        return true;
    if (is_invalid && event->most_precise && event->attr.precise_ip) {
        given_up->precision++;
        return true;
    }
    if (is_invalid && event->is_weak && event->group && concede(&given_up->weak_groups))
        return true;
    if (is_invalid && !event->chose_guest && event->attr.exclude_guest && concede(&given_up->guest_exclusion))
        return true;
    bool is_absent = cause == ENOENT || cause == ENODEV || cause == ENXIO ||
                     (cause == EOPNOTSUPP && !event->attr.precise_ip);
    bool is_default = !plan->options->events.count;
    return is_absent && (is_default || event_is_cycles(event)) && event->kind == EVENT_SAMPLED &&
           !event->attr.branch_sample_type && concede(&given_up->cycles);
}

static void explain_permissions(const struct plan *plan, const struct refusal *refusal, struct err *err)
{
    int32_t needed = options_cpu_wide(plan->options) ? 0 : refusal->event->attr.exclude_kernel ? 2 : 1;
    const char *const what[] = {"recording whole CPUs", "recording the kernel", "recording"};
    if (paranoia() > needed && geteuid() != 0)
        err_set(err, "%s needs root, CAP_PERFMON or `sysctl kernel.perf_event_paranoid=%d`; it is %d",
                what[needed], needed, paranoia());
    else if (refusal->tid > 0 && !plan->follows_command)
        err_set(err, "this user may not observe thread %d; run as its owner, or as root", refusal->tid);
    else
        err_set(err, "%s; grant CAP_PERFMON, and in a container allow perf_event_open",
                strerror(refusal->cause));
}

static void explain_open(const struct plan *plan, const struct refusal *refusal, struct err *err)
{
    const struct event_spec *event = refusal->event;
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    switch (refusal->cause) {
    case EACCES:
    case EPERM:
        explain_permissions(plan, refusal, err);
        break;
    case EBUSY:
        err_set(err, "the PMU is busy: %s; stop the other profiler or tracer",
                event->format || event->attr.branch_sample_type
                    ? "Intel PT, BTS and LBR exclude each other, and a trace unit takes one user at a time"
                    : "another program holds it exclusively");
        break;
    case EMFILE:
        err_set(err, "each event, CPU and thread takes a descriptor, and the limit is %ju; raise `ulimit -n`",
                (uintmax_t)files.rlim_cur);
        break;
    case ESRCH:
        err_set(err, "the process has ended");
        break;
    case ENOSPC:
        err_set(err, "all of the CPU's breakpoints are in use");
        break;
    case EOVERFLOW:
        err_set(err, "call chains are limited to %" PRId64 " frames by kernel.perf_event_max_stack",
                perf_setting("max_stack", 0));
        break;
    case ENOSYS:
        err_set(err, "this kernel has no perf events; --emulate needs none");
        break;
    default:
        if (event->attr.branch_sample_type)
            err_set(err, "this CPU cannot record such branches with it; use -g or --call-graph dwarf");
        else if (event->attr.precise_ip && refusal->cause != ENOENT)
            err_set(err, "this CPU cannot sample it that precisely; use the modifier P");
        else if (refusal->cause == ENOENT || refusal->cause == ENODEV)
            err_set(err, "this machine does not have it; see --list");
        else
            err_set(err, "%s: the PMU cannot sample, or does not take these terms, modifiers or this group",
                    strerror(refusal->cause));
    }
}

static void explain_map(const struct plan *plan, const struct refusal *refusal, struct err *err)
{
    struct rlimit locked;
    getrlimit(RLIMIT_MEMLOCK, &locked);
    uint64_t each = (plan->sizes.data + (plan->format ? plan->sizes.aux : 0)) / KIB;
    if (refusal->cause == EPERM)
        err_set(
            err,
            "rings of %" PRIu64 " KB each exceed the memory that may be locked: %" PRId64
            " KB per CPU (kernel.perf_event_mlock_kb) and %ju KB more (`ulimit -l`); raise one, or lower -m",
            each, perf_setting("mlock_kb", 0), (uintmax_t)locked.rlim_cur / KIB);
    else if (refusal->step == STEP_MAP_AUX && refusal->event->format == AUX_CORESIGHT)
        err_set(err, "%s: no free sink can be reached, or it cannot hold the buffer; name one with @SINK",
                strerror(refusal->cause));
    else
        err_set(err, "cannot map rings of %" PRIu64 " KB each: %s; lower -m", each, strerror(refusal->cause));
}

static void explain(const struct plan *plan, const struct refusal *refusal, struct err *err)
{
    const struct event_spec *event = refusal->event;
    if (refusal->step == STEP_OPEN)
        explain_open(plan, refusal, err);
    else if (refusal->step == STEP_FILTER)
        err_set(err, "the kernel refuses the filter '%s': %s", event->filter,
                !event->format ? "check its syntax and its fields against the event's format"
                : options_cpu_wide(plan->options) ? "with -a or -C, only kernel addresses can be filtered"
                                                  : "the hardware lacks this kind, or has too few ranges");
    else if (refusal->step == STEP_SHARE)
        err_set(err, "it cannot share a ring: %s", strerror(refusal->cause));
    else
        explain_map(plan, refusal, err);
    err_prefix(err, "cannot record %s", event->role == ROLE_ASKED ? event->name : plan->events.at->name);
}

bool plan_retreat(struct plan *plan, const struct refusal *refusal, struct err *err)
{
    bool is_map = refusal->step == STEP_MAP || refusal->step == STEP_MAP_AUX;
    if ((is_map && (refusal->cause == EPERM || refusal->cause == ENOMEM) && shrink(plan)) ||
        (refusal->step == STEP_OPEN && concede_to_open(plan, refusal->event, refusal->cause)))
        return plan_build(plan, err);
    explain(plan, refusal, err);

    const struct options *options = plan->options;
    if (!plan->format || options->events.count || options_need_trace(options))
        return false;
    plan->why_no_trace = *err;
    plan->given_up = (struct concessions){.trace = true};
    plan->sizes = (struct ring_sizes){0};
    return plan_build(plan, err);
}

void plan_announce(const struct plan *plan)
{
    const struct options *options = plan->options;
    const struct concessions *given_up = &plan->given_up;
    const struct event_spec *first = plan->events.at;
    bool is_default = !options->events.count;
    bool is_too_fast = options->frequency != FREQUENCY_MAX && options->frequency > plan->frequency_limit;
    struct err notes = {""};
    if (given_up->trace)
        err_set(&notes, "; %s", plan->why_no_trace.text);
    if (given_up->cycles && !is_default)
        err_set(&notes, "%s; this machine cannot sample cycles", notes.text);
    if (given_up->kernel)
        err_set(&notes, "%s; user code only, as kernel.perf_event_paranoid is %d", notes.text, paranoia());
    if (is_too_fast)
        err_set(&notes, "%s; kernel.perf_event_max_sample_rate allows no more", notes.text);
    if (given_up->kernel_changes)
        err_set(&notes, "%s; without changes to the kernel's code, which only root may see", notes.text);
    if ((given_up->features & FEATURE_SWITCHES) && (plan->format || options->switch_events))
        err_set(&notes, "%s; without context switches, which this kernel cannot record", notes.text);
    if (!*notes.text && (!is_default || options->quiet))
        return;

    struct err names = {""};
    VEC_EACH (event, plan->events)
        if (event->role == ROLE_ASKED)
            err_set(&names, "%s%s%s", names.text, event == first ? "" : ", ", event->name);
    if (first->attr.freq)
        err_set(&names, "%s at %" PRIu64 " Hz", names.text, (uint64_t)first->attr.sample_freq);
    tool_warn("recording %s%s", names.text, notes.text);
}
