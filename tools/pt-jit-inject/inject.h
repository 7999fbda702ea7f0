/*
 * Adds JIT code to a stream. A record is seen twice. On arrival it tells which processes exist and which
 * files they have mapped, while those can still be reached. It departs, in the same order, once all the code
 * that it may need has been read and written ahead of it.
 */
#pragma once

#include "code.h"
#include "process/recording.h"

/* A file given by --jitdump or --perf-map. */
struct named_file {
    const char *path;
    int32_t pid;   /* whose it is, or ID_NONE for every process */
    bool is_exact; /* the user gave the pid, as the recording has it */
    bool is_used;
};

/* From [PID:]FILE. */
struct named_file named_file_parse(const char *argument);

struct named_files {
    struct named_file *at;
    size_t count, capacity;
};

struct inject_options {
    struct named_files dumps, maps;
    const char *elf_folder;
    char **paths; /* of the inputs */
    size_t path_count;
    bool keep_tiers, verbose;
};

struct injector;

/* Fails if a named file or the ELF folder cannot be used. */
struct injector *injector_create(struct inject_options *options, struct writer *writer, struct err *err);
void injector_put(struct injector *injector, const struct rec *rec);
/* Looks at the files again, and writes out what no longer has to wait. */
void injector_idle(struct injector *injector);
/* Frees the injector. False if anything went wrong, which has been said on standard error. */
bool injector_finish(struct injector *injector);
