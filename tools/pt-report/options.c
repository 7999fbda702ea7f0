#include "options.h"

#include <math.h>

enum {
    OPTION_FORMAT = 0x100,
    OPTION_STATS,
    OPTION_WEIGHT,
    OPTION_CHILDREN,
    OPTION_NO_CHILDREN,
    OPTION_INLINE,
    OPTION_PERCENT_LIMIT,
    OPTION_FULL_SOURCE_PATH,
    OPTION_ANNOTATE,
    OPTION_LATENCY,
    OPTION_DIFF,
    OPTION_FAIL_OVER,
};

static const struct argp_option option_table[] = {
    {NULL, 0, NULL, 0, "Reports other than the flat table:", 1},
    {"call-graph", 'g', "ORDER", OPTION_ARG_OPTIONAL,
     "A tree: caller (default) starts from the outermost functions, callee from the hot ones", 0},
    {"annotate", OPTION_ANNOTATE, "SYMBOL", 0, "The source lines and instructions of a function", 0},
    {"latency", OPTION_LATENCY, NULL, 0,
     "From flow, time the calls of each function; --symbol adds a histogram and the slowest calls", 0},
    {"diff", OPTION_DIFF, "BASELINE", 0, "Rows by their change since the recording BASELINE", 0},
    {"stats", OPTION_STATS, NULL, 0, "Totals as NAME<TAB>NUMBER; takes undecoded trace too", 0},

    {NULL, 0, NULL, 0, "Rows:", 2},
    {"sort", 's', "KEY,...", 0,
     "Rows by comm, pid, tid, cpu, host, dso, sym, symoff, srcline, srcfile, addr, weight, trace or a field "
     "of "
     "the event; for branches by sym_from, sym_to, the same with dso, addr or srcline, mispredict or cycles",
     0},
    {"weight", OPTION_WEIGHT, "WHAT", 0, "Weigh samples by period (default), samples, weight, or a field", 0},
    {"branch-stack", 'b', NULL, 0, "Count branches, by where they go from and to", 0},
    {"children", OPTION_CHILDREN, NULL, 0, "Add the total weight, which includes callees, and sort by it", 0},
    {"no-children", OPTION_NO_CHILDREN, NULL, 0, "Sort by self weight (default)", 0},
    {"inline", OPTION_INLINE, NULL, 0, "Show inlined functions in trees and totals", 0},
    {"percent-limit", OPTION_PERCENT_LIMIT, "PERCENT", 0, "Leave out rows below PERCENT", 0},
    {"fail-over", OPTION_FAIL_OVER, "PERCENT", 0,
     "With --diff, exit 1 if a total grew by more than PERCENT or a recorded command failed", 0},

    {NULL, 0, NULL, 0, "Output:", 3},
    {"format", OPTION_FORMAT, "FORMAT", 0, "text (default), tsv or json", 0},
    {"full-source-path", OPTION_FULL_SOURCE_PATH, NULL, 0, "Name source files with their folders", 0},
    {"disassembler-style", 'M', "STYLE", 0, "With --annotate: att (default) or intel", 0},
    {0},
};

static const char *const view_options[] = {
    [VIEW_STATS] = "--stats", [VIEW_TREE] = "-g",           [VIEW_ANNOTATE] = "--annotate",
    [VIEW_DIFF] = "--diff",   [VIEW_LATENCY] = "--latency",
};

static void set_view(struct argp_state *state, enum view view)
{
    struct report_options *options = state->input;
    if (options->view != VIEW_TABLE && options->view != view)
        argp_error(state, "%s and %s are different reports: choose one", view_options[options->view],
                   view_options[view]);
    options->view = view;
}

static bool parse_percent(const char *text, double *percent)
{
    char *end;
    *percent = strtod(text, &end);
    return end != text && (!*end || strcmp(end, "%") == 0) && isfinite(*percent) && *percent >= 0;
}

/* perf's form, as in "graph,0.5,caller". Changes nothing unless all of it is understood. */
static bool parse_call_graph(struct report_options *options, const char *text)
{
    enum tree_order order = options->tree_order;
    double limit = options->percent_limit;
    bool good = true;
    char *copy = mem_string(text), *rest = copy;
    for (const char *word; good && (word = strsep(&rest, ","));) {
        if (strcmp(word, "caller") == 0)
            order = TREE_CALLER;
        else if (strcmp(word, "callee") == 0)
            order = TREE_CALLEE;
        else
            good = strcmp(word, "graph") == 0 || strcmp(word, "function") == 0 || parse_percent(word, &limit);
    }
    free(copy);
    if (good) {
        options->tree_order = order;
        options->percent_limit = limit;
    }
    return good;
}

static void take_call_graph(struct argp_state *state, const char *argument)
{
    struct report_options *options = state->input;
    set_view(state, VIEW_TREE);
    if (argument && !parse_call_graph(options, argument))
        argp_error(state, "cannot read -g '%s': expected caller or callee", argument);
    /* As in perf, the order may be a word of its own. A bare number there is a file. */
    const char *next = !argument && state->next < state->argc ? state->argv[state->next] : "";
    if ((strstr(next, "calle") || strstr(next, "graph")) && parse_call_graph(options, next))
        state->next++;
}

static void take_format(struct argp_state *state, const char *argument)
{
    static const char *const names[] = {[FORMAT_TEXT] = "text", [FORMAT_TSV] = "tsv", [FORMAT_JSON] = "json"};
    struct report_options *options = state->input;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(argument, names[i]) == 0) {
            options->format = (enum format)i;
            return;
        }
    argp_error(state, "cannot read --format '%s': expected text, tsv or json", argument);
}

