#include "profile/parse_trial.h"

#include "base/file.h"
#include "base/tool.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <traceevent/event-parse.h>
#include <unistd.h>

enum {
    TRIAL_SECONDS = 10
};

/* Answers each text with a byte. It dies without a message or a core file. */
static _Noreturn void serve(int socket)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGABRT, SIGALRM};
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        signal(faults[i], SIG_DFL);
    signal(SIGINT, SIG_IGN);
    prctl(PR_SET_DUMPABLE, 0);
    dup2(socket, STDIN_FILENO);
    closefrom(STDOUT_FILENO);

    char *format = mem_zeroed(1, FORMAT_LIMIT);
    for (ssize_t size; (size = file_read_some(STDIN_FILENO, format, FORMAT_LIMIT)) > 0;) {
        struct tep_handle *parser = tep_alloc();
        struct tep_event *event;
        alarm(TRIAL_SECONDS);
        tep_parse_format(parser, &event, format, (size_t)size, "events");
        tep_free(parser);
        alarm(0);
        file_write(STDIN_FILENO, "", 1);
    }
    _exit(EXIT_SUCCESS);
}

static void start(struct parse_trial *trial)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) < 0 || (trial->child = fork()) < 0) {
        tool_warn("cannot start a process to check tracepoint formats: %s", strerror(errno));
        _Exit(TOOL_FAILED);
    }
    if (!trial->child)
        serve(ends[1]);
    close(ends[1]);
    trial->socket = ends[0];
}

bool parse_trial_survives(struct parse_trial *trial, const char *format, size_t size)
{
    if (!trial->child)
        start(trial);
    if (TEMP_FAILURE_RETRY(send(trial->socket, format, size, MSG_NOSIGNAL)) > 0 &&
        file_read_some(trial->socket, &(char){0}, 1) == 1)
        return true;
    parse_trial_deinit(trial);
    return false;
}

void parse_trial_deinit(struct parse_trial *trial)
{
    if (trial->child) {
        close(trial->socket);
        TEMP_FAILURE_RETRY(waitpid(trial->child, NULL, 0));
    }
    *trial = (struct parse_trial){0};
}
