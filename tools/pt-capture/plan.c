#include "plan.h"

#include "address_filter.h"
#include "pmu.h"
#include "trace.h"
#include "values.h"

#include <time.h>
#include <unistd.h>

enum {
    DEFAULT_FREQUENCY = 4000
};

/* By default, all rings of one kind take at most this much together. */
#define RING_BUDGET (256 * MIB)

/* The registers that unwinding needs: bits of enum perf_event_x86_regs or perf_event_arm_regs. */
#ifdef __x86_64__
#define USER_REGISTERS UINT64_C(0xff0fff) /* the kernel refuses DS, ES, FS and GS */
#else
#define USER_REGISTERS UINT64_C(0x1ffffffff)
#endif

void attr_add_features(struct perf_event_attr *attr, uint32_t features)
{
    attr->mmap2 = !!(features & FEATURE_MMAP2);
    attr->comm_exec = !!(features & FEATURE_COMM_EXEC);
    attr->context_switch = !!(features & FEATURE_SWITCHES);
    attr->ksymbol = !!(features & FEATURE_KSYMBOL);
    attr->text_poke = !!(features & FEATURE_TEXT_POKE);
    attr->build_id = !!(features & FEATURE_BUILD_ID);
    attr->remove_on_exec = !!(features & FEATURE_REMOVE_ON_EXEC);
    attr->use_clockid = !!(features & FEATURE_CLOCK);
    attr->clockid = attr->use_clockid ? CLOCK_MONOTONIC : 0;
    if (features & FEATURE_LOST_COUNT)
        attr->read_format |= READ_FORMAT_LOST;
    attr->sample_max_stack = features & FEATURE_MAX_STACK ? MAX(attr->sample_max_stack, 1) : 0;
}

static bool has_pmu(const char *name)
{
    return pmu_number(name, "type", 10, -1) >= 0;
}

static const char *default_event(const struct plan *plan)
{
    const struct options *options = plan->options;
    if (!plan->given_up.trace && (options_need_trace(options) || !options_ask_for_samples(options))) {
        if (has_pmu("intel_pt"))
            return options->all_kernel ? "intel_pt//k" : "intel_pt//u";
        if (has_pmu("cs_etm"))
            return options->all_kernel ? "cs_etm//k" : "cs_etm//u";
    }
    return plan->given_up.cycles ? "cpu-clock" : "cycles";
}

/* Each part of a repeated --filter must hold. */
static char *tracepoint_filter(const char *parts)
{
    if (!strchr(parts, '\n'))
        return mem_string(parts);
    struct bytes text = {0};
    VEC_PUSH(text, '(');
    for (; *parts; parts++)
        *parts == '\n' ? bytes_append(&text, ") && (", strlen(") && (")) : bytes_append(&text, parts, 1);
    bytes_append(&text, ")", sizeof ")");
    return (char *)text.at;
}

static bool add_asked(struct plan *plan, const struct event_option *option, struct err *err)
{
    size_t first = plan->events.count;
    if (!events_parse(&plan->events, option->text, plan->options->per_thread, err))
        return false;
    bool is_filtered = false;
    for (size_t i = first; option->filter && i < plan->events.count; i++) {
        struct event_spec *event = &plan->events.at[i];
        if (event->kind == EVENT_TRACEPOINT)
            event->filter = tracepoint_filter(option->filter);
        else if (event->kind == EVENT_TRACE && !address_filter(event, option->filter, plan->calls->proc, err))
            return err_prefix(err, "--filter");
        is_filtered |= event->filter != NULL;
    }
    return is_filtered || !option->filter ||
           err_set(err, "--filter applies to tracepoints and hardware trace, and %s is neither",
                   option->text);
}

static void rename_event(struct event_spec *event, char *name)
{
    free(event->name);
    event->name = name;
}

