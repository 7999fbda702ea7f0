#include "decode.h"

#include "base/parse.h"

#include <inttypes.h>

/* Acting on a watermark stalls the threads, so it waits for this much trace or time. */
#define SETTLE_SIZE (8 * MIB)
#define SETTLE_SIZE_PER_BUFFER (MIB / 2)
#define SETTLE_PERIOD NS_PER_SECOND

/* An open recording. */
struct source {
    struct recording *recording;
    struct schedule schedule;
    bool is_shard;
    bool has_trace, has_unknown_trace;
    uint64_t trace_size;
    uint64_t settled_size, settled_time;
    struct table setups; /* by event, until something in them changes */
    struct table announced;
    VEC(struct setup *) all_setups;
    VEC(struct rec_etm_unit) units;
    struct table pt_infos; /* by event: a copy of the record */
    struct arena arena;
};

struct decoding {
    struct workshop *workshop;
    struct recordings recordings;
    VEC(struct source *) sources;
};

static void source_destroy(struct source *source)
{
    schedule_deinit(&source->schedule);
    VEC_EACH (setup, source->all_setups)
        VEC_FREE((*setup)->units);
    VEC_FREE(source->all_setups);
    VEC_FREE(source->units);
    table_deinit(&source->setups);
    table_deinit(&source->announced);
    table_deinit(&source->pt_infos);
    arena_deinit(&source->arena);
    free(source);
}

static const struct setup *current_setup(struct source *source, uint16_t event)
{
    union table_value *value = table_put(&source->setups, event, 0);
    if (value->pointer)
        return value->pointer;
    const struct recording *recording = source->recording;
    const struct rec_pt_info *pt = table_get(&source->pt_infos, event, 0).pointer;
    struct setup *setup = value->pointer = ARENA_NEW(&source->arena, struct setup);
    *setup = (struct setup){
        .tsc = recording->tsc,
        .filter = pt ? REC_STRING(pt, filter) : "",
        .cpuid = recording_info(recording, INFO_CPUID),
        .spare_event = (uint16_t)MAX(recording->events.count, event + 1U),
    };
    const struct perf_event_attr *attr = event < recording->events.count && recording->events.at[event]
                                             ? &recording->events.at[event]->attr
                                             : NULL;
    setup->period = attr && !attr->freq ? MAX(attr->sample_period, 1) : 1;
    if (pt)
        setup->pt = *pt;
    VEC_EACH (unit, source->units)
        VEC_PUSH(setup->units, *unit);
    VEC_PUSH(source->all_setups, setup);
    return setup;
}

static void learn_unit(struct source *source, const struct rec_etm_unit *unit)
{
    VEC_EACH (known, source->units)
        if (known->head.cpu == unit->head.cpu) {
            *known = *unit;
            return;
        }
    VEC_PUSH(source->units, *unit);
}

static bool on_header(struct decoding *decoding, struct recording *recording, struct err *err)
{
    struct shard shard = decoding->workshop->shard;
    struct rec_header header = recording->header;
    struct source *source = NEW(struct source);
    source->recording = recording;
    source->is_shard = header.shards > 1;
    schedule_init(&source->schedule, decoding->workshop, recording);
    VEC_EXTEND(decoding->sources, header.head.source + 1);
    decoding->sources.at[header.head.source] = source;

    bool is_resharded = shard.count > 1 && header.shards > 1 &&
                        (header.shard != shard.number || header.shards != shard.count);
    header.stages |= STAGE_AUX_DECODE;
    if (header.shards == 1) {
        header.shard = shard.number;
        header.shards = shard.count;
    }
    output_pass(decoding->workshop->output, &header.head);
    return !is_resharded ||
           err_set(err, "cannot take a shard: the input is already shard %u/%u", header.shard, header.shards);
}

static bool on_aux(struct decoding *decoding, struct source *source, const struct rec_aux *aux,
                   struct err *err)
{
    struct output *output = decoding->workshop->output;
    const struct setup *setup = current_setup(source, aux->event);
    const struct trace_format *format = trace_format(aux, setup);
    if (!format) {
        if (!source->has_unknown_trace)
            tool_warn("cannot decode trace format %u: it needs a later release of these tools", aux->format);
        source->has_unknown_trace = true;
        output_pass(output, &aux->head);
        return true;
    }
    if (format->announce && !output->is_text &&
        !table_put(&source->announced, aux->event, aux->format)->number++) {
        struct bytes records = {0};
        format->announce(setup, aux, &records);
        output_put_all(output, records.at, records.count);
        VEC_FREE(records);
    }
    source->has_trace = true;
    source->trace_size += aux->data.size;
    return schedule_add(&source->schedule, aux, setup, err);
}

static bool on_watermark(struct decoding *decoding, struct source *source, const struct rec *rec,
                         struct err *err)
{
    /* A listing would repeat the packets of a job that is not whole. */
    if (decoding->workshop->shared.dump)
        return true;
    size_t due_size = MAX(SETTLE_SIZE, source->schedule.buffers.count * SETTLE_SIZE_PER_BUFFER);
    if (source->has_trace && source->trace_size - source->settled_size < due_size &&
        rec->time - source->settled_time < SETTLE_PERIOD)
        return true;
    source->settled_size = source->trace_size;
    source->settled_time = rec->time;
    if (!schedule_settle(&source->schedule, MIN(rec->time, UINT64_MAX - 1), err))
        return false;
    output_pass(decoding->workshop->output, rec);
    return true;
}

