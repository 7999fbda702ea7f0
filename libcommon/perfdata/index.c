#include "index.h"

enum {
    BLOCK_SIZE = 64 * 1024,
};

/* Side-band without a time, and the oldest timed sample between it and the next. */
struct guess {
    size_t entry;
    uint64_t oldest_after;
};

struct indexer {
    struct index *index;
    struct description *description;
    uint64_t now;           /* the latest time so far; each record without one takes the next nanosecond */
    uint64_t last_estimate; /* of a sample */
    VEC(struct guess) guesses;
};

static void index_sample(struct indexer *indexer, const uint8_t *record, struct index_block *block)
{
    struct record_origin origin;
    if (!converter_origin(indexer->description->converter, record, &origin))
        return;
    if (LIKELY(origin.is_timed)) {
        indexer->now = MAX(indexer->now, origin.time);
        if (UNLIKELY(indexer->guesses.count))
            VEC_LAST(indexer->guesses).oldest_after =
                MIN(VEC_LAST(indexer->guesses).oldest_after, origin.time);
    } else {
        origin.time = ++indexer->now;
        if (origin.time != indexer->last_estimate + 1)
            VEC_PUSH(indexer->index->estimates, (struct timed_record){origin.time, record});
        indexer->last_estimate = origin.time;
    }
    block->oldest = MIN(block->oldest, origin.time);
    block->newest = MAX(block->newest, origin.is_timed ? origin.time : UINT64_MAX);
}

static void index_kernel_record(struct indexer *indexer, const uint8_t *record, struct cursor body)
{
    struct index *index = indexer->index;
    const uint32_t type = load_u32(record);
    struct record_origin origin;
    converter_origin(indexer->description->converter, record, &origin);
    if (!origin.is_timed) {
        /* perf drains a thread's ring just before it copies its trace, so what comes next happened after. */
        if (type != PERF_RECORD_AUX)
            indexer->now = MAX(indexer->now, trace_copy_time(&index->trace, origin.tid));
        origin.time = indexer->now + 1;
    }
    indexer->now = MAX(indexer->now, origin.time);

    if (type == PERF_RECORD_AUX) {
        trace_add_note(&index->trace, &origin, body);
    } else if (type == PERFDATA_AUX_OUTPUT_HW_ID) {
        hardware_read_trace_id(&index->hardware, origin.cpu, body);
    } else if (type == PERFDATA_CALLCHAIN_DEFERRED) {
        converter_add_deferred_chain(indexer->description->converter, record);
    } else if (type <= PERF_RECORD_TEXT_POKE) {
        if (type == PERF_RECORD_LOST) {
            cursor_u64(&body); /* the event */
            index->lost_records += cursor_u64(&body);
        }
        if (type == PERF_RECORD_COMM || type == PERF_RECORD_ITRACE_START) {
            int32_t pid = (int32_t)cursor_u32(&body);
            trace_add_thread(&index->trace, pid, (int32_t)cursor_u32(&body));
        }
        if (!origin.is_timed)
            VEC_PUSH(indexer->guesses, (struct guess){index->sideband.count, UINT64_MAX});
        VEC_PUSH(index->sideband, (struct timed_record){origin.time, record});
    }
}

static void index_other(struct indexer *indexer, const uint8_t *record, size_t extent)
{
    struct index *index = indexer->index;
    const uint32_t type = load_u32(record);
    struct cursor body = cursor_over(record, extent);
    cursor_take(&body, sizeof(struct perf_event_header));
    if (type < PERFDATA_FIRST_TOOL_TYPE)
        index_kernel_record(indexer, record, body);
    else if (type == PERFDATA_AUXTRACE)
        trace_add_chunk(&index->trace, &index->hardware, record, extent, indexer->now);
    else if (type == PERFDATA_AUXTRACE_INFO)
        hardware_read_info(&index->hardware, body);
    else if (type == PERFDATA_TIME_CONV)
        hardware_read_time_conv(&index->hardware, record, extent);
    else
        description_read_record(indexer->description, record, extent);
}

static bool is_compressed(uint32_t type)
{
    return type == PERFDATA_COMPRESSED || type == PERFDATA_COMPRESSED2;
}

/* Stops at the end, at a compressed record, or where there is no whole record. */
static const uint8_t *index_block(struct indexer *indexer, const uint8_t *start, const uint8_t *end)
{
    struct index_block block = {start, start, UINT64_MAX, 0};
    for (size_t size; block.end - start < BLOCK_SIZE && (size = record_extent(block.end, end));
         block.end += size) {
        const uint32_t type = load_u32(block.end);
        record_prefetch(block.end, size);
        if (LIKELY(type == PERF_RECORD_SAMPLE))
            index_sample(indexer, block.end, &block);
        else if (is_compressed(type))
            break;
        else
            index_other(indexer, block.end, size);
    }
    if (block.end != start)
        VEC_PUSH(indexer->index->blocks, block);
    indexer->index->size += (size_t)(block.end - start);
    return block.end;
}

