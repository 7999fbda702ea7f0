#include "latency_times.h"

#include "profile/calls.h"

enum {
    STEP_CLASSES = 64 /* of the clock's steps, by their highest bit */
};

struct tally {
    struct function_times times;
    uint32_t innermost;      /* 1 + the index of its innermost call in the current thread, or 0 */
    uint64_t slow_threshold; /* no shorter call is among the slowest */
    uint64_t instant;        /* calls that took no time: most, under a coarse clock */
    struct table by_duration;
};

struct open_call {
    struct tally *tally;
    uint64_t start, start_time;
    uint64_t callees;  /* time in what it called */
    uint64_t recursed; /* time in calls of its own function, which is already in the total */
    uint32_t outer;    /* what `innermost` was before it */
    bool has_start;
    bool has_jumped; /* its frame is gone, and it ends with the call above it */
};

struct open_calls {
    struct open_call *at;
    size_t count, capacity;
};

struct latency_times {
    struct calls *calls;
    VEC(struct tally *) tallies;    /* by function; NULL if it never ran */
    VEC(struct open_calls) threads; /* by index */
    uint32_t current;               /* the thread that `innermost` is about */
    enum latency_unit unit;
    bool has_flow;
    struct {
        uint64_t count, sum;
    } steps[STEP_CLASSES];
    VEC(struct function_times *) rows;
};

static uint64_t now(const struct latency_times *times, const struct call_thread *thread)
{
    return times->unit == LATENCY_NANOSECONDS ? thread->time : thread->weight;
}

static void change_thread(struct latency_times *times, uint32_t index)
{
    VEC_EACH (call, times->threads.at[times->current])
        call->tally->innermost = 0;
    times->current = index;
    uint32_t depth = 0;
    VEC_EACH (call, times->threads.at[index])
        call->tally->innermost = ++depth;
}

static inline struct open_calls *calls_of(struct latency_times *times, const struct call_thread *thread)
{
    if (UNLIKELY(thread->index != times->current))
        change_thread(times, thread->index);
    return &times->threads.at[thread->index];
}

static bool is_slower(const struct slow_call *a, const struct slow_call *b)
{
    if (a->duration != b->duration)
        return a->duration > b->duration;
    return a->from != b->from ? a->from < b->from : a->tid < b->tid;
}

static void note_slow(struct tally *tally, struct slow_call call)
{
    struct function_times *times = &tally->times;
    if (times->slowest.count < LATENCY_SLOWEST)
        VEC_PUSH(times->slowest, call);
    else if (!is_slower(&call, &VEC_LAST(times->slowest)))
        return;
    size_t place = times->slowest.count - 1;
    for (; place && is_slower(&call, &times->slowest.at[place - 1]); place--)
        times->slowest.at[place] = times->slowest.at[place - 1];
    times->slowest.at[place] = call;
    if (times->slowest.count == LATENCY_SLOWEST)
        tally->slow_threshold = VEC_LAST(times->slowest).duration;
}

static inline void end_call(const struct latency_times *times, const struct call_thread *thread,
                            struct open_calls *open, bool has_end)
{
    const struct open_call *call = &open->at[--open->count];
    struct tally *tally = call->tally;
    uint64_t duration = now(times, thread) - call->start, counted = call->recursed;
    if (call->has_start && has_end) {
        counted = duration;
        tally->times.calls++;
        tally->times.total += duration - call->recursed;
        tally->times.self += duration - call->callees;
        if (duration)
            table_put(&tally->by_duration, duration, 0)->number++;
        else
            tally->instant++;
        if (duration >= tally->slow_threshold)
            note_slow(tally, (struct slow_call){duration, call->start_time, thread->time, thread->tid});
    } else {
        tally->times.cut++;
        tally->times.cut_time = MAX(tally->times.cut_time, duration);
    }
    tally->innermost = call->outer;
    if (call->outer)
        open->at[call->outer - 1].recursed += counted;
    if (open->count)
        VEC_LAST(*open).callees += duration;
}

static struct tally *add_tally(struct latency_times *times, const struct function *function)
{
    VEC_EXTEND(times->tallies, function->index + 1);
    struct tally *tally = times->tallies.at[function->index] = NEW(struct tally);
    tally->times.function = function;
    return tally;
}

/*
 * A jump can come back to a function that jumped away. To its start, that is a new call, and the old one
 * ends: so a loop of tail calls does not pile up. To its middle, the old call goes on, and this returns true.
 */
static bool resumes_call(const struct latency_times *times, const struct call_thread *thread,
                         struct open_calls *open, const struct tally *tally, bool has_start)
{
    size_t first_jumped = open->count;
    while (first_jumped && open->at[first_jumped - 1].has_jumped)
        first_jumped--;
    bool is_back = tally->innermost > first_jumped;
    size_t keep = is_back ? tally->innermost - has_start : has_start ? open->count : first_jumped;
    while (open->count > keep)
        end_call(times, thread, open, true);
    if (is_back && !has_start)
        VEC_LAST(*open).has_jumped = false;
    return is_back && !has_start;
}

static void enter(void *context, const struct call_thread *thread, struct call_frame *frame)
{
    if (frame->flags & CALL_PART)
        return;
    struct latency_times *times = context;
    struct open_calls *open = calls_of(times, thread);
    uint32_t index = frame->function->index;
    struct tally *tally = index < times->tallies.count ? times->tallies.at[index] : NULL;
    if (UNLIKELY(!tally))
        tally = add_tally(times, frame->function);
    bool has_start = !(frame->flags & CALL_NO_START);
    if (frame->flags & CALL_TAIL && resumes_call(times, thread, open, tally, has_start))
        return;
    VEC_PUSH(*open, (struct open_call){tally, now(times, thread), thread->time, .outer = tally->innermost,
                                       .has_start = has_start});
    tally->innermost = (uint32_t)open->count;
}