static void explain_if_empty(const struct source *source)
{
    if (source->schedule.result_count || source->schedule.has_skipped || source->has_unknown_trace ||
        source->schedule.workshop->shared.selection.has_time ||
        (source->recording->header.stages & STAGE_AUX_DECODE))
        return;
    if (source->trace_size) {
        tool_warn("nothing was decoded: %" PRIu64
                  " bytes of trace have no sync point followed by traced code",
                  source->trace_size);
        return;
    }
    VEC_EACH (event, source->recording->events)
        if (*event && (*event)->kind == EVENT_TRACE)
            tool_warn("nothing was decoded: the recording has no trace for %s", (*event)->name);
}

static void close_source(struct decoding *decoding, const struct rec *end)
{
    source_destroy(decoding->sources.at[end->source]);
    decoding->sources.at[end->source] = NULL;
    output_pass(decoding->workshop->output, end);
}

/* Results that need no decoding belong to the first shard, so that the shards add up. */
static bool belongs_here(const struct decoding *decoding, const struct source *source, const struct rec *rec)
{
    const struct selection *selection = &decoding->workshop->shared.selection;
    if (rec->type != REC_SAMPLE && rec->type != REC_FLOW && rec->type != REC_GAP && rec->type != REC_LOST)
        return true;
    if (decoding->workshop->shard.number != 1 && !source->is_shard)
        return false;
    uint64_t end = rec->type == REC_FLOW ? REC_AS(flow, rec)->end_time : rec->time;
    return rec->type == REC_LOST ||
           (selection_accepts_scope(selection, rec) && selection_accepts_time(selection, rec->time, end));
}

static bool on_record(struct decoding *decoding, const struct rec *rec, struct err *err)
{
    struct shared *shared = &decoding->workshop->shared;
    struct recording *recording = NULL;
    if (rec->type != REC_SAMPLE && rec->type != REC_AUX) {
        pthread_mutex_lock(&shared->lock);
        recording = recordings_apply(&decoding->recordings, rec);
        symbols_apply(shared->symbols, recording, rec);
        pthread_mutex_unlock(&shared->lock);
    }
    if (rec->type == REC_HEADER)
        return on_header(decoding, recording, err);

    struct source *source = decoding->sources.at[rec->source];
    switch (rec->type) {
    case REC_AUX:
        return on_aux(decoding, source, REC_AS(aux, rec), err);
    case REC_WATERMARK:
        return on_watermark(decoding, source, rec, err);
    case REC_END:
        if (!schedule_settle(&source->schedule, UINT64_MAX, err) || output_failed(decoding->workshop->output))
            return output_failed(decoding->workshop->output);
        explain_if_empty(source);
        close_source(decoding, rec);
        return true;
    case REC_PT_INFO:
        table_put(&source->pt_infos, REC_AS(pt_info, rec)->event, 0)->pointer =
            arena_copy(&source->arena, rec, rec->size);
        break;
    case REC_ETM_UNIT:
        learn_unit(source, REC_AS(etm_unit, rec));
        break;
    default:
        break;
    }
    if (rec->type == REC_PT_INFO || rec->type == REC_ETM_UNIT || rec->type == REC_TSC ||
        rec->type == REC_INFO)
        table_deinit(&source->setups);
    if (belongs_here(decoding, source, rec))
        output_pass(decoding->workshop->output, rec);
    return true;
}

static void pass_on_what_is_ready(void *context)
{
    struct decoding *decoding = context;
    VEC_EACH (source, decoding->sources)
        if (*source)
            schedule_poll(&(*source)->schedule);
    writer_flush(&decoding->workshop->output->writer);
}

bool decode_all(const struct decode_options *options, struct input *input, struct output *output,
                struct err *err)
{
    struct workshop workshop = {
        .shared = {.lock = PTHREAD_MUTEX_INITIALIZER,
                   .symbols = symbols_create(&options->symbols),
                   .selection = options->selection,
                   .timeless = output->itrace && itrace_is_timeless(output->itrace),
                   .dump = output->is_text},
        .thread_count = options->thread_count,
        .shard = options->shard,
        .output = output,
    };
    workshop.pool = pool_create(&workshop.shared, options->thread_count);
    store_init(&workshop.store);

    struct decoding decoding = {.workshop = &workshop, .recordings.keep_switches = true};
    input_on_idle(input, pass_on_what_is_ready, &decoding);
    bool good = true;
    for (const struct rec *rec; good && !output_failed(output) && (rec = input_next(input));)
        good = on_record(&decoding, rec, err);
    input_on_idle(input, NULL, NULL);
    if (good && output->failed)
        good = err_set(err, "%s", output->err.text);

    for (uint32_t number = 0; number < decoding.sources.count; number++) {
        struct rec_end end = {.head = rec_head(REC_END, number, 0), .flags = END_DAMAGED};
        end.head.size = sizeof end;
        if (decoding.sources.at[number])
            close_source(&decoding, &end.head);
    }
    VEC_FREE(decoding.sources);
    pool_destroy(workshop.pool);
    store_deinit(&workshop.store);
    symbols_destroy(workshop.shared.symbols);
    recordings_deinit(&decoding.recordings);
    return good;
}
