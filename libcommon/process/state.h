/* The parts of a recording that only this layer sees. */
#pragma once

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

/* How many of `count` elements, each starting with a rising uint64_t, have that at or below `key`. */
static inline size_t count_up_to(const void *elements, size_t count, size_t size, uint64_t key)
{
    size_t low = 0;
    for (size_t high = count, probe = count - 1; low < high; probe = low + (high - low) / 2) {
        if (*(const uint64_t *)((const uint8_t *)elements + probe * size) <= key)
            low = probe + 1;
        else
            high = probe;
    }
    return low;
}
#define COUNT_UP_TO(vec, key) count_up_to((vec).at, (vec).count, sizeof *(vec).at, key)

/* Inserts after all elements with a key at or below `key`. That is nearly always the end. */
#define INSERT_IN_ORDER(vec, key, ...)                                                                       \
    do {                                                                                                     \
        size_t place_ = COUNT_UP_TO(vec, key);                                                               \
        VEC_RESERVE(vec, 1);                                                                                 \
        memmove((vec).at + place_ + 1, (vec).at + place_, ((vec).count++ - place_) * sizeof *(vec).at);      \
        (vec).at[place_] = (__VA_ARGS__);                                                                    \
    } while (0)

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