static void set_privileges(const struct plan *plan, struct event_spec *event)
{
    struct perf_event_attr *attr = &event->attr;
    uint32_t privileges = event->privileges;
    if (plan->options->all_user || plan->options->all_kernel) {
        privileges = plan->options->all_user ? PRIVILEGE_USER : PRIVILEGE_KERNEL;
    } else if (!privileges && plan->given_up.kernel) {
        privileges = PRIVILEGE_USER;
        bool is_open = strchr(event->name, '/') || event->has_modifiers;
        rename_event(event, mem_format("%s%s", event->name, is_open && !attr->bp_type ? "u" : ":u"));
    }
    if (privileges) {
        attr->exclude_user = !(privileges & PRIVILEGE_USER);
        attr->exclude_kernel = !(privileges & PRIVILEGE_KERNEL);
        attr->exclude_hv = !(privileges & PRIVILEGE_HYPERVISOR);
    }
    if (event->most_precise)
        attr->precise_ip = (attr->precise_ip - plan->given_up.precision) & 3;
    /* As in perf, guests are left out unless modifiers chose the kernel alone. */
    if (!event->chose_guest && !plan->given_up.guest_exclusion)
        attr->exclude_guest = !event->privileges || (event->privileges & PRIVILEGE_USER) || attr->precise_ip;
}

static void set_period(const struct plan *plan, struct event_spec *event)
{
    const struct options *options = plan->options;
    struct perf_event_attr *attr = &event->attr;
    bool counts_each = event->kind == EVENT_TRACEPOINT || attr->type == PERF_TYPE_BREAKPOINT;
    if (event->kind == EVENT_TRACE) {
        attr->sample_period =
            trace_period(event, attr->sample_period ? attr->sample_period : options->period);
    } else if (!attr->sample_period) {
        attr->freq = options->frequency || (!options->period && !counts_each);
        attr->sample_period = options->frequency ? options->frequency
                              : attr->freq       ? DEFAULT_FREQUENCY
                                                 : MAX(options->period, 1);
    }
    /* Asked for with a fixed period, it makes the kernel sample every software event. */
    if (attr->freq || (event->kind == EVENT_TRACEPOINT && attr->sample_period == 1))
        attr->sample_type |= PERF_SAMPLE_PERIOD;
    if (attr->freq)
        attr->sample_freq = MIN(attr->sample_freq, plan->frequency_limit);
}

static bool set_chain(const struct options *options, struct event_spec *event, struct err *err)
{
    struct perf_event_attr *attr = &event->attr;
    enum chain_kind kind = event->chose_chain ? event->chain.kind : options->chain.kind;
    uint32_t stack_size = event->chain.stack_size ? event->chain.stack_size : options->chain.stack_size;
    if (!kind)
        return true;
    if (attr->exclude_kernel && !options->user_chains)
        return err_set(err,
                       "%s with --kernel-callchains would record empty chains: a sample in user code has no "
                       "kernel frames",
                       event->name);
    attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
    attr->sample_max_stack = event->chain.depth ? event->chain.depth : options->chain.depth;
    /* Newer kernels ask for privileges unless this is set too. */
    attr->exclude_callchain_kernel = attr->exclude_kernel || !options->kernel_chains;
    attr->exclude_callchain_user = !options->user_chains || kind == CHAIN_DWARF;
    if (options->user_chains && kind == CHAIN_DWARF) {
        attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        attr->sample_regs_user = USER_REGISTERS;
        attr->sample_stack_user = stack_size ? stack_size : DEFAULT_STACK_SIZE;
    } else if (options->user_chains && kind == CHAIN_LBR) {
        attr->branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK |
                                   PERF_SAMPLE_BRANCH_NO_CYCLES | PERF_SAMPLE_BRANCH_NO_FLAGS;
    }
    return true;
}

static bool set_sample_contents(const struct options *options, struct event_spec *event, struct err *err)
{
    struct perf_event_attr *attr = &event->attr;
    if (event->kind == EVENT_TRACEPOINT)
        attr->sample_type |= PERF_SAMPLE_RAW;
    else
        attr->branch_sample_type = options->branch_filter;
    if (options->data_addresses)
        attr->sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC;
    if (!set_chain(options, event, err))
        return false;
    if (attr->branch_sample_type)
        attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
    return true;
}

