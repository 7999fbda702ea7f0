/* Turns the records of the inputs into selected items. */
#include "state.h"

#include <elf.h>

static void retiring(void *context, struct dictionary *dictionary)
{
    places_retire(context, dictionary);
}

static bool open_inputs(struct profile_state *state, struct err *err)
{
    const struct profile_options *options = state->options;
    /* Ordering merges the files, so it reads them side by side. */
    bool apart = options->in_time_order && options->path_count > 1;
    for (size_t i = 0; i < (apart ? options->path_count : 1); i++) {
        struct input *input =
            apart ? input_open(&options->paths[i], 1, options->output_path, err)
                  : input_open(options->paths, options->path_count, options->output_path, err);
        if (!input)
            return false;
        if (options->without_stacks)
            input_skip_chains(input);
        VEC_PUSH(state->inputs, input);
    }
    if (options->in_time_order)
        state->order = order_create(state->inputs.at, state->inputs.count,
                                    options->order_memory ?: ORDER_DEFAULT_MEMORY);
    return true;
}

static enum tool_status close_inputs(struct profile_state *state)
{
    enum tool_status status = TOOL_DONE;
    if (state->order)
        order_destroy(state->order);
    VEC_EACH (input, state->inputs)
        if (input_close(*input) != TOOL_DONE)
            status = TOOL_FAILED;
    VEC_FREE(state->inputs);
    return status;
}

struct profile *profile_open(const struct profile_options *options, struct err *err)
{
    struct profile_state *state = NEW(struct profile_state);
    state->options = options;
    if (!open_inputs(state, err)) {
        close_inputs(state);
        free(state);
        return NULL;
    }
    const struct selection *selection = &options->selection;
    state->has_selection = selection->pids.count || selection->tids.count || selection->cpus.count ||
                           selection->comms.count || selection->events.count;
    state->dictionaries.retiring = retiring;
    state->dictionaries.context = &state->places;
    places_init(&state->places, options);

    struct profile *profile = NEW(struct profile);
    profile->state = state;
    profile->symbols = symbols_create(&options->symbols);
    return profile;
}

void profile_on_idle(struct profile *profile, void (*idle)(void *context), void *context)
{
    VEC_EACH (input, profile->state->inputs)
        input_on_idle(*input, idle, context);
}

void profile_fail(struct profile *profile, const struct err *err)
{
    struct profile_state *state = profile->state;
    if (!state->failed)
        state->err = *err;
    state->failed = state->ended = true;
}

bool profile_failed(const struct profile *profile)
{
    return profile->state->failed || symbols_lacking(profile->symbols);
}

bool profile_damaged(const struct profile *profile)
{
    VEC_EACH (input, profile->state->inputs)
        if (input_damaged(*input))
            return true;
    return profile->state->is_incomplete;
}

/* A record cannot be used. What is readable still counts, and the tool fails at the end. */
static void skip_bad_record(struct profile_state *state, const struct err *err)
{
    if (!state->is_incomplete)
        state->err = *err;
    state->is_incomplete = true;
}

static void reach_end(struct profile *profile)
{
    struct profile_state *state = profile->state;
    struct err err;
    state->ended = true;
    if (state->order && order_error(state->order)) {
        profile_fail(profile, order_error(state->order));
    } else if (!recordings_check_shards(&profile->recordings, &err)) {
        if (state->options->allow_undecoded)
            skip_bad_record(state, &err);
        else
            profile_fail(profile, &err);
    }
}

/* Fills in whose item it is. NULL if the selection leaves it out. */
static inline const struct thread_state *identify(struct profile_state *state, struct item *item,
                                                  uint16_t event, uint64_t end_time)
{
    const struct rec *rec = item->rec;
    const struct selection *selection = &state->options->selection;
    if (selection->has_time && !selection_accepts_time(selection, rec->time, end_time))
        return NULL;
    struct recording *recording = item->recording;
    const struct thread_state *thread = places_thread(&state->places, recording, rec);
    item->event = LIKELY(event < recording->events.count && recording->events.at[event])
                      ? recording->events.at[event]
                      : recording_event(recording, event);
    item->comm = thread->comm;
    return !state->has_selection || selection_accepts(selection, rec, item->comm, item->event) ? thread
                                                                                               : NULL;
}

