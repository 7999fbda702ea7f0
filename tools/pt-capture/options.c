#include "options.h"

#include "base/parse.h"
#include "base/tool.h"
#include "spill.h"
#include "values.h"

#include <linux/perf_event.h>
#include <sys/stat.h>
#include <unistd.h>

enum option_key {
    OPTION_PER_THREAD = 0x100,
    OPTION_NO_INHERIT,
    OPTION_DURATION,
    OPTION_EMULATE,
    OPTION_FILTER,
    OPTION_LIST,
    OPTION_ALL_USER,
    OPTION_ALL_KERNEL,
    OPTION_SWITCH_EVENTS,
    OPTION_CALL_GRAPH,
    OPTION_USER_CALLCHAINS,
    OPTION_KERNEL_CALLCHAINS,
    OPTION_MAX_STACK,
    OPTION_SNAPSHOT_SIZE,
    OPTION_TRIGGER,
    OPTION_START_AT,
    OPTION_STOP_AT,
    OPTION_SPILL_LIMIT,
};

static const struct argp_option option_list[] = {
    {NULL, 0, NULL, 0, "What to record:", 1},
    {"pid", 'p', "PID,...", 0, "Running processes", 0},
    {"tid", 't', "TID,...", 0, "Running threads", 0},
    {"all-cpus", 'a', NULL, 0, "The whole system (the default without a command)", 0},
    {"cpu", 'C', "LIST", 0, "Whatever runs on these CPUs, such as 0,2-5", 0},
    {"per-thread", OPTION_PER_THREAD, NULL, 0, "Use a buffer per thread; new threads are not followed", 0},
    {"no-inherit", OPTION_NO_INHERIT, NULL, 0, "Do not follow new threads and processes", 0},
    {"duration", OPTION_DURATION, "TIME", 0, "Stop after this long, such as 10 or 250ms", 0},
    {"emulate", OPTION_EMULATE, NULL, 0, "Trace the command exactly, under QEMU", 0},
    {"input", 'i', "FILE", 0, "Convert a recording, such as a perf.data", 0},

    {NULL, 0, NULL, 0, "Events:", 2},
    {"event", 'e', "EVENT,...", 0, "Events, in perf's syntax", 0},
    {"filter", OPTION_FILTER, "FILTER", 0, "Tracepoint or address filter for the -e before it", 0},
    {"list", OPTION_LIST, NULL, 0, "List this machine's events, or those that match the arguments", 0},
    {"freq", 'F', "HZ", 0, "Samples per second, or 'max' (4000)", 0},
    {"count", 'c', "N", 0, "Take a sample every N events", 0},
    {"all-user", OPTION_ALL_USER, NULL, 0, "Record only user code", 0},
    {"all-kernel", OPTION_ALL_KERNEL, NULL, 0, "Record only kernel code", 0},
    {"data", 'd', NULL, 0, "Record data addresses", 0},
    {"switch-events", OPTION_SWITCH_EVENTS, NULL, 0, "Record context switches", 0},

    {NULL, 0, NULL, 0, "Call chains and branches:", 3},
    {NULL, 'g', NULL, 0, "Record call chains, by frame pointer", 0},
    {"call-graph", OPTION_CALL_GRAPH, "HOW", 0, "Record call chains by fp, dwarf[,SIZE] or lbr", 0},
    {"user-callchains", OPTION_USER_CALLCHAINS, NULL, 0, "Record the user half of call chains", 0},
    {"kernel-callchains", OPTION_KERNEL_CALLCHAINS, NULL, 0, "Record the kernel half of call chains", 0},
    {"max-stack", OPTION_MAX_STACK, "N", 0, "Cut call chains at N frames", 0},
    {"branch-any", 'b', NULL, 0, "Record the last taken branches with each sample", 0},
    {"branch-filter", 'j', "KIND,...", 0, "The same, for some kinds of branch", 0},

    {NULL, 0, NULL, 0, "Part of a trace:", 4},
    {"snapshot", 'S', "SIZE", OPTION_ARG_OPTIONAL, "Write only the latest trace, on SIGUSR2 and at the end",
     0},
    {"snapshot-size", OPTION_SNAPSHOT_SIZE, "SIZE", 0, "How much trace a snapshot keeps per buffer", 0},
    {"trigger", OPTION_TRIGGER, "SYMBOL", 0, "Write a snapshot when this function is entered", 0},
    {"start-at", OPTION_START_AT, "SYMBOL", 0, "Start tracing when this function is entered", 0},
    {"stop-at", OPTION_STOP_AT, "SYMBOL", 0, "Stop tracing when this function is entered", 0},

    {NULL, 0, NULL, 0, "Buffers and output:", 5},
    {"mmap-pages", 'm', "SIZE[,AUX]", 0, "Size of each ring, in pages or with a unit", 0},
    {"spill-limit", OPTION_SPILL_LIMIT, "SIZE", 0, "Disk space for what a slow reader has not taken (8G)", 0},
    {"quiet", 'q', NULL, 0, "Do not say which event was chosen", 0},
    {0},
};

