/* The parts of a recording that only this layer sees. */
#pragma once

#include "base/ordered.h"
#include "process/recording.h"

struct task_name {
    uint64_t time;
    const char *name; /* NULL if it has none */
    int32_t pid;
};

struct task_space {
    uint64_t time;
    struct space *space;
};

struct task {
    VEC(struct task_name) names;
    VEC(struct task_space) spaces; /* of the process that this task leads */
    const char *stand_in;
};

struct turn {
    uint64_t time;
    struct thread_id thread;
};

struct cpu_turns {
    VEC(struct turn) turns;
};

struct clock_pair {
    uint64_t monotonic, time;
};

struct info {
    const char *key, *value;
};

struct recording_state {
    struct arena arena;
    struct interner names;
    struct table images, tasks, cpus;
    VEC(struct info) info;
    VEC(struct clock_pair) clocks;
};

/* image.c */
void images_map(struct recording *recording, const struct rec_map *map);
void images_code(struct recording *recording, const struct rec_code *code);

/* tasks.c */
void tasks_comm(struct recording *recording, const struct rec_comm *comm);
void tasks_fork(struct recording *recording, const struct rec_fork *fork);
void tasks_switch(struct recording *recording, const struct rec_switch *change);
void tasks_deinit(struct recording_state *state);

/* space.c. An exec or a new process ends `previous`, if there is one. */
struct space *space_create(struct space *previous, uint64_t time);
void space_inherit(struct space *space, struct space *parent, uint64_t time);
void space_replace(struct space *space, struct space *before_exec);
void space_add(struct space *space, struct arena *arena, const struct mapping *mapping);
void space_destroy(struct space *space);
