/* Rows for scripts: TSV, and JSON with an object on each line. A missing value is empty, or null. */
#include "listing.h"

#define COMMON_COLUMNS                                                                                       \
    (COLUMN(COMM) | COLUMN(PID) | COLUMN(TID) | COLUMN(CPU) | COLUMN(TIME) | COLUMN(EVENT) | COLUMN(FLAGS) | \
     COLUMN(IP) | COLUMN(SYM) | COLUMN(DSO) | COLUMN(TRACE))
#define TARGET_COLUMNS (COLUMN(ADDR) | COLUMN(ADDR_SYM) | COLUMN(ADDR_SYMOFF) | COLUMN(ADDR_DSO))

static inline bool is_json(const struct listing *listing)
{
    return listing->options.format == FORMAT_JSON;
}

static void add_column(struct listing *listing, uint32_t column, uint32_t wanted)
{
    if (!((wanted & ~listing->column_set) >> column & 1))
        return;
    uint32_t index = listing->column_count++;
    char *lead = is_json(listing) ? mem_format("%s\"%s\":", index ? "," : "", column_name(column))
                                  : mem_string(index ? "\t" : "");
    listing->leads[index] = (struct snippet){arena_copy(&listing->arena, lead, strlen(lead)), strlen(lead)};
    free(lead);
    listing->columns[index] = (uint8_t)column;
    listing->column_set |= UINT32_C(1) << column;
    if (HEAD_COLUMNS >> column & 1) {
        listing->has_pure_tail &= listing->head_count == index;
        listing->head_count += listing->head_count == index;
    }
}

/* The defaults that are left come first, then the columns that were named. */
void table_choose_columns(struct listing *listing)
{
    const struct listing_options *options = &listing->options;
    uint32_t defaults = COMMON_COLUMNS;
    defaults |= options->call_trace ? COLUMN(DEPTH) : COLUMN(PERIOD) | COLUMN(SYMOFF) | TARGET_COLUMNS;
    if (options->format == FORMAT_JSON && !options->call_trace)
        defaults |= COLUMN(FIELDS) | (options->hide_chains ? 0 : COLUMN(CALLCHAIN));
    listing->has_pure_tail = true;
    uint32_t wanted = columns_chosen(&options->columns, CLASS_HW, defaults);
    for (uint32_t column = 0; column < COLUMN_COUNT; column++)
        add_column(listing, column, defaults & ~options->columns.by_class[CLASS_HW].removed);
    for (uint32_t i = 0; i < options->columns.named; i++)
        add_column(listing, options->columns.order[i], wanted);
}

void table_header(struct listing *listing)
{
    if (listing->has_header || listing->options.format != FORMAT_TSV)
        return;
    listing->has_header = true;
    for (uint32_t i = 0; i < listing->column_count; i++) {
        out_text(listing->out, i ? "\t" : "");
        out_text(listing->out, column_name(listing->columns[i]));
    }
    out_char(listing->out, '\n');
}

static inline void put_json(struct listing *listing, const char *text)
{
    if (is_json(listing))
        out_text(listing->out, text);
}

static inline void put_escaped(struct listing *listing, struct snippet text)
{
    if (!is_json(listing)) {
        out_snippet(listing->out, text);
    } else if (text.size) {
        out_char(listing->out, '"');
        out_snippet(listing->out, text);
        out_char(listing->out, '"');
    } else {
        out_text(listing->out, "null");
    }
}

static void put_word(struct listing *listing, const char *word)
{
    put_escaped(listing, (struct snippet){word, strlen(word)});
}

static void put_unescaped(struct listing *listing, struct snippet text)
{
    put_json(listing, "\"");
    escape_append(&listing->out->buffer, text.text, text.size, listing->escape);
    put_json(listing, "\"");
}

/* An address does not fit the numbers of most JSON readers, so it is a string. */
static void put_hex(struct listing *listing, bool is_there, uint64_t value)
{
    if (is_there) {
        put_json(listing, "\"");
        out_hex(listing->out, value, 0, 0);
        put_json(listing, "\"");
    } else {
        put_json(listing, "null");
    }
}

static void put_decimal(struct listing *listing, bool is_there, uint64_t value)
{
    if (is_there)
        out_decimal(listing->out, value, 0, 0);
    else
        put_json(listing, "null");
}

static void put_label(struct listing *listing, const struct place *place, uint32_t part)
{
    put_escaped(listing, place ? label_place(listing, place, part) : (struct snippet){"", 0});
}

static void put_json_frame(struct listing *listing, const struct stack_frame *frame,
                           const struct place *place)
{
    out_text(listing->out, "{\"ip\":");
    put_hex(listing, true, frame->address);
    out_text(listing->out, ",\"sym\":");
    put_label(listing, place, LABEL_SYM);
    out_text(listing->out, ",\"symoff\":");
    put_label(listing, place, LABEL_SYMOFF | (frame->is_return ? LABEL_RETURN : 0U));
    out_text(listing->out, ",\"dso\":");
    put_label(listing, place, LABEL_DSO);
    if (listing->column_set & COLUMN(SRCLINE)) {
        out_text(listing->out, ",\"srcline\":");
        put_label(listing, place, LABEL_SRCLINE);
    }
    out_char(listing->out, '}');
}

