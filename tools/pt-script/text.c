/* Text in the columns of perf script, which many parsers know. */
#include "listing.h"

#include "base/parse.h"

enum {
    COMM_WIDTH = 16,
    ID_WIDTH = 5,
    CPU_WIDTH = 3,
    MODE_WIDTH = 6,
    SECONDS_WIDTH = 5,
    PERIOD_WIDTH = 10,
    FLAGS_WIDTH = 22,
};

#define CODE_COLUMNS (COLUMN(IP) | COLUMN(SYM) | COLUMN(SYMOFF) | COLUMN(DSO))

static enum event_class class_of(const struct line *line)
{
    const struct event *event = line->event;
    if (event->kind == EVENT_TRACEPOINT)
        return CLASS_TRACE;
    if (!line->sample || event->kind == EVENT_SYNTHESIZED)
        return line->sample && *event->format ? CLASS_SYNTH : CLASS_HW;
    return event->attr.type == PERF_TYPE_SOFTWARE     ? CLASS_SW
           : event->attr.type == PERF_TYPE_BREAKPOINT ? CLASS_BREAK
           : event->attr.type == PERF_TYPE_HARDWARE   ? CLASS_HW
                                                      : CLASS_RAW;
}

uint32_t text_columns(const struct listing *listing, const struct line *line, bool has_chain)
{
    enum event_class class = class_of(line);
    uint32_t defaults = COLUMN(COMM) | COLUMN(TID) | COLUMN(TIME) | (line->cpu == ID_NONE ? 0 : COLUMN(CPU));
    if (line->function)
        defaults |= COLUMN(DSO);
    else if (class == CLASS_TRACE)
        defaults |= COLUMN(EVENT) | COLUMN(TRACE) | (has_chain ? CODE_COLUMNS : 0);
    else
        defaults |= COLUMN(PERIOD) | COLUMN(EVENT) | COLUMN(TRACE) | CODE_COLUMNS;
    if (!line->function && (!line->sample || line->target))
        defaults |= COLUMN(ADDR);
    return columns_chosen(&listing->options.columns, class, defaults);
}

static void put_right(struct out *out, struct snippet text, size_t width)
{
    if (text.size < width)
        out_repeat(out, ' ', width - text.size);
    out_snippet(out, text);
}

static void put_left(struct out *out, const char *text, size_t width)
{
    out_text(out, text);
    out_repeat(out, ' ', width - strnlen(text, width));
}

static void put_id(struct out *out, int32_t id)
{
    if (LIKELY(id >= 0))
        out_decimal(out, (uint64_t)id, ID_WIDTH, ' ');
    else
        out_format(out, "%*d", ID_WIDTH, id);
}

static void put_thread(const struct line *line, uint32_t columns, struct out *out)
{
    if (columns & (COLUMN(PID) | COLUMN(TID))) {
        put_id(out, columns & COLUMN(PID) ? line->pid : line->tid);
        if ((columns & COLUMN(PID)) && (columns & COLUMN(TID))) {
            size_t digits = line->tid < 0 ? 2 : 1;
            for (int32_t rest = line->tid / 10; rest; rest /= 10)
                digits++;
            out_char(out, '/');
            out_signed(out, line->tid);
            out_repeat(out, ' ', ID_WIDTH - MIN(digits, ID_WIDTH));
        }
        out_char(out, ' ');
    }
    if ((columns & COLUMN(CPU)) && line->cpu < 0) {
        out_text(out, "[-01] ");
    } else if (columns & COLUMN(CPU)) {
        out_char(out, '[');
        out_decimal(out, (uint64_t)line->cpu, CPU_WIDTH, '0');
        out_text(out, "] ");
    }
}

