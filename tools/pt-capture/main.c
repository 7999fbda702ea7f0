/* pt-capture: starts a stream, from a live system or from a recording. */
#include "command.h"
#include "emulate.h"
#include "event_names.h"
#include "live.h"
#include "perfdata/input.h"

#include <errno.h>
#include <libgen.h>
#include <unistd.h>

/* The file is created only once there is something to write, which is too late to spare a long run. */
static bool check_output(const char *path, struct err *err)
{
    if (!path || access(path, W_OK) == 0)
        return true;
    char *copy = mem_string(path);
    bool good = (errno == ENOENT && access(dirname(copy), W_OK | X_OK) == 0) ||
                err_set(err, "cannot write %s: %m", path);
    free(copy);
    return good;
}

static enum tool_status convert(const struct options *options, struct writer *writer)
{
    struct err err;
    struct input *input = input_open(&options->input, 1, options->output.path, &err);
    if (!input) {
        writer_abandon(writer);
        return tool_fail(&err);
    }
    input_flush_on_idle(input, writer);
    for (const struct rec *rec; !writer->sink.failed && (rec = input_next(input));)
        writer_put(writer, rec);
    enum tool_status status = input_close(input);
    return writer_finish(writer, &err) ? status : tool_fail(&err);
}

/* Writes a whole recording, from header to end. */
static bool record(const struct options *options, struct plan *plan, struct writer *writer, int *wait_status,
                   struct err *err)
{
    if (options->raw.format)
        return raw_import(options->input, &options->raw, writer, err);
    if (options->emulate) {
        struct emulate_request request = {.command = options->command,
                                          .output_to_stderr = options_write_to_stdout(options),
                                          .snapshot = options->snapshot,
                                          .snapshot_size = options->snapshot_size,
                                          .trigger = options->trigger,
                                          .start_at = options->start_at,
                                          .stop_at = options->stop_at};
        return emulate_run(&request, writer, wait_status, err);
    }
    return live_run(plan, writer, wait_status, err);
}

static int run(const struct options *options, struct plan *plan)
{
    struct err err;
    if (options->list)
        return events_list(&kernel_calls, options->command, options->output.path, &err)
                   ? TOOL_DONE
                   : (int)tool_fail(&err);
    if (!options->input && !options->emulate && !plan_init(plan, options, &kernel_calls, &err)) {
        tool_fail(&err);
        return TOOL_USAGE;
    }
    struct writer writer;
    if (!writer_init(&writer, &options->output, &err) || !check_output(writer.sink.path, &err))
        return (int)tool_fail(&err);
    if (options->input && !options->raw.format)
        return (int)convert(options, &writer);

    int wait_status = STATUS_NONE;
    if (record(options, plan, &writer, &wait_status, &err))
        return writer_finish(&writer, &err) ? command_exit_status(wait_status) : (int)tool_fail(&err);
    writer_abandon(&writer);
    tool_fail(&err);
    /* A command that could not be run leaves a shell's status. */
    int status = command_exit_status(wait_status);
    return status == EXIT_NOT_FOUND || status == EXIT_CANNOT_RUN ? status : TOOL_FAILED;
}

int main(int argc, char **argv)
{
    struct options options;
    options_parse(&options, argc, argv);
    struct plan plan = {0};
    int status = run(&options, &plan);
    plan_deinit(&plan);
    options_deinit(&options);
    return status;
}
