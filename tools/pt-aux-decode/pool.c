#include "pool.h"

#include "base/tool.h"

struct worker {
    struct pool *pool;
    pthread_t thread;
    uint32_t index;
};

struct pool {
    struct shared *shared;
    pthread_mutex_t lock;
    pthread_cond_t has_work, has_result;
    struct task *first_waiting, *last_waiting;
    const struct task *awaited;
    bool is_closing;
    struct worker *workers;
    uint32_t thread_count, started;
    VEC(struct task *) spare;
};

struct pool *pool_create(struct shared *shared, uint32_t thread_count)
{
    struct pool *pool = NEW(struct pool);
    *pool = (struct pool){
        .shared = shared,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .has_work = PTHREAD_COND_INITIALIZER,
        .has_result = PTHREAD_COND_INITIALIZER,
        .workers = NEW_ARRAY(struct worker, thread_count),
        .thread_count = thread_count,
    };
    return pool;
}

void pool_destroy(struct pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    pool->is_closing = true;
    pthread_cond_broadcast(&pool->has_work);
    pthread_mutex_unlock(&pool->lock);
    for (uint32_t i = 0; i < pool->started; i++)
        pthread_join(pool->workers[i].thread, NULL);
    VEC_EACH (task, pool->spare) {
        job_deinit(&(*task)->job);
        free(*task);
    }
    VEC_FREE(pool->spare);
    free(pool->workers);
    free(pool);
}

void crew_init(struct crew *crew, const struct pool *pool)
{
    *crew = (struct crew){.walkers = NEW_ARRAY(struct walker *, pool->thread_count)};
}

void crew_deinit(struct crew *crew, const struct pool *pool)
{
    for (uint32_t i = 0; i < pool->thread_count; i++) {
        if (crew->walkers[i])
            walker_deinit(crew->walkers[i]);
        free(crew->walkers[i]);
    }
    free(crew->walkers);
    VEC_FREE(crew->dictionaries);
    VEC_FREE(crew->definitions);
}

static struct dictionary_use *find_use(const struct crew *crew, uint32_t number)
{
    struct dictionary_use *use = crew->dictionaries.at;
    while (use->number != number)
        use++;
    return use;
}

/* The worker's walker, with a new dictionary if it is time for one. The caller holds the lock. */
static struct walker *ready_walker(struct worker *worker, struct task *task)
{
    struct crew *crew = task->crew;
    struct walker **walker = &crew->walkers[worker->index];
    bool is_new = !*walker || walker_is_full(*walker);
    if (!*walker) {
        *walker = NEW(struct walker);
    } else if (is_new) {
        find_use(crew, (*walker)->blocks.dictionary)->is_closed = true;
        walker_deinit(*walker);
    }
    if (is_new) {
        VEC_PUSH(crew->dictionaries, (struct dictionary_use){.number = crew->next_dictionary});
        walker_init(*walker, worker->pool->shared, task->job.recording, crew->next_dictionary++);
    }
    task->dictionary = (*walker)->blocks.dictionary;
    find_use(crew, task->dictionary)->jobs++;
    return *walker;
}

/* Called and left with the lock held. */
static void run_first_task(struct worker *worker)
{
    struct pool *pool = worker->pool;
    struct task *task = pool->first_waiting;
    pool->first_waiting = task->next_waiting;
    struct walker *walker = ready_walker(worker, task);
    pthread_mutex_unlock(&pool->lock);
    VEC_RESERVE(task->job.data, 1); /* a job of nothing but loss has bytes to point at too */
    if (pool->shared->dump)
        task->job.format->dump(&task->job);
    else
        walker_run_job(walker, &task->job);
    pthread_mutex_lock(&pool->lock);

    bytes_append(&task->crew->definitions, walker->blocks.definitions.at, walker->blocks.definitions.count);
    walker->blocks.definitions.count = 0;
    task->is_done = true;
    if (task == pool->awaited)
        pthread_cond_signal(&pool->has_result);
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    struct pool *pool = worker->pool;
    pthread_mutex_lock(&pool->lock);
    while (pool->first_waiting || !pool->is_closing) {
        if (pool->first_waiting)
            run_first_task(worker);
        else
            pthread_cond_wait(&pool->has_work, &pool->lock);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

struct task *pool_task(struct pool *pool)
{
    struct task *task = pool->spare.count ? pool->spare.at[--pool->spare.count] : NEW(struct task);
    *task = (struct task){.job = task->job};
    task->job.output.count = 0;
    return task;
}

void pool_submit(struct pool *pool, struct task *task)
{
    if (pool->started < pool->thread_count) {
        struct worker *worker = &pool->workers[pool->started];
        *worker = (struct worker){.pool = pool, .index = pool->started++};
        int failure = pthread_create(&worker->thread, NULL, work, worker);
        if (failure) {
            tool_warn("cannot start a thread: %s; try a smaller -j", strerror(failure));
            _Exit(TOOL_FAILED);
        }
    }
    pthread_mutex_lock(&pool->lock);
    *(pool->first_waiting ? &pool->last_waiting->next_waiting : &pool->first_waiting) = task;
    pool->last_waiting = task;
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_signal(&pool->has_work);
}

bool pool_is_done(struct pool *pool, const struct task *task)
{
    pthread_mutex_lock(&pool->lock);
    bool is_done = task->is_done;
    pthread_mutex_unlock(&pool->lock);
    return is_done;
}

void pool_wait(struct pool *pool, const struct task *task, struct bytes *definitions)
{
    pthread_mutex_lock(&pool->lock);
    pool->awaited = task;
    while (!task->is_done)
        pthread_cond_wait(&pool->has_result, &pool->lock);
    pool->awaited = NULL;
    struct bytes ready = task->crew->definitions;
    task->crew->definitions = (struct bytes){definitions->at, 0, definitions->capacity};
    *definitions = ready;
    pthread_mutex_unlock(&pool->lock);
}

void pool_release(struct pool *pool, struct task *task)
{
    pthread_mutex_lock(&pool->lock);
    if (task->is_done)
        find_use(task->crew, task->dictionary)->jobs--;
    pthread_mutex_unlock(&pool->lock);
    VEC_PUSH(pool->spare, task);
}

bool pool_take_retired(struct pool *pool, struct crew *crew, uint32_t *dictionary)
{
    bool found = false;
    pthread_mutex_lock(&pool->lock);
    for (size_t i = 0; i < crew->dictionaries.count && !found; i++) {
        struct dictionary_use *use = &crew->dictionaries.at[i];
        found = use->is_closed && !use->jobs;
        *dictionary = use->number;
        if (found)
            *use = crew->dictionaries.at[--crew->dictionaries.count];
    }
    pthread_mutex_unlock(&pool->lock);
    return found;
}