static size_t event_width(struct listing *listing, const struct recording *recording)
{
    if (UNLIKELY(listing->measured != recording || listing->measured_events != recording->events.count)) {
        /* Several recordings may take turns line by line, so only the first is watched. */
        if (listing->measured && listing->measured != recording)
            return listing->event_width;
        for (size_t i = listing->measured_events; i < recording->events.count; i++)
            if (recording->events.at[i] && recording->events.at[i]->kind != EVENT_SIDEBAND)
                listing->event_width =
                    MAX(listing->event_width, strnlen(recording->events.at[i]->name, UINT8_MAX));
        listing->measured = recording;
        listing->measured_events = recording->events.count;
    }
    return listing->event_width;
}

void text_head(struct listing *listing, const struct line *line, uint32_t columns, bool has_chain)
{
    struct out *out = listing->out;
    if (columns & COLUMN(COMM)) {
        put_right(out, label_name(listing, line->comm), has_chain ? 0 : COMM_WIDTH);
        out_char(out, ' ');
    }
    put_thread(line, columns, out);
    if (columns & COLUMN(MISC))
        put_left(out, value_mode(line->mode), MODE_WIDTH);
    if (columns & COLUMN(TIME)) {
        out_decimal(out, line->time / NS_PER_SECOND, SECONDS_WIDTH, ' ');
        out_char(out, '.');
        if (listing->options.nanoseconds)
            out_decimal(out, line->time % NS_PER_SECOND, 9, '0');
        else
            out_decimal(out, line->time % NS_PER_SECOND / NS_PER_MICROSECOND, 6, '0');
        out_text(out, ": ");
    }
    if (columns & COLUMN(PERIOD)) {
        out_decimal(out, line->period, PERIOD_WIDTH, ' ');
        out_char(out, ' ');
    }
    if (columns & COLUMN(EVENT)) {
        put_right(out, label_name(listing, line->event_name), event_width(listing, line->recording));
        out_text(out, ": ");
    }
}

static uint32_t label_parts(uint32_t columns)
{
    return (columns & COLUMN(SYM) ? LABEL_SYM : 0U) | (columns & COLUMN(SYMOFF) ? LABEL_SYMOFF : 0U) |
           (columns & COLUMN(DSO) ? LABEL_DSO : 0U);
}

static inline void put_address(struct listing *listing, uint64_t address, const struct place *place,
                               uint32_t columns)
{
    out_snippet(listing->out, label_at(listing, place, label_parts(columns) | LABEL_ADDRESS, address));
}

/* Unlike perf, this shows a symbol or an image that was asked for without `ip`. */
static inline void put_ip(struct listing *listing, const struct line *line, uint32_t columns)
{
    if (columns & COLUMN(IP)) {
        out_char(listing->out, ' ');
        put_address(listing, line->ip, line->place, columns);
    } else if (!(columns & COLUMN(ADDR))) {
        out_snippet(listing->out, label_place(listing, line->place, label_parts(columns)));
    }
}

static void put_source_line(struct listing *listing, const struct line *line, uint32_t columns)
{
    if ((columns & COLUMN(SRCLINE)) && line->place->image) {
        out_text(listing->out, "\n  ");
        out_snippet(listing->out, label_place(listing, line->place, LABEL_SRCLINE));
    }
}

static void put_flags(struct out *out, const struct line *line)
{
    char name[24];
    out_text(out, "  ");
    put_left(out, line->target ? value_flags(line->branch, name) : "", FLAGS_WIDTH);
}

void text_branch(struct listing *listing, const struct line *line, uint32_t columns)
{
    if (columns & COLUMN(FLAGS))
        put_flags(listing->out, line);
    put_ip(listing, line, columns);
    if (columns & COLUMN(ADDR)) {
        out_text(listing->out, " => ");
        put_address(listing, line->addr, line->target, columns);
    }
    put_source_line(listing, line, columns);
    out_char(listing->out, '\n');
}

