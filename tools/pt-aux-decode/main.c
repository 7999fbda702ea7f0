/* pt-aux-decode: turns hardware trace into executed code. */
#include "decode.h"

#include "base/parse.h"

enum {
    OPTION_ITRACE = 0x100,
    OPTION_DUMP,
    OPTION_SHARD,
    THREAD_LIMIT = 256,
    DEFAULT_THREAD_LIMIT = 16
};

struct options {
    struct decode_options decode;
    struct writer_options writer;
    struct itrace *itrace;
    bool dump;
    char **paths;
    size_t path_count;
};

static bool parse_shard(const char *text, struct shard *shard)
{
    char *copy = mem_string(text), *rest = copy;
    uint64_t number = 0, count = 0;
    bool good = parse_number(strsep(&rest, "/"), &number) && rest && parse_number(rest, &count);
    free(copy);
    *shard = (struct shard){(uint32_t)number, (uint32_t)count};
    return good && number >= 1 && number <= count && count <= SOURCE_LIMIT;
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct options *options = state->input;
    struct err err;
    uint64_t number;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &options->writer;
        state->child_inputs[1] = &options->decode.selection;
        state->child_inputs[2] = &options->decode.symbols;
        return 0;
    case 'j':
        if (!parse_number(argument, &number) || number < 1 || number > THREAD_LIMIT)
            argp_error(state, "cannot use -j '%s': expected a number from 1 to %d", argument, THREAD_LIMIT);
        options->decode.thread_count = (uint32_t)number;
        return 0;
    case OPTION_ITRACE:
        if (options->itrace)
            itrace_destroy(options->itrace);
        if (!(options->itrace = itrace_create(argument ? argument : "", &err)))
            argp_error(state, "%s", err.text);
        return 0;
    case OPTION_DUMP:
        options->dump = true;
        return 0;
    case OPTION_SHARD:
        if (!parse_shard(argument, &options->decode.shard))
            argp_error(state, "cannot use --shard '%s': expected K/N, with K from 1 to N, and N up to %d",
                       argument, SOURCE_LIMIT);
        return 0;
    case ARGP_KEY_ARGS:
        options->paths = state->argv + state->next;
        options->path_count = (size_t)(state->argc - state->next);
        return 0;
    case ARGP_KEY_END:
        if (options->dump && (options->itrace || options->writer.compress))
            argp_error(state, "--dump writes text, so it goes with neither --itrace nor -z");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp_option option_list[] = {
    {"jobs", 'j', "N", 0, "Decode with N threads; the default is one for each CPU, up to 16", 0},
    {"itrace", OPTION_ITRACE, "SPEC", OPTION_ARG_OPTIONAL,
     "Write samples in place of flow, as perf's --itrace does", 0},
    {"dump", OPTION_DUMP, NULL, 0, "List the trace's packets as text", 0},
    {"shard", OPTION_SHARD, "K/N", 0, "Decode only the Kth of N parts", 0},
    {0},
};

static const struct argp argp = {
    .options = option_list,
    .parser = parse_option,
    .args_doc = "[FILE]...",
    .doc = "Turn hardware trace into executed code.\vFILE is a stream or a perf.data; the default is "
           "standard input.",
    .children = (const struct argp_child[]){{&writer_argp, 0, NULL, 0},
                                            {&selection_scope_argp, 0, "Selection:", 1},
                                            {&symbols_argp, 0, "Where code is:", 2},
                                            {0}},
};

static enum tool_status run(const struct options *options)
{
    struct err err;
    struct output output = {.itrace = options->itrace, .is_text = options->dump};
    if (!(options->dump ? sink_init(&output.writer.sink, options->writer.path, 0, &err)
                        : writer_init(&output.writer, &options->writer, &err)))
        return tool_fail(&err);
    struct input *input = input_open(options->paths, options->path_count, options->writer.path, &err);
    if (!input)
        return tool_fail(&err);

    bool decoded = decode_all(&options->decode, input, &output, &err);
    if (!decoded)
        tool_fail(&err);
    bool written = writer_finish(&output.writer, &err);
    if (!written)
        tool_fail(&err);
    enum tool_status status = input_close(input);
    return decoded && written ? status : TOOL_FAILED;
}

int main(int argc, char **argv)
{
    struct options options = {
        .decode = {.shard = {1, 1}, .thread_count = MIN(tool_cpu_count(), DEFAULT_THREAD_LIMIT)}};
    tool_parse(&argp, argc, argv, 0, &options);
    enum tool_status status = run(&options);
    if (options.itrace)
        itrace_destroy(options.itrace);
    selection_deinit(&options.decode.selection);
    return (int)status;
}
