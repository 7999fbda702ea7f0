/* The threads that decode jobs, in the order in which they were given. */
#pragma once

#include "walker.h"

struct dictionary_use {
    uint32_t number;
    uint32_t jobs;  /* decoded with it and not yet released */
    bool is_closed; /* no walker has it any more */
};

/* The walkers of one recording, one for each thread. The pool's lock guards the rest. */
struct crew {
    struct walker **walkers;
    VEC(struct dictionary_use) dictionaries;
    uint32_t next_dictionary;
    struct bytes definitions; /* of finished jobs, for the stream to get before any of their output */
};

struct task {
    struct job job;
    struct crew *crew;
    struct task *next_waiting, *next_in_lane;
    uint32_t dictionary;
    bool is_done;
};

struct pool;

/* Threads start only as jobs come. */
struct pool *pool_create(struct shared *shared, uint32_t thread_count);
void pool_destroy(struct pool *pool);

void crew_init(struct crew *crew, const struct pool *pool);
/* None of its tasks is waiting or running. */
void crew_deinit(struct crew *crew, const struct pool *pool);

/* A task with buffers to reuse. */
struct task *pool_task(struct pool *pool);
void pool_submit(struct pool *pool, struct task *task);
bool pool_is_done(struct pool *pool, const struct task *task);
/* Waits for a task, and replaces the contents of `definitions` with those that its crew has ready. */
void pool_wait(struct pool *pool, const struct task *task, struct bytes *definitions);
/* Takes back a task that is done, or was never submitted. */
void pool_release(struct pool *pool, struct task *task);
/* Finds a dictionary that no job needs any more. */
bool pool_take_retired(struct pool *pool, struct crew *crew, uint32_t *dictionary);
