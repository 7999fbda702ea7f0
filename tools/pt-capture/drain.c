#include "drain.h"

#include "aux_ring.h"
#include "base/cursor.h"
#include "base/parse.h"
#include "base/tool.h"
#include "perfdata/convert.h"

#include <sys/ioctl.h>

#define CLOCK_INTERVAL NS_PER_SECOND
enum {
    MMAP_FILE_OFFSET_AT = 32 /* in PERF_RECORD_MMAP and _MMAP2 */
};

/* A channel that has records, by the time of its first. */
struct contender {
    uint64_t time;
    size_t channel;
};

struct drain {
    struct counters *counters;
    struct event_clock *clock;
    struct images *images;
    const struct kernel *kernel;
    struct spill *spill;
    struct converter *converter;
    VEC(struct aux_ring) traces;
    struct aux_ring **trace_of; /* by channel; NULL where there is none */
    struct contender *heap;
    size_t heap_count;
    struct rec_tsc tsc;
    uint64_t now, latest, watermark, next_tick, next_clock;
    uint64_t lost; /* as the kernel has announced */
    int32_t last_pid;
    bool is_tracing, has_warned;
    uint64_t spare[RECORD_SIZE_LIMIT / sizeof(uint64_t)];
};

static void append_clock(struct drain *drain)
{
    struct rec_clock pair = event_clock_pair(drain->clock);
    pair.head.time = MAX(pair.head.time, drain->watermark);
    REC_APPEND_FIXED(spill_buffer(drain->spill), pair);
    drain->latest = MAX(drain->latest, pair.head.time);
    drain->next_clock = pair.head.time + CLOCK_INTERVAL;
}

static void add_channel(struct drain *drain, size_t index)
{
    const struct plan *plan = drain->counters->plan;
    const struct channel *channel = &drain->counters->channels.at[index];
    VEC_EACH (counter, channel->counters) {
        uint64_t id = 0;
        PERF_CALL(plan->calls, control, counter->fd, PERF_EVENT_IOC_ID, (uintptr_t)&id);
        converter_add_id(drain->converter, counter->event, id);
    }
    if (!channel->aux)
        return;
    struct aux_ring *aux = drain->trace_of[index] = &drain->traces.at[drain->traces.count++];
    *aux = (struct aux_ring){
        .counters = drain->counters,
        .channel = channel,
        .spill = drain->spill,
        .tsc = &drain->tsc,
        .queue = (uint32_t)index,
        .published_until = drain->now,
    };
    struct rec_tsc tsc;
    if (!drain->tsc.mult && read_tsc_conversion(channel->ring.page, &tsc)) {
        drain->tsc = tsc;
        REC_APPEND_FIXED(spill_buffer(drain->spill), tsc);
    }
}

struct drain *drain_create(struct counters *counters, struct event_clock *clock, struct images *images,
                           const struct kernel *kernel, struct spill *spill)
{
    struct drain *drain = NEW(struct drain);
    drain->counters = counters;
    drain->clock = clock;
    drain->images = images;
    drain->kernel = kernel;
    drain->spill = spill;
    drain->converter = converter_create(0);
    VEC_RESERVE(drain->traces, counters->channels.count);
    drain->trace_of = NEW_ARRAY(struct aux_ring *, counters->channels.count);
    drain->heap = NEW_ARRAY(struct contender, counters->channels.count);
    drain->is_tracing = !counters->plan->options->start_at;
    drain->now = event_clock_now(clock);
    for (size_t i = 0; i < counters->events->count; i++)
        converter_add_event(drain->converter, (uint16_t)i, (const uint8_t *)&counters->events->at[i].attr,
                            sizeof(struct perf_event_attr));
    for (size_t i = 0; i < counters->channels.count; i++)
        add_channel(drain, i);
    append_clock(drain);
    return drain;
}

void drain_destroy(struct drain *drain)
{
    if (!drain)
        return;
    converter_destroy(drain->converter);
    VEC_FREE(drain->traces);
    free(drain->trace_of);
    free(drain->heap);
    free(drain);
}

static void learn_from(struct drain *drain, struct aux_ring *aux, struct rec *rec, const uint8_t *record)
{
    if (rec->type == REC_MAP && rec->pid != ID_NONE)
        images_identify(drain->images, (struct rec_map *)rec, load_u64(record + MMAP_FILE_OFFSET_AT), false);
    else if (rec->type == REC_FORK)
        images_note_run(drain->images, REC_AS(fork, rec)->parent_pid);
    else if (rec->type == REC_LOST && REC_AS(lost, rec)->kind == LOST_RECORDS)
        drain->lost += REC_AS(lost, rec)->count;

    if (rec->type == REC_EXIT) {
        /* No switch record tells of the last time that a thread leaves its CPU. */
        VEC_EACH (each, drain->traces)
            aux_follow(each, rec);
    } else if (aux) {
        aux_follow(aux, rec);
    }
    /* Last, as it may move `rec`. */
    if (rec->type == REC_MAP)
        kernel_carry_new(drain->kernel, REC_AS(map, rec), spill_outlet(drain->spill));
}