static void leave(void *context, const struct call_thread *thread, struct call_frame *frame)
{
    if (frame->flags & CALL_PART)
        return;
    struct open_calls *open = calls_of(context, thread);
    if (frame->flags & CALL_JUMPED) {
        VEC_LAST(*open).has_jumped = true;
        return;
    }
    do
        end_call(context, thread, open, !(frame->flags & CALL_NO_END));
    while (open->count && VEC_LAST(*open).has_jumped);
}

static void tick(void *context, uint64_t step)
{
    struct latency_times *times = context;
    size_t bit = STEP_CLASSES - 1 - (size_t)__builtin_clzll(step);
    times->steps[bit].count++;
    times->steps[bit].sum += step;
}

struct latency_times *latency_times_create(struct profile *profile)
{
    struct latency_times *times = NEW(struct latency_times);
    times->calls = profile_calls_create(
        profile, (struct calls_visitor){.enter = enter, .leave = leave, .tick = tick, .context = times});
    return times;
}

void latency_times_destroy(struct latency_times *times)
{
    if (!times)
        return;
    calls_destroy(times->calls);
    VEC_EACH (tally, times->tallies) {
        if (!*tally)
            continue;
        VEC_FREE((*tally)->times.durations);
        VEC_FREE((*tally)->times.slowest);
        table_deinit(&(*tally)->by_duration);
        free(*tally);
    }
    VEC_EACH (open, times->threads)
        VEC_FREE(*open);
    VEC_FREE(times->tallies);
    VEC_FREE(times->threads);
    VEC_FREE(times->rows);
    free(times);
}

static enum latency_unit unit_of(const struct item *item)
{
    if (item->batch.rec->flags & FLOW_WEIGHT_IS_BRANCHES)
        return LATENCY_BRANCHES;
    bool has_clock = !(item->rec->flags & REC_TIME_ESTIMATED) &&
                     item->recording->header.clock != STREAM_CLOCK_INSTRUCTIONS;
    return has_clock ? LATENCY_NANOSECONDS : LATENCY_INSTRUCTIONS;
}

bool latency_times_put(struct latency_times *times, struct item *item, struct err *err)
{
    if (item->kind != ITEM_FLOW)
        return profile_calls_put(times->calls, item, err);
    if (times->has_flow && unit_of(item) != times->unit)
        return err_set(err,
                       "cannot measure latency: only part of the flow has timestamps; report each recording "
                       "by itself, or decode with --itrace=Z to count instructions");
    times->unit = unit_of(item);
    times->has_flow = true;
    struct call_thread *thread = calls_thread(times->calls, &item->batch, err);
    if (!thread)
        return false;
    VEC_EXTEND(times->threads, thread->index + 1);
    return calls_run(times->calls, thread, &item->batch, err);
}

static int compare_durations(const void *left, const void *right)
{
    const struct duration_count *a = left, *b = right;
    return COMPARE(a->duration, b->duration);
}

static int compare_rows(const void *left, const void *right)
{
    const struct function_times *a = *(struct function_times *const *)left,
                                *b = *(struct function_times *const *)right;
    if (a->total != b->total)
        return COMPARE(b->total, a->total);
    if (a->calls != b->calls)
        return COMPARE(b->calls, a->calls);
    int order = strcmp(a->function->name, b->function->name);
    return order ? order : strcmp(a->function->dso, b->function->dso);
}

static void list_durations(struct tally *tally)
{
    if (tally->instant)
        VEC_PUSH(tally->times.durations, (struct duration_count){0, tally->instant});
    for (size_t i = 0; i < tally->by_duration.capacity; i++) {
        const struct table_slot *slot = &tally->by_duration.slots[i];
        if (slot->value.number)
            VEC_PUSH(tally->times.durations, (struct duration_count){slot->a, slot->value.number});
    }
    table_deinit(&tally->by_duration);
    VEC_SORT(tally->times.durations, compare_durations);
}

/* The mean of the class that holds the median step, which leaves out pauses and chance short steps. */
static uint64_t usual_step(const struct latency_times *times)
{
    uint64_t all = 0, seen = 0;
    for (size_t bit = 0; bit < STEP_CLASSES; bit++)
        all += times->steps[bit].count;
    for (size_t bit = 0; bit < STEP_CLASSES && all; bit++) {
        seen += times->steps[bit].count;
        if (seen * 2 >= all && times->steps[bit].count)
            return times->steps[bit].sum / times->steps[bit].count;
    }
    return 0;
}

struct latency_result latency_times_finish(struct latency_times *times)
{
    calls_finish(times->calls);
    VEC_EACH (tally, times->tallies) {
        if (*tally && (*tally)->times.function->is_selected) {
            list_durations(*tally);
            VEC_PUSH(times->rows, &(*tally)->times);
        }
    }
    VEC_SORT(times->rows, compare_rows);
    return (struct latency_result){times->rows.at, times->rows.count, times->unit,
                                   times->unit == LATENCY_NANOSECONDS ? usual_step(times) : 1,
                                   times->has_flow};
}

uint64_t latency_percentile(const struct function_times *times, uint32_t percent)
{
    const struct duration_count *entry = times->durations.at;
    for (uint64_t seen = entry->count; (__uint128_t)seen * 100 < (__uint128_t)times->calls * percent;)
        seen += (++entry)->count;
    return entry->duration;
}
