/* The way back to perf: samples, with the side-band that names them. */
#include "perf_flow.h"

#include <inttypes.h>

enum {
    ROUND_SIZE = 1024 * 1024 /* perf holds about two rounds in memory to sort them */
};

struct conversion {
    struct perf_file file;
    struct perf_flow flow;
    uint64_t round_start;
    struct rec_map kernel; /* the first mapping of one; zeros before that */
    uint64_t kernel_origin;
    bool has_jit_names;
};

static void put_sample(struct perf_file *file, const struct item *item)
{
    const struct rec_sample *sample = REC_AS(sample, item->rec);
    if (sample->stack.size) {
        struct profile_stack stack = profile_stack(file->exporter->profile, item);
        file->chain.count = 0;
        stack_append_chain(stack.frames, stack.count, &file->chain);
    }
    perf_put_sample(file, item->recording, item->event, &item->event->attr, sample,
                    sample->stack.size ? &file->chain : NULL);
}

/* perf would name the samples of one kernel by the symbols of the other. */
static void check_kernel(struct conversion *conversion, const struct recording *recording,
                         const struct rec_map *map)
{
    uint64_t origin = recording_origin(&conversion->file.ids.origins, recording);
    if (!conversion->kernel_origin) {
        conversion->kernel = *map;
        conversion->kernel_origin = origin;
    } else if (origin != conversion->kernel_origin &&
               (map->anchor != conversion->kernel.anchor ||
                (map->build_id_size && conversion->kernel.build_id_size &&
                 memcmp(map->build_id, conversion->kernel.build_id, sizeof map->build_id) != 0))) {
        export_refuse(conversion->file.exporter, "a perf.data holds one kernel, and these recordings are of "
                                                 "different kernels or boots; export them one by one");
    }
}

static void put_other(struct conversion *conversion, const struct item *item)
{
    const struct rec *rec = item->rec;
    const struct rec_map *map = rec->type == REC_MAP ? REC_AS(map, rec) : NULL;
    if (map && map->kind == IMAGE_KERNEL && !(map->flags & MAP_IS_CODE_ONLY))
        check_kernel(conversion, item->recording, map);
    conversion->has_jit_names |= map && map->kind == IMAGE_JIT;
    if (map || rec->type == REC_COMM || rec->type == REC_EXIT)
        perf_flow_settle(&conversion->flow, item->recording, rec->pid);
    perf_put_sideband(&conversion->file, item->recording, rec);
}

static void convert(struct conversion *conversion)
{
    struct perf_file *file = &conversion->file;
    for (struct item item; !file->spool.sink.failed && profile_next(file->exporter->profile, &item);) {
        if (item.kind == ITEM_SAMPLE)
            put_sample(file, &item);
        else if (item.kind == ITEM_FLOW)
            perf_flow_add(&conversion->flow, &item);
        else if (item.kind == ITEM_OTHER)
            put_other(conversion, &item);
        /* Flow that is being counted will be written with the time of its start. */
        if (file->size - conversion->round_start >= ROUND_SIZE && !conversion->flow.open_count) {
            perf_put_round(file);
            conversion->round_start = file->size;
        }
    }
    perf_flow_settle(&conversion->flow, NULL, ID_NONE);
    out_flush(&file->spool);
    if (file->spool.sink.failed)
        export_refuse(file->exporter, "%s; set TMPDIR to a folder with room", file->spool.sink.err.text);
}

static void note_what_perf_lacks(const struct conversion *conversion)
{
    if (conversion->file.cut_chains)
        tool_warn("call chains that lose their outer frames to perf's limit of 64 KiB a sample: %" PRIu64,
                  conversion->file.cut_chains);
    if (conversion->has_jit_names)
        tool_warn(
            "a perf.data holds no names of JIT code: perf finds them only in /tmp/perf-PID.map, or with "
            "perf inject --jit");
}

static void write_perf_data(struct exporter *exporter)
{
    struct err err;
    struct conversion conversion = {.file.exporter = exporter, .flow.file = &conversion.file};
    struct perf_file *file = &conversion.file;
    file->spool.sink = (struct sink){.path = "a scratch file", .fd = file_scratch(&err)};
    if (file->spool.sink.fd < 0) {
        profile_fail(exporter->profile, &err);
        return;
    }
    convert(&conversion);
    if (!profile_failed(exporter->profile)) {
        perf_write_output(file);
        note_what_perf_lacks(&conversion);
    }

    perf_flow_deinit(&conversion.flow);
    out_abandon(&file->spool);
    VEC_FREE(file->record);
    VEC_FREE(file->chain);
    VEC_FREE(file->events);
    VEC_FREE(file->build_ids);
    ids_deinit(&file->ids);
    interner_deinit(&file->event_keys);
    interner_deinit(&file->build_id_names);
    table_deinit(&file->event_cache);
}

const struct export_format perf_data_format = {"perf-data", FORMAT_IN_TIME_ORDER | FORMAT_ALL_COUNTERS,
                                               SINK_BINARY | SINK_PRIVATE, write_perf_data};