static void take_record(struct drain *drain, struct aux_ring *aux, const uint8_t *record, uint64_t time)
{
    /* The promise of a watermark holds even if a CPU was held up for longer than was allowed for. */
    bool is_late = time < drain->watermark;
    time = MAX(time, drain->watermark);
    drain->latest = MAX(drain->latest, time);

    struct bytes *into = spill_buffer(drain->spill);
    size_t start = into->count;
    struct err err;
    if (UNLIKELY(!converter_convert(drain->converter, record, false, into, &err))) {
        struct rec_lost lost = {.head = rec_head(REC_LOST, 0, time), .count = 1, .kind = LOST_SAMPLES};
        REC_APPEND_FIXED(into, lost);
        if (!drain->has_warned)
            tool_warn("the kernel wrote a record that cannot be read: %s", err.text);
        drain->has_warned = true;
    }
    if (into->count == start) {
        if (aux)
            aux_take_record(aux, record, time);
        return;
    }
    struct rec *rec = (struct rec *)(into->at + start);
    if (UNLIKELY(is_late)) {
        rec->time = time;
        rec->flags |= REC_TIME_ESTIMATED;
    }
    if (rec->pid != drain->last_pid)
        images_note_run(drain->images, drain->last_pid = rec->pid);
    if (rec->type != REC_SAMPLE)
        learn_from(drain, aux, rec, record);
}

static void sift_down(struct drain *drain, size_t at)
{
    struct contender *heap = drain->heap, moved = heap[at];
    for (size_t child; (child = 2 * at + 1) < drain->heap_count; at = child) {
        child += child + 1 < drain->heap_count && heap[child + 1].time < heap[child].time;
        if (moved.time <= heap[child].time)
            break;
        heap[at] = heap[child];
    }
    heap[at] = moved;
}

static void merge_until(struct drain *drain, uint64_t cutoff)
{
    struct channel *channels = drain->counters->channels.at;
    drain->heap_count = 0;
    for (size_t i = 0; i < drain->counters->channels.count; i++) {
        ring_refresh(&channels[i].ring);
        const struct perf_event_header *header = ring_peek(&channels[i].ring);
        if (header)
            drain->heap[drain->heap_count++] =
                (struct contender){ring_peek_time(&channels[i].ring, header), i};
    }
    for (size_t i = drain->heap_count / 2; i--;)
        sift_down(drain, i);

    for (struct contender *first = drain->heap; drain->heap_count && first->time <= cutoff;
         sift_down(drain, 0)) {
        struct ring *ring = &channels[first->channel].ring;
        take_record(drain, drain->trace_of[first->channel],
                    ring_take(ring, ring_peek(ring), (uint8_t *)drain->spare), first->time);
        /* The kernel writes to the tail's cache line too, so space is given back in large steps. */
        const struct perf_event_header *next = ring_peek(ring);
        if (!next || ring->tail - ring->page->data_tail >= ring->size / 8)
            ring_release(ring);
        if (next)
            first->time = ring_peek_time(ring, next);
        else
            *first = drain->heap[--drain->heap_count];
    }
    for (size_t i = 0; i < drain->heap_count; i++)
        ring_release(&channels[drain->heap[i].channel].ring);
}

static void run_round(struct drain *drain, bool is_last)
{
    VEC_EACH (aux, drain->traces)
        aux_refresh(aux);
    drain->now = MAX(drain->now, event_clock_now(drain->clock));
    merge_until(drain, is_last ? UINT64_MAX : drain->now);
    drain->latest = MAX(drain->latest, drain->now);
    VEC_EACH (aux, drain->traces)
        aux_take_rest(aux, drain->latest);
}

static void tick(struct drain *drain)
{
    uint64_t oldest = drain->now;
    VEC_EACH (aux, drain->traces) {
        /* What a flush publishes is read in the next round, so the watermark goes by the state before. */
        oldest = MIN(oldest, aux_oldest_unpublished(aux, drain->now));
        aux_flush_if_quiet(aux, drain->now);
        if (drain->is_tracing)
            aux_restart(aux, true);
    }
    if (drain->now >= drain->next_clock)
        append_clock(drain);
    if (oldest > drain->watermark + PUBLISHING_DELAY) {
        drain->watermark = oldest - PUBLISHING_DELAY;
        struct rec mark = rec_head(REC_WATERMARK, 0, drain->watermark);
        rec_append(spill_buffer(drain->spill), &mark, sizeof mark, NULL, 0);
    }
    drain->next_tick = drain->now + DRAIN_TICK;
    spill_flush(drain->spill);
}

void drain_round(struct drain *drain)
{
    run_round(drain, false);
    VEC_EACH (aux, drain->traces)
        if (drain->is_tracing)
            aux_restart(aux, false);
    if (drain->now >= drain->next_tick)
        tick(drain);
}

uint64_t drain_finish(struct drain *drain)
{
    drain->is_tracing = false;
    run_round(drain, true);
    /* The kernel announces a loss with its next record, and there may have been none. */
    uint64_t dropped = counters_lost(drain->counters);
    if (dropped > drain->lost) {
        struct rec_lost lost = {.head = rec_head(REC_LOST, 0, drain->latest),
                                .count = dropped - drain->lost,
                                .kind = LOST_SAMPLES};
        REC_APPEND_FIXED(spill_buffer(drain->spill), lost);
    }
    append_clock(drain);
    return drain->latest;
}

void drain_set_tracing(struct drain *drain, bool on)
{
    drain->is_tracing = on;
    VEC_EACH (aux, drain->traces)
        channel_control_trace(drain->counters, aux->channel,
                              on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void drain_snapshot(struct drain *drain)
{
    bool was_tracing = drain->is_tracing;
    drain_set_tracing(drain, false);
    run_round(drain, false);
    VEC_EACH (aux, drain->traces)
        aux_snapshot(aux, drain->counters->plan->options->snapshot_size, drain->latest);
    if (was_tracing)
        drain_set_tracing(drain, true);
    spill_flush(drain->spill);
}