static void set_common(const struct plan *plan, struct event_spec *event, uint32_t features)
{
    const struct options *options = plan->options;
    struct perf_event_attr *attr = &event->attr;
    bool follows_tasks = !options_cpu_wide(options) && event->role != ROLE_KERNEL_CODE;
    /* The kernel cannot share a thread's own ring with its children, nor read a group across them. */
    bool stays = options->per_thread || options->no_inherit || event->samples_group ||
                 (options->tids.count && !options->pids.count);
    attr->size = sizeof *attr;
    attr->sample_type |= COMMON_SAMPLE_TYPE;
    attr->sample_id_all = 1;
    attr->disabled = 1;
    attr->inherit = follows_tasks && (event->role == ROLE_TRACKING || !stays);
    attr->enable_on_exec = follows_tasks && plan->follows_command && !(event->format && options->start_at);
    attr->watermark = 1;
    attr->wakeup_watermark = event->role == ROLE_TRACKING || event->role == ROLE_KERNEL_CODE
                                 ? 1
                                 : (uint32_t)(plan->sizes.data / 4);
    if (event->format && !options->snapshot)
        attr->aux_watermark = (uint32_t)(plan->sizes.aux / 4);
    features |= (plan->is_monotonic ? FEATURE_CLOCK : 0) | (attr->sample_max_stack ? FEATURE_MAX_STACK : 0) |
                (event->samples_group ? 0 : FEATURE_LOST_COUNT);
    attr_add_features(attr, features & ~plan->given_up.features);
}

/* With :S, a group's first event on each PMU samples, and reads the others. */
static void set_group_sampling(const struct plan *plan, struct event_spec *event)
{
    event->attr.sample_type |= PERF_SAMPLE_READ;
    event->attr.read_format = PERF_FORMAT_ID | (event->group ? PERF_FORMAT_GROUP : 0);
    for (const struct event_spec *earlier = plan->events.at; earlier < event; earlier++) {
        if (events_share_group(earlier, event)) {
            event->attr.freq = 0;
            event->attr.sample_period = 0;
        }
    }
}

static void add_sideband(struct plan *plan, enum event_role role, uint32_t features)
{
    struct event_spec event = {
        .name = mem_string("dummy:u"), .attr = dummy_attr(), .kind = EVENT_SIDEBAND, .role = role};
    if (role == ROLE_TRACKING) {
        event.attr.mmap = event.attr.comm = event.attr.task = 1;
        event.attr.mmap_data = plan->options->data_addresses;
    }
    set_common(plan, &event, features);
    VEC_PUSH(plan->events, event);
}

static uint64_t within_budget(uint64_t size, size_t rings)
{
    while (size > 256 * KIB && size * rings > RING_BUDGET)
        size /= 2;
    return size;
}

static void choose_sizes(struct plan *plan)
{
    const struct options *options = plan->options;
    uint64_t data = MIB;
    VEC_EACH (event, plan->events)
        if (event->kind == EVENT_TRACEPOINT || (event->attr.sample_type & PERF_SAMPLE_STACK_USER))
            data = 8 * MIB;
    size_t rings = plan->cpus.count;
    plan->sizes = (struct ring_sizes){
        .data = options->ring_size ? options->ring_size : within_budget(data, rings),
        .aux = options->aux_size        ? options->aux_size
               : options->snapshot_size ? ring_size_for(options->snapshot_size)
                                        : within_budget(options->snapshot ? 4 * MIB : 16 * MIB, rings),
        .sideband = within_budget(512 * KIB, 4 * plan->online.count),
    };
}

static bool check_trace(struct plan *plan, struct err *err)
{
    const struct options *options = plan->options;
    const struct event_spec *first = NULL;
    VEC_EACH (event, plan->events) {
        if (!event->format)
            continue;
        if (first && (first->format != event->format || !event->cpus.count ||
                      id_list_has(&first->cpus, event->cpus.at[0]) || options->per_thread))
            return err_set(err, "%s and %s: a CPU has only one trace buffer", first->name, event->name);
        first = first ? first : event;
        plan->traces_kernel |= !event->attr.exclude_kernel;
    }
    plan->format = first ? first->format : 0;
    if (options->aux_size && options->snapshot_size > options->aux_size)
        return err_set(err, "the snapshot is larger than the trace buffer that -m gives");
    return first || !options_need_trace(options) ||
           err_set(err,
                   "snapshots, --trigger, --start-at and --stop-at need hardware trace, and %s; "
                   "--emulate traces without it",
                   options->events.count ? "no event is that" : "this machine has none");
}