static void put_chain(struct listing *listing, const struct line *line)
{
    if (!line->sample) {
        put_json(listing, "null");
        return;
    }
    struct profile_stack stack = profile_stack(listing->profile, line->item);
    put_json(listing, "[");
    for (size_t i = 0; i < MIN(stack.count, listing->options.max_stack); i++) {
        if (i)
            out_char(listing->out, is_json(listing) ? ',' : ';');
        if (is_json(listing))
            put_json_frame(listing, &stack.frames[i], stack.places[i]);
        else
            put_label(listing, stack.places[i], LABEL_SYM);
    }
    put_json(listing, "]");
}

static void put_json_fields(struct listing *listing, const struct line *line,
                            const struct tracepoint *tracepoint)
{
    bool is_first = true;
    out_char(listing->out, '{');
    VEC_EACH (field, tracepoint->fields) {
        if (field->is_common)
            continue;
        if (!is_first)
            out_char(listing->out, ',');
        is_first = false;
        out_char(listing->out, '"');
        out_snippet(listing->out, label_name(listing, field->name));
        out_text(listing->out, "\":");
        if (field->kind == TRACEPOINT_NUMBER && !field->is_pointer && !field->is_code)
            out_snippet(listing->out, value_field(listing, line, field));
        else
            put_unescaped(listing, value_field(listing, line, field));
    }
    out_char(listing->out, '}');
}

/* The columns that only some samples have. */
static void put_detail(struct listing *listing, const struct line *line, enum column column)
{
    const struct tracepoint *tracepoint = column == COLUMN_FIELDS ? value_tracepoint(listing, line) : NULL;
    uint64_t number = 0;
    if (column == COLUMN_CALLCHAIN) {
        put_chain(listing, line);
    } else if (column == COLUMN_WEIGHT) {
        bool is_there = value_find(line->sample, VALUE_WEIGHT, &number);
        put_decimal(listing, is_there, number);
    } else if (column == COLUMN_DATA_SRC || column == COLUMN_PHYS_ADDR) {
        bool is_there = value_find(
            line->sample, column == COLUMN_DATA_SRC ? VALUE_DATA_SOURCE : VALUE_PHYSICAL_ADDRESS, &number);
        put_hex(listing, is_there, number);
    } else if (tracepoint && is_json(listing)) {
        put_json_fields(listing, line, tracepoint);
    } else {
        struct snippet text = value_text(listing, line, column);
        (text.size ? put_unescaped : put_escaped)(listing, text);
    }
}

static const char *flags_of(const struct line *line, char name[static 24])
{
    return line->gap ? "gap" : line->target || line->function ? value_flags(line->branch, name) : "";
}

static void put_column(struct listing *listing, const struct line *line, enum column column)
{
    char name[24];
    switch (column) {
    case COLUMN_COMM:
    case COLUMN_EVENT:
        put_escaped(listing, label_name(listing, column == COLUMN_COMM ? line->comm : line->event_name));
        break;
    case COLUMN_PID:
        out_signed(listing->out, line->pid);
        break;
    case COLUMN_TID:
        out_signed(listing->out, line->tid);
        break;
    case COLUMN_CPU:
        put_decimal(listing, line->cpu >= 0, (uint32_t)line->cpu);
        break;
    case COLUMN_MISC:
        put_word(listing, value_mode(line->mode));
        break;
    case COLUMN_TIME:
        out_seconds(listing->out, line->time);
        break;
    case COLUMN_PERIOD:
        put_decimal(listing, !line->gap && !line->function, line->period);
        break;
    case COLUMN_FLAGS:
        put_word(listing, flags_of(line, name));
        break;
    case COLUMN_DEPTH:
        put_decimal(listing, line->function, line->depth);
        break;
    case COLUMN_IP:
        put_hex(listing, true, line->ip);
        break;
    case COLUMN_ADDR:
        put_hex(listing, line->target || (line->sample && (line->sample->flags & SAMPLE_HAS_ADDR)),
                line->addr);
        break;
    case COLUMN_SYM:
    case COLUMN_DSO:
        if (line->function)
            put_escaped(listing, label_name(listing, column == COLUMN_SYM ? line->function->name
                                                                          : line->function->dso));
        else
            put_label(listing, line->place, column == COLUMN_SYM ? LABEL_SYM : LABEL_DSO);
        break;
    case COLUMN_SYMOFF:
    case COLUMN_SRCLINE:
        put_label(listing, line->place, column == COLUMN_SYMOFF ? LABEL_SYMOFF : LABEL_SRCLINE);
        break;
    case COLUMN_ADDR_SYM:
    case COLUMN_ADDR_SYMOFF:
    case COLUMN_ADDR_DSO:
        put_label(listing, line->target, (uint32_t)LABEL_SYM << (column - COLUMN_ADDR_SYM));
        break;
    default:
        put_detail(listing, line, column);
    }
}

static void put_columns(struct listing *listing, const struct line *line, uint32_t first, uint32_t end)
{
    for (uint32_t i = first; i < end; i++) {
        if (listing->leads[i].size == 1)
            out_char(listing->out, *listing->leads[i].text);
        else
            out_snippet(listing->out, listing->leads[i]);
        put_column(listing, line, listing->columns[i]);
    }
}

void table_head(struct listing *listing, const struct line *line)
{
    put_json(listing, "{");
    put_columns(listing, line, 0, listing->head_count);
}

void table_tail(struct listing *listing, const struct line *line)
{
    put_columns(listing, line, listing->head_count, listing->column_count);
    put_json(listing, "}");
    out_char(listing->out, '\n');
}

void table_row(struct listing *listing, const struct line *line)
{
    table_header(listing);
    table_head(listing, line);
    table_tail(listing, line);
}
