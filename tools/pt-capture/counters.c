#include "counters.h"

#include "base/hash.h"
#include "values.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

struct opening {
    struct counters *counters;
    struct table channels;
    int *leaders; /* by event: its descriptor if it leads a group at the place being opened, or -1 */
    struct refusal *refusal;
};

static bool refuse(struct refusal *refusal, const struct event_spec *event, enum open_step step, int32_t tid)
{
    *refusal = (struct refusal){.event = event, .step = step, .cause = errno, .tid = tid};
    return false;
}

static bool is_sideband(const struct event_spec *event)
{
    return event->role == ROLE_TRACKING || event->role == ROLE_KERNEL_CODE;
}

static struct channel *channel_for(struct opening *opening, const struct event_spec *event,
                                   struct target thread, int32_t cpu)
{
    struct counters *counters = opening->counters;
    uint64_t *number =
        &table_put(&opening->channels, (uint64_t)(cpu == ID_NONE ? -thread.tid : cpu), is_sideband(event))
             ->number;
    if (!*number) {
        VEC_PUSH(counters->channels,
                 (struct channel){.cpu = cpu, .thread = thread, .is_sideband = is_sideband(event)});
        *number = counters->channels.count;
    }
    return &counters->channels.at[*number - 1];
}

static bool belongs_at(const struct plan *plan, const struct event_spec *event, struct target target,
                       int32_t cpu)
{
    bool is_everywhere = target.tid == ID_NONE;
    if (event->role == ROLE_KERNEL_CODE)
        return is_everywhere && cpu != ID_NONE;
    if (is_everywhere != options_cpu_wide(plan->options))
        return false;
    /* A mapping matters whichever thread makes it, and on whichever CPU. */
    if (event->role == ROLE_TRACKING)
        return cpu != ID_NONE;
    if (!target.is_recorded || (cpu == ID_NONE) != plan->options->per_thread)
        return false;
    return cpu == ID_NONE ||
           (id_list_has(&plan->cpus, cpu) && (!event->cpus.count || id_list_has(&event->cpus, cpu)));
}

static int leader_of(const struct opening *opening, size_t index)
{
    const struct event_spec *events = opening->counters->events->at;
    for (size_t i = 0; events[index].group && i < index; i++)
        if (opening->leaders[i] >= 0 && events_share_group(&events[i], &events[index]))
            return opening->leaders[i];
    return -1;
}

static bool open_at(struct opening *opening, struct target target, int32_t cpu)
{
    const struct plan *plan = opening->counters->plan;
    const struct event_specs *events = opening->counters->events;
    for (size_t i = 0; i < events->count; i++) {
        const struct event_spec *event = &events->at[i];
        opening->leaders[i] = -1;
        if (!belongs_at(plan, event, target, cpu))
            continue;
        int leader = leader_of(opening, i);
        struct perf_event_attr attr = event->attr;
        if (leader >= 0 && !event->format)
            attr.disabled = attr.enable_on_exec = attr.pinned = attr.exclusive = 0;
        int fd = PERF_CALL(plan->calls, open, &attr, target.tid, cpu, leader);
        if (fd < 0) {
            /* A thread may end at any time. */
            refuse(opening->refusal, event, STEP_OPEN, target.tid);
            return opening->refusal->cause == ESRCH;
        }
        struct channel *channel = channel_for(opening, event, target, cpu);
        VEC_PUSH(channel->counters, (struct counter){fd, (uint16_t)i, attr.disabled});
        opening->leaders[i] = leader < 0 ? fd : -1;
        if (event->filter &&
            !PERF_CALL(plan->calls, control, fd, PERF_EVENT_IOC_SET_FILTER, (uintptr_t)event->filter))
            return refuse(opening->refusal, event, STEP_FILTER, target.tid);
    }
    return true;
}

static bool open_target(struct opening *opening, struct target target)
{
    VEC_EACH (cpu, opening->counters->plan->online)
        if (!open_at(opening, target, *cpu))
            return false;
    return open_at(opening, target, ID_NONE);
}

static bool map_aux(const struct plan *plan, struct channel *channel, uint64_t size)
{
    struct perf_event_mmap_page *page = channel->ring.page;
    page->aux_offset = (uint64_t)getpagesize() + channel->ring.size;
    page->aux_size = channel->aux_size = size;
    /* A buffer that cannot be written has no tail, so the hardware overwrites it. */
    channel->aux = PERF_CALL(plan->calls, map, channel->counters.at->fd, page->aux_offset, size,
                             !plan->options->snapshot);
    return channel->aux;
}

