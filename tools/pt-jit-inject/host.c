/* Finds a recorded process's files on this machine, and judges whether they are really its own. */
#include "source.h"

#include "base/parse.h"
#include "base/tool.h"

#include <fcntl.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#define PROC_FILE_LIMIT MIB
/* File times and process start times advance in ticks of up to 10 ms. */
#define TICK_SLACK ((int64_t)NS_PER_SECOND / 50)
/* Someone may write a map for a process that has just ended; after this long it is a later process's. */
#define LATE_MAP_SLACK (60 * (int64_t)NS_PER_SECOND)

enum {
    STAT_FIELDS_BEFORE_START = 20, /* in /proc/PID/stat, from the command name on */
    CLOCK_DRIFT_SHARE = 2000,      /* NTP slews CLOCK_MONOTONIC by at most 500 ppm */
};

static int64_t nanoseconds(struct timespec time)
{
    return (int64_t)((uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec);
}

/* When the clock read zero, in nanoseconds since the epoch. */
static int64_t clock_origin(clockid_t clock)
{
    struct timespec real, other;
    clock_gettime(CLOCK_REALTIME, &real);
    clock_gettime(clock, &other);
    return nanoseconds(real) - nanoseconds(other);
}

/* To be freed; NULL if it cannot be read. */
static char *read_text(const char *path)
{
    struct bytes text = {0};
    struct err err;
    if (!file_slurp(path, PROC_FILE_LIMIT, &text, &err))
        VEC_FREE(text);
    return (char *)text.at;
}

static char *read_process_file(int32_t pid, const char *name)
{
    char *path = mem_format("/proc/%d/%s", pid, name), *text = read_text(path);
    free(path);
    return text;
}

/* A perf.data does not name the boot, so there the host's name has to do. */
static bool is_from_here(const struct recording *recording)
{
    const char *boot = recording_info(recording, INFO_BOOT_ID),
               *host = recording_info(recording, INFO_HOSTNAME);
    struct utsname system;
    if (!*boot)
        return !*host || (uname(&system) == 0 && !strcmp(host, system.nodename));
    char *ours = read_text("/proc/sys/kernel/random/boot_id");
    bool is_same = ours && !strncmp(ours, boot, strlen(boot));
    free(ours);
    return is_same;
}

/* Whether `wall`, plus `slack`, was surely before the recording's `time` (-1), surely after (1), or neither.
 */
static int32_t compare_wall(const struct recording *recording, int64_t wall, int64_t slack, uint64_t time)
{
    const char *offset = recording_info(recording, INFO_REALTIME_OFFSET);
    __int128_t moment =
        (__int128_t)wall + slack - (*offset ? strtoll(offset, NULL, 10) : clock_origin(CLOCK_MONOTONIC));
    __int128_t doubt = TICK_SLACK;
    uint64_t earliest, latest;
    if (!*offset && moment > doubt &&
        recording_from_monotonic(recording, (uint64_t)(moment - doubt), &earliest) &&
        recording_from_monotonic(recording, (uint64_t)(moment + doubt), &latest))
        return latest <= time ? -1 : earliest > time;
    /* perf's own clock also starts at boot, but drifts. */
    if (!*offset)
        doubt = NS_PER_SECOND + time / CLOCK_DRIFT_SHARE;
    return moment + doubt < time ? -1 : moment - doubt > time;
}

/* The last number of a line of /proc/PID/status. */
static bool status_number(const char *status, const char *key, uint64_t *value)
{
    const char *line = strstr(status, key), *end = line ? strchrnul(line + 1, '\n') : NULL;
    const char *tab = line ? memrchr(line, '\t', (size_t)(end - line)) : NULL;
    if (tab)
        *value = strtoull(tab, NULL, 10);
    return tab;
}

static bool read_birth(int32_t pid, int64_t *birth)
{
    char *text = read_process_file(pid, "stat");
    const char *at = text ? strrchr(text, ')') : NULL;
    for (uint32_t i = 0; at && i < STAT_FIELDS_BEFORE_START; i++)
        at = strchr(at + 1, ' ');
    bool is_there = at;
    if (at)
        *birth = clock_origin(CLOCK_BOOTTIME) +
                 strtoll(at, NULL, 10) * ((int64_t)NS_PER_SECOND / sysconf(_SC_CLK_TCK));
    free(text);
    return is_there;
}

/* A descriptor keeps a container's /tmp within reach after its last process has gone. */
static int hold_tmp(int32_t pid)
{
    char *path = mem_format("/proc/%d/root/tmp", pid);
    struct stat theirs, ours;
    bool is_ours = stat(path, &theirs) < 0 ||
                   (stat("/tmp", &ours) == 0 && ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino);
    int fd = is_ours ? -1 : open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    free(path);
    return fd;
}

void host_probe(const struct source *source, struct process *process)
{
    struct process_facts *facts = &process->facts;
    if (facts->is_probed)
        return;
    facts->is_probed = true;
    char *status = read_process_file(process->pid, "status");
    uint64_t uid = 0, inner_pid = (uint64_t)process->pid;
    if (status && is_from_here(source->recording) && status_number(status, "\nUid:", &uid) &&
        read_birth(process->pid, &facts->birth)) {
        status_number(status, "\nNSpid:", &inner_pid);
        facts->is_known = true;
        facts->uid = (uid_t)uid;
        facts->inner_pid = (int32_t)inner_pid;
        facts->tmp_fd = hold_tmp(process->pid);
    }
    free(status);
}

bool host_knows(const struct source *source, const struct process *process, uint64_t time)
{
    return process->facts.is_known && compare_wall(source->recording, process->facts.birth, 0, time) <= 0;
}

/* Frees `path`. With an inode, no other file will do. */
static int try_dump(char *path, uint64_t inode)
{
    struct err err;
    struct stat status;
    int fd = file_open_regular(path, &err);
    free(path);
    if (fd < 0 || !inode || (fstat(fd, &status) == 0 && status.st_ino == inode))
        return fd;
    close(fd);
    return -1;
}

int host_open_dump(const struct source *source, const struct rec_map *map, struct err *err)
{
    const char *path = REC_STRING(map, name);
    int fd = try_dump(mem_format("/proc/%d/root%s", map->head.pid, path), map->inode);
    if (fd < 0)
        fd = try_dump(mem_string(path), map->inode);
    /* The dump may have been copied along with the recording. Its times will tell if it is another run's. */
    for (size_t i = 0; fd < 0 && i < source->options->path_count; i++) {
        const char *input = source->options->paths[i];
        fd = try_dump(mem_format("%.*s%s", (int)(basename(input) - input), input, basename(path)), 0);
    }
    return fd < 0 ? file_open_regular(path, err) : fd;
}

static bool is_profiled_user(const struct source *source, const struct process *process, uint64_t time,
                             uid_t uid)
{
    if (host_knows(source, process, time))
        return uid == process->facts.uid;
    /* A recording does not say who ran a process: take it to be whoever made the recording, or reads it. */
    struct stat status;
    for (size_t i = 0; i < source->options->path_count; i++)
        if (stat(source->options->paths[i], &status) == 0 && status.st_uid == uid)
            return true;
    return uid == geteuid();
}

static bool is_after_end(const struct source *source, const struct process *process, uint64_t time,
                         int64_t written)
{
    if (process->has_ended)
        return compare_wall(source->recording, written, -LATE_MAP_SLACK, process->end) > 0;
    if (!process->has_start || host_knows(source, process, time))
        return false;
    /* A file is not read ahead, but a process that began in a recording and is gone has most likely ended in
     * it. */
    struct stat status;
    for (size_t i = 0; i < source->options->path_count; i++)
        if (stat(source->options->paths[i], &status) < 0 ||
            written - LATE_MAP_SLACK <= nanoseconds(status.st_mtim))
            return false;
    return source->options->path_count;
}

static const char *distrust(const struct source *source, const struct process *process, uint64_t time,
                            const struct stat *map)
{
    const struct recording *recording = source->recording;
    int64_t written = nanoseconds(map->st_mtim);
    if (!S_ISREG(map->st_mode))
        return "it is not a regular file";
    if (map->st_uid && !is_profiled_user(source, process, time, map->st_uid))
        return "it belongs neither to the profiled user nor to root";
    if (!is_from_here(recording))
        return "the recording is from another machine or boot";
    if ((process->has_start && compare_wall(recording, written, 0, process->start) < 0) ||
        (host_knows(source, process, time) && written < process->facts.birth - TICK_SLACK) ||
        (!*recording_info(recording, INFO_REALTIME_OFFSET) && written < clock_origin(CLOCK_BOOTTIME)))
        return "it is left over from an earlier process with that pid";
    if (is_after_end(source, process, time, written) ||
        (process->facts.is_known && !host_knows(source, process, time) && written >= process->facts.birth))
        return "it was written by a later process with that pid";
    return NULL;
}

char *host_find_perf_map(const struct source *source, const struct process *process, uint64_t time)
{
    bool is_known = host_knows(source, process, time);
    int32_t pid = is_known ? process->facts.inner_pid : process->pid;
    char *path = is_known && process->facts.tmp_fd >= 0
                     ? mem_format("/proc/self/fd/%d/perf-%d.map", process->facts.tmp_fd, pid)
                     : mem_format("/tmp/perf-%d.map", pid);
    struct stat status;
    if (lstat(path, &status) == 0) {
        const char *reason = distrust(source, process, time, &status);
        if (!reason)
            return path;
        tool_warn("not using /tmp/perf-%d.map: %s; --perf-map %d:FILE would use it all the same", pid, reason,
                  process->pid);
    }
    free(path);
    return NULL;
}
