#include "schedule.h"

enum {
    TASKS_PER_THREAD = 4
};

void schedule_init(struct schedule *schedule, struct workshop *workshop, struct recording *recording)
{
    *schedule = (struct schedule){.workshop = workshop, .recording = recording};
    crew_init(&schedule->crew, workshop->pool);
}

/* Waits for the lane's first task, and writes the definitions that it needs. */
static void make_ready(struct schedule *schedule, struct lane *lane)
{
    if (lane->is_ready)
        return;
    pool_wait(schedule->workshop->pool, lane->first, &schedule->definitions);
    if (!schedule->workshop->shared.dump)
        output_put_all(schedule->workshop->output, schedule->definitions.at, schedule->definitions.count);
    lane->is_ready = true;
}

static void drop_first(struct schedule *schedule, struct lane *lane)
{
    struct workshop *workshop = schedule->workshop;
    struct task *task = lane->first;
    *lane = (struct lane){.first = task->next_in_lane,
                          .last = lane->last,
                          .task_count = lane->task_count - 1,
                          .is_dry = lane->is_dry};
    schedule->task_count--;
    pool_release(workshop->pool, task);

    struct rec_retire retire = {
        .head = rec_head(REC_RETIRE, schedule->recording->header.head.source, schedule->latest)};
    retire.head.size = sizeof retire;
    while (pool_take_retired(workshop->pool, &schedule->crew, &retire.dictionary))
        output_pass(workshop->output, &retire.head);
}

static void abandon(struct schedule *schedule, struct lane *lane)
{
    for (struct task *task; (task = lane->first);) {
        pool_wait(schedule->workshop->pool, task, &schedule->definitions);
        lane->first = task->next_in_lane;
        pool_release(schedule->workshop->pool, task);
    }
}

void schedule_deinit(struct schedule *schedule)
{
    abandon(schedule, &schedule->thread_lane);
    VEC_EACH (buffer, schedule->buffers) {
        abandon(schedule, &(*buffer)->lane);
        queue_deinit(&(*buffer)->queue);
        free(*buffer);
    }
    VEC_FREE(schedule->buffers);
    VEC_FREE(schedule->definitions);
    table_deinit(&schedule->by_number);
    crew_deinit(&schedule->crew, schedule->workshop->pool);
}

static const struct rec *next_result(const struct lane *lane)
{
    const struct bytes *output = &lane->first->job.output;
    return lane->at < output->count ? (const struct rec *)(output->at + lane->at) : NULL;
}

static void write_result(struct schedule *schedule, struct lane *lane, const struct rec *rec)
{
    const struct selection *selection = &schedule->workshop->shared.selection;
    lane->at += rec->size;
    schedule->result_count++;
    schedule->latest = MAX(schedule->latest, rec->type == REC_FLOW ? REC_AS(flow, rec)->end_time : rec->time);
    if ((rec->flags & REC_UNTIMED) ||
        (selection_accepts_scope(selection, rec) && selection_accepts_time(selection, rec->time, rec->time)))
        output_put_all(schedule->workshop->output, (const uint8_t *)rec, rec->size);
}

static void write_first_task(struct schedule *schedule, struct lane *lane)
{
    make_ready(schedule, lane);
    if (schedule->workshop->shared.dump) {
        output_put_all(schedule->workshop->output, lane->first->job.output.at, lane->first->job.output.count);
        schedule->result_count += lane->first->job.output.count;
    } else {
        for (const struct rec *rec; (rec = next_result(lane));)
            write_result(schedule, lane, rec);
    }
    drop_first(schedule, lane);
}

/* Whether a selected thread may have run in the job. */
static bool has_selected_thread(struct shared *shared, const struct job *job)
{
    const struct selection *selection = &shared->selection;
    struct rec probe = job->pieces.at[0].aux.head;
    if (job->format->names_threads)
        return true;
    if (probe.cpu == ID_NONE)
        return (probe.tid == ID_NONE || id_list_accepts(&selection->tids, probe.tid)) &&
               (probe.pid == ID_NONE || id_list_accepts(&selection->pids, probe.pid));
    if (!id_list_accepts(&selection->cpus, probe.cpu))
        return false;
    if (!selection->tids.count && !selection->pids.count)
        return true;
    bool has_turns = false, found = false;
    pthread_mutex_lock(&shared->lock);
    for (uint64_t time = job->not_before;
         !found && time <= VEC_LAST(job->pieces).aux.head.time && time < UINT64_MAX;) {
        struct thread_id thread = recording_running(job->recording, probe.cpu, time, &time);
        has_turns |= thread.tid != ID_NONE;
        found = thread.tid != ID_NONE && id_list_accepts(&selection->tids, thread.tid) &&
                (thread.pid == ID_NONE || id_list_accepts(&selection->pids, thread.pid));
    }
    pthread_mutex_unlock(&shared->lock);
    return found || !has_turns;
}

static bool is_wanted(struct workshop *workshop, const struct job *job, uint64_t ordinal)
{
    const struct selection *selection = &workshop->shared.selection;
    const struct rec *last = &VEC_LAST(job->pieces).aux.head;
    bool has_real_times = !(last->flags & REC_TIME_ESTIMATED);
    return ordinal % workshop->shard.count == workshop->shard.number - 1 &&
           (!has_real_times || selection_accepts_time(selection, job->not_before, last->time)) &&
           has_selected_thread(&workshop->shared, job);
}

