/* pt-sort: puts one or several streams in time order. */
#include "pacer.h"

#include "base/parse.h"
#include "flow/order.h"

#define MEMORY_MIN MIB

enum {
    OPTION_MEMORY = 256
};

struct options {
    struct writer_options writer;
    uint64_t memory;
    char *const *paths;
    size_t path_count;
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct options *options = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &options->writer;
        return 0;
    case OPTION_MEMORY:
        if (!parse_size(argument, &options->memory) || options->memory < MEMORY_MIN)
            argp_error(state, "--memory needs a size of at least 1M, such as 64M or 2G");
        return 0;
    case ARGP_KEY_ARGS:
        options->paths = state->argv + state->next;
        options->path_count = (size_t)(state->argc - state->next);
        size_t stdin_count = 0;
        for (size_t i = 0; i < options->path_count; i++)
            stdin_count += strcmp(options->paths[i], "-") == 0;
        if (stdin_count > 1)
            argp_error(state, "standard input can be read only once");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp_option option_list[] = {
    {"memory", OPTION_MEMORY, "SIZE", 0, "Use at most SIZE bytes, and a scratch file for the rest (128M)", 0},
    {0},
};

static const struct argp argp = {
    .options = option_list,
    .parser = parse_option,
    .args_doc = "[FILE]...",
    .doc = "Put one or several recordings in time order.\vFILE is a stream or a perf.data; the default is "
           "standard input.",
    .children = (const struct argp_child[]){{&writer_argp, 0, NULL, 0}, {0}},
};

/* What is left of `memory` for records, beside the program itself and its buffers for input and output. */
static size_t memory_for_records(uint64_t memory, size_t input_count)
{
    const uint64_t overhead = (6 + 2 * input_count) * MIB;
    return memory - memory / 8 - MIN(overhead, memory / 2);
}

static bool sort(struct input *const *inputs, size_t count, uint64_t memory, struct writer *writer)
{
    struct order *order = order_create(inputs, count, memory_for_records(memory, count));
    struct pacer pacer = {0};
    order_keep_places(order);
    for (const struct rec *rec; !writer->sink.failed && (rec = order_next(order));) {
        pacer_precede(&pacer, rec, writer);
        writer_pass(writer, rec, STAGE_SORT);
    }
    bool is_sorted = !order_error(order) && !order_missed_merge(order);
    if (order_error(order))
        tool_fail(order_error(order));
    else if (!is_sorted)
        tool_warn("cannot merge the recordings in the pipe: one began after later records were written; "
                  "name them as files");
    pacer_deinit(&pacer);
    order_destroy(order);
    return is_sorted;
}

static enum tool_status run(struct options options)
{
    struct err err;
    struct writer writer;
    if (!writer_init(&writer, &options.writer, &err))
        return tool_fail(&err);

    VEC(struct input *) inputs = {0};
    const size_t count = MAX(options.path_count, 1);
    for (struct input *input; inputs.count < count; VEC_PUSH(inputs, input)) {
        char *const *path = options.path_count ? &options.paths[inputs.count] : NULL;
        if (!(input = input_open(path, path ? 1 : 0, options.writer.path, &err)))
            break;
        input_flush_on_idle(input, &writer);
    }

    enum tool_status status = TOOL_DONE;
    if (inputs.count < count)
        status = tool_fail(&err);
    else if (!sort(inputs.at, count, options.memory, &writer))
        status = TOOL_FAILED;
    /* A failure before the first record leaves an old output untouched. */
    if (status != TOOL_DONE && !writer.sequence && !writer.frame.count && !writer.sink.failed)
        writer_abandon(&writer);
    else if (!writer_finish(&writer, &err))
        status = tool_fail(&err);
    VEC_EACH (input, inputs)
        if (input_close(*input) != TOOL_DONE)
            status = TOOL_FAILED;
    VEC_FREE(inputs);
    return status;
}

int main(int argc, char **argv)
{
    struct options options = {.memory = ORDER_DEFAULT_MEMORY};
    tool_parse(&argp, argc, argv, 0, &options);
    return (int)run(options);
}