static bool map_channel(const struct counters *counters, struct channel *channel, struct ring_sizes sizes,
                        struct refusal *refusal)
{
    const struct perf_calls *calls = counters->plan->calls;
    const struct event_spec *events = counters->events->at;
    /* Only a trace event can map the AUX area. */
    struct counter *owner = channel->counters.at;
    VEC_EACH (counter, channel->counters) {
        if (events[counter->event].format && !events[owner->event].format) {
            struct counter other = *owner;
            *owner = *counter;
            *counter = other;
        }
    }
    const struct event_spec *event = &events[owner->event];
    if (!ring_map(&channel->ring, calls, owner->fd, channel->is_sideband ? sizes.sideband : sizes.data))
        return refuse(refusal, event, STEP_MAP, ID_NONE);
    if (event->format && !map_aux(counters->plan, channel, sizes.aux))
        return refuse(refusal, event, STEP_MAP_AUX, ID_NONE);
    VEC_EACH (counter, channel->counters)
        if (counter != owner &&
            !PERF_CALL(calls, control, counter->fd, PERF_EVENT_IOC_SET_OUTPUT, (uintptr_t)owner->fd))
            return refuse(refusal, &events[counter->event], STEP_SHARE, ID_NONE);
    return true;
}

bool counters_open(struct counters *counters, const struct plan *plan, const struct event_specs *events,
                   const struct targets *targets, struct ring_sizes sizes, struct refusal *refusal)
{
    *counters = (struct counters){.plan = plan, .events = events};
    struct opening opening = {counters, {0}, NEW_ARRAY(int, events->count), refusal};
    *refusal = (struct refusal){.event = events->at, .step = STEP_OPEN, .cause = ENODEV};
    bool good = true;
    VEC_EACH (target, *targets)
        good = good && open_target(&opening, *target);
    bool has_recorded = false;
    VEC_EACH (channel, counters->channels)
        has_recorded |= !channel->is_sideband;
    if (!options_cpu_wide(plan->options))
        good = good && open_target(&opening, (struct target){ID_NONE, ID_NONE, false});
    VEC_EACH (channel, counters->channels)
        good = good && map_channel(counters, channel, sizes, refusal);
    table_deinit(&opening.channels);
    free(opening.leaders);
    return good && has_recorded;
}

void counters_close(struct counters *counters)
{
    VEC_EACH (channel, counters->channels) {
        const struct perf_calls *calls = counters->plan->calls;
        if (channel->aux)
            PERF_CALL(calls, unmap, (uint8_t *)channel->aux, channel->aux_size);
        ring_unmap(&channel->ring, calls);
        VEC_EACH (counter, channel->counters)
            PERF_CALL(calls, close, counter->fd);
        VEC_FREE(channel->counters);
    }
    VEC_FREE(counters->channels);
}

void counters_start(const struct counters *counters, enum event_role role)
{
    VEC_EACH (channel, counters->channels) {
        VEC_EACH (counter, channel->counters) {
            const struct event_spec *event = &counters->events->at[counter->event];
            bool waits = event->attr.enable_on_exec || (event->format && counters->plan->options->start_at);
            if (event->role == role && counter->is_leader && !waits)
                PERF_CALL(counters->plan->calls, control, counter->fd, PERF_EVENT_IOC_ENABLE, 0);
        }
    }
}

static void stop_channels(const struct counters *counters, bool sideband)
{
    VEC_EACH (channel, counters->channels)
        VEC_EACH (counter, channel->counters)
            if (channel->is_sideband == sideband && counter->is_leader)
                PERF_CALL(counters->plan->calls, control, counter->fd, PERF_EVENT_IOC_DISABLE, 0);
}

void counters_stop(const struct counters *counters)
{
    stop_channels(counters, false);
    stop_channels(counters, true);
}

void channel_control_trace(const struct counters *counters, const struct channel *channel, uint32_t request,
                           uintptr_t argument)
{
    VEC_EACH (counter, channel->counters)
        if (counters->events->at[counter->event].format)
            PERF_CALL(counters->plan->calls, control, counter->fd, request, argument);
}

uint64_t counters_lost(const struct counters *counters)
{
    uint64_t lost = 0, values[2]; /* the count, then the loss */
    VEC_EACH (channel, counters->channels)
        VEC_EACH (counter, channel->counters)
            if (counters->events->at[counter->event].attr.read_format == READ_FORMAT_LOST &&
                PERF_CALL(counters->plan->calls, read, counter->fd, values, sizeof values) == sizeof values)
                lost += values[1];
    return lost;
}