static void add_filter(struct argp_state *state, const char *filter)
{
    struct options *options = state->input;
    if (!options->events.count) {
        argp_error(state, "--filter must follow the -e that it applies to");
        return;
    }
    /* A newline keeps the parts apart: how they combine depends on the kind of event. */
    char *old = VEC_LAST(options->events).filter;
    VEC_LAST(options->events).filter = old ? mem_format("%s\n%s", old, filter) : mem_string(filter);
    free(old);
}

static bool parse_ring_sizes(const char *text, struct options *options)
{
    char *data = mem_string(text), *aux = data;
    strsep(&aux, ",");
    bool good = ((aux && !*data) || parse_ring_size(data, &options->ring_size)) &&
                (!aux || parse_ring_size(aux, &options->aux_size));
    free(data);
    return good;
}

static void expect(struct argp_state *state, bool good, const char *argument, const char *what)
{
    if (!good)
        argp_error(state, "'%s' is not %s", argument, what);
}

static void parse_snapshot_size(struct argp_state *state, const char *argument)
{
    struct options *options = state->input;
    uint64_t *size = &options->snapshot_size;
    expect(state, parse_size(argument, size) && *size >= 4 * KIB && *size <= 2 * GIB, argument,
           "a snapshot size from 4K to 2G");
}

static const char *conflict(const struct options *options)
{
    bool has_tasks = options->pids.count || options->tids.count;
    bool has_region = options->start_at || options->stop_at;
    bool uses_kernel = has_tasks || options->all_cpus || options->cpus.count || options->per_thread ||
                       options->no_inherit || options->duration || options->events.count ||
                       options->all_kernel || options->switch_events || options->ring_size ||
                       options->aux_size || options_ask_for_samples(options);
    if (options->input && (uses_kernel || options->command || options->emulate || options->snapshot ||
                           has_region || options->all_user))
        return "-i converts a recording: it takes no command, target or event";
    if (options->raw.format && !options->input)
        return "--raw needs -i FILE";
    if (options->emulate && !options->command)
        return "--emulate needs a command";
    if (options->emulate && uses_kernel)
        return "--emulate traces all user code of a command: it takes no target, event or sampling option";
    if (options->frequency && options->period)
        return "-F and -c cannot be used together";
    if (options->all_user && options->all_kernel)
        return "--all-user and --all-kernel cannot be used together";
    if (options->all_user && !options->user_chains)
        return "--all-user with --kernel-callchains would record empty chains: a sample in user code has no "
               "kernel frames";
    if (has_tasks && options->all_cpus)
        return "-a cannot be used with -p or -t";
    if (options->per_thread && (options_cpu_wide(options) || options->cpus.count))
        return "--per-thread needs a command, -p or -t, and cannot be used with -a or -C";
    if ((options->trigger || has_region) && !options->input && options_cpu_wide(options))
        return "--trigger, --start-at and --stop-at need a command, -p or -t, and cannot be used with -a";
    if (options->chain.kind == CHAIN_LBR && options->branch_filter)
        return "--call-graph lbr cannot be used with -b or -j: both need the branch recorder";
    return NULL;
}

static void settle(struct argp_state *state)
{
    struct options *options = state->input;
    if (!options->chain.kind && (options->user_chains || options->kernel_chains || options->chain.depth))
        options->chain.kind = CHAIN_FRAME_POINTER;
    if (!options->user_chains && !options->kernel_chains)
        options->user_chains = options->kernel_chains = true;
    options->snapshot |= options->trigger || options->snapshot_size;
    const char *problem = conflict(options);
    if (problem)
        argp_error(state, "%s", problem);
}

