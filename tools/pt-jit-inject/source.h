/* What is known of one recording's processes and of their JIT files. */
#pragma once

#include "inject.h"

#include <sys/stat.h>

/* What /proc said of a process while it ran. */
struct process_facts {
    bool is_probed, is_known;
    int32_t inner_pid; /* in its own PID namespace */
    uid_t uid;
    int64_t birth; /* in nanoseconds since the epoch */
    int tmp_fd;    /* its /tmp, if that is not ours; or -1 */
};

/* A process between two execs. */
struct process {
    int32_t pid;
    bool has_start, has_ended;
    uint64_t start, end;
    uint64_t threads;
    struct process *parent;   /* if it was forked, and so shares that one's earlier code */
    struct process *previous; /* with the same pid */
    VEC(struct dump *) dumps; /* its own, and those that it inherited */
    bool may_generate;        /* it has executable memory that is no file's */
    uint64_t generates_from;
    bool is_looked_up; /* its perf map has been used or refused, or its code came named */
    bool is_watched;   /* it is in the source's `watched` */
    struct process_facts facts;
};

struct source {
    struct inject_options *options;
    struct recording *recording;
    struct code_writer code;
    bool is_injected;  /* by an earlier run: only named files are looked at */
    bool is_growing;   /* more may be recorded, so the runtimes may have more to write */
    bool has_departed; /* its header has */
    bool has_flow, has_failed;
    uint64_t epoch;       /* changes when files may have grown */
    uint64_t floor;       /* no new record may be older */
    uint64_t latest_time; /* of any record that has arrived */
    struct rec_clock latest_clock;

    struct table by_pid, by_tid;
    VEC(struct process *) processes;
    VEC(struct process *) watched; /* those that trace may have to wait for */
    VEC(struct dump *) dumps, active_dumps;
    uint64_t next_due; /* no placement of a dump is due before */
};

/* Says it on standard error, and marks the recording as damaged. */
PRINTF_LIKE(2, 3) void source_fail(struct source *source, const char *format, ...);

/* Whether the process will add nothing to its files that this recording needs. */
static inline bool process_is_settled(const struct source *source, const struct process *process)
{
    return process->has_ended || !source->is_growing;
}

/* processes.c */

/* Follows COMM, FORK, EXIT and MAP records as they arrive. */
void processes_learn(struct source *source, const struct rec *rec);
/* NULL if the side-band has not mentioned it. */
struct process *processes_find(const struct source *source, int32_t pid, uint64_t time);
void processes_deinit(struct source *source);

/* host.c: how the recording relates to this machine. */

void host_probe(const struct source *source, struct process *process);
/* Whether `facts` are those of the process that ran at `time`, and not of a later one with its pid. */
bool host_knows(const struct source *source, const struct process *process, uint64_t time);
/* Opens the dump that a mapping names. Gives -1 if it is nowhere. */
int host_open_dump(const struct source *source, const struct rec_map *map, struct err *err);
/* The path of the process's perf map, to be freed; NULL, with a warning if need be, unless it is to be
 * trusted. */
char *host_find_perf_map(const struct source *source, const struct process *process, uint64_t time);

/* named.c */

/* The pid in a file name such as PREFIX123SUFFIX, or ID_NONE. */
int32_t pid_in_name(const char *path, const char *prefix, const char *suffix);
bool named_file_is_of(const struct named_file *file, const struct source *source,
                      const struct process *process, uint64_t time);

/* dump_files.c */

/* Sets the pid of a named dump from its header. */
bool dumps_identify(struct named_file *file, struct err *err);
/* Warns of a named dump that no process turned out to own. */
void dumps_warn_unused(const struct named_file *file);
/* Takes up the dump that a process has mapped, if the mapping is one. */
void dumps_notice(struct source *source, struct process *process, const struct rec_map *map);
/* Takes up the named dumps of a process that has mapped none. */
void dumps_adopt(struct source *source, struct process *process, uint64_t time);
void dumps_inherit(struct process *child);
void dumps_leave(const struct process *process);
/* Says what was wrong with each dump. */
void dumps_report(struct source *source);
void dumps_deinit(struct source *source);

/* dump_times.c */

/* Whether all that the process had loaded by `time` is known. */
bool dumps_cover(const struct process *process, uint64_t time);
/* Places the code that was loaded by `time`. */
void dumps_release(struct source *source, uint64_t time);

/* maps.c */

/* Sets the pid of a named map from its name. */
bool maps_identify(struct named_file *file, struct err *err);
/* Places the code of the perf maps of a process that ran at `time`, and of those that it was forked from. */
void maps_place(struct source *source, struct process *process, uint64_t time);
