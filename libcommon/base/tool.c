#include "base/tool.h"

#include "base/out.h"
#include "base/parse.h"

#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <time.h>
#include <unistd.h>

#define CLEAR_LINE "\r\033[K"

static void print_version(FILE *stream, struct argp_state *state)
{
    fprintf(stream, "%s %s\n", state->name, PT_VERSION);
}

void tool_parse(const struct argp *argp, int argc, char **argv, uint32_t argp_flags, void *options)
{
    argp_program_version_hook = print_version;
    argp_err_exit_status = TOOL_USAGE;
    argv[0] = program_invocation_short_name; /* getopt starts its messages with it */
    argp_parse(argp, argc, argv, argp_flags, NULL, options);
}

void tool_warn(const char *format, ...)
{
    char text[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    struct bytes safe = {0};
    escape_append(&safe, text, strlen(text), ESCAPE_TERMINAL);
    VEC_PUSH(safe, 0);
    /* Another stage's progress may be on the line. */
    fprintf(stderr, "%s%s: %s\n", isatty(STDERR_FILENO) ? CLEAR_LINE : "", program_invocation_short_name,
            (const char *)safe.at);
    VEC_FREE(safe);
}

enum tool_status tool_fail(const struct err *err)
{
    tool_warn("%s", err->text);
    return TOOL_FAILED;
}

static void let_pass(int number)
{
    (void)number;
}

void tool_survive_interrupt(void)
{
    /* Only from the default: a background job goes on ignoring the signal. */
    struct sigaction action;
    if (sigaction(SIGINT, NULL, &action) < 0 || action.sa_handler != SIG_DFL)
        return;
    action = (struct sigaction){.sa_handler = let_pass, .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
    sigaction(SIGINT, &action, NULL);
}

uint32_t tool_cpu_count(void)
{
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? (uint32_t)CPU_COUNT(&cpus) : CPU_SETSIZE;
}

uint64_t monotonic_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

void progress_init(struct progress *progress)
{
    *progress =
        (struct progress){.enabled = isatty(STDERR_FILENO), .next_draw = monotonic_now() + NS_PER_SECOND};
}

void progress_update(struct progress *progress, uint64_t done, uint64_t total)
{
    if (!progress->enabled || monotonic_now() < progress->next_draw)
        return;
    progress->next_draw = monotonic_now() + NS_PER_SECOND / 5;
    progress->drawn = true;
    if (total)
        fprintf(stderr, CLEAR_LINE "%s: %" PRIu64 " of %" PRIu64 " MB\r", program_invocation_short_name,
                done / MIB, total / MIB);
    else
        fprintf(stderr, CLEAR_LINE "%s: %" PRIu64 " MB\r", program_invocation_short_name, done / MIB);
}

void progress_finish(struct progress *progress)
{
    if (progress->drawn)
        fputs(CLEAR_LINE, stderr);
    progress->drawn = progress->enabled = false;
}