static bool *flag_of(struct options *options, int key)
{
    switch (key) {
    case 'a':
        return &options->all_cpus;
    case 'd':
        return &options->data_addresses;
    case 'q':
        return &options->quiet;
    case OPTION_PER_THREAD:
        return &options->per_thread;
    case OPTION_NO_INHERIT:
        return &options->no_inherit;
    case OPTION_EMULATE:
        return &options->emulate;
    case OPTION_LIST:
        return &options->list;
    case OPTION_ALL_USER:
        return &options->all_user;
    case OPTION_ALL_KERNEL:
        return &options->all_kernel;
    case OPTION_SWITCH_EVENTS:
        return &options->switch_events;
    case OPTION_USER_CALLCHAINS:
        return &options->user_chains;
    case OPTION_KERNEL_CALLCHAINS:
        return &options->kernel_chains;
    default:
        return NULL;
    }
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct options *options = state->input;
    struct err err;
    bool *flag = flag_of(options, key);
    if (flag) {
        *flag = true;
        return 0;
    }
    switch (key) {
    case 'p':
    case 't':
        expect(state, parse_id_list(argument, 1, INT32_MAX, key == 'p' ? &options->pids : &options->tids),
               argument, "a list of process or thread numbers");
        break;
    case 'C':
        expect(state, parse_id_list(argument, 0, CPU_LIMIT - 1, &options->cpus), argument, "a list of CPUs");
        break;
    case OPTION_DURATION:
        expect(state,
               parse_duration(argument, &options->duration) && options->duration &&
                   options->duration <= INT64_MAX,
               argument, "a duration");
        break;
    case 'i':
        if (options->input)
            argp_error(state, "-i takes one recording; pt-sort merges several");
        options->input = argument;
        break;
    case 'e':
        VEC_PUSH(options->events, (struct event_option){.text = argument});
        break;
    case OPTION_FILTER:
        add_filter(state, argument);
        break;
    case 'F':
        options->frequency = FREQUENCY_MAX;
        expect(state,
               strcmp(argument, "max") == 0 ||
                   (parse_number(argument, &options->frequency) && options->frequency),
               argument, "a frequency");
        break;
    case 'c':
        expect(state,
               parse_number(argument, &options->period) && options->period && options->period <= INT64_MAX,
               argument, "a count");
        break;
    case 'g':
        options->chain.kind = options->chain.kind ? options->chain.kind : CHAIN_FRAME_POINTER;
        break;
    case OPTION_CALL_GRAPH:
        if (!parse_chain(argument, &options->chain, &err))
            argp_error(state, "%s", err.text);
        break;
    case OPTION_MAX_STACK:
        if (!chain_set_depth(&options->chain, argument, &err))
            argp_error(state, "%s", err.text);
        break;
    case 'b':
        options->branch_filter |= PERF_SAMPLE_BRANCH_ANY;
        break;
    case 'j':
        if (!parse_branch_filter(argument, &options->branch_filter, &err))
            argp_error(state, "%s", err.text);
        break;
    case 'S':
        options->snapshot = true;
        /* perf's "e" asks for the snapshot at exit, which is always taken. */
        if (argument && argument[*argument == 'e'])
            parse_snapshot_size(state, argument + (*argument == 'e'));
        break;
    case OPTION_SNAPSHOT_SIZE:
        parse_snapshot_size(state, argument);
        break;
    case OPTION_TRIGGER:
        options->trigger = argument;
        break;
    case OPTION_START_AT:
        options->start_at = argument;
        break;
    case OPTION_STOP_AT:
        options->stop_at = argument;
        break;
    case 'm':
        expect(state, parse_ring_sizes(argument, options), argument, "SIZE[,AUX], each of 1 page to 2G");
        break;
    case OPTION_SPILL_LIMIT:
        expect(state, parse_size(argument, &options->spill_limit), argument, "a size");
        break;
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &options->output;
        state->child_inputs[1] = &options->raw;
        break;
    case ARGP_KEY_ARGS:
        options->command = state->argv + state->next;
        state->next = state->argc;
        break;
    case ARGP_KEY_END:
        settle(state);
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

void options_parse(struct options *options, int argc, char **argv)
{
    static const struct argp_child children[] = {
        {&writer_argp, 0, NULL, 5}, {&raw_argp, 0, "Raw traces, with -i:", 6}, {0}};
    static const struct argp argp = {
        .options = option_list,
        .parser = parse_option,
        .children = children,
        .args_doc = "[--] [COMMAND [ARGUMENT]...]\n-i FILE\n--list [PATTERN]...",
        .doc = "Start a stream: record a command, running processes or the whole system, or convert a "
               "recording.\vExample: pt-capture -g -- ./program | pt-report",
    };
    *options = (struct options){.spill_limit = SPILL_DEFAULT_LIMIT};
    tool_parse(&argp, argc, argv, ARGP_IN_ORDER, options);
}

void options_deinit(struct options *options)
{
    raw_options_deinit(&options->raw);
    VEC_EACH (event, options->events)
        free(event->filter);
    VEC_FREE(options->events);
    VEC_FREE(options->pids);
    VEC_FREE(options->tids);
    VEC_FREE(options->cpus);
}

bool options_write_to_stdout(const struct options *options)
{
    const char *path = options->output.path;
    struct stat named, standard;
    return !path || strcmp(path, "-") == 0 ||
           (stat(path, &named) == 0 && fstat(STDOUT_FILENO, &standard) == 0 && !S_ISCHR(named.st_mode) &&
            named.st_dev == standard.st_dev && named.st_ino == standard.st_ino);
}

bool options_cpu_wide(const struct options *options)
{
    return !options->pids.count && !options->tids.count &&
           (options->all_cpus || options->cpus.count || !options->command);
}

bool options_ask_for_samples(const struct options *options)
{
    return options->chain.kind || options->frequency || options->period || options->branch_filter ||
           options->data_addresses;
}

bool options_need_trace(const struct options *options)
{
    return options->snapshot || options->start_at || options->stop_at;
}