static inline bool take_sample(struct profile *profile, struct item *item)
{
    struct profile_state *state = profile->state;
    const struct rec_sample *sample = REC_AS(sample, item->rec);
    state->offered++;
    const struct thread_state *thread = identify(state, item, sample->event, item->rec->time);
    if (!thread)
        return false;
    item->kind = ITEM_SAMPLE;
    item->place = places_find(profile, item, thread, sample->mode, sample->ip);
    if (!item->place->function->is_selected && !state->options->keep_all_code)
        return false;
    state->selected++;

    const struct symbol *symbol = item->place->symbol;
    if ((symbol && !symbol->is_nameless) || item->is_counter)
        return true;
    item->lacks_address = !sample->ip && sample->mode == MODE_USER && item->event->kind == EVENT_TRACEPOINT &&
                          item->recording->header.machine == EM_ARM;
    if (item->lacks_address)
        state->addressless_samples++;
    else if (sample->ip)
        places_count_unnamed(&state->places, item->place);
    return true;
}

/* The next counter of the leader's group, as a copy of its sample. */
static bool take_counter(struct profile *profile, struct item *item)
{
    struct profile_state *state = profile->state;
    const struct rec_sample *leader = REC_AS(sample, state->leader.rec);
    while (state->next_value < REC_COUNT(struct sample_value, leader, values)) {
        const struct sample_value *value =
            &REC_ARRAY(struct sample_value, leader, values)[state->next_value++];
        if (value->kind != VALUE_COUNTER || !value->value || value->event >= EVENT_LIMIT)
            continue;
        state->scratch.count = 0;
        struct rec_sample *copy = (struct rec_sample *)rec_append_copy(&state->scratch, &leader->head);
        copy->event = (uint16_t)value->event;
        copy->period = value->value;
        copy->raw.size = 0; /* it has the leader's format */
        *item = (struct item){.rec = &copy->head, .recording = state->leader.recording, .is_counter = true};
        if (take_sample(profile, item))
            return true;
    }
    state->leader.rec = NULL;
    return false;
}

static bool take_flow(struct profile *profile, struct item *item)
{
    struct profile_state *state = profile->state;
    const struct selection *selection = &state->options->selection;
    const struct rec_flow *flow = REC_AS(flow, item->rec);
    state->offered++;
    if (!identify(state, item, flow->event, flow->end_time))
        return false;
    struct err err;
    if (!batch_open(&item->batch, &state->dictionaries, item->recording, flow, &err)) {
        skip_bad_record(state, &err);
        return false;
    }
    if (selection->has_time && !batch_cut(&item->batch, selection->from, selection->to, &state->scratch))
        return false;
    item->kind = ITEM_FLOW;
    item->dictionary = item->batch.dictionary;
    state->selected++;
    return true;
}

static bool take_gap(struct profile *profile, struct item *item)
{
    const struct rec_gap *gap = REC_AS(gap, item->rec);
    if (!identify(profile->state, item, (uint16_t)gap->event, item->rec->time))
        return false;
    item->kind = ITEM_GAP;
    notes_count_gap(profile, gap);
    return true;
}

static bool take_undecoded(struct profile *profile, const struct item *item)
{
    const struct profile_options *options = profile->state->options;
    const struct rec_aux *aux = REC_AS(aux, item->rec);
    const struct event *event = recording_event(item->recording, aux->event);
    struct selection by_event = {.events = options->selection.events};
    profile->undecoded_bytes += aux->data.size;
    if (options->allow_undecoded || !selection_accepts(&by_event, item->rec, "", event))
        return true;
    struct err err;
    err_set(&err, "cannot use %s: its hardware trace is not decoded; pipe it through pt-aux-decode first",
            event->name);
    profile_fail(profile, &err);
    return false;
}

