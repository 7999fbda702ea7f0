/* pt-jit-inject: adds the names, bytes and lines of JIT code to a stream. */
#include "inject.h"
#include "perfdata/input.h"

enum {
    OPTION_JITDUMP = 0x1000,
    OPTION_PERF_MAP,
    OPTION_KEEP_TIERS,
    OPTION_EMIT_ELF,
};

struct options {
    struct inject_options inject;
    struct writer_options writer;
};

static const struct argp_option option_list[] = {
    {"jitdump", OPTION_JITDUMP, "[PID:]FILE", 0, "Use this jitdump; may be repeated", 0},
    {"perf-map", OPTION_PERF_MAP, "[PID:]FILE", 0, "Use this perf map; may be repeated", 0},
    {"keep-tiers", OPTION_KEEP_TIERS, NULL, 0, "Keep the marks of compiler tiers in names", 0},
    {"emit-elf", OPTION_EMIT_ELF, "DIR", 0, "Also write an ELF file for each piece of code that was hit", 0},
    {"verbose", 'v', NULL, 0, "Say which files were used", 0},
    {0},
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct options *options = state->input;
    struct inject_options *inject = &options->inject;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &options->writer;
        break;
    case OPTION_JITDUMP:
        VEC_PUSH(inject->dumps, named_file_parse(argument));
        break;
    case OPTION_PERF_MAP:
        VEC_PUSH(inject->maps, named_file_parse(argument));
        break;
    case OPTION_KEEP_TIERS:
        inject->keep_tiers = true;
        break;
    case OPTION_EMIT_ELF:
        inject->elf_folder = argument;
        break;
    case 'v':
        inject->verbose = true;
        break;
    case ARGP_KEY_ARGS:
        inject->paths = state->argv + state->next;
        inject->path_count = (size_t)(state->argc - state->next);
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static const struct argp argp = {
    .options = option_list,
    .parser = parse_option,
    .args_doc = "[FILE]...",
    .doc = "Adds JIT code to a recording, from the jitdumps and perf maps of its processes.",
    .children = (const struct argp_child[]){{.argp = &writer_argp}, {0}},
};

static void idle(void *injector)
{
    injector_idle(injector);
}

static enum tool_status filter(struct options *options, struct writer *writer)
{
    struct err err;
    struct input *input =
        input_open(options->inject.paths, options->inject.path_count, options->writer.path, &err);
    struct injector *injector = input ? injector_create(&options->inject, writer, &err) : NULL;
    if (!injector) {
        if (input)
            input_close(input);
        writer_abandon(writer);
        return tool_fail(&err);
    }
    input_on_idle(input, idle, injector);
    for (const struct rec *rec; !writer->sink.failed && (rec = input_next(input));)
        injector_put(injector, rec);

    bool is_good = injector_finish(injector);
    enum tool_status status = input_close(input);
    if (!writer_finish(writer, &err))
        return tool_fail(&err);
    if (!is_good)
        status = TOOL_FAILED;
    return status;
}

int main(int argc, char **argv)
{
    struct options options = {0};
    tool_parse(&argp, argc, argv, 0, &options);
    struct writer writer;
    struct err err;
    enum tool_status status =
        writer_init(&writer, &options.writer, &err) ? filter(&options, &writer) : tool_fail(&err);
    VEC_FREE(options.inject.dumps);
    VEC_FREE(options.inject.maps);
    return (int)status;
}
