/* A timeline: a slice for each call of flow, or for each run of samples that share a frame. */
#include "labels.h"
#include "timeline.h"

#include "base/parse.h"
#include "profile/calls.h"
#include "profile/tracepoint.h"

#include <inttypes.h>

enum {
    COMFORTABLE_SLICES = 5 * 1000 * 1000, /* about 1 GB of JSON */
    LATE_SAMPLE_FACTOR = 2,               /* a thread whose next sample is this late did not run in between */
};

struct chrome {
    struct profile *profile;
    struct timeline timeline;
    struct calls *calls;
    VEC(struct track *) by_thread;
    struct tracepoints tracepoints;
    struct bytes text;
};

/* A trace without times would put every call at one instant, so there its weight is the clock. */
static uint64_t flow_time(const struct track *track, const struct call_thread *thread)
{
    return track->is_timeless ? track->first_time + thread->weight : thread->time;
}

static void enter(void *context, const struct call_thread *thread, struct call_frame *frame)
{
    struct track *track = ((struct chrome *)context)->by_thread.at[thread->index];
    if (frame->function->is_selected)
        track_begin(track, frame->function, flow_time(track, thread), thread->weight);
}

static void leave(void *context, const struct call_thread *thread, struct call_frame *frame)
{
    static const char *const remarks[] = {
        [0] = "",
        [CALL_NO_START] = ",\"not seen\":\"start\"",
        [CALL_NO_END] = ",\"not seen\":\"end\"",
        [CALL_NO_START | CALL_NO_END] = ",\"not seen\":\"start and end\"",
    };
    struct chrome *chrome = context;
    struct track *track = chrome->by_thread.at[thread->index];
    if (frame->function->is_selected)
        track_end(&chrome->timeline, track, flow_time(track, thread), thread->weight,
                  remarks[frame->flags & (CALL_NO_START | CALL_NO_END)]);
}

/* Ends all but the outermost `kept` slices that samples have made. */
static void end_sampled(struct chrome *chrome, struct track *track, size_t kept, uint64_t time)
{
    while (track->sampled && track->open.count > kept)
        track_end(&chrome->timeline, track, time, track->sample_weight, "");
}

static void put_flow(struct chrome *chrome, struct item *item)
{
    struct err err;
    struct call_thread *thread = calls_thread(chrome->calls, &item->batch, &err);
    if (!thread) {
        profile_fail(chrome->profile, &err);
        return;
    }
    struct track *track = timeline_track(&chrome->timeline, item);
    VEC_EXTEND(chrome->by_thread, thread->index + 1);
    if (!chrome->by_thread.at[thread->index])
        chrome->by_thread.at[thread->index] = track;
    if (!track->has_flow) {
        end_sampled(chrome, track, 0, MIN(track->sample_time + track->sample_span, item->batch.time));
        track->sampled = NULL;
        track->has_flow = true;
        track->is_timeless = item->rec->flags & REC_TIME_ESTIMATED;
        track->first_time = item->batch.time;
        track->unit = label_unit(item);
    }
    if (!calls_run(chrome->calls, thread, &item->batch, &err))
        profile_fail(chrome->profile, &err);
}

/* How much time a sample stands for, or 0 if that is not known. */
static uint64_t span_of(const struct item *item)
{
    const struct perf_event_attr *attr = &item->event->attr;
    if (item->is_counter || item->event->kind == EVENT_TRACEPOINT)
        return 0;
    if (event_counts_time(item->event))
        return REC_AS(sample, item->rec)->period;
    return attr->freq && attr->sample_freq ? NS_PER_SECOND / attr->sample_freq : 0;
}

static void put_instant_sample(struct chrome *chrome, const struct track *track, const struct item *item)
{
    const struct rec_sample *sample = REC_AS(sample, item->rec);
    struct out *out = chrome->timeline.out;
    timeline_open_instant(&chrome->timeline, track, item->event->name, "sample", item->rec->time);
    out_char(out, '"');
    out_text(out, label_unit(item));
    out_text(out, "\":");
    out_decimal(out, sample->period, 0, 0);
    out_text(out, ",\"function\":\"");
    label_function(&out->buffer, item->place->function, ESCAPE_JSON);
    out_char(out, '"');

    const struct tracepoint *tracepoint =
        sample->raw.size ? tracepoints_get(&chrome->tracepoints, item->recording, item->event) : NULL;
    if (tracepoint) {
        chrome->text.count = 0;
        tracepoint_print(tracepoint, sample, NULL, &chrome->text);
        VEC_PUSH(chrome->text, 0);
        out_text(out, ",\"trace\":");
        out_json_string(out, (const char *)chrome->text.at);
    }
    timeline_close_instant(&chrome->timeline);
}

