#include "state.h"

#include <stdio.h>

static struct recording *recording_create(const struct rec_header *header, uint32_t index)
{
    struct recording *recording = NEW(struct recording);
    recording->header = *header;
    recording->header.head.size = sizeof *header;
    recording->index = index;
    recording->state = NEW(struct recording_state);
    return recording;
}

static void recording_destroy(struct recording *recording)
{
    struct recording_state *state = recording->state;
    tasks_deinit(state);
    VEC_EACH (image, recording->images)
        VEC_FREE((*image)->pieces);
    VEC_FREE(recording->events);
    VEC_FREE(recording->images);
    VEC_FREE(recording->pokes);
    VEC_FREE(state->info);
    VEC_FREE(state->clocks);
    table_deinit(&state->images);
    interner_deinit(&state->names);
    arena_deinit(&state->arena);
    free(state);
    free(recording);
}

const char *recording_info(const struct recording *recording, const char *key)
{
    for (size_t i = recording->state->info.count; i--;)
        if (strcmp(recording->state->info.at[i].key, key) == 0)
            return recording->state->info.at[i].value;
    return "";
}

static struct event *find_event(struct recording *recording, uint16_t number)
{
    VEC_EXTEND(recording->events, (size_t)number + 1);
    if (!recording->events.at[number]) {
        char name[16];
        snprintf(name, sizeof name, "event-%u", number);
        struct event *event = ARENA_NEW(&recording->state->arena, struct event);
        *event = (struct event){
            .number = number, .name = intern_string(&recording->state->names, name), .format = ""};
        recording->events.at[number] = event;
    }
    return recording->events.at[number];
}

const struct event *recording_event(struct recording *recording, uint16_t number)
{
    return find_event(recording, number);
}

static void define_event(struct recording *recording, const struct rec_event *rec)
{
    struct event *event = find_event(recording, (uint16_t)rec->event);
    event->kind = rec->kind;
    if (rec->name.size)
        event->name = intern_string(&recording->state->names, REC_STRING(rec, name));
    event->format = intern_string(&recording->state->names, REC_STRING(rec, format));
    memset(&event->attr, 0, sizeof event->attr);
    memcpy(&event->attr, REC_ARRAY(uint8_t, rec, attr), MIN(rec->attr.size, sizeof event->attr));
}

static void add_poke(struct recording *recording, const struct rec_poke *rec)
{
    struct arena *arena = &recording->state->arena;
    struct poke poke = {
        .time = rec->head.time,
        .address = rec->address,
        .before = arena_copy(arena, REC_ARRAY(uint8_t, rec, before), rec->before.size),
        .after = arena_copy(arena, REC_ARRAY(uint8_t, rec, after), rec->after.size),
        .before_size = rec->before.size,
        .after_size = rec->after.size,
    };
    INSERT_IN_ORDER(recording->pokes, poke.time, poke);
}

bool recording_from_monotonic(const struct recording *recording, uint64_t monotonic, uint64_t *time)
{
    const struct recording_state *state = recording->state;
    *time = monotonic;
    if (recording->header.clock == STREAM_CLOCK_MONOTONIC)
        return true;
    if (!state->clocks.count)
        return false;
    size_t count = COUNT_UP_TO(state->clocks, monotonic);
    const struct clock_pair *pair = &state->clocks.at[count ? count - 1 : 0];
    if (!count)
        *time = pair->time - MIN(pair->monotonic - monotonic, pair->time);
    else if (count == state->clocks.count || pair[1].time < pair->time)
        *time = pair->time + (monotonic - pair->monotonic);
    else
        *time = pair->time + (uint64_t)((__uint128_t)(monotonic - pair->monotonic) *
                                        (pair[1].time - pair->time) / (pair[1].monotonic - pair->monotonic));
    return true;
}

static void learn(struct recording *recording, const struct rec *rec)
{
    struct recording_state *state = recording->state;
    switch (rec->type) {
    case REC_END:
        recording->end = *REC_AS(end, rec);
        return;
    case REC_INFO:
        VEC_PUSH(state->info,
                 (struct info){intern_string(&state->names, REC_STRING(REC_AS(info, rec), key)),
                               intern_string(&state->names, REC_STRING(REC_AS(info, rec), value))});
        return;
    case REC_CLOCK:
        INSERT_IN_ORDER(state->clocks, REC_AS(clock, rec)->monotonic,
                        (struct clock_pair){REC_AS(clock, rec)->monotonic, rec->time});
        return;
    case REC_TSC:
        recording->tsc = *REC_AS(tsc, rec);
        return;
    case REC_SWITCH:
        tasks_switch(recording, REC_AS(switch, rec));
        return;
    case REC_EVENT:
        define_event(recording, REC_AS(event, rec));
        break;
    case REC_COMM:
        tasks_comm(recording, REC_AS(comm, rec));
        break;
    case REC_FORK:
        tasks_fork(recording, REC_AS(fork, rec));
        break;
    case REC_MAP:
        images_map(recording, REC_AS(map, rec));
        break;
    case REC_CODE:
        images_code(recording, REC_AS(code, rec));
        break;
    case REC_POKE:
        add_poke(recording, REC_AS(poke, rec));
        break;
    default:
        return;
    }
    recording->generation++;
}

struct recording *recordings_apply(struct recordings *recordings, const struct rec *rec)
{
    if (UNLIKELY(rec->type == REC_HEADER)) {
        struct recording *fresh = recording_create(REC_AS(header, rec), (uint32_t)recordings->all.count);
        fresh->keep_switches = recordings->keep_switches;
        VEC_PUSH(recordings->all, fresh);
        VEC_EXTEND(recordings->by_source, rec->source + 1);
        recordings->by_source.at[rec->source] = fresh;
    }
    struct recording *recording = recordings->by_source.at[rec->source];
    if (rec->type != REC_SAMPLE)
        learn(recording, rec);
    return recording;
}

void recordings_deinit(struct recordings *recordings)
{
    VEC_EACH (recording, recordings->all)
        recording_destroy(*recording);
    VEC_FREE(recordings->all);
    VEC_FREE(recordings->by_source);
}
