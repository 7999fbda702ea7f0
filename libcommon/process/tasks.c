/* Threads through time: their names, their processes' address spaces, and their turns on the CPUs. */
#include "state.h"

#include <stdio.h>

static struct task *find_task(struct recording_state *state, int32_t tid)
{
    union table_value *value = table_put(&state->tasks, (uint32_t)tid, 0);
    if (!value->pointer)
        value->pointer = ARENA_NEW(&state->arena, struct task);
    return value->pointer;
}

/* Before its first record, a task is taken to be what that says. */
static struct task_name name_at(const struct task *task, uint64_t time)
{
    if (!task->names.count)
        return (struct task_name){.pid = ID_NONE};
    size_t count = COUNT_UP_TO(task->names, time);
    return task->names.at[count ? count - 1 : 0];
}

static struct space *space_at(const struct task *task, uint64_t time)
{
    if (!task->spaces.count)
        return NULL;
    size_t count = COUNT_UP_TO(task->spaces, time);
    return task->spaces.at[count ? count - 1 : 0].space;
}

static struct space *start_space(struct task *task, uint64_t time)
{
    struct space *space = space_create(COUNT_UP_TO(task->spaces, time) ? space_at(task, time) : NULL, time);
    INSERT_IN_ORDER(task->spaces, time, (struct task_space){time, space});
    return space;
}

struct space *recording_space(struct recording *recording, int32_t pid, uint64_t time)
{
    struct task *task = find_task(recording->state, pid);
    struct space *space = space_at(task, time);
    return space ? space : start_space(task, 0);
}

static void name_task(struct recording_state *state, const struct rec *head, const char *name)
{
    struct task *task = find_task(state, head->tid);
    INSERT_IN_ORDER(task->names, head->time, (struct task_name){head->time, name, head->pid});
}

void tasks_comm(struct recording *recording, const struct rec_comm *comm)
{
    struct recording_state *state = recording->state;
    name_task(state, &comm->head, intern_string(&state->names, REC_STRING(comm, name)));
    if ((comm->flags & COMM_EXEC) && comm->head.pid != ID_NONE) {
        struct task *leader = find_task(state, comm->head.pid);
        struct space *before = space_at(leader, comm->head.time);
        space_replace(start_space(leader, comm->head.time), before);
    }
}

void tasks_fork(struct recording *recording, const struct rec_fork *fork)
{
    struct recording_state *state = recording->state;
    const struct rec *head = &fork->head;
    bool is_existing = fork->flags & FORK_EXISTING;
    if (!is_existing || !find_task(state, head->tid)->names.count)
        name_task(state, head, name_at(find_task(state, fork->parent_tid), head->time).name);
    if (is_existing || head->pid == fork->parent_pid || head->pid == ID_NONE)
        return;
    struct space *parent =
        fork->parent_pid == ID_NONE ? NULL : space_at(find_task(state, fork->parent_pid), head->time);
    struct space *child = start_space(find_task(state, head->pid), head->time);
    if (parent)
        space_inherit(child, parent, head->time);
}

const char *recording_comm(struct recording *recording, int32_t pid, int32_t tid, uint64_t time)
{
    struct task *task = find_task(recording->state, tid);
    const char *name = name_at(task, time).name;
    if (name)
        return name;
    if (!task->stand_in) {
        char text[16];
        snprintf(text, sizeof text, ":%d", tid);
        task->stand_in = intern_string(&recording->state->names, tid == 0 && pid <= 0 ? "swapper" : text);
    }
    return task->stand_in;
}

uint64_t recording_comm_until(struct recording *recording, int32_t tid, uint64_t time)
{
    const struct task *task = find_task(recording->state, tid);
    size_t count = COUNT_UP_TO(task->names, time);
    return count < task->names.count ? task->names.at[count].time : UINT64_MAX;
}

int32_t recording_pid_of(struct recording *recording, int32_t tid, uint64_t time)
{
    return name_at(find_task(recording->state, tid), time).pid;
}

void tasks_switch(struct recording *recording, const struct rec_switch *change)
{
    const struct rec *head = &change->head;
    if (!recording->keep_switches || head->cpu == ID_NONE)
        return;
    union table_value *value = table_put(&recording->state->cpus, (uint32_t)head->cpu, 0);
    if (!value->pointer)
        value->pointer = ARENA_NEW(&recording->state->arena, struct cpu_turns);
    struct cpu_turns *cpu = value->pointer;
    struct turn turn = {head->time, {head->pid, head->tid}};
    if (change->flags & SWITCH_OUT)
        turn.thread = (struct thread_id){change->other_pid, change->other_tid};
    size_t before = COUNT_UP_TO(cpu->turns, turn.time);
    if (!before || before < cpu->turns.count || cpu->turns.at[before - 1].thread.tid != turn.thread.tid)
        INSERT_IN_ORDER(cpu->turns, turn.time, turn);
}

struct thread_id recording_running(struct recording *recording, int32_t cpu, uint64_t time, uint64_t *until)
{
    const struct cpu_turns *known = table_get(&recording->state->cpus, (uint32_t)cpu, 0).pointer;
    size_t count = known ? COUNT_UP_TO(known->turns, time) : 0;
    *until = known && count < known->turns.count ? known->turns.at[count].time : UINT64_MAX;
    return count ? known->turns.at[count - 1].thread : (struct thread_id){ID_NONE, ID_NONE};
}

void tasks_deinit(struct recording_state *state)
{
    for (size_t i = 0; i < state->tasks.capacity; i++) {
        struct task *task = state->tasks.slots[i].value.pointer;
        if (!task)
            continue;
        VEC_EACH (each, task->spaces)
            space_destroy(each->space);
        VEC_FREE(task->spaces);
        VEC_FREE(task->names);
    }
    for (size_t i = 0; i < state->cpus.capacity; i++) {
        struct cpu_turns *cpu = state->cpus.slots[i].value.pointer;
        if (cpu)
            VEC_FREE(cpu->turns);
    }
    table_deinit(&state->tasks);
    table_deinit(&state->cpus);
}
