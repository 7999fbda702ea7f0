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
    struct trace_sources sources;
    struct opencsd opencsd;
    size_t piece; /* the last one of the record */
};

/* Each sink numbers its own units, so the record's CPU has the first claim on an ID. 0 stands for any. */
static const struct rec_etm_unit *find_unit(const struct reader *reader, uint8_t id)
{
    const struct rec_etm_unit *found = NULL;
    int32_t cpu = reader->job->pieces.at[reader->piece].aux.head.cpu;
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
    bool is_v4 = unit->protocol == ETM_V4 || unit->protocol == ETM_ETE;
    walker_set_rules(walker, is_v4 && (unit->idr2 & TRCIDR2_WAITS_ARE_P0) ? RULES_ATOMS_WAITS : RULES_ATOMS,
                     0);
    struct etm_flow flow = etm_flow_create(
        walker, unit, has_kernel_time(reader, unit) ? etm4_survey(trace, false).first_timestamp : 0);
    if (is_v4 && (unit->config & (TRCCONFIGR_LOADS_AND_STORES | TRCCONFIGR_CONDITIONS)))
        etm_flow_gap(&flow, GAP_UNSUPPORTED, "cannot decode a trace of loads, stores or conditions");
    else if (is_v4 && !unit->idr8)
        etm4_decode(&flow, trace);
    else
        opencsd_decode(&reader->opencsd, &flow, trace);
    etm_flow_stop(&flow);
}

static void read_source(struct reader *reader, uint8_t id, const uint8_t *bytes, size_t size, size_t start)
{
    struct job *job = reader->job;
    struct walker *walker = reader->walker;
    struct etm_trace trace = {find_unit(reader, id), bytes, bytes + size, job->position + start};
    if (!walker) {
        job_dump_bytes(job, trace.position, NULL, 0, "SOURCE id %#x, %zu bytes%s", id, size,
                       trace.unit ? "" : ", no trace unit");
        if (trace.unit)
            opencsd_dump(&reader->opencsd, job, &trace);
        return;
    }
    /* Without frames, only the buffer says which CPU it was. */
    walker_set_piece(walker, reader->piece, false);
    walker_set_cpu(walker, id && trace.unit ? trace.unit->head.cpu : walker->piece->head.cpu);
    if (trace.unit) {
        decode_unit(reader, &trace);
    } else {
        walker_estimate_time(walker, true);
        walker_gap(walker, GAP_UNSUPPORTED, "cannot decode trace ID %#x: no trace unit is described for it",
                   id);
    }
}

static void read_record(struct reader *reader, size_t start, size_t end)
{
    struct cursor bytes = cursor_over(reader->job->data.at + start, end - start);
    if (reader->job->pieces.at[reader->piece].aux.flags & AUX_UNFORMATTED) {
        read_source(reader, 0, bytes.at, end - start, start);
        return;
    }
    while (cursor_left(&bytes)) {
        start = (size_t)(bytes.at - reader->job->data.at);
        trace_sources_read(&reader->sources, &bytes);
        for (uint8_t id = 1; id < TRACE_ID_LIMIT; id++)
            if (reader->sources.by_id[id].count)
                read_source(reader, id, reader->sources.by_id[id].at, reader->sources.by_id[id].count, start);
    }
}

static void read_job(struct walker *walker, struct job *job)
{
    struct reader reader = {.job = job, .walker = walker};
    for (size_t start = 0; reader.piece < job->pieces.count; reader.piece++) {
        if (reader.piece + 1 < job->pieces.count &&
            (job->pieces.at[reader.piece + 1].aux.flags & AUX_CONTINUED))
            continue;
        size_t end = job_piece_end(job, reader.piece);
        if (start < end)
            read_record(&reader, start, end);
        start = end;
    }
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

const struct trace_format coresight_format = {.decode = decode, .dump = dump, .names_threads = true};
