#include "tasks.h"

#include "base/parse.h"
#include "sysfile.h"
#include "values.h"

#include <sys/stat.h>

struct id_list tasks_list(int32_t pid)
{
    struct names names = pid == ID_NONE ? sysfile_list("/proc") : sysfile_list("/proc/%d/task", pid);
    struct id_list ids = {0};
    uint64_t id;
    VEC_EACH (name, names)
        if (parse_number(*name, &id))
            VEC_PUSH(ids, (int32_t)id);
    names_deinit(&names);
    id_list_sort(&ids);
    return ids;
}

/* The last number on a line of /proc/TID/status, or ID_NONE. */
static int32_t status_field(int32_t tid, const char *label)
{
    char *status = sysfile_text("/proc/%d/status", tid);
    const char *field = status ? strstr(status, label) : NULL;
    const char *last = field ? memrchr(field, '\t', 1 + strcspn(field + 1, "\n")) : NULL;
    int32_t value = last ? (int32_t)strtol(last, NULL, 10) : ID_NONE;
    free(status);
    return value;
}

static bool is_in_namespace(int32_t pid, uint64_t inode)
{
    char *path = mem_format("/proc/%d/ns/pid", pid);
    struct stat status;
    bool is_in = stat(path, &status) == 0 && status.st_ino == inode;
    free(path);
    return is_in;
}

int32_t task_in_namespace(uint64_t inode, int32_t inner)
{
    int32_t found = ID_NONE;
    struct id_list pids = tasks_list(ID_NONE);
    /* The task is new, so it is likely to be near the end. */
    for (size_t i = pids.count; i-- && found == ID_NONE;) {
        struct id_list tids =
            is_in_namespace(pids.at[i], inode) ? tasks_list(pids.at[i]) : (struct id_list){0};
        for (size_t k = tids.count; k-- && found == ID_NONE;)
            if (status_field(tids.at[k], "\nNSpid:") == inner)
                found = tids.at[k];
        VEC_FREE(tids);
    }
    VEC_FREE(pids);
    return found;
}

static bool add_processes(struct id_list *pids, const struct id_list *ids, const char *what, struct err *err)
{
    VEC_EACH (id, *ids) {
        int32_t pid = status_field(*id, "\nTgid:");
        if (pid == ID_NONE)
            return err_set(err, "cannot record %s %d: there is none", what, *id);
        VEC_PUSH(*pids, pid);
    }
    id_list_sort(pids);
    return true;
}

bool targets_find(struct targets *targets, const struct options *options, int32_t command, struct err *err)
{
    targets->count = 0;
    if (!options->pids.count && !options->tids.count) {
        int32_t id = options_cpu_wide(options) ? ID_NONE : command;
        VEC_PUSH(*targets, (struct target){id, id, true});
        return true;
    }
    struct id_list whole = {0}, all = {0};
    bool good = add_processes(&whole, &options->pids, "process", err) &&
                add_processes(&all, &options->pids, "process", err) &&
                add_processes(&all, &options->tids, "thread", err);
    VEC_EACH (pid, all) {
        struct id_list tids = tasks_list(*pid);
        VEC_EACH (tid, tids)
            VEC_PUSH(
                *targets,
                (struct target){*pid, *tid, id_list_has(&whole, *pid) || id_list_has(&options->tids, *tid)});
        VEC_FREE(tids);
    }
    VEC_FREE(whole);
    VEC_FREE(all);
    return good;
}

/* "START-END rwxp OFFSET MAJOR:MINOR INODE   NAME": proc_pid_maps(5). */
static bool parse_map(char *line, struct process_map *map)
{
    const char *fields[5];
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (!(fields[i] = strsep(&line, " ")))
            return false;
    char *dash;
    map->start = strtoull(fields[0], &dash, 16);
    map->end = *dash ? strtoull(dash + 1, NULL, 16) : 0;
    map->is_code = strchr(fields[1], 'x');
    map->offset = strtoull(fields[2], NULL, 16);
    map->inode = strtoull(fields[4], NULL, 10);
    map->name = line ? line + strspn(line, " ") : "";
    return map->end > map->start;
}

struct process_maps process_maps_read(int32_t pid)
{
    struct process_maps maps = {.text = sysfile_text("/proc/%d/maps", pid)};
    /* Once the first thread has ended, only the others show the mappings. */
    if (maps.text && !*maps.text) {
        struct id_list tids = tasks_list(pid);
        if (tids.count > 1) {
            free(maps.text);
            maps.text = sysfile_text("/proc/%d/maps", tids.at[tids.at[0] == pid]);
        }
        VEC_FREE(tids);
    }
    struct process_map map;
    for (char *rest = maps.text, *line; (line = strsep(&rest, "\n"));)
        if (parse_map(line, &map))
            VEC_PUSH(maps.all, map);
    return maps;
}

void process_maps_deinit(struct process_maps *maps)
{
    VEC_FREE(maps->all);
    free(maps->text);
}

static void describe_thread(int32_t pid, int32_t tid, struct bytes *into)
{
    char *name = sysfile_text("/proc/%d/task/%d/comm", pid, tid);
    if (!name)
        return;
    int32_t parent = tid == pid ? status_field(pid, "\nPPid:") : pid;
    struct rec_fork fork = {
        .head = rec_head(REC_FORK, 0, 0), .parent_pid = parent, .parent_tid = parent, .flags = FORK_EXISTING};
    struct rec_comm comm = {.head = rec_head(REC_COMM, 0, 0)};
    fork.head.pid = comm.head.pid = pid;
    fork.head.tid = comm.head.tid = tid;
    REC_APPEND_FIXED(into, fork);
    REC_APPEND(into, comm, rec_string_part(&comm.name, name));
    free(name);
}

void process_describe(int32_t pid, struct bytes *into)
{
    struct id_list tids = tasks_list(pid);
    describe_thread(pid, pid, into);
    VEC_EACH (tid, tids)
        if (*tid != pid)
            describe_thread(pid, *tid, into);
    VEC_FREE(tids);
}
