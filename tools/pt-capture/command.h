/* The recorded command: starting it, ending it, and passing on how it ended. */
#pragma once

#include "stream/record.h"

#include <sys/types.h>

enum {
    STATUS_NONE = -1, /* in place of a wait status: there is no command, or it did not end by itself */
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
};

struct command {
    const char *name;
    pid_t pid;  /* 0 if there is none, or once it has been reaped */
    int gate;   /* the child waits here before exec, and reports here if that fails */
    int status; /* as waitpid(2) gives it, or STATUS_NONE */
};

/*
 * Forks a child that waits to run `argv`, found through PATH. It has the signal mask and the limits of this
 * moment, so call this before changing them, and before starting threads.
 */
bool command_prepare(struct command *command, char *const *argv, bool output_to_stderr, struct err *err);
/* Lets it exec. If that fails, `status` is a shell's: 126 or 127. */
bool command_start(struct command *command, struct err *err);
/* Whether it has ended, waiting at most `nanoseconds`. */
bool command_wait(struct command *command, uint64_t nanoseconds);
/* Sends `signal` unless it is 0, then SIGTERM if need be. A command that withstands both is left running. */
void command_end(struct command *command, int signal);
/* Kills and reaps a command that has not begun its work. */
void command_cancel(struct command *command);

/* The record that closes source 0. */
struct rec_end command_end_record(int wait_status, uint64_t time, bool damaged);
/* What to exit with: the command's own status, or 128 and its signal. */
int command_exit_status(int wait_status);