/* Slices on one track must nest, so only a thread's first event with a known span makes them. */
static void put_sample(struct chrome *chrome, const struct item *item)
{
    struct track *track = timeline_track(&chrome->timeline, item);
    const uint64_t span = span_of(item), time = item->rec->time;
    if (!span || track->has_flow ||
        (track->sampled && strcmp(track->sampled->name, item->event->name) != 0)) {
        put_instant_sample(chrome, track, item);
        return;
    }
    if (time > track->sample_time && (time - track->sample_time) / LATE_SAMPLE_FACTOR >= track->sample_span)
        end_sampled(chrome, track, 0, track->sample_time + track->sample_span);

    struct profile_stack stack = profile_stack(chrome->profile, item);
    size_t shared = 0;
    while (shared < MIN(stack.count, track->open.count) &&
           track->open.at[shared].function == stack.places[stack.count - 1 - shared]->function)
        shared++;
    end_sampled(chrome, track, shared, time);
    for (size_t i = stack.count - shared; i-- > 0;)
        track_begin(track, stack.places[i]->function, time, track->sample_weight);
    track->sampled = item->event;
    track->unit = label_unit(item);
    track->sample_time = time;
    track->sample_span = span;
    track->sample_weight += REC_AS(sample, item->rec)->period;
}

/* Comes after the gap has ended the thread's calls. */
static void put_gap(struct chrome *chrome, const struct item *item)
{
    const struct track *track = timeline_track(&chrome->timeline, item);
    timeline_open_instant(&chrome->timeline, track, "gap", "loss",
                          track->is_timeless ? track->time : MAX(track->time, item->rec->time));
    out_text(chrome->timeline.out, "\"cause\":");
    out_json_string(chrome->timeline.out, profile_gap_cause(REC_AS(gap, item->rec)));
    timeline_close_instant(&chrome->timeline);
}

static void put_other(struct chrome *chrome, struct item *item)
{
    struct err err;
    profile_calls_put(chrome->calls, item, &err);
    if (item->kind == ITEM_GAP) {
        put_gap(chrome, item);
    } else if (item->rec->type == REC_LOST && REC_AS(lost, item->rec)->count) {
        timeline_open_instant(&chrome->timeline, NULL, "lost events", "loss", item->rec->time);
        out_format(chrome->timeline.out, "\"lost\":%" PRIu64, REC_AS(lost, item->rec)->count);
        timeline_close_instant(&chrome->timeline);
    }
}

static void finish(struct chrome *chrome)
{
    bool is_timeless = false;
    calls_finish(chrome->calls);
    VEC_EACH (track, chrome->timeline.all) {
        end_sampled(chrome, *track, 0, (*track)->sample_time + (*track)->sample_span);
        is_timeless |= (*track)->is_timeless;
    }
    timeline_finish(&chrome->timeline);
    if (is_timeless)
        tool_warn(
            "the trace has no times: each instruction, or each branch of BTS, is shown as a nanosecond");
    if (chrome->timeline.slice_count > COMFORTABLE_SLICES)
        tool_warn("%" PRIu64 " calls may be more than a viewer can load: use --min-duration or --time",
                  chrome->timeline.slice_count);
}

static void write_chrome(struct exporter *exporter)
{
    struct chrome chrome = {.profile = exporter->profile};
    timeline_init(&chrome.timeline, exporter);
    chrome.calls = profile_calls_create(
        exporter->profile, (struct calls_visitor){.enter = enter, .leave = leave, .context = &chrome});
    for (struct item item; export_next(exporter, &item);) {
        if (item.kind == ITEM_SAMPLE)
            put_sample(&chrome, &item);
        else if (item.kind == ITEM_FLOW)
            put_flow(&chrome, &item);
        else
            put_other(&chrome, &item);
    }
    if (!profile_failed(exporter->profile))
        finish(&chrome);
    calls_destroy(chrome.calls);
    timeline_deinit(&chrome.timeline);
    tracepoints_deinit(&chrome.tracepoints);
    VEC_FREE(chrome.by_thread);
    VEC_FREE(chrome.text);
}

const struct export_format chrome_format = {
    "chrome", FORMAT_HAS_DURATIONS | FORMAT_IN_TIME_ORDER | FORMAT_ALL_COUNTERS, 0, write_chrome};
