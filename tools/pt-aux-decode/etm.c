/*
 * CoreSight: takes each record of a job apart by trace unit, and picks the decoder for each. The units are
 * stopped whenever Linux makes a record, so nothing carries over from one to the next.
 */
#include "etm.h"

#include "etm4_packet.h"
#include "etm_frames.h"

struct reader {
    struct job *job;
    struct walker *walker; /* NULL for a dump */
    struct job_run record;
    struct trace_sources sources;
    struct opencsd opencsd;
};

static bool is_v4(const struct rec_etm_unit *unit)
{
    return unit->protocol == ETM_V4 || unit->protocol == ETM_ETE;
}

static bool traces_data(const struct rec_etm_unit *unit)
{
    return is_v4(unit) && (unit->config & (TRCCONFIGR_LOADS_AND_STORES | TRCCONFIGR_CONDITIONS));
}

/* Whether a decoder that starts at a sync point soon knows as much as one that came from before it. */
static bool can_split(const struct rec_etm_unit *unit)
{
    return is_v4(unit) && !unit->idr8 && !traces_data(unit);
}

/* Each sink numbers its own units, so the record's CPU has the first claim on an ID. 0 stands for any. */
static const struct rec_etm_unit *find_unit(const struct reader *reader, uint8_t id)
{
    const struct rec_etm_unit *found = NULL;
    int32_t cpu = reader->job->pieces.at[reader->record.last].aux.head.cpu;
    VEC_EACH (unit, reader->job->setup->units)
        if ((!id || unit->trace_id == id) && (!found || unit->head.cpu == cpu))
            found = unit;
    return found;
}

static bool has_kernel_time(const struct reader *reader, const struct rec_etm_unit *unit)
{
    return unit->protocol >= ETM_V4 && (unit->config & TRCCONFIGR_TIMESTAMPS) &&
           (unit->flags & ETM_TIME_IS_KERNEL) && reader->job->setup->tsc.mult &&
           !reader->walker->blocks.shared->timeless;
}

static void decode_unit(struct reader *reader, const struct etm_trace *trace)
{
    const struct rec_etm_unit *unit = trace->unit;
    struct walker *walker = reader->walker;
    walker_set_rules(walker,
                     is_v4(unit) && (unit->idr2 & TRCIDR2_WAITS_ARE_P0) ? RULES_ATOMS_WAITS : RULES_ATOMS, 0);
    struct etm_flow flow =
        etm_flow_create(walker, unit, has_kernel_time(reader, unit) ? etm4_first_timestamp(trace) : 0,
                        &reader->job->pieces.at[reader->record.last].aux.head);
    if (traces_data(unit))
        etm_flow_gap(&flow, GAP_UNSUPPORTED, "cannot decode a trace of loads, stores or conditions");
    else if (!is_v4(unit))
        opencsd_decode(&reader->opencsd, &flow, trace);
    else if (etm4_decode(&flow, trace))
        return;
    etm_flow_stop(&flow);
}

/* An `id` of 0 is for a record without frames, where only the buffer says which CPU it was. */
static void read_source(struct reader *reader, uint8_t id, struct etm_trace trace)
{
    struct walker *walker = reader->walker;
    trace.unit = find_unit(reader, id);
    if (!walker) {
        if (id || !trace.unit)
            job_dump_bytes(reader->job, trace.position, NULL, 0, "SOURCE %#x%s", id,
                           trace.unit ? "" : " has no trace unit");
        if (trace.unit && is_v4(trace.unit))
            etm4_dump(reader->job, &trace);
        else if (trace.unit)
            opencsd_dump(&reader->opencsd, reader->job, &trace);
        return;
    }
    walker_set_piece(walker, trace.run ? trace.run->first : reader->record.last, false);
    walker_set_cpu(walker, id && trace.unit ? trace.unit->head.cpu : walker->piece->head.cpu);
    if (trace.unit) {
        decode_unit(reader, &trace);
    } else {
        walker_estimate_time(walker, true);
        walker_gap(walker, GAP_UNSUPPORTED, "cannot decode trace ID %#x: no trace unit is described for it",
                   id);
    }
}

static void read_record(struct reader *reader)
{
    const struct job *job = reader->job;
    const struct job_run *record = &reader->record;
    struct cursor bytes = cursor_over(job->data.at + record->start, record->end - record->start);
    const struct rec_aux *aux = &job->pieces.at[record->first].aux;
    if (aux->flags & AUX_UNFORMATTED) {
        read_source(reader, 0,
                    (struct etm_trace){.at = bytes.at,
                                       .end = bytes.end,
                                       .position = job->position + record->start,
                                       .run = job->format->find_sync ? record : NULL,
                                       .carries_on = !record->start && !job->is_first});
        return;
    }
    while (cursor_left(&bytes)) {
        uint64_t position = job->position + (size_t)(bytes.at - job->data.at);
        trace_sources_read(&reader->sources, &bytes);
        for (uint8_t id = 1; id < (uint8_t)TRACE_ID_LIMIT; id++) {
            const struct bytes *source = &reader->sources.by_id[id];
            if (source->count)
                read_source(reader, id,
                            (struct etm_trace){
                                .at = source->at, .end = source->at + source->count, .position = position});
        }
    }
}

static void read_job(struct walker *walker, struct job *job)
{
    struct reader reader = {.job = job, .walker = walker};
    while (job_next_run(job, &reader.record))
        read_record(&reader);
    trace_sources_deinit(&reader.sources);
    opencsd_deinit(&reader.opencsd);
}

static void decode(struct walker *walker, struct job *job)
{
    read_job(walker, job);
    walker_close_batch(walker);
    job_sort_output(job);
}

static void dump(struct job *job)
{
    read_job(NULL, job);
}

static size_t find_sync(const uint8_t *data, size_t size, size_t from)
{
    const uint8_t *after = etm4_find_sync(data + from, data + size);
    return after < data + size ? (size_t)(after - data) - ETM4_SYNC_SIZE : size;
}

/* Without frames and speculation, even one long record is work for many threads. */
const struct trace_format *coresight_format(const struct rec_aux *aux, const struct setup *setup)
{
    static const struct trace_format by_record = {.decode = decode, .dump = dump, .names_threads = true};
    static const struct trace_format by_sync = {
        .find_sync = find_sync, .decode = decode, .dump = dump, .names_threads = true};
    VEC_EACH (unit, setup->units)
        if (!can_split(unit))
            return &by_record;
    return (aux->flags & AUX_UNFORMATTED) && setup->units.count ? &by_sync : &by_record;
}