static void put_chain(struct listing *listing, const struct line *line, uint32_t columns)
{
    struct profile_stack stack = profile_stack(listing->profile, line->item);
    uint32_t parts = label_parts(columns) | LABEL_FRAME | (columns & COLUMN(SRCLINE) ? LABEL_SRCLINE : 0U);
    out_char(listing->out, '\n');
    for (size_t i = 0; i < MIN(stack.count, listing->options.max_stack); i++)
        out_snippet(listing->out, label_place(listing, stack.places[i],
                                              parts | (stack.frames[i].is_return ? LABEL_RETURN : 0U)));
}

static void put_value(struct listing *listing, const struct line *line, enum column column,
                      const char *before)
{
    struct snippet value = value_text(listing, line, column);
    out_text(listing->out, value.size ? before : "");
    escape_append(&listing->out->buffer, value.text, value.size, ESCAPE_TERMINAL);
}

static void put_number(struct listing *listing, const struct line *line, enum value_kind kind)
{
    uint64_t value = 0;
    value_find(line->sample, kind, &value);
    out_char(listing->out, ' ');
    (kind == VALUE_WEIGHT ? out_decimal : out_hex)(listing->out, value, ADDRESS_WIDTH - 1, ' ');
}

static void put_sample(struct listing *listing, const struct line *line, uint32_t columns, bool has_chain)
{
    struct out *out = listing->out;
    if (columns & COLUMN(FLAGS))
        put_flags(out, line);
    if ((columns & COLUMN(TRACE)) && line->sample->raw.size)
        put_value(listing, line, COLUMN_TRACE, "");
    if (columns & COLUMN(FIELDS))
        put_value(listing, line, COLUMN_FIELDS, " ");
    if (columns & COLUMN(ADDR))
        out_hex(out, line->addr, ADDRESS_WIDTH, ' ');
    if (columns & COLUMN(DATA_SRC))
        put_number(listing, line, VALUE_DATA_SOURCE);
    if (columns & COLUMN(WEIGHT))
        put_number(listing, line, VALUE_WEIGHT);
    if (has_chain)
        put_chain(listing, line, columns);
    else
        put_ip(listing, line, columns & ~COLUMN(ADDR));
    for (enum column column = COLUMN_COUNTERS; columns >> column && column <= COLUMN_BRSTACKOFF; column++)
        if (columns >> column & 1)
            put_value(listing, line, column, " ");
    if (columns & COLUMN(PHYS_ADDR))
        put_number(listing, line, VALUE_PHYSICAL_ADDRESS);
    if (!has_chain)
        put_source_line(listing, line, columns);
    out_char(out, '\n');
}

void text_sample(struct listing *listing, const struct line *line)
{
    const struct rec_sample *sample = line->sample;
    bool has_chain =
        !listing->options.hide_chains &&
        (sample->chain.size || sample->stack.size || (sample->flags & SAMPLE_BRANCH_CALL_STACK) ||
         (line->event->kind != EVENT_SYNTHESIZED && (line->event->attr.sample_type & PERF_SAMPLE_CALLCHAIN)));
    uint32_t columns = text_columns(listing, line, has_chain);
    if (!columns)
        return;
    has_chain &= (columns & (COLUMN(IP) | COLUMN(CALLCHAIN))) != 0;
    text_head(listing, line, columns, has_chain);
    if (line->target && !has_chain)
        text_branch(listing, line, columns);
    else
        put_sample(listing, line, columns, has_chain);
}

void text_remark(struct listing *listing, const struct line *line, const char *kind, const char *text)
{
    struct out *out = listing->out;
    out_format(out, "# %s: ", kind);
    text_head(listing, line,
              COLUMN(COMM) | COLUMN(TID) | COLUMN(TIME) | (line->cpu == ID_NONE ? 0 : COLUMN(CPU)), true);
    if (line->ip) {
        out_text(out, "at ");
        out_hex(out, line->ip, 0, 0);
        out_text(out, ": ");
    }
    out_escaped(out, text, ESCAPE_TERMINAL);
    out_char(out, '\n');
}
