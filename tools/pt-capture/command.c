#include "command.h"

#include "base/file.h"
#include "base/parse.h"
#include "base/tool.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define TIME_TO_END (2 * NS_PER_SECOND)
enum {
    WAIT_STEP_MICROSECONDS = 2000,
    EXIT_SIGNAL_BASE = 128,
};

static _Noreturn void run_child(int gate, char *const *argv, bool output_to_stderr)
{
    char go;
    if (file_read_some(gate, &go, 1) != 1)
        _exit(TOOL_FAILED);
    if (!output_to_stderr || dup2(STDERR_FILENO, STDOUT_FILENO) >= 0)
        execvp(argv[0], argv);
    int cause = errno;
    file_write(gate, &cause, sizeof cause);
    _exit(cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

bool command_prepare(struct command *command, char *const *argv, bool output_to_stderr, struct err *err)
{
    *command = (struct command){.name = argv[0], .gate = -1, .status = STATUS_NONE};
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return err_set(err, "cannot run %s: %m", argv[0]);
    pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        run_child(ends[1], argv, output_to_stderr);
    }
    if (pid < 0) {
        err_set(err, "cannot run %s: %m", argv[0]);
        close(ends[0]);
    } else {
        command->pid = pid;
        command->gate = ends[0];
        /* If it was inherited as ignored, the kernel would throw the status away. */
        signal(SIGCHLD, SIG_DFL);
    }
    close(ends[1]);
    return pid > 0;
}

static void close_gate(struct command *command)
{
    if (command->gate >= 0)
        close(command->gate);
    command->gate = -1;
}

bool command_start(struct command *command, struct err *err)
{
    int cause = 0;
    if (send(command->gate, "", 1, MSG_NOSIGNAL) < 0)
        cause = errno;
    else
        file_read_some(command->gate, &cause, sizeof cause);
    close_gate(command);
    if (!cause)
        return true;
    TEMP_FAILURE_RETRY(waitpid(command->pid, &command->status, 0));
    command->pid = 0;
    return err_set(err, "cannot run %s: %s", command->name, strerror(cause));
}

bool command_wait(struct command *command, uint64_t nanoseconds)
{
    for (uint64_t deadline = monotonic_now() + nanoseconds; command->pid; usleep(WAIT_STEP_MICROSECONDS)) {
        if (waitpid(command->pid, &command->status, WNOHANG) != 0)
            command->pid = 0;
        if (!command->pid || monotonic_now() >= deadline)
            break;
    }
    return !command->pid;
}

void command_end(struct command *command, int signal)
{
    if (command->pid && signal)
        kill(command->pid, signal);
    if (command_wait(command, TIME_TO_END))
        return;
    if (signal != SIGTERM)
        kill(command->pid, SIGTERM);
    if (!command_wait(command, TIME_TO_END))
        tool_warn("%s does not end on SIGTERM, and goes on as process %d", command->name, command->pid);
}

void command_cancel(struct command *command)
{
    if (!command->pid)
        return;
    close_gate(command);
    kill(command->pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(command->pid, NULL, 0));
    command->pid = 0;
}

struct rec_end command_end_record(int wait_status, uint64_t time, bool damaged)
{
    struct rec_end end = {.head = rec_head(REC_END, 0, time), .flags = damaged ? END_DAMAGED : 0};
    end.head.size = sizeof end;
    if (wait_status != STATUS_NONE) {
        end.flags |= WIFSIGNALED(wait_status) ? END_KILLED : END_EXITED;
        end.status = (uint32_t)(WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : WEXITSTATUS(wait_status));
    }
    return end;
}

int command_exit_status(int wait_status)
{
    if (wait_status == STATUS_NONE)
        return TOOL_DONE;
    return WIFSIGNALED(wait_status) ? EXIT_SIGNAL_BASE + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}
