/* Decoded trace as a line for each taken branch, or for each call. */
#include "listing.h"

#include "flow/branches.h"

enum {
    INDENT = 2,
    DEEPEST_INDENT = 100, /* deeper calls show their depth as a number */
    TAIL_SLOTS = 1 << 15,
    TAIL_TEXT_LIMIT = 16 * 1024 * 1024,
};

/* As perf names the events that it makes from a trace. */
static const char *branch_event_name(const struct event *event)
{
    return event->attr.exclude_kernel == event->attr.exclude_user ? "branches"
           : event->attr.exclude_kernel                           ? "branches:u"
                                                                  : "branches:k";
}

static const struct place *block_place(struct profile *profile, const struct dictionary *dictionary,
                                       uint32_t block, bool at_last)
{
    const struct place *start = profile_block_place(profile, dictionary, block);
    uint32_t distance = at_last ? block_last(&dictionary->blocks.at[block]) : 0;
    return distance ? profile_image_place(profile, start->image, start->offset + distance,
                                          start->function->is_kernel)
                    : start;
}

static inline const struct place *find_place(struct profile *profile, const struct item *item,
                                             const struct place **known, uint32_t block, bool at_last,
                                             uint64_t address)
{
    if (UNLIKELY(block == NO_BLOCK))
        return profile_place(profile, item, MODE_UNKNOWN, address);
    const struct place **place = &known[2 * (size_t)block + at_last];
    if (UNLIKELY(!*place))
        *place = block_place(profile, item->dictionary, block, at_last);
    return *place;
}

static const struct place **known_places(struct listing *listing, const struct dictionary *dictionary)
{
    VEC_EXTEND(listing->block_places, (size_t)dictionary->slot + 1);
    VEC_EXTEND(listing->block_places.at[dictionary->slot], 2 * dictionary->blocks.count + 1);
    return listing->block_places.at[dictionary->slot].at;
}

void flow_retire(struct listing *listing, const struct dictionary *dictionary)
{
    if (dictionary->slot < listing->block_places.count)
        VEC_FREE(listing->block_places.at[dictionary->slot]);
}

static void make_head(struct listing *listing, const struct line *line, uint32_t columns)
{
    struct out *out = listing->out;
    listing->out = &listing->head;
    listing->head.buffer.count = 0;
    if (listing->options.format == FORMAT_TEXT)
        text_head(listing, line, columns, false);
    else
        table_head(listing, line);
    listing->out = out;
}

static void make_tail(struct listing *listing, const struct line *line, uint32_t columns,
                      struct branch_tail *tail)
{
    struct out *out = listing->out;
    struct bytes *text = &listing->tail_text.buffer;
    if (text->count > TAIL_TEXT_LIMIT) {
        memset(listing->tails, 0, TAIL_SLOTS * sizeof *listing->tails);
        text->count = 0;
    }
    *tail = (struct branch_tail){line->place,  line->target,          line->ip, line->addr,
                                 line->branch, (uint32_t)text->count, 0};
    listing->out = &listing->tail_text;
    if (listing->options.format == FORMAT_TEXT)
        text_branch(listing, line, columns);
    else
        table_tail(listing, line);
    listing->out = out;
    tail->size = (uint32_t)text->count - tail->start;
}

static inline void put_tail(struct listing *listing, const struct line *line, uint32_t columns)
{
    struct branch_tail *tail = &listing->tails[hash_pair(line->ip, line->addr) % TAIL_SLOTS];
    if (UNLIKELY(tail->place != line->place || tail->target != line->target || tail->ip != line->ip ||
                 tail->addr != line->addr || tail->flags != line->branch))
        make_tail(listing, line, columns, tail);
    out_bytes(listing->out, listing->tail_text.buffer.at + tail->start, tail->size);
}

void flow_list_branches(struct listing *listing, const struct item *item, struct line *line)
{
    bool is_text = listing->options.format == FORMAT_TEXT;
    uint32_t columns = is_text ? text_columns(listing, line, false) : listing->column_set;
    /* Without its flags, a row where tracing starts or ends would pass for a taken branch. */
    uint32_t hidden = is_text || (columns & COLUMN(FLAGS)) ? 0 : BRANCH_TRACE_BEGIN | BRANCH_TRACE_END;
    bool has_head = false;
    line->event_name = branch_event_name(item->event);
    line->period = 1;
    if (!listing->tails)
        listing->tails = NEW_ARRAY(struct branch_tail, TAIL_SLOTS);
    table_header(listing);

    const struct place **known = known_places(listing, item->dictionary);
    struct branches branches = branches_start(&item->batch);
    for (struct branch branch; columns && branches_next(&branches, &branch);) {
        line->place = find_place(listing->profile, item, known, branch.from_block, true, branch.from);
        line->target = find_place(listing->profile, item, known, branch.to_block, false, branch.to);
        const struct function *function = (branch.from ? line->place : line->target)->function;
        if ((branch.flags & hidden) || !function->is_selected)
            continue;
        uint64_t time = listing_time(listing, branch.time);
        enum cpu_mode mode = function->is_kernel ? MODE_KERNEL : MODE_USER;
        has_head &= mode == line->mode && (time == line->time || !(columns & COLUMN(TIME)) ||
                                           (is_text && !listing->options.nanoseconds &&
                                            time / NS_PER_MICROSECOND == line->time / NS_PER_MICROSECOND));
        line->time = time;
        line->mode = mode;
        line->ip = branch.from;
        line->addr = branch.to;
        line->branch = branch.flags;
        if (!has_head)
            make_head(listing, line, columns);
        has_head = true;
        out_snippet(listing->out, snippet_of(&listing->head));
        if (is_text || listing->has_pure_tail)
            put_tail(listing, line, columns);
        else
            table_tail(listing, line);
    }
}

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

struct calls *flow_create_calls(struct listing *listing)
{
    return profile_calls_create(listing->profile,
                                (struct calls_visitor){.enter = enter,
                                                       .leave = listing->options.show_returns ? leave : NULL,
                                                       .context = listing});
}
