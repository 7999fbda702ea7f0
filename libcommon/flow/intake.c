#include "intake.h"

#include "base/parse.h"
#include "stream/schema.h"

enum {
    UNTIMED_SHARE = 8, /* these two are fractions of the memory */
    PATIENCE_SHARE = 8,
    DICTIONARY_RETIRED = 1,
    DICTIONARY_FIRST = 2,
};

#define PATIENCE_TIME (NS_PER_SECOND / 2)

enum floor_kind {
    FLOOR_THREAD,
    FLOOR_NAMELESS_THREAD, /* idle or unknown, and so one for each CPU */
    FLOOR_BUFFER,
};

void intake_init(struct intake *intake, struct input *const *inputs, size_t count, size_t memory)
{
    *intake = (struct intake){.timed = sorter_create(memory - memory / UNTIMED_SHARE),
                              .untimed = sorter_create(memory / UNTIMED_SHARE),
                              .patience = memory / PATIENCE_SHARE,
                              .ended = !count};
    for (size_t i = 0; i < count; i++)
        VEC_PUSH(intake->lanes, (struct lane){.input = inputs[i]});
}

static void source_destroy(struct intake_source *source)
{
    if (!source)
        return;
    table_deinit(&source->dictionaries);
    table_deinit(&source->floors);
    free(source);
}

void intake_deinit(struct intake *intake)
{
    VEC_EACH (lane, intake->lanes) {
        VEC_EACH (source, lane->sources)
            source_destroy(*source);
        VEC_FREE(lane->sources);
    }
    VEC_FREE(intake->lanes);
    VEC_FREE(intake->numbers_in_use);
    sorter_destroy(intake->timed);
    sorter_destroy(intake->untimed);
}

void intake_free_number(struct intake *intake, uint32_t number)
{
    intake->numbers_in_use.at[number] = false;
}

/* Numbers go round, so that they do not depend on when the earlier ones came free. */
static bool open_source(struct intake *intake, struct lane *lane, uint32_t own_number, struct err *err)
{
    for (uint32_t tries = 0; tries < SOURCE_LIMIT; tries++) {
        uint32_t number = intake->next_number++ % SOURCE_LIMIT;
        VEC_EXTEND(intake->numbers_in_use, number + 1);
        if (intake->numbers_in_use.at[number])
            continue;
        intake->numbers_in_use.at[number] = true;
        struct intake_source *source = NEW(struct intake_source);
        *source = (struct intake_source){.number = number, .came_late = intake->given != 0};
        VEC_EXTEND(lane->sources, own_number + 1);
        lane->sources.at[own_number] = source;
        return true;
    }
    return err_set(err, "cannot merge the recordings: there are more than the limit of %u", SOURCE_LIMIT);
}

/* A number may come back after REC_RETIRE, in batches older than that. It is another dictionary then. */
static void renumber_dictionary(struct intake_source *source, uint32_t *dictionary, bool retires)
{
    union table_value *known = table_put(&source->dictionaries, *dictionary, 0);
    if (known->number < DICTIONARY_FIRST)
        known->number = (uint64_t)source->dictionary_count++ + DICTIONARY_FIRST;
    *dictionary = (uint32_t)(known->number - DICTIONARY_FIRST);
    if (retires)
        known->number = DICTIONARY_RETIRED;
}

/* A thread's flow and a buffer's trace keep their own order, whatever their times say. */
static uint64_t keep_behind(struct intake_source *source, enum floor_kind kind, uint64_t owner, uint64_t time,
                            uint64_t end_time)
{
    union table_value *floor = table_put(&source->floors, kind, owner);
    time = MAX(time, floor->number > 1 ? floor->number : 0);
    floor->number = MAX(MAX(time, end_time), 1);
    return time;
}

static uint64_t keep_in_thread(struct intake_source *source, const struct rec *rec, uint64_t end_time)
{
    uint64_t time = rec->tid > 0
                        ? keep_behind(source, FLOOR_THREAD, (uint32_t)rec->tid, rec->time, end_time)
                        : keep_behind(source, FLOOR_NAMELESS_THREAD, (uint32_t)rec->cpu, rec->time, end_time);
    source->latest_flow = MAX(source->latest_flow, MAX(time, end_time));
    return time;
}

static uint64_t time_in_order(struct intake_source *source, const struct rec *rec)
{
    switch (rec->type) {
    case REC_FLOW:
        return keep_in_thread(source, rec, REC_AS(flow, rec)->end_time);
    case REC_GAP:
        return keep_in_thread(source, rec, 0);
    case REC_AUX:
        return keep_behind(source, FLOOR_BUFFER, REC_AS(aux, rec)->queue, rec->time, 0);
    case REC_RETIRE:
        return MAX(rec->time, source->latest_flow);
    case REC_END:
        return MAX(source->latest, source->latest_flow);
    default:
        return rec->time;
    }
}

