/* pt-symbolize: unwinds stacks and attaches symbols, so that the stream needs no binaries again. */
#include "symbolize.h"

enum {
    OPTION_LINES = 256,
    OPTION_INLINES,
    OPTION_CODE,
    OPTION_UNUSED,
};

struct options {
    struct writer_options writer;
    struct symbols_options symbols;
    uint32_t wanted; /* enum symbols_flags */
    char **paths;
    size_t path_count;
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    (void)argument;
    struct options *options = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &options->writer;
        state->child_inputs[1] = &options->symbols;
        return 0;
    case OPTION_LINES:
        options->wanted |= SYMBOLS_WITH_LINES;
        return 0;
    case OPTION_INLINES:
        options->wanted |= SYMBOLS_WITH_LINES | SYMBOLS_WITH_INLINES;
        return 0;
    case OPTION_CODE:
        options->wanted |= SYMBOLS_WITH_LINES | SYMBOLS_WITH_CODE;
        return 0;
    case OPTION_UNUSED:
        options->wanted |= SYMBOLS_WITH_LINES | SYMBOLS_WITH_UNUSED;
        return 0;
    case ARGP_KEY_ARGS:
        options->paths = state->argv + state->next;
        options->path_count = (size_t)(state->argc - state->next);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp_option option_list[] = {
    {NULL, 0, NULL, 0, "What travels beside the names of functions:", 1},
    {"lines", OPTION_LINES, NULL, 0, "The source line of each address", 1},
    {"inlines", OPTION_INLINES, NULL, 0, "Lines, and the inlined calls that lead to them", 1},
    {"code", OPTION_CODE, NULL, 0, "The bytes and lines of each function, for pt-report --annotate", 1},
    {"unused", OPTION_UNUSED, NULL, 0, "Lines, and the functions and lines that never ran, for coverage", 1},
    {0},
};

static const struct argp argp = {
    .options = option_list,
    .parser = parse_option,
    .args_doc = "[FILE]...",
    .doc =
        "Unwind stacks and attach symbols, so that the stream needs no binaries again.\vFILE is a stream or "
        "a perf.data; the default is standard input.",
    .children = (const struct argp_child[]){{&writer_argp, 0, "Output:", 2},
                                            {&symbols_argp, 0, "Where symbols are:", 3},
                                            {0}},
};

int main(int argc, char **argv)
{
    struct options options = {0};
    tool_parse(&argp, argc, argv, 0, &options);
    struct err err;
    struct writer writer;
    if (!writer_init(&writer, &options.writer, &err))
        return (int)tool_fail(&err);
    struct input *input = input_open(options.paths, options.path_count, options.writer.path, &err);
    if (!input) {
        writer_abandon(&writer);
        return (int)tool_fail(&err);
    }

    bool is_done = symbolize_all(input, &options.symbols, options.wanted, &writer, &err);
    if (!is_done)
        tool_fail(&err);
    bool is_written = writer_finish(&writer, &err);
    if (!is_written)
        tool_fail(&err);
    enum tool_status status = input_close(input);
    return (int)(is_done && is_written ? status : TOOL_FAILED);
}
