/* --emulate: an exact trace of a command that runs under QEMU's user mode. */
#pragma once

#include "stream/writer.h"

struct emulate_request {
    char **command;
    bool output_to_stderr;  /* the stream is on standard output */
    bool snapshot;          /* -S or --trigger: keep only the most recent trace */
    uint64_t snapshot_size; /* 0 for the default */
    const char *trigger, *start_at, *stop_at;
};

/* Writes a whole recording, from header to end. `wait_status` gets the command's, as waitpid(2) gives it. */
bool emulate_run(const struct emulate_request *request, struct writer *writer, int *wait_status,
                 struct err *err);
