#include "importer.h"

#include "index.h"

#include <elf.h>

enum {
    BATCH_SIZE = 16 * 1024, /* stays in the first-level cache until it is read */
    IDENTITY_SIZE = 64 * 1024,
};

enum phase {
    PHASE_DESCRIPTION,
    PHASE_RECORDS,
    PHASE_DONE
};

struct importer {
    struct container container;
    struct description description;
    struct index index;
    struct damage damage;
    struct progress *progress;
    enum phase phase;
    const uint8_t *at, *end; /* the rest of the current block */
    size_t next_block, next_sideband, next_estimate;
    uint64_t done_size, last_estimate, watermark;
    uint16_t trace_event;
};

bool importer_recognizes(struct feed *feed)
{
    static const char *const magics[] = {PERFDATA_MAGIC, PERFDATA_MAGIC_SWAPPED, PERFDATA_MAGIC_OLD};
    size_t size = feed_need(feed, PERFDATA_MAGIC_SIZE);
    for (size_t i = 0; size && i < COUNT_OF(magics); i++)
        if (memcmp(feed->at, magics[i], MIN(size, PERFDATA_MAGIC_SIZE)) == 0)
            return true;
    return false;
}

static void find_kcore(struct description *description, const char *folder)
{
    char *path = mem_format("%s/kcore_dir", folder), *whole_path = realpath(path, NULL);
    if (whole_path)
        description_add_info(description, INFO_KCORE, whole_path);
    free(whole_path);
    free(path);
}

struct importer *importer_create(struct feed *feed, const char *folder, struct progress *progress,
                                 struct err *err)
{
    struct importer *importer = NEW(struct importer);
    struct container *container = &importer->container;
    struct description *description = &importer->description;
    importer->progress = feed->is_pipe ? NULL : progress;
    description->converter = converter_create(0);
    description->damage = &importer->damage;
    if (!container_open(container, feed, folder, &importer->damage, err) ||
        (!container->is_pipe_form && !description_read_header(description, container, err)) ||
        !index_build(&importer->index, container, description, err)) {
        importer_destroy(importer);
        return NULL;
    }
    if (!description->events.count)
        damage_note(&importer->damage, "it describes no event");
    if (folder)
        find_kcore(description, folder);
    importer->trace_event = hardware_event(&importer->index.hardware, description);
    return importer;
}

/* Frees all but the bytes that records may borrow. */
static void release_tables(struct importer *importer)
{
    converter_destroy(importer->description.converter);
    importer->description.converter = NULL;
    description_deinit(&importer->description);
    index_deinit(&importer->index);
}

void importer_destroy(struct importer *importer)
{
    if (!importer)
        return;
    if (importer->phase != PHASE_DONE)
        release_tables(importer);
    container_deinit(&importer->container);
    free(importer);
}

void importer_skip_chains(struct importer *importer)
{
    converter_skip_chains(importer->description.converter);
}

const struct err *importer_damage(const struct importer *importer)
{
    return importer->damage.found ? &importer->damage.err : NULL;
}

/* Two imports of one file agree on the ID, which shards depend on. */
static void identify(const struct mapped_file *file, struct rec_header *header)
{
    const size_t size = MIN(file->size, IDENTITY_SIZE);
    const uint64_t id[] = {hash_bytes(file->data, size, 0),
                           hash_bytes(file->data + file->size - size, size, file->size)};
    memcpy(header->id, id, sizeof header->id);
}

static void append_description(struct importer *importer, struct bytes *into)
{
    const struct hardware *hardware = &importer->index.hardware;
    struct rec_header header = {.head = rec_head(REC_HEADER, 0, 0), .shard = 1, .shards = 1, .word_size = 8};
    identify(&importer->container.whole, &header);
    /* The kind of trace tells the machine, where the file does not. */
    if (hardware->format)
        header.machine =
            hardware->format == AUX_INTEL_PT || hardware->format == AUX_INTEL_BTS ? EM_X86_64 : EM_AARCH64;
    description_fill_header(&importer->description, &header);
    REC_APPEND_FIXED(into, header);
    description_append(&importer->description, hardware->format ? &hardware->pmu : NULL, into);
    hardware_append(hardware, &importer->description, into);
}

static uint64_t sideband_due(const struct importer *importer)
{
    const struct timed_records *sideband = &importer->index.sideband;
    return importer->next_sideband < sideband->count ? sideband->at[importer->next_sideband].time
                                                     : UINT64_MAX;
}

/* The converted record, or NULL if there is none. */
static inline struct rec *convert(struct importer *importer, const uint8_t *record, struct bytes *into)
{
    struct err err;
    const size_t start = into->count;
    if (UNLIKELY(!converter_convert(importer->description.converter, record, true, into, &err)))
        damage_note(&importer->damage, "%s", err.text);
    return into->count != start ? (struct rec *)(into->at + start) : NULL;
}

/* When it ends, perf adds each event's total of lost samples, without a time. The ring's losses are in it. */
static void discount_ring_losses(struct importer *importer, struct rec_lost *lost)
{
    if (lost->kind != LOST_SAMPLES || lost->head.time)
        return;
    const uint64_t known = MIN(lost->count, importer->index.lost_records);
    lost->head.pid = lost->head.tid = lost->head.cpu = ID_NONE;
    lost->count -= known;
    importer->index.lost_records -= known;
}