/* The copy in a sorter, with the output's numbers. */
static void renumber(struct intake_source *source, struct rec *rec)
{
    rec->source = source->number;
    if (rec->type == REC_REGION)
        renumber_dictionary(source, &((struct rec_region *)rec)->dictionary, false);
    else if (rec->type == REC_PATHS)
        renumber_dictionary(source, &((struct rec_paths *)rec)->dictionary, false);
    else if (rec->type == REC_FLOW)
        renumber_dictionary(source, &((struct rec_flow *)rec)->dictionary, false);
    else if (rec->type == REC_RETIRE)
        renumber_dictionary(source, &((struct rec_retire *)rec)->dictionary, true);
}

static inline struct rec *push_timed(struct intake *intake, struct intake_source *source,
                                     const struct rec *rec, uint64_t time, enum sort_rank rank,
                                     struct err *err)
{
    source->latest = MAX(source->latest, time);
    if (UNLIKELY(source->came_late) && time < intake->given && rec->type != REC_END)
        intake->missed_merge = true;
    struct sort_key key = {time, rank == RANK_OTHER, intake->untimed_count & INT64_MAX};
    return sorter_push(intake->timed, key, rec, err);
}

static bool accept_other(struct intake *intake, struct lane *lane, const struct rec *rec, struct err *err)
{
    if (rec->type == REC_HEADER && !open_source(intake, lane, rec->source, err))
        return false;
    struct intake_source *source = lane->sources.at[rec->source];
    if (rec->type == REC_WATERMARK) {
        source->watermark = MAX(source->watermark, rec->time);
        return true;
    }
    /* Sources and dictionaries must open and close in order, whatever flags their records claim. */
    const bool is_structure = rec->type == REC_HEADER || rec->type == REC_END ||
                              (rec->type >= REC_REGION && rec->type <= REC_RETIRE);
    const uint16_t flags = is_structure ? rec_schema(rec->type)->flags : rec->flags;
    struct rec *copy =
        flags & REC_UNTIMED
            ? sorter_push(intake->untimed, (struct sort_key){.time = intake->untimed_count++}, rec, err)
            : push_timed(intake, source, rec, time_in_order(source, rec),
                         flags & REC_SIDEBAND ? RANK_SIDEBAND : RANK_OTHER, err);
    if (!copy)
        return false;
    renumber(source, copy);
    if (rec->type == REC_CODE && (REC_AS(code, rec)->flags & CODE_WHOLE_FILE))
        intake->urgent_count = intake->untimed_count;
    if (rec->type == REC_END) {
        source_destroy(source);
        lane->sources.at[rec->source] = NULL;
    }
    return true;
}

/* The least watermark of the lane's open sources; 0 between sources. */
static uint64_t least_watermark(struct lane *lane)
{
    while (lane->sources.count && !VEC_LAST(lane->sources))
        lane->sources.count--;
    uint64_t least = lane->sources.count ? UINT64_MAX : 0;
    VEC_EACH (source, lane->sources)
        if (*source)
            least = MIN(least, (*source)->watermark);
    return least;
}

/*
 * A watermark says nothing about a recording that is yet to begin. A file is searched for those. A pipe gets
 * a little time and memory to show one, so that short recordings merge and a live one still streams.
 */
static void update_bound(struct intake *intake, struct lane *lane)
{
    lane->bound = lane->ended ? UINT64_MAX : least_watermark(lane);
    if (lane->bound && !lane->ended) {
        enum input_outlook outlook = input_outlook(lane->input);
        bool is_patient = outlook == INPUT_MAY_OPEN_MORE && !lane->is_impatient;
        if (is_patient && !lane->patient_until)
            lane->patient_until = monotonic_now() + PATIENCE_TIME;
        if (is_patient || outlook == INPUT_OPENS_MORE)
            lane->bound = 0;
    }
    intake->bound = UINT64_MAX;
    intake->ended = true;
    VEC_EACH (each, intake->lanes) {
        intake->bound = MIN(intake->bound, each->bound);
        intake->ended &= each->ended;
    }
}

static bool loses_patience(const struct intake *intake, struct lane *lane)
{
    if (sorter_size(intake->timed) < intake->patience && input_wait(lane->input, lane->patient_until))
        return false;
    lane->patient_until = 0;
    return lane->is_impatient = true;
}

bool intake_read(struct intake *intake, struct err *err)
{
    struct lane *lane = intake->lanes.at;
    while (lane->ended || lane->bound != intake->bound)
        lane++;
    while (!(UNLIKELY(lane->patient_until) && loses_patience(intake, lane))) {
        const struct rec *rec = input_next(lane->input);
        if (UNLIKELY(!rec)) {
            lane->ended = true;
            break;
        }
        if (LIKELY(rec->type == REC_SAMPLE)) {
            struct intake_source *source = lane->sources.at[rec->source];
            struct rec *copy = push_timed(intake, source, rec, rec->time, RANK_OTHER, err);
            if (UNLIKELY(!copy))
                return false;
            copy->source = source->number;
        } else if (!accept_other(intake, lane, rec, err)) {
            return false;
        } else if (rec->type == REC_WATERMARK || rec->type == REC_END || rec->type == REC_HEADER) {
            break;
        }
    }
    update_bound(intake, lane);
    return true;
}