static void learn(struct profile *profile, const struct item *item)
{
    struct err err;
    symbols_apply(profile->symbols, item->recording, item->rec);
    if (!dictionaries_apply(&profile->state->dictionaries, item->recording, item->rec, &err))
        skip_bad_record(profile->state, &err);
}

/* Each dictionary that the closing record ends, and then, once they are freed, the record itself. */
static void take_closing(struct profile *profile, struct item *item)
{
    struct profile_state *state = profile->state;
    const struct rec *rec = state->closing;
    *item = (struct item){.kind = ITEM_OTHER, .rec = rec, .recording = state->closing_recording};
    while (state->closing_slot < state->dictionaries.slots.count) {
        struct dictionary *dictionary = state->dictionaries.slots.at[state->closing_slot++];
        if (dictionary && dictionary->recording == item->recording &&
            (rec->type == REC_END || dictionary->number == REC_AS(retire, rec)->dictionary)) {
            item->kind = ITEM_RETIRE;
            item->dictionary = dictionary;
            return;
        }
    }
    state->closing = NULL;
    learn(profile, item);
}

static bool take_record(struct profile *profile, const struct rec *rec, struct item *item)
{
    struct profile_state *state = profile->state;
    /* Field by field: clearing the whole item would cost more than the rest of a sample does. */
    item->kind = ITEM_OTHER;
    item->rec = rec;
    item->recording = recordings_apply(&profile->recordings, rec);
    item->event = NULL;
    item->comm = NULL;
    item->place = NULL;
    item->dictionary = NULL;
    item->is_counter = item->lacks_address = false;

    switch (rec->type) {
    case REC_SAMPLE:
        if (state->options->expand_counters && REC_AS(sample, rec)->values.size) {
            state->leader = *item;
            state->next_value = 0;
        }
        return take_sample(profile, item);
    case REC_FLOW:
        return take_flow(profile, item);
    case REC_GAP:
        return take_gap(profile, item);
    case REC_AUX:
        return take_undecoded(profile, item);
    case REC_LOST:
        profile->lost += REC_AS(lost, rec)->count;
        profile->throttles += REC_AS(lost, rec)->kind == LOST_THROTTLED;
        return true;
    case REC_RETIRE:
    case REC_END:
        state->closing = rec;
        state->closing_recording = item->recording;
        state->closing_slot = 0;
        return false;
    default:
        learn(profile, item);
        return true;
    }
}

bool profile_next(struct profile *profile, struct item *item)
{
    struct profile_state *state = profile->state;
    while (!state->ended) {
        if (UNLIKELY(state->closing)) {
            take_closing(profile, item);
            return true;
        }
        if (UNLIKELY(state->leader.rec) && take_counter(profile, item))
            return true;
        const struct rec *rec = state->order ? order_next(state->order) : input_next(state->inputs.at[0]);
        if (UNLIKELY(!rec)) {
            reach_end(profile);
        } else if (take_record(profile, rec, item)) {
            if (UNLIKELY(rec->flags & REC_TIME_ESTIMATED) && item->kind != ITEM_OTHER)
                profile->has_estimated_times = true;
            return true;
        }
    }
    return false;
}

enum tool_status profile_close(struct profile *profile)
{
    struct profile_state *state = profile->state;
    if (symbols_lacking(profile->symbols))
        profile_fail(profile, symbols_lacking(profile->symbols));
    if (state->ended && !state->failed)
        notes_print(profile);
    enum tool_status status = close_inputs(state);
    if (state->failed || state->is_incomplete) {
        notes_say(profile, "%s", state->err.text);
        status = TOOL_FAILED;
    }

    state->dictionaries.retiring = NULL;
    dictionaries_deinit(&state->dictionaries);
    places_deinit(&state->places);
    interner_deinit(&state->gap_causes);
    VEC_FREE(state->gap_counts);
    VEC_FREE(state->scratch);
    symbols_destroy(profile->symbols);
    recordings_deinit(&profile->recordings);
    free(state);
    free(profile);
    return status;
}
