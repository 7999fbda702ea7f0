/* Follows kernel/events/ring_buffer.c: what is written, in which order, and when the hardware must stop. */
#include "standin_playback.h"

#include "check.h"
#include "perfdata/input.h"

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    FIRST_FD = 100000,
    MOST_STEPS = 6, /* in one call */
};

static struct fake_event *event_of(struct playback *playback, int fd)
{
    CHECK(fd >= FIRST_FD && (size_t)(fd - FIRST_FD) < playback->events.count);
    return &playback->events.at[fd - FIRST_FD];
}

static bool is_trace(const struct perf_event_attr *attr)
{
    return attr->type >= STANDIN_FIRST_TYPE;
}

static bool is_tracking(const struct perf_event_attr *attr)
{
    return attr->mmap;
}

static bool is_switches(const struct perf_event_attr *attr)
{
    return attr->context_switch;
}

static bool is_clock(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_PAGE_FAULTS;
}

static struct fake_event *find(struct playback *playback, bool (*is_wanted)(const struct perf_event_attr *),
                               int32_t cpu)
{
    struct fake_event *found = NULL;
    VEC_EACH (event, playback->events)
        if (!found && is_wanted(&event->attr) && (event->cpu == cpu || event->cpu == ID_NONE))
            found = event;
    CHECK(found);
    return found;
}

static void put_u64(struct bytes *into, uint64_t value)
{
    bytes_append(into, &value, sizeof value);
}

static void put_pair(struct bytes *into, int32_t first, int32_t second)
{
    put_u64(into, (uint32_t)first | (uint64_t)(uint32_t)second << 32);
}

static void put_string(struct bytes *into, const char *text)
{
    bytes_append(into, text, strlen(text));
    do
        VEC_PUSH(*into, 0);
    while (into->count % 8);
}

/* Frees the body. The trailer is that of COMMON_SAMPLE_TYPE. */
static void emit(struct playback *playback, struct fake_event *event, struct perf_event_header header,
                 struct bytes *body, struct rec who)
{
    if (header.type != PERF_RECORD_SAMPLE) {
        put_pair(body, who.pid, who.tid);
        put_u64(body, playback->now);
        put_pair(body, who.cpu, 0);
        put_u64(body, (uint64_t)(event - playback->events.at) + 1);
    }
    struct fake_event *owner = &playback->events.at[event->output];
    uint64_t head = owner->page->data_head;
    header.size = (uint16_t)(sizeof header + body->count);
    CHECK(head + header.size - owner->page->data_tail < owner->data_size);
    for (size_t i = 0; i < header.size; i++)
        owner->data[(head + i) % owner->data_size] =
            i < sizeof header ? ((const uint8_t *)&header)[i] : body->at[i - sizeof header];
    owner->page->data_head = head + header.size;
    VEC_FREE(*body);
}

static void publish(struct playback *playback, int32_t cpu, uint64_t flags)
{
    struct unit *unit = &playback->units[cpu];
    struct fake_event *event = find(playback, is_trace, cpu);
    uint64_t size = unit->produced.count - unit->published;
    if (!size && !flags)
        return;
    struct bytes body = {0};
    struct rec who = {.pid = unit->pid, .tid = unit->tid, .cpu = cpu};
    uint32_t every = playback->options.lose_every;
    bool is_lost = every && !flags && ++playback->announcements % every == 0;
    put_u64(&body, is_lost ? 0 : unit->published);
    put_u64(&body, is_lost ? 1 : size);
    if (!is_lost)
        put_u64(&body, flags | (event->overwrites ? PERF_AUX_FLAG_OVERWRITE : 0));
    emit(playback, event, (struct perf_event_header){.type = is_lost ? PERF_RECORD_LOST : PERF_RECORD_AUX},
         &body, who);
    unit->published += size;
    event->page->aux_head = event->overwrites ? unit->published % event->area_size : unit->published;
}