/* Appends the side-band up to `time`. False if the batch filled up first. */
static bool append_sideband(struct importer *importer, uint64_t time, struct bytes *into)
{
    const struct timed_records *sideband = &importer->index.sideband;
    for (; importer->next_sideband < sideband->count && sideband_due(importer) <= time;
         importer->next_sideband++) {
        if (into->count >= BATCH_SIZE)
            return false;
        const struct timed_record *entry = &sideband->at[importer->next_sideband];
        struct rec *rec = convert(importer, entry->record, into);
        if (rec && rec->type == REC_LOST)
            discount_ring_losses(importer, (struct rec_lost *)rec);
        if (rec && rec->time != entry->time) {
            rec->time = entry->time;
            rec->flags |= REC_TIME_ESTIMATED;
        }
    }
    return true;
}

/* The time of a sample that has none. The sample takes it by making it the last estimate. */
static uint64_t estimate_for(const struct importer *importer, const uint8_t *record)
{
    const struct timed_records *estimates = &importer->index.estimates;
    bool is_listed =
        importer->next_estimate < estimates->count && estimates->at[importer->next_estimate].record == record;
    return is_listed ? estimates->at[importer->next_estimate].time : importer->last_estimate + 1;
}

/* False if the sample has to wait for the next batch. */
static bool append_sample(struct importer *importer, const uint8_t *record, struct bytes *into)
{
    struct record_origin origin;
    bool is_estimated =
        converter_origin(importer->description.converter, record, &origin) && !origin.is_timed;
    uint64_t time = is_estimated ? estimate_for(importer, record) : origin.time;
    if (!append_sideband(importer, time, into))
        return false;
    struct rec *rec = convert(importer, record, into);
    if (is_estimated) {
        importer->next_estimate += time != importer->last_estimate + 1;
        importer->last_estimate = time;
        if (rec) {
            rec->time = time;
            rec->flags |= REC_TIME_ESTIMATED;
        }
    }
    return true;
}

/* False if the rest of the chunk has to wait for the next batch. */
static bool append_chunk(struct importer *importer, struct bytes *into)
{
    struct trace *trace = &importer->index.trace;
    while (into->count < BATCH_SIZE) {
        struct rec_aux aux;
        struct rec_part data;
        const struct trace_place place = trace->place;
        if (!trace_next_piece(trace, &importer->index.hardware, &aux, &data))
            return true;
        if (!append_sideband(importer, aux.head.time, into)) {
            trace->place = place;
            return false;
        }
        aux.event = importer->trace_event;
        REC_APPEND(into, aux, data);
    }
    return false;
}

static void append_block(struct importer *importer, struct bytes *into)
{
    const struct index_block *block = &importer->index.blocks.at[importer->next_block - 1];
    const uint8_t *at = importer->at, *end = importer->end;
    while (at != end && into->count < BATCH_SIZE) {
        const uint32_t type = load_u32(at);
        const size_t size = record_extent(at, end);
        record_prefetch(at, size);
        if (LIKELY(type == PERF_RECORD_SAMPLE)) {
            if (LIKELY(block->newest < sideband_due(importer)))
                convert(importer, at, into);
            else if (!append_sample(importer, at, into))
                break;
        } else if (type == PERFDATA_AUXTRACE && !append_chunk(importer, into)) {
            break;
        }
        at = size ? at + size : end; /* a chunk of trace may be cut short */
    }
    if (at == end)
        container_pass(&importer->container, (struct stretch){block->start, end});
    importer->at = at;
}

/* Between blocks: catches up with the side-band, and says how far time has come. */
static void start_block(struct importer *importer, struct bytes *into)
{
    const struct index *index = &importer->index;
    const struct index_block *block = &index->blocks.at[importer->next_block];
    const uint64_t oldest = MIN(block->oldest, trace_oldest(&index->trace));
    if (!append_sideband(importer, oldest, into))
        return;
    if (oldest > importer->watermark && oldest != UINT64_MAX) {
        struct rec watermark = rec_head(REC_WATERMARK, 0, importer->watermark = oldest);
        rec_append(into, &watermark, sizeof watermark, NULL, 0);
    }
    importer->at = block->start;
    importer->end = block->end;
    importer->next_block++;
    importer->done_size += (size_t)(block->end - block->start);
    if (importer->progress)
        progress_update(importer->progress, importer->done_size, index->size);
}

static void append_end(struct importer *importer, struct bytes *into)
{
    struct rec_lost lost = {.head = rec_head(REC_LOST, 0, importer->index.latest),
                            .count = importer->index.trace.uncopied_count,
                            .kind = LOST_RECORDS};
    if (lost.count)
        REC_APPEND_FIXED(into, lost);
    struct rec_end end = {.head = rec_head(REC_END, 0, importer->index.latest),
                          .flags = importer->damage.found ? END_DAMAGED : 0};
    REC_APPEND_FIXED(into, end);
    release_tables(importer);
    importer->phase = PHASE_DONE;
}

bool importer_next(struct importer *importer, struct bytes *into)
{
    if (importer->phase == PHASE_DONE)
        return false;
    if (importer->phase == PHASE_DESCRIPTION)
        append_description(importer, into);
    importer->phase = PHASE_RECORDS;
    while (into->count < BATCH_SIZE && importer->phase != PHASE_DONE) {
        if (importer->at != importer->end)
            append_block(importer, into);
        else if (importer->next_block < importer->index.blocks.count)
            start_block(importer, into);
        else if (append_sideband(importer, UINT64_MAX, into))
            append_end(importer, into);
    }
    return true;
}