static enum taken submit_next(struct schedule *schedule, struct buffer *buffer, enum urgency urgency,
                              struct err *err)
{
    struct workshop *workshop = schedule->workshop;
    struct task *task = pool_task(workshop->pool);
    for (uint64_t ordinal;; schedule->has_skipped = true) {
        enum taken taken = queue_take(&buffer->queue, urgency, &task->job, &ordinal, err);
        if (taken != TAKEN_JOB) {
            pool_release(workshop->pool, task);
            return taken;
        }
        task->job.recording = schedule->recording;
        task->job.format = buffer->queue.format;
        if (is_wanted(workshop, &task->job, ordinal + buffer->index))
            break;
    }
    struct lane *lane = buffer->is_per_cpu ? &buffer->lane : &schedule->thread_lane;
    *(lane->first ? &lane->last->next_in_lane : &lane->first) = task;
    lane->last = task;
    lane->task_count++;
    schedule->task_count++;
    task->crew = &schedule->crew;
    pool_submit(workshop->pool, task);
    return TAKEN_JOB;
}

static bool advance_thread(struct schedule *schedule, struct buffer *buffer, enum urgency urgency,
                           struct err *err)
{
    enum taken taken = TAKEN_NOTHING;
    while (!output_failed(schedule->workshop->output) &&
           (taken = submit_next(schedule, buffer, urgency, err)) == TAKEN_JOB)
        if (schedule->thread_lane.task_count > schedule->workshop->thread_count * TASKS_PER_THREAD)
            write_first_task(schedule, &schedule->thread_lane);
    return taken != TAKEN_ERROR;
}

bool schedule_add(struct schedule *schedule, const struct rec_aux *aux, const struct setup *setup,
                  struct err *err)
{
    bool is_per_cpu = aux->head.cpu != ID_NONE;
    uint64_t owner = (uint32_t)(is_per_cpu ? aux->head.cpu : aux->head.tid);
    union table_value *value = table_put(&schedule->by_number,
                                         (uint64_t)aux->event << 16 | (uint64_t)aux->format << 8 |
                                             (aux->flags & AUX_UNFORMATTED) | is_per_cpu,
                                         owner << 32 | aux->queue);
    if (!value->pointer) {
        struct buffer *fresh = value->pointer = NEW(struct buffer);
        queue_init(&fresh->queue, trace_format(aux, setup), &schedule->workshop->store);
        fresh->index = (uint32_t)schedule->buffers.count;
        fresh->is_per_cpu = is_per_cpu && !schedule->workshop->shared.dump;
        VEC_PUSH(schedule->buffers, fresh);
    }
    struct buffer *buffer = value->pointer;
    return queue_add(&buffer->queue, aux, setup, err) &&
           (buffer->is_per_cpu || advance_thread(schedule, buffer, TAKE_WHOLE, err));
}

void schedule_poll(struct schedule *schedule)
{
    while (schedule->thread_lane.first && pool_is_done(schedule->workshop->pool, schedule->thread_lane.first))
        write_first_task(schedule, &schedule->thread_lane);
}

/* Gives a CPU's lane a task, and while the threads have room, up to `wanted` of them. */
static bool top_up(struct schedule *schedule, struct buffer *buffer, size_t wanted, enum urgency urgency,
                   struct err *err)
{
    struct lane *lane = &buffer->lane;
    size_t room = schedule->buffers.count + schedule->workshop->thread_count * TASKS_PER_THREAD;
    while (!lane->is_dry && (!lane->first || (lane->task_count < wanted && schedule->task_count < room))) {
        enum taken taken = submit_next(schedule, buffer, urgency, err);
        if (taken == TAKEN_ERROR)
            return false;
        lane->is_dry = taken == TAKEN_NOTHING;
    }
    return true;
}

/* Goes on until the lane has a result, or nothing more to give. */
static bool find_result(struct schedule *schedule, struct buffer *buffer, enum urgency urgency,
                        struct err *err)
{
    for (struct lane *lane = &buffer->lane; lane->first;) {
        make_ready(schedule, lane);
        if (next_result(lane))
            break;
        drop_first(schedule, lane);
        if (!top_up(schedule, buffer, schedule->workshop->thread_count * TASKS_PER_THREAD, urgency, err))
            return false;
    }
    return true;
}

static bool merge_cpus(struct schedule *schedule, uint64_t time, enum urgency urgency, struct err *err)
{
    VEC(struct buffer *) cpus = {0};
    bool good = true;
    VEC_EACH (buffer, schedule->buffers) {
        (*buffer)->lane.is_dry = false;
        if ((*buffer)->is_per_cpu && (good = good && top_up(schedule, *buffer, 1, urgency, err)))
            VEC_PUSH(cpus, *buffer);
    }
    while (good && !output_failed(schedule->workshop->output)) {
        struct lane *earliest = NULL;
        VEC_EACH (buffer, cpus) {
            struct lane *lane = &(*buffer)->lane;
            good = good && find_result(schedule, *buffer, urgency, err);
            if (good && lane->first && (!earliest || next_result(lane)->time < next_result(earliest)->time))
                earliest = lane;
        }
        if (!good || !earliest || (urgency != TAKE_LAST && next_result(earliest)->time >= time))
            break;
        write_result(schedule, earliest, next_result(earliest));
    }
    VEC_FREE(cpus);
    return good;
}

bool schedule_settle(struct schedule *schedule, uint64_t time, struct err *err)
{
    enum urgency urgency = time == UINT64_MAX ? TAKE_LAST : TAKE_SOON;
    VEC_EACH (buffer, schedule->buffers)
        if (!(*buffer)->is_per_cpu && !advance_thread(schedule, *buffer, urgency, err))
            return false;
    while (schedule->thread_lane.first)
        write_first_task(schedule, &schedule->thread_lane);
    return merge_cpus(schedule, time, urgency, err);
}