/* There is no good record at the start of `rest`. Returns where the next one is. */
static const uint8_t *skip_damage(struct indexer *indexer, struct stretch rest)
{
    struct index *index = indexer->index;
    const size_t left = (size_t)(rest.end - rest.start);
    struct perfdata_auxtrace chunk = {0};
    memcpy(&chunk, rest.start, MIN(left, sizeof chunk));
    /* What is left of a chunk of trace is as good as any. */
    const bool is_chunk =
        chunk.header.type == PERFDATA_AUXTRACE && chunk.header.size == sizeof chunk && left > sizeof chunk;
    const uint8_t *next = record_search(rest.start + 1, rest.end);
    if (is_chunk) {
        trace_add_chunk(&index->trace, &index->hardware, rest.start,
                        (size_t)(MAX(next, rest.start + sizeof chunk) - rest.start), indexer->now);
        VEC_PUSH(index->blocks, (struct index_block){rest.start, rest.start + sizeof chunk, UINT64_MAX, 0});
    }
    if (next == rest.end)
        damage_note(indexer->description->damage, "it does not end with a whole record");
    else
        damage_note(indexer->description->damage, "%zu bytes among its records cannot be read",
                    (size_t)(next - rest.start));
    return next;
}

static bool index_stretch(struct indexer *indexer, struct container *container, struct stretch rest,
                          struct err *err)
{
    struct damage *damage = indexer->description->damage;
    for (bool is_unpacked = false; rest.start != rest.end;) {
        const uint8_t *stop = index_block(indexer, rest.start, rest.end);
        if (stop != rest.start) {
            container_pass(container, (struct stretch){rest.start, stop});
            rest.start = stop;
        } else if (is_unpacked || !record_extent(stop, rest.end)) {
            rest.start = skip_damage(indexer, rest);
        } else if (container_unpack(container, rest, &rest, damage, err)) {
            is_unpacked = true;
        } else {
            return false;
        }
    }
    return true;
}

/* Side-band without a time must not end up later than a sample that follows it in the file. */
static void settle_guesses(struct indexer *indexer)
{
    uint64_t limit = UINT64_MAX;
    for (size_t i = indexer->guesses.count; i--;) {
        const struct guess *guess = &indexer->guesses.at[i];
        uint64_t *time = &indexer->index->sideband.at[guess->entry].time;
        *time = MIN(*time, MIN(limit, guess->oldest_after));
        limit = *time ? *time - 1 : 0;
    }
}

static size_t run_end(const struct timed_records *records, size_t at)
{
    while (at < records->count && ++at < records->count && records->at[at - 1].time <= records->at[at].time)
        continue;
    return at;
}

/* A stable sort that merges the runs which are there, as each ring's records are in order already. */
static void sort_by_time(struct timed_records *records)
{
    struct timed_records merged = {0};
    while (run_end(records, 0) < records->count) {
        merged.count = 0;
        VEC_RESERVE(merged, records->count);
        for (size_t left = 0, end; left < records->count; left = end) {
            const size_t middle = run_end(records, left);
            end = run_end(records, middle);
            for (size_t right = middle; left < middle || right < end;) {
                bool takes_left =
                    right == end || (left < middle && records->at[left].time <= records->at[right].time);
                merged.at[merged.count++] = records->at[takes_left ? left++ : right++];
            }
        }
        struct timed_records unmerged = *records;
        *records = merged;
        merged = unmerged;
    }
    VEC_FREE(merged);
}

bool index_build(struct index *index, struct container *container, struct description *description,
                 struct err *err)
{
    struct indexer indexer = {.index = index, .description = description};
    bool is_built = true;
    for (size_t i = 0; is_built && i < container->stretches.count; i++)
        is_built = index_stretch(&indexer, container, container->stretches.at[i], err);
    settle_guesses(&indexer);
    VEC_FREE(indexer.guesses);
    sort_by_time(&index->sideband);
    trace_finish_index(&index->trace, &index->hardware);
    for (size_t i = index->blocks.count; i > 1; i--)
        index->blocks.at[i - 2].oldest = MIN(index->blocks.at[i - 2].oldest, index->blocks.at[i - 1].oldest);
    index->latest = indexer.now;
    return is_built;
}

void index_deinit(struct index *index)
{
    VEC_FREE(index->blocks);
    VEC_FREE(index->sideband);
    VEC_FREE(index->estimates);
    hardware_deinit(&index->hardware);
    trace_deinit(&index->trace);
}
