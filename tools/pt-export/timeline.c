#include "timeline.h"

#include "labels.h"

#include "base/parse.h"

#include <stdio.h>

void timeline_init(struct timeline *timeline, struct exporter *exporter)
{
    *timeline = (struct timeline){.out = &exporter->out, .min_duration = exporter->options->min_duration};
    out_text(timeline->out, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[");
}

void timeline_deinit(struct timeline *timeline)
{
    VEC_EACH (track, timeline->all) {
        VEC_FREE((*track)->open);
        free(*track);
    }
    VEC_EACH (name, timeline->names)
        VEC_FREE(*name);
    VEC_FREE(timeline->all);
    VEC_FREE(timeline->names);
    table_deinit(&timeline->tracks);
    ids_deinit(&timeline->ids);
}

struct track *timeline_track(struct timeline *timeline, const struct item *item)
{
    int32_t pid = ids_get(&timeline->ids, item->recording, item->rec->pid);
    int32_t tid = ids_get(&timeline->ids, item->recording, item->rec->tid);
    /* Every CPU has an idle task with these IDs, and they run at once. */
    if (pid == 0 && tid == 0)
        tid = MAX(item->rec->cpu, 0);
    union table_value *value = table_put(&timeline->tracks, (uint32_t)pid, (uint32_t)tid);
    if (!value->pointer) {
        struct track *track = value->pointer = NEW(struct track);
        track->pid = pid;
        track->tid = tid;
        track->ids_size =
            (size_t)snprintf(track->ids, sizeof track->ids, ",\"pid\":%d,\"tid\":%d,\"ts\":", pid, tid);
        VEC_PUSH(timeline->all, track);
    }
    struct track *track = value->pointer;
    track->comm = item->comm;
    return track;
}

static void open_event(struct timeline *timeline, char phase)
{
    out_text(timeline->out, timeline->has_events ? ",\n{\"ph\":\"" : "\n{\"ph\":\"");
    out_char(timeline->out, phase);
    out_text(timeline->out, "\",\"name\":");
    timeline->has_events = true;
}

static void put_time(struct out *out, const struct track *track, uint64_t time)
{
    out_bytes(out, track->ids, track->ids_size);
    out_decimal(out, time / NS_PER_MICROSECOND, 0, 0);
    out_char(out, '.');
    out_decimal(out, time % NS_PER_MICROSECOND, 3, '0');
}

/* Chrome's own reader pairs an end with its start by name and category, so both events have them. */
static void open_slice_event(struct timeline *timeline, char phase, const struct track *track,
                             const struct function *function, uint64_t time)
{
    VEC_EXTEND(timeline->names, function->index + 1);
    struct bytes *name = &timeline->names.at[function->index];
    if (!name->count) {
        VEC_PUSH(*name, '"');
        label_function(name, function, ESCAPE_JSON);
        bytes_append(name, "\",\"cat\":\"", strlen("\",\"cat\":\""));
        escape_append(name, function->dso, strlen(function->dso), ESCAPE_JSON);
        VEC_PUSH(*name, '"');
    }
    open_event(timeline, phase);
    out_bytes(timeline->out, name->at, name->count);
    put_time(timeline->out, track, time);
}

void track_begin(struct track *track, const struct function *function, uint64_t time, uint64_t weight)
{
    track->time = MAX(track->time, time);
    VEC_PUSH(track->open, (struct slice){function, track->time, weight});
}

void track_end(struct timeline *timeline, struct track *track, uint64_t time, uint64_t weight,
               const char *remarks)
{
    struct out *out = timeline->out;
    const struct slice *slice = &VEC_LAST(track->open);
    track->time = MAX(track->time, time);
    if (track->time - slice->start >= timeline->min_duration) {
        for (; track->begun < track->open.count; track->begun++) {
            const struct slice *waiting = &track->open.at[track->begun];
            open_slice_event(timeline, 'B', track, waiting->function, waiting->start);
            out_char(out, '}');
        }
        open_slice_event(timeline, 'E', track, slice->function, track->time);
        out_text(out, ",\"args\":{\"");
        out_text(out, track->unit);
        out_text(out, "\":");
        out_decimal(out, weight - slice->weight, 0, 0);
        out_text(out, remarks);
        out_text(out, "}}");
        track->begun--;
        timeline->slice_count++;
    }
    track->open.count--;
}

void timeline_open_instant(struct timeline *timeline, const struct track *track, const char *name,
                           const char *category, uint64_t time)
{
    static const struct track no_track = {.ids = ",\"pid\":0,\"tid\":0,\"ts\":",
                                          .ids_size = sizeof ",\"pid\":0,\"tid\":0,\"ts\":" - 1};
    open_event(timeline, 'I');
    out_json_string(timeline->out, name);
    out_text(timeline->out, ",\"cat\":");
    out_json_string(timeline->out, category);
    put_time(timeline->out, track ? track : &no_track, time);
    out_text(timeline->out, track ? ",\"s\":\"t\",\"args\":{" : ",\"s\":\"g\",\"args\":{");
}

void timeline_close_instant(struct timeline *timeline)
{
    out_text(timeline->out, "}}");
}

static void put_name(struct timeline *timeline, const char *what, const struct track *track)
{
    open_event(timeline, 'M');
    out_format(timeline->out, "\"%s\",\"cat\":\"__metadata\"%s0,\"args\":{\"name\":", what, track->ids);
    out_json_string(timeline->out, track->comm);
    out_text(timeline->out, "}}");
}

void timeline_finish(struct timeline *timeline)
{
    struct table named = {0}; /* processes */
    VEC_EACH (each, timeline->all) {
        const struct track *track = *each;
        const struct track *leader =
            table_get(&timeline->tracks, (uint32_t)track->pid, (uint32_t)track->pid).pointer;
        if (!table_put(&named, (uint32_t)track->pid, 0)->number++)
            put_name(timeline, "process_name", leader ? leader : track);
        put_name(timeline, "thread_name", track);
    }
    out_text(timeline->out, "\n]}\n");
    table_deinit(&named);
}
