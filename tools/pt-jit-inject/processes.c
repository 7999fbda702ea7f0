#include "source.h"

#include <unistd.h>

struct process *processes_find(const struct source *source, int32_t pid, uint64_t time)
{
    struct process *process = table_get(&source->by_pid, (uint32_t)pid, 0).pointer;
    while (process && process->previous && process->start > time)
        process = process->previous;
    return process;
}

static void end_process(struct source *source, struct process *process, uint64_t time)
{
    if (process->has_ended)
        return;
    process->has_ended = true;
    process->end = time;
    source->epoch++;
    dumps_leave(process);
}

/* A table has no removal, so a thread that has exited belongs to the source itself. */
static void count_thread(struct source *source, struct process *process, int32_t tid, bool is_alive)
{
    union table_value *owner = table_put(&source->by_tid, (uint32_t)tid, 0);
    process->threads += (uint64_t)is_alive - (owner->pointer == process);
    owner->pointer = is_alive ? (void *)process : source;
}

static struct process *start_process(struct source *source, const struct rec *rec, bool has_start)
{
    struct process *process = NEW(struct process);
    union table_value *latest = table_put(&source->by_pid, (uint32_t)rec->pid, 0);
    *process = (struct process){.pid = rec->pid,
                                .has_start = has_start,
                                .start = has_start ? rec->time : 0,
                                .previous = latest->pointer,
                                .facts.tmp_fd = -1};
    latest->pointer = process;
    VEC_PUSH(source->processes, process);
    count_thread(source, process, rec->pid, true);
    if (process->previous)
        end_process(source, process->previous, rec->time);
    return process;
}

static struct process *current_process(struct source *source, const struct rec *rec)
{
    struct process *process = processes_find(source, rec->pid, rec->time);
    return process ? process : start_process(source, rec, false);
}

static void watch(struct source *source, struct process *process)
{
    if (!process->is_watched && (process->may_generate || process->dumps.count)) {
        process->is_watched = true;
        VEC_PUSH(source->watched, process);
    }
}

static void learn_fork(struct source *source, const struct rec_fork *fork)
{
    const struct rec *head = &fork->head;
    if (head->pid == fork->parent_pid || (fork->flags & FORK_EXISTING)) {
        count_thread(source, current_process(source, head), head->tid, true);
        return;
    }
    struct process *parent = processes_find(source, fork->parent_pid, head->time);
    struct process *child = start_process(source, head, true);
    if (!parent || !parent->is_watched)
        return;
    child->parent = parent;
    child->may_generate = parent->may_generate;
    child->generates_from = head->time;
    host_probe(source, child);
    dumps_inherit(child);
    watch(source, child);
}

static void learn_map(struct source *source, const struct rec_map *map)
{
    struct process *process = current_process(source, &map->head);
    if (map->kind == IMAGE_JIT) {
        process->is_looked_up = true;
    } else if (map->kind == IMAGE_ANON && !(map->flags & MAP_IS_DATA) && !process->may_generate) {
        process->may_generate = true;
        process->generates_from = map->head.time;
        host_probe(source, process);
    } else if (map->kind == IMAGE_FILE && !source->is_injected) {
        dumps_notice(source, process, map);
    }
    watch(source, process);
}

void processes_learn(struct source *source, const struct rec *rec)
{
    if (rec->pid == ID_NONE)
        return;
    if (rec->type == REC_MAP) {
        learn_map(source, REC_AS(map, rec));
    } else if (rec->type == REC_FORK) {
        learn_fork(source, REC_AS(fork, rec));
    } else if (rec->type == REC_COMM && (REC_AS(comm, rec)->flags & COMM_EXEC)) {
        start_process(source, rec, true);
    } else if (rec->type == REC_COMM) {
        count_thread(source, current_process(source, rec), rec->tid, true);
    } else if (rec->type == REC_EXIT) {
        struct process *process = current_process(source, rec);
        count_thread(source, process, rec->tid, false);
        if (!process->threads)
            end_process(source, process, rec->time);
    }
}

void processes_deinit(struct source *source)
{
    VEC_EACH (process, source->processes) {
        if ((*process)->facts.tmp_fd >= 0)
            close((*process)->facts.tmp_fd);
        VEC_FREE((*process)->dumps);
        free(*process);
    }
    VEC_FREE(source->processes);
    VEC_FREE(source->watched);
    table_deinit(&source->by_pid);
    table_deinit(&source->by_tid);
}
