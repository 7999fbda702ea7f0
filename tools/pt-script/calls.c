/* Decoded trace as a line for each call. */
#include "listing.h"

enum {
    INDENT = 2,
    DEEPEST_INDENT = 100, /* deeper calls show their depth as a number */
};

static const char *call_remark(uint32_t flags, bool is_return)
{
    if (is_return)
        return flags & CALL_UNWOUND ? " [unwound]" : flags & CALL_NO_END ? " [end not seen]" : "";
    return flags & CALL_NO_START ? " [start not seen]"
           : flags & CALL_SIGNAL ? " [from untraced code]"
           : flags & CALL_TAIL   ? " [tail call]"
                                 : "";
}

static void put_call(struct listing *listing, const struct line *line, const struct call_frame *frame,
                     uint64_t duration)
{
    struct out *out = listing->out;
    bool is_return = line->branch & BRANCH_RETURN;
    uint32_t columns = text_columns(listing, line, false);
    text_head(listing, line, columns, false);
    if (columns & COLUMN(IP)) {
        out_hex(out, line->ip, ADDRESS_WIDTH, ' ');
        out_char(out, ' ');
    }
    out_repeat(out, ' ', INDENT * MIN(line->depth - 1, DEEPEST_INDENT));
    if (line->depth > DEEPEST_INDENT || (columns & COLUMN(DEPTH))) {
        out_char(out, '[');
        out_decimal(out, line->depth, 0, 0);
        out_text(out, "] ");
    }
    out_text(out, is_return ? "} " : "");
    out_snippet(out, label_name(listing, line->function->name));
    if (is_return && !(frame->flags & (CALL_NO_START | CALL_NO_END))) {
        out_char(out, ' ');
        out_decimal(out, duration, 0, 0);
        out_text(out, " ns");
    } else if (!is_return && (columns & COLUMN(DSO))) {
        out_text(out, " (");
        out_snippet(out, label_name(listing, line->function->dso));
        out_char(out, ')');
    }
    out_text(out, call_remark(frame->flags, is_return));
    out_text(out, listing->options.show_returns && !is_return ? " {\n" : "\n");
}

static void list_call(struct listing *listing, const struct call_thread *thread,
                      const struct call_frame *frame, enum branch_flags branch)
{
    if (!frame->function->is_selected)
        return;
    const struct event *event = recording_event(thread->recording, thread->event);
    struct line line = {.recording = thread->recording,
                        .event = event,
                        .comm = recording_comm(thread->recording, thread->pid, thread->tid, thread->time),
                        .event_name = event->name,
                        .pid = thread->pid,
                        .tid = thread->tid,
                        .cpu = thread->cpu,
                        .mode = frame->mode,
                        .time = listing_time(listing, thread->time),
                        .ip = frame->address,
                        .function = frame->function,
                        .branch = branch,
                        .depth = thread->frames.count};
    if (listing->options.format == FORMAT_TEXT)
        put_call(listing, &line, frame, thread->time - frame->time);
    else
        table_row(listing, &line);
}

static void enter(void *listing, const struct call_thread *thread, struct call_frame *frame)
{
    list_call(listing, thread, frame, BRANCH_CALL);
}

static void leave(void *listing, const struct call_thread *thread, struct call_frame *frame)
{
    list_call(listing, thread, frame, BRANCH_RETURN);
}

struct calls *calls_lister_create(struct listing *listing)
{
    return profile_calls_create(listing->profile,
                                (struct calls_visitor){.enter = enter,
                                                       .leave = listing->options.show_returns ? leave : NULL,
                                                       .context = listing});
}