/* Returns false while the hardware waits for room. */
static bool play_trace(struct playback *playback, const struct rec_aux *piece, int32_t cpu)
{
    struct unit *unit = &playback->units[cpu];
    struct fake_event *event = find(playback, is_trace, cpu);
    /* Only Intel PT may be cut anywhere. */
    bool is_cut = piece->format == AUX_INTEL_PT && !event->overwrites;
    if (!is_cut && !event->overwrites &&
        unit->produced.count + piece->data.size - event->page->aux_tail >= event->area_size)
        return false;
    while (event->is_enabled && playback->done < piece->data.size) {
        if (!event->overwrites && unit->produced.count - event->page->aux_tail == event->area_size - 1) {
            publish(playback, cpu, playback->options.overruns ? PERF_AUX_FLAG_TRUNCATED : 0);
            if (!playback->options.overruns)
                return false;
            playback->truncations++;
            event->is_enabled = false;
            break;
        }
        uint8_t byte = rec_bulk(&piece->head, piece->data)[playback->done++];
        event->area[unit->produced.count % event->area_size] = byte;
        VEC_PUSH(unit->produced, byte);
        if (is_cut && unit->produced.count - unit->published == event->attr.aux_watermark)
            publish(playback, cpu, 0);
    }
    VEC_PUSH(unit->slices, (struct slice){unit->began ? unit->began : playback->now, unit->produced.count});
    playback->done = unit->began = 0;
    if (!event->is_cpu_wide && !event->overwrites)
        publish(playback, cpu, 0);
    return true;
}

static int32_t real_id(const struct playback *playback, int32_t id)
{
    return id == playback->recorded_pid && playback->pid > 0 ? playback->pid : id;
}

static void play_switch(struct playback *playback, const struct rec_switch *change, struct rec who)
{
    struct unit *unit = &playback->units[who.cpu];
    struct bytes body = {0};
    struct perf_event_header header = {PERF_RECORD_SWITCH,
                                       change->flags & SWITCH_OUT ? PERF_RECORD_MISC_SWITCH_OUT : 0, 0};
    if (change->flags & SWITCH_TRACE_START) {
        header.type = PERF_RECORD_ITRACE_START;
        put_pair(&body, who.pid, who.tid);
    }
    if (!(change->flags & SWITCH_OUT)) {
        unit->began = playback->now;
        unit->pid = who.pid;
        unit->tid = who.tid;
    }
    emit(playback, find(playback, header.type == PERF_RECORD_SWITCH ? is_switches : is_trace, who.cpu),
         header, &body, who);
}

static void play_task_record(struct playback *playback, const struct rec *rec, struct rec who)
{
    struct bytes body = {0};
    struct perf_event_header header = {0};
    if (rec->type == REC_COMM) {
        header = (struct perf_event_header){PERF_RECORD_COMM,
                                            REC_AS(comm, rec)->flags ? PERF_RECORD_MISC_COMM_EXEC : 0, 0};
        put_pair(&body, who.pid, who.tid);
        put_string(&body, REC_STRING(REC_AS(comm, rec), name));
    } else if (rec->type == REC_MAP) {
        const struct rec_map *map = REC_AS(map, rec);
        const uint64_t words[] = {map->start, map->size, map->offset, 0, map->inode, 0, PROT_EXEC};
        header = (struct perf_event_header){PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER, 0};
        put_pair(&body, who.pid, who.tid);
        bytes_append(&body, words, sizeof words);
        put_string(&body, REC_STRING(map, name));
    } else {
        bool is_fork = rec->type == REC_FORK;
        header.type = is_fork ? PERF_RECORD_FORK : PERF_RECORD_EXIT;
        put_pair(&body, who.pid, is_fork ? real_id(playback, REC_AS(fork, rec)->parent_pid) : who.pid);
        put_pair(&body, who.tid, is_fork ? real_id(playback, REC_AS(fork, rec)->parent_tid) : who.tid);
        put_u64(&body, playback->now);
    }
    /* On any CPU: the order across rings is for pt-capture to restore. */
    uint32_t choice = random_below(&playback->options.seed, 2);
    emit(playback, find(playback, is_tracking, (int32_t)choice), header, &body, who);
}

