/* The command line. */
#include "export.h"

#include "base/parse.h"

#define FORMAT_NAMES "folded, flamegraph, chrome, pprof, lcov, perf-data, bolt or autofdo"
#define ORDER_MEMORY (16 * MIB) /* the rest of a trace without watermarks waits on disk */

enum {
    OPTION_TO = 0x100,
    OPTION_ROOT,
    OPTION_INLINE,
    OPTION_MIN_DURATION,
};

static const struct argp_option option_table[] = {
    {"to", OPTION_TO, "FORMAT", 0, FORMAT_NAMES, 0},
    {NULL, 0, NULL, 0, "For folded, flamegraph and pprof:", 1},
    {"root", OPTION_ROOT, "KEY", 0, "Keep stacks apart by comm (default), tid or none", 0},
    {"inline", OPTION_INLINE, NULL, 0, "Give inlined functions frames of their own", 0},
    {NULL, 0, NULL, 0, "For chrome:", 2},
    {"min-duration", OPTION_MIN_DURATION, "TIME", 0, "Leave out calls shorter than TIME, such as 10us", 0},
    {0},
};

static const struct export_format *parse_format(struct argp_state *state, const char *name)
{
    static const struct export_format *const formats[] = {
        &folded_format, &flamegraph_format, &chrome_format, &pprof_format,
        &lcov_format,   &perf_data_format,  &bolt_format,   &autofdo_format,
    };
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (strcmp(name, formats[i]->name) == 0)
            return formats[i];
    argp_error(state, "there is no format '%s': use " FORMAT_NAMES, name);
    return NULL;
}

static enum calltree_root parse_root(struct argp_state *state, const char *key)
{
    if (strcmp(key, "tid") == 0)
        return CALLTREE_BY_THREAD;
    if (strcmp(key, "none") == 0)
        return CALLTREE_BY_EVENT;
    if (strcmp(key, "comm") != 0)
        argp_error(state, "cannot read --root '%s': expected comm, tid or none", key);
    return CALLTREE_BY_COMM;
}

static void apply_format(struct argp_state *state, struct export_options *options)
{
    const uint32_t traits = options->format->traits;
    if ((options->has_root || options->tree.inlines) && !(traits & FORMAT_HAS_TREE))
        argp_error(state, "%s is for folded, flamegraph and pprof",
                   options->has_root ? "--root" : "--inline");
    if (options->has_min_duration && !(traits & FORMAT_HAS_DURATIONS))
        argp_error(state, "--min-duration is for chrome");
    options->profile.in_time_order = traits & FORMAT_IN_TIME_ORDER;
    options->profile.expand_counters = traits & FORMAT_ALL_COUNTERS;
    options->profile.keep_all_code = traits & FORMAT_SELECTS_CODE;
    options->profile.symbols.no_demangle |= (traits & FORMAT_MANGLED_NAMES) != 0;
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct export_options *options = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &options->profile;
        return 0;
    case OPTION_TO:
        options->format = parse_format(state, argument);
        return 0;
    case OPTION_ROOT:
        options->tree.root = parse_root(state, argument);
        options->has_root = true;
        return 0;
    case OPTION_INLINE:
        options->tree.inlines = true;
        return 0;
    case OPTION_MIN_DURATION:
        if (!parse_duration(argument, &options->min_duration))
            argp_error(state, "cannot read --min-duration '%s': expected a time such as 500ns or 10us",
                       argument);
        options->has_min_duration = true;
        return 0;
    case ARGP_KEY_SUCCESS:
        if (options->format)
            apply_format(state, options);
        else
            argp_error(state, "no format: give --to with " FORMAT_NAMES);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

void export_options_parse(struct export_options *options, int argc, char **argv)
{
    static const struct argp_child children[] = {{.argp = &profile_argp}, {0}};
    static const struct argp argp = {
        .options = option_table,
        .parser = parse_option,
        .args_doc = "--to FORMAT [FILE]...",
        .doc = "Writes the samples or the decoded trace of a recording in another tool's format.",
        .children = children,
    };
    *options = (struct export_options){.profile.order_memory = ORDER_MEMORY, .tree.root = CALLTREE_BY_COMM};
    tool_parse(&argp, argc, argv, 0, options);
}