static void choose_keys(struct report_options *options)
{
    struct err unused;
    if (options->has_sort)
        return;
    if (options->branch_stack) {
        keys_add(&options->keys, "comm,dso_from,sym_from,dso_to,sym_to", &unused);
        return;
    }
    /* Two builds of a program seldom have the same file name. */
    keys_add(&options->keys, options->view == VIEW_DIFF ? "sym" : "comm,dso,sym", &unused);
    options->by_call_site = (options->view == VIEW_TABLE || options->view == VIEW_DIFF) && !options->children;
    if (options->by_call_site)
        keys_add(&options->keys, "call_site", &unused);
}

static void check_stack_keys(struct argp_state *state, const struct keys *keys)
{
    for (size_t i = 0; i < keys->count; i++) {
        const struct key *key = &keys->at[i];
        if (key->kind == KEY_HOST || key->kind == KEY_CPU || key->kind > KEY_SYM || key->end != END_OWN)
            argp_error(state, "-g and --children sort by comm, pid, tid, dso and sym, not by %s", key->name);
    }
}

static void finish(struct argp_state *state)
{
    struct report_options *options = state->input;
    struct profile_options *profile = &options->profile;
    bool has_rows = options->view == VIEW_TABLE || options->view == VIEW_TREE || options->view == VIEW_DIFF;
    bool has_stacks = options->view == VIEW_TREE || options->children;
    if (!has_rows && (options->has_sort || options->branch_stack || options->children))
        argp_error(state, "--sort, -b and --children do not apply to %s", view_options[options->view]);
    if (options->weight && (options->view == VIEW_LATENCY || options->view == VIEW_STATS))
        argp_error(state, "--weight does not apply to %s", view_options[options->view]);
    if (options->fail_over >= 0 && options->view != VIEW_DIFF)
        argp_error(state, "--fail-over needs --diff BASELINE");
    if (options->inlines && !has_stacks)
        argp_error(state, "--inline needs -g or --children");
    choose_keys(options);
    if (has_stacks)
        check_stack_keys(state, &options->keys);
    if (options->view == VIEW_TREE && !keys_have(&options->keys, FUNCTION_KEYS))
        keys_add(&options->keys, "sym", &(struct err){0});
    options->branch_stack |= keys_have_branches(&options->keys);
    if (options->branch_stack && (has_stacks || options->weight))
        argp_error(state, "branches are counted one by one: -g, --children and --weight do not apply");

    profile->allow_undecoded = options->view == VIEW_STATS;
    profile->expand_counters = options->view != VIEW_STATS;
    profile->without_stacks = !has_stacks;
    profile->keep_all_code = has_stacks || options->branch_stack || options->annotated;
    profile->without_names = options->view == VIEW_STATS ||
                             (has_rows && !has_stacks &&
                              !keys_have(&options->keys, (CODE_KEYS & ~KEY_BIT(KEY_DSO)) |
                                                             KEY_BIT(KEY_TRACE) | KEY_BIT(KEY_FIELD)));
    if (options->annotated) {
        if (profile->selection.symbols.count)
            argp_error(state, "--annotate names its own function: leave out --symbol");
        VEC_PUSH(profile->selection.symbols, mem_string(options->annotated));
    }
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct report_options *options = state->input;
    struct err err;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &options->profile;
        break;
    case 's':
        options->has_sort = true;
        if (!keys_add(&options->keys, argument, &err))
            argp_error(state, "cannot read --sort: %s", err.text);
        break;
    case 'b':
        options->branch_stack = true;
        break;
    case 'M':
        options->intel_syntax = strcmp(argument, "intel") == 0;
        if (!options->intel_syntax && strcmp(argument, "att") != 0)
            argp_error(state, "cannot read -M '%s': expected att or intel", argument);
        break;
    case 'g':
        take_call_graph(state, argument);
        break;
    case OPTION_WEIGHT:
        options->weight = strcmp(argument, "period") == 0 ? NULL : argument;
        break;
    case OPTION_CHILDREN:
    case OPTION_NO_CHILDREN:
        options->children = key == OPTION_CHILDREN;
        break;
    case OPTION_INLINE:
        options->inlines = true;
        break;
    case OPTION_FULL_SOURCE_PATH:
        options->full_source_path = true;
        break;
    case OPTION_PERCENT_LIMIT:
    case OPTION_FAIL_OVER:
        if (!parse_percent(argument, key == OPTION_FAIL_OVER ? &options->fail_over : &options->percent_limit))
            argp_error(state, "cannot read '%s': expected a percentage, as in 0.5", argument);
        break;
    case OPTION_ANNOTATE:
        set_view(state, VIEW_ANNOTATE);
        options->annotated = argument;
        break;
    case OPTION_DIFF:
        set_view(state, VIEW_DIFF);
        options->baseline = argument;
        break;
    case OPTION_LATENCY:
        set_view(state, VIEW_LATENCY);
        break;
    case OPTION_STATS:
        set_view(state, VIEW_STATS);
        break;
    case OPTION_FORMAT:
        take_format(state, argument);
        break;
    case ARGP_KEY_SUCCESS:
        finish(state);
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

void report_options_parse(struct report_options *options, int argc, char **argv)
{
    static const struct argp_child children[] = {{.argp = &profile_argp}, {0}};
    static const struct argp argp = {
        .options = option_table,
        .parser = parse_option,
        .args_doc = "[FILE]...",
        .doc = "Say where the time went: tables, call trees, listings and differences.\v"
               "Each FILE is a stream or a perf.data; several add up. With none, or -, read standard input.",
        .children = children,
    };
    *options = (struct report_options){.percent_limit = -1, .fail_over = -1};
    tool_parse(&argp, argc, argv, 0, options);
}

void report_options_deinit(struct report_options *options)
{
    selection_deinit(&options->profile.selection);
    keys_deinit(&options->keys);
}
