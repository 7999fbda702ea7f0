/* standin [SETTING[=VALUE]]... -- OPTION...: pt-capture's live recording, on a stand-in for the kernel. */
#include "support/standin.h"
#include "base/tool.h"
#include "pt-capture/command.h"
#include "pt-capture/live.h"
#include "support/check.h"

/* The value of NAME=VALUE, "" for a bare NAME, or NULL. */
static const char *setting(char **settings, const char *name)
{
    size_t size = strlen(name);
    for (; strcmp(*settings, "--") != 0; settings++)
        if (strncmp(*settings, name, size) == 0 && (!(*settings)[size] || (*settings)[size] == '='))
            return *settings + size + ((*settings)[size] == '=');
    return NULL;
}

static uint32_t number(char **settings, const char *name)
{
    const char *text = setting(settings, name);
    return text ? (uint32_t)strtoul(text, NULL, 10) : 0;
}

static int capture(const struct options *options, const struct perf_calls *calls)
{
    struct err err;
    struct plan plan;
    struct writer writer;
    int wait_status = STATUS_NONE, status = TOOL_USAGE;
    CHECK(writer_init(&writer, &options->output, &err));
    if (plan_init(&plan, options, calls, &err))
        status = live_run(&plan, &writer, &wait_status, &err) && writer_finish(&writer, &err) ? TOOL_DONE
                                                                                              : TOOL_FAILED;
    writer_abandon(&writer);
    plan_deinit(&plan);
    if (status != TOOL_DONE)
        tool_fail(&err);
    return status == TOOL_DONE ? command_exit_status(wait_status) : status;
}

int main(int argc, char **argv)
{
    char **settings = argv + 1;
    int first = 1;
    while (first < argc && strcmp(argv[first], "--") != 0)
        first++;
    CHECK(first < argc);
    const char *log = setting(settings, "log"), *proc = setting(settings, "proc");
    const struct playback_options playback = {.recording = setting(settings, "play"),
                                              .seed = number(settings, "seed"),
                                              .lose_every = number(settings, "lose-every"),
                                              .overruns = setting(settings, "overruns")};
    const struct hybrid_options hybrid = {.trace_file = setting(settings, "trace-file"),
                                          .log = log ? fopen(log, "we") : NULL,
                                          .has_counters = setting(settings, "counters"),
                                          .is_old = setting(settings, "old"),
                                          .is_busy = setting(settings, "busy"),
                                          .precision = number(settings, "precision"),
                                          .lock_limit = number(settings, "lock-kb") * KIB};
    struct perf_calls calls = playback.recording ? playback_create(&playback) : hybrid_create(&hybrid);
    if (proc)
        calls.proc = proc;

    struct options options;
    options_parse(&options, argc - first, argv + first);
    int status = capture(&options, &calls);
    if (playback.recording && status == TOOL_DONE)
        playback_verify(&calls, options.output.path);
    (playback.recording ? playback_destroy : hybrid_destroy)(&calls);
    if (hybrid.log)
        fclose(hybrid.log);
    options_deinit(&options);
    return status;
}
