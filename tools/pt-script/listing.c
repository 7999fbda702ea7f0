/* Turns each item of a profile into lines. */
#include "listing.h"

#include <inttypes.h>

static struct line line_of(const struct item *item)
{
    return (struct line){.item = item,
                         .recording = item->recording,
                         .event = item->event,
                         .comm = item->comm,
                         .event_name = item->event->name,
                         .pid = item->rec->pid,
                         .tid = item->rec->tid,
                         .cpu = item->rec->cpu};
}

static void list_sample(struct listing *listing, const struct item *item)
{
    struct line line = line_of(item);
    line.sample = REC_AS(sample, item->rec);
    line.time = listing_time(listing, item->rec->time);
    line.mode = line.sample->mode;
    line.period = line.sample->period;
    line.ip = line.sample->ip;
    line.addr = line.sample->addr;
    line.branch = line.sample->branch;
    line.place = item->place;
    if (line.sample->flags & SAMPLE_IS_BRANCH)
        line.target = profile_place(listing->profile, item, MODE_UNKNOWN, line.addr);
    if (listing->options.format == FORMAT_TEXT)
        text_sample(listing, &line);
    else
        table_row(listing, &line);
}

static void list_gap(struct listing *listing, const struct item *item)
{
    const struct rec_gap *gap = REC_AS(gap, item->rec);
    struct line line = line_of(item);
    line.time = listing_time(listing, item->rec->time);
    line.ip = gap->address;
    line.gap = gap->text.size ? REC_STRING(gap, text) : "trace is missing";
    if (listing->options.format == FORMAT_TEXT) {
        text_remark(listing, &line, "gap", line.gap);
    } else if (listing->column_set & COLUMN(FLAGS)) {
        line.place = line.ip ? profile_place(listing->profile, item, MODE_UNKNOWN, line.ip) : NULL;
        table_row(listing, &line);
    }
}

static void list_loss(struct listing *listing, const struct item *item)
{
    const struct rec_lost *lost = REC_AS(lost, item->rec);
    const struct rec *head = item->rec;
    struct line line = {.comm = recording_comm(item->recording, head->pid, head->tid, head->time),
                        .pid = head->pid,
                        .tid = head->tid,
                        .cpu = head->cpu,
                        .time = listing_time(listing, head->time)};
    char *text =
        lost->kind == LOST_THROTTLED
            ? mem_string("sampling was throttled")
            : mem_format("%" PRIu64 " %s", lost->count, lost->kind == LOST_SAMPLES ? "samples" : "records");
    text_remark(listing, &line, "lost", text);
    free(text);
}

static void list_item(struct listing *listing, const struct item *item)
{
    if (item->kind == ITEM_SAMPLE) {
        list_sample(listing, item);
    } else if (item->kind == ITEM_GAP) {
        list_gap(listing, item);
    } else if (item->kind == ITEM_FLOW && !listing->calls) {
        struct line line = line_of(item);
        branches_list(listing, item, &line);
    } else if (item->kind == ITEM_RETIRE) {
        branches_retire(listing, item->dictionary);
    } else if (item->kind == ITEM_OTHER && item->rec->type == REC_LOST && listing->options.show_lost) {
        list_loss(listing, item);
    }
}

bool listing_write(const struct listing_options *options, struct profile *profile, struct out *out,
                   struct err *err)
{
    static const enum escape escapes[] = {
        [FORMAT_TEXT] = ESCAPE_TERMINAL, [FORMAT_TSV] = ESCAPE_TSV, [FORMAT_JSON] = ESCAPE_JSON};
    struct listing listing = {.options = *options,
                              .profile = profile,
                              .out = out,
                              .escape = escapes[options->format],
                              .scratch.is_memory = true,
                              .value.is_memory = true};
    table_choose_columns(&listing);
    if (options->call_trace)
        listing.calls = calls_lister_create(&listing);

    bool good = true, has_flow = false;
    for (struct item item; good && !out->sink.failed && profile_next(profile, &item);) {
        has_flow |= item.kind == ITEM_FLOW;
        list_item(&listing, &item);
        good = !listing.calls || profile_calls_put(listing.calls, &item, err);
    }
    if (listing.calls) {
        calls_finish(listing.calls);
        calls_destroy(listing.calls);
        if (!has_flow && !profile_failed(profile))
            tool_warn("no calls to list: --call-trace needs decoded trace, and none was selected");
    }
    if (!profile_failed(profile))
        table_header(&listing);

    branches_deinit(&listing);
    labels_deinit(&listing);
    tracepoints_deinit(&listing.tracepoints);
    VEC_FREE(listing.scratch.buffer);
    VEC_FREE(listing.value.buffer);
    return good;
}