static bool step(struct playback *playback)
{
    if (!playback->has_started || playback->next == playback->script.count)
        return false;
    const struct rec *rec = playback->script.at[playback->next];
    struct rec who = {
        .pid = real_id(playback, rec->pid), .tid = real_id(playback, rec->tid), .cpu = MAX(rec->cpu, 0)};
    CHECK(who.cpu < PLAYBACK_CPUS);
    playback->now = MAX(playback->now + 1, rec->time * STRETCH);
    if (rec->type == REC_AUX && !play_trace(playback, REC_AS(aux, rec), who.cpu))
        return false;
    if (rec->type == REC_SWITCH)
        play_switch(playback, REC_AS(switch, rec), who);
    else if (rec->type != REC_AUX)
        play_task_record(playback, rec, who);
    playback->sideband += rec->type != REC_AUX;
    playback->next++;
    return true;
}

static void pass_time(struct playback *playback)
{
    for (uint32_t left = random_below(&playback->options.seed, MOST_STEPS); left && step(playback); left--)
        continue;
}

static int open_event(void *context, const struct perf_event_attr *attr, pid_t pid, int32_t cpu, int group_fd)
{
    struct playback *playback = context;
    CHECK(group_fd < 0 && !attr->use_clockid && !(attr->inherit && cpu < 0));
    /* A thread's own buffer is named by the real thread, so the side-band must name it too. */
    if (pid > 0 && cpu < 0)
        playback->pid = pid;
    VEC_PUSH(playback->events, (struct fake_event){.attr = *attr,
                                                   .cpu = cpu,
                                                   .is_cpu_wide = pid < 0,
                                                   .is_enabled = attr->enable_on_exec,
                                                   .output = playback->events.count});
    return FIRST_FD + (int)playback->events.count - 1;
}

static bool control_event(void *context, int fd, uint32_t request, uintptr_t argument)
{
    struct playback *playback = context;
    struct fake_event *event = event_of(playback, fd);
    int32_t cpu = MAX(event->cpu, 0);
    if (request == PERF_EVENT_IOC_ID) {
        *(uint64_t *)argument = (uint64_t)(fd - FIRST_FD) + 1;
    } else if (request == PERF_EVENT_IOC_SET_OUTPUT) {
        CHECK(event_of(playback, (int)argument)->page &&
              event_of(playback, (int)argument)->cpu == event->cpu);
        event->output = argument - FIRST_FD;
    } else if (request == PERF_EVENT_IOC_ENABLE) {
        event->is_enabled = true;
    } else if (is_trace(&event->attr)) {
        /* A slice's bytes are written at its end, so the call lasts until then. */
        while (playback->units[cpu].began && step(playback))
            continue;
        publish(playback, cpu, 0);
        playback->flushes += request == PERF_EVENT_IOC_PERIOD;
        event->is_enabled &= request != PERF_EVENT_IOC_DISABLE;
    }
    pass_time(playback);
    return true;
}

static ssize_t read_event(void *context, int fd, uint64_t *values, size_t size)
{
    event_of(context, fd);
    memset(values, 0, size);
    return (ssize_t)size;
}