/* In a time namespace, this process's CLOCK_MONOTONIC is not the one that the kernel stamps events with. */
static bool monotonic_is_shifted(void)
{
    char *offsets = sysfile_text("/proc/self/timens_offsets");
    bool is_shifted = offsets && strcspn(offsets, "123456789") < strcspn(offsets, "\n");
    free(offsets);
    return is_shifted;
}

static bool shape_asked(struct plan *plan, struct event_spec *event, struct err *err)
{
    struct perf_event_attr *attr = &event->attr;
    if (plan->given_up.cycles && event_is_cycles(event)) {
        attr->type = PERF_TYPE_SOFTWARE;
        attr->config = PERF_COUNT_SW_CPU_CLOCK;
        attr->precise_ip = event->most_precise = false;
        rename_event(event, mem_string(event->privileges == PRIVILEGE_USER     ? "cpu-clock:u"
                                       : event->privileges == PRIVILEGE_KERNEL ? "cpu-clock:k"
                                                                               : "cpu-clock"));
    }
    if (event->is_weak && plan->given_up.weak_groups)
        event->group = 0;
    set_privileges(plan, event);
    set_period(plan, event);
    if (event->samples_group)
        set_group_sampling(plan, event);
    return event->format || set_sample_contents(plan->options, event, err);
}

bool plan_build(struct plan *plan, struct err *err)
{
    const struct options *options = plan->options;
    events_deinit(&plan->events);
    plan->traces_kernel = false;
    if (!options->events.count && !add_asked(plan, &(struct event_option){default_event(plan), NULL}, err))
        return false;
    VEC_EACH (option, options->events)
        if (!add_asked(plan, option, err))
            return false;
    VEC_EACH (event, plan->events)
        if (!shape_asked(plan, event, err))
            return false;
    if (!check_trace(plan, err))
        return false;

    /* Hardware stamps its trace with a counter that only perf's own clock can be derived from. */
    plan->is_monotonic =
        !plan->format && !(plan->given_up.features & FEATURE_CLOCK) && !monotonic_is_shifted();
    if (!plan->sizes.data)
        choose_sizes(plan);
    VEC_EACH (event, plan->events)
        set_common(plan, event, 0);

    bool watches_kernel = plan->traces_kernel && !plan->given_up.kernel_changes;
    add_sideband(plan, ROLE_TRACKING,
                 FEATURE_MMAP2 | FEATURE_COMM_EXEC | FEATURE_BUILD_ID |
                     (watches_kernel ? 0 : FEATURE_KSYMBOL));
    if (plan->format || options->switch_events)
        add_sideband(plan, ROLE_SWITCHES, FEATURE_SWITCHES);
    if (watches_kernel)
        add_sideband(plan, ROLE_KERNEL_CODE, FEATURE_KSYMBOL | FEATURE_TEXT_POKE);
    return true;
}

static bool find_cpus(struct plan *plan, struct err *err)
{
    char *text = sysfile_text("%s/devices/system/cpu/online", sysfs_root());
    if (!text || !parse_id_list(text, 0, CPU_LIMIT - 1, &plan->online))
        for (int32_t cpu = 0; cpu < sysconf(_SC_NPROCESSORS_ONLN); cpu++)
            VEC_PUSH(plan->online, cpu);
    free(text);
    const struct id_list *wanted = plan->options->cpus.count ? &plan->options->cpus : &plan->online;
    VEC_EACH (cpu, *wanted) {
        if (!id_list_has(&plan->online, *cpu))
            return err_set(err, "-C: CPU %d is not online", *cpu);
        VEC_PUSH(plan->cpus, *cpu);
    }
    return true;
}

bool plan_init(struct plan *plan, const struct options *options, const struct perf_calls *calls,
               struct err *err)
{
    *plan = (struct plan){
        .options = options,
        .calls = calls,
        .follows_command = !options_cpu_wide(options) && !options->pids.count && !options->tids.count,
        .frequency_limit = (uint64_t)perf_setting("max_sample_rate", DEFAULT_FREQUENCY),
    };
    return find_cpus(plan, err) && plan_build(plan, err);
}

void plan_deinit(struct plan *plan)
{
    events_deinit(&plan->events);
    VEC_FREE(plan->online);
    VEC_FREE(plan->cpus);
}
