/* pt-script: one line per event. */
#include "base/parse.h"
#include "listing.h"
#include "raw.h"

enum {
    OPTION_FORMAT = 0x1000,
    OPTION_NS,
    OPTION_RELTIME,
    OPTION_DELTATIME,
    OPTION_MAX_STACK,
    OPTION_INLINE,
    OPTION_FULL_SOURCE_PATH,
    OPTION_SHOW_LOST,
    OPTION_CALL_TRACE,
    OPTION_CALL_RET_TRACE,
    OPTION_RAW,
};

struct options {
    struct profile_options profile;
    struct listing_options listing;
    bool raw;
};

static const struct argp_option option_list[] = {
    {"fields", 'F', "FIELD,...", 0, "Show these fields; +FIELD adds one and -FIELD removes one", 0},
    {"format", OPTION_FORMAT, "FORMAT", 0, "text (the default), tsv or json", 0},
    {"hide-call-graph", 'G', NULL, 0, "Show no call chains", 0},
    {"max-stack", OPTION_MAX_STACK, "N", 0, "Show the innermost N frames of each chain", 0},
    {"inline", OPTION_INLINE, NULL, 0, "Show inlined functions in call chains", 0},
    {"full-source-path", OPTION_FULL_SOURCE_PATH, NULL, 0, "Show the folders of source files", 0},
    {"ns", OPTION_NS, NULL, 0, "Show times with nine decimals", 0},
    {"reltime", OPTION_RELTIME, NULL, 0, "Count time from the first line", 0},
    {"deltatime", OPTION_DELTATIME, NULL, 0, "Count time from the line before", 0},
    {"show-lost-events", OPTION_SHOW_LOST, NULL, 0, "Show where the kernel dropped events", 0},
    {"call-trace", OPTION_CALL_TRACE, NULL, 0, "List decoded trace as indented calls", 0},
    {"call-ret-trace", OPTION_CALL_RET_TRACE, NULL, 0, "The same, with returns and durations", 0},
    {"raw", OPTION_RAW, NULL, 0, "List every record of any stream, as it comes", 0},
    {0},
};

static bool selects_all(const struct selection *selection)
{
    return !(selection->pids.count || selection->tids.count || selection->cpus.count ||
             selection->comms.count || selection->events.count || selection->dsos.count ||
             selection->symbols.count || selection->has_time);
}

static void check_options(const struct options *options, struct argp_state *state)
{
    const struct listing_options *listing = &options->listing;
    if (options->raw && (listing->format == FORMAT_TSV || listing->columns.named || listing->call_trace ||
                         !selects_all(&options->profile.selection)))
        argp_error(state, "--raw lists every record whole, as text or json: it takes no fields or selection");
    if (listing->format != FORMAT_TEXT && listing->columns.names_a_class)
        argp_error(state, "-F TYPE:... is for text: all rows of tsv and json have the same fields");
    if (listing->format != FORMAT_TEXT && (listing->show_lost || listing->inlines))
        argp_error(state, "%s is for text", listing->inlines ? "--inline" : "--show-lost-events");
}

static void parse_format(struct listing_options *listing, const char *name, struct argp_state *state)
{
    if (!strcmp(name, "text"))
        listing->format = FORMAT_TEXT;
    else if (!strcmp(name, "tsv"))
        listing->format = FORMAT_TSV;
    else if (!strcmp(name, "json"))
        listing->format = FORMAT_JSON;
    else
        argp_error(state, "there is no format '%s': use text, tsv or json", name);
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct options *options = state->input;
    struct listing_options *listing = &options->listing;
    struct err err;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &options->profile;
        break;
    case 'F':
        if (!columns_parse(&listing->columns, argument, &err))
            argp_error(state, "cannot use -F %s: %s", argument, err.text);
        break;
    case OPTION_FORMAT:
        parse_format(listing, argument, state);
        break;
    case 'G':
        listing->hide_chains = true;
        break;
    case OPTION_MAX_STACK:
        if (!parse_number(argument, &listing->max_stack) || !listing->max_stack)
            argp_error(state, "cannot read --max-stack '%s': expected a number from 1 up", argument);
        break;
    case OPTION_INLINE:
        listing->inlines = true;
        break;
    case OPTION_FULL_SOURCE_PATH:
        listing->full_paths = true;
        break;
    case OPTION_NS:
        listing->nanoseconds = true;
        break;
    case OPTION_RELTIME:
    case OPTION_DELTATIME:
        listing->time_base = key == OPTION_RELTIME ? TIME_SINCE_FIRST : TIME_SINCE_PREVIOUS;
        break;
    case OPTION_SHOW_LOST:
        listing->show_lost = true;
        break;
    case OPTION_CALL_TRACE:
    case OPTION_CALL_RET_TRACE:
        listing->call_trace = listing->nanoseconds = true;
        listing->show_returns |= key == OPTION_CALL_RET_TRACE;
        break;
    case OPTION_RAW:
        options->raw = true;
        break;
    case ARGP_KEY_SUCCESS:
        check_options(options, state);
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static const struct argp argp = {
    .options = option_list,
    .parser = parse_option,
    .doc = "Lists the samples and branches of a recording in time order, one to a line.\v"
           "Fields: comm, pid, tid, cpu, misc, time, period, event, flags, depth, ip, sym, symoff, dso, "
           "srcline, addr, addr_sym, addr_symoff, addr_dso, trace (or synth), fields, data_src, weight, "
           "phys_addr, counters, uregs, brstack, brstacksym, brstackoff, callchain.",
    .children = (const struct argp_child[]){{.argp = &profile_argp}, {0}},
};

static void flush(void *out)
{
    out_flush(out);
}

static enum tool_status list_records(const struct options *options, struct out *out)
{
    struct err err;
    struct input *input =
        input_open(options->profile.paths, options->profile.path_count, options->profile.output_path, &err);
    if (!input)
        return tool_fail(&err);
    input_on_idle(input, flush, out);
    raw_list(input, options->listing.format == FORMAT_JSON, out);
    out_flush(out);
    return input_close(input);
}

static enum tool_status list_events(const struct options *options, struct out *out)
{
    struct err err;
    struct profile *profile = profile_open(&options->profile, &err);
    if (!profile)
        return tool_fail(&err);
    profile_on_idle(profile, flush, out);
    bool listed = listing_write(&options->listing, profile, out, &err);
    out_flush(out);
    enum tool_status status = profile_close(profile);
    if (!listed)
        status = tool_fail(&err);
    return status;
}

int main(int argc, char **argv)
{
    struct options options = {.profile.in_time_order = true, .listing.max_stack = UINT64_MAX};
    tool_parse(&argp, argc, argv, 0, &options);
    /* In text the other counters of a group read as samples of their own, as in perf. */
    options.profile.expand_counters = options.listing.format == FORMAT_TEXT;

    struct err err;
    struct out out;
    if (!out_init(&out, options.profile.output_path, 0, &err))
        return (int)tool_fail(&err);
    enum tool_status status = options.raw ? list_records(&options, &out) : list_events(&options, &out);
    /* A failure that left nothing to write must not empty an old file. */
    if (status != TOOL_DONE && out.sink.fd < 0 && !out.sink.failed)
        out_abandon(&out);
    else if (!out_finish(&out, &err))
        status = tool_fail(&err);
    selection_deinit(&options.profile.selection);
    return (int)status;
}