static uint8_t *map_ring(void *context, int fd, uint64_t offset, size_t size, bool writable)
{
    struct playback *playback = context;
    struct fake_event *event = event_of(playback, fd);
    uint8_t *start = NEW_ARRAY(uint8_t, size);
    size_t page_size = (size_t)getpagesize(), ring_size = offset ? size : size - page_size;
    CHECK(!(ring_size & (ring_size - 1)));
    if (offset) {
        CHECK(is_trace(&event->attr) && offset == event->page->aux_offset && size == event->page->aux_size);
        CHECK(offset >= page_size + event->data_size);
        event->area = start;
        playback->area_size = event->area_size = size;
        playback->overwrites = event->overwrites = !writable;
        return start;
    }
    event->page = (struct perf_event_mmap_page *)start;
    event->data = start + page_size;
    event->data_size = ring_size;
    event->page->cap_user_time_zero = 1;
    event->page->time_mult = (uint32_t)(((uint64_t)playback->tsc.mult * STRETCH) >> playback->tsc.shift);
    event->page->time_zero = playback->tsc.zero * STRETCH;
    return start;
}

static void unmap_ring(void *context, uint8_t *start, size_t size)
{
    CHECK(context && size);
    free(start);
}

static void close_event(void *context, int fd)
{
    event_of(context, fd)->is_enabled = false;
}

/* The last descriptor is that of signals. The command's end is seen only once all has been played. */
static void poll_events(void *context, struct pollfd *fds, size_t count, uint64_t nanoseconds)
{
    struct playback *playback = context;
    playback->has_started = true;
    pass_time(playback);
    if (playback->next == playback->script.count)
        PERF_CALL(&kernel_calls, poll, &fds[count - 1], 1, nanoseconds);
}

static void fault_page(void *context, uint8_t *page)
{
    struct playback *playback = context;
    struct fake_event *event = find(playback, is_clock, ID_NONE);
    const uint64_t words[] = {0, (uintptr_t)page, 0, playback->now, 0};
    struct bytes body = {0};
    bytes_append(&body, words, sizeof words);
    emit(playback, event, (struct perf_event_header){.type = PERF_RECORD_SAMPLE}, &body, (struct rec){0});
    pass_time(playback);
}

/* The arena's order is not the file's, so each record carries its number in `source`. */
static int compare_records(const void *a, const void *b)
{
    const struct rec *first = *(const struct rec *const *)a, *second = *(const struct rec *const *)b;
    return first->time != second->time ? COMPARE(first->time, second->time)
                                       : COMPARE(first->source, second->source);
}

static void read_script(struct playback *playback)
{
    struct err err;
    struct input *input = input_open((char *const *)&playback->options.recording, 1, NULL, &err);
    CHECK(input);
    struct bytes copy = {0};
    for (const struct rec *rec; (rec = input_next(input)); copy.count = 0) {
        if (rec->type == REC_TSC)
            playback->tsc = *REC_AS(tsc, rec);
        if (rec->type != REC_AUX && (rec->type < REC_COMM || rec->type > REC_SWITCH))
            continue;
        if (!playback->recorded_pid && rec->type == REC_COMM)
            playback->recorded_pid = rec->pid;
        rec_append_copy(&copy, rec)->source = (uint32_t)playback->script.count;
        VEC_PUSH(playback->script, arena_copy(&playback->arena, copy.at, copy.count));
    }
    CHECK_EQUAL(input_close(input), TOOL_DONE);
    VEC_FREE(copy);
    CHECK(playback->script.count);
    VEC_SORT(playback->script, compare_records);
    playback->now = playback->script.at[0]->time * STRETCH;
}

struct perf_calls playback_create(const struct playback_options *options)
{
    struct playback *playback = NEW(struct playback);
    playback->options = *options;
    read_script(playback);
    return (struct perf_calls){open_event,  control_event, read_event, map_ring, unmap_ring,
                               close_event, poll_events,   fault_page, playback, "/proc"};
}

void playback_destroy(struct perf_calls *calls)
{
    struct playback *playback = calls->context;
    for (size_t cpu = 0; cpu < PLAYBACK_CPUS; cpu++) {
        VEC_FREE(playback->units[cpu].produced);
        VEC_FREE(playback->units[cpu].slices);
    }
    VEC_FREE(playback->events);
    VEC_FREE(playback->script);
    arena_deinit(&playback->arena);
    free(playback);
}
