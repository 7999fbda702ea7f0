/* The state of a listing, and the one form that samples, branches, calls and gaps all take in it. */
#pragma once

#include "base/out.h"
#include "base/parse.h"
#include "columns.h"
#include "profile/calls.h"
#include "profile/tracepoint.h"

enum listing_format {
    FORMAT_TEXT,
    FORMAT_TSV,
    FORMAT_JSON,
};

enum time_base {
    TIME_AS_RECORDED,
    TIME_SINCE_FIRST,
    TIME_SINCE_PREVIOUS,
};

struct listing_options {
    struct column_choice columns;
    enum listing_format format;
    enum time_base time_base;
    uint64_t max_stack;
    bool hide_chains, nanoseconds, inlines, full_paths, show_lost;
    bool call_trace, show_returns;
};

struct line {
    const struct item *item;         /* NULL for a call */
    const struct rec_sample *sample; /* NULL unless it is one */
    struct recording *recording;
    const struct event *event;
    const char *comm, *event_name;
    int32_t pid, tid, cpu;
    enum cpu_mode mode;
    uint64_t time, period, ip, addr;
    const struct place *place;       /* of `ip`, or NULL */
    const struct place *target;      /* of `addr`, if the line is a branch */
    const struct function *function; /* of a call, which has no place */
    uint32_t branch;                 /* enum branch_flags */
    uint64_t depth;                  /* of a call, from 1 */
    const char *gap;                 /* its cause, if the line is a gap */
};

/* Text that is ready to be written. */
struct snippet {
    const char *text;
    size_t size;
};

/* What to say of a place. */
enum label_parts {
    LABEL_SYM = 1 << 0,
    LABEL_SYMOFF = 1 << 1,
    LABEL_DSO = 1 << 2,
    LABEL_SRCLINE = 1 << 3,
    LABEL_FRAME = 1 << 4,   /* as the lines of a call chain */
    LABEL_RETURN = 1 << 5,  /* the address is the one after the place */
    LABEL_ADDRESS = 1 << 6, /* after the address that the place has in a process */
    LABEL_VARIANTS = 1 << 7,
};

enum {
    ADDRESS_WIDTH = 16
};

struct place_label {
    struct snippet snippet;
    uint64_t address; /* that the text starts with, under LABEL_ADDRESS */
};

struct listing {
    struct listing_options options;
    struct profile *profile;
    struct out *out; /* for a moment one of those in memory, while text is made for a cache */
    enum escape escape;
    struct tracepoints tracepoints;
    struct calls *calls; /* with --call-trace */
    uint64_t time_origin;
    bool has_time_origin;

    /* For TSV and JSON. */
    uint8_t columns[COLUMN_COUNT];
    struct snippet leads[COLUMN_COUNT]; /* what stands before each column: a separator, and in JSON its key */
    uint32_t column_count, column_set;
    uint32_t head_count; /* the leading columns that are among HEAD_COLUMNS */
    bool has_pure_tail;  /* no later one is */
    bool has_header;

    /* The widest event name, when this recording had so many events. */
    const struct recording *measured;
    size_t measured_events, event_width;

    VEC(struct place_label) labels[LABEL_VARIANTS]; /* by the index of the place */
    struct table names;                             /* a lasting string to its escaped struct snippet */
    struct branch_cache *branch_cache;              /* NULL until there is flow */
    struct arena arena;
    struct out scratch, value; /* in memory */
};

static inline void out_snippet(struct out *out, struct snippet snippet)
{
    out_bytes(out, snippet.text, snippet.size);
}

static inline struct snippet snippet_of(const struct out *memory)
{
    return (struct snippet){memory->buffer.count ? (const char *)memory->buffer.at : "",
                            memory->buffer.count};
}

/* listing.c */

/* Lists the whole profile. Fails only if call stacks cannot be rebuilt. */
bool listing_write(const struct listing_options *options, struct profile *profile, struct out *out,
                   struct err *err);
/* A time as --reltime and --deltatime would have it; call it once for each line. */
static inline uint64_t listing_time(struct listing *listing, uint64_t time)
{
    if (LIKELY(listing->options.time_base == TIME_AS_RECORDED))
        return time;
    uint64_t origin = listing->has_time_origin ? listing->time_origin : time;
    listing->has_time_origin = true;
    listing->time_origin = listing->options.time_base == TIME_SINCE_PREVIOUS ? time : origin;
    return time - MIN(origin, time);
}

/* branches.c: decoded trace as a line for each taken branch. */

void branches_list(struct listing *listing, const struct item *item, struct line *line);
void branches_retire(struct listing *listing, const struct dictionary *dictionary);
void branches_deinit(struct listing *listing);

/* calls.c: decoded trace as a line for each call. */

struct calls *calls_lister_create(struct listing *listing);

/* labels.c: names, escaped and formatted once. */

/* `name` keeps its address and content as long as the listing. */
struct snippet label_name(struct listing *listing, const char *name);
struct snippet label_make(struct listing *listing, const struct place *place, uint32_t parts,
                          uint64_t address);
void labels_deinit(struct listing *listing);

/* Valid until the next call. */
static inline struct snippet label_at(struct listing *listing, const struct place *place, uint32_t parts,
                                      uint64_t address)
{
    if (LIKELY(place->index < listing->labels[parts].count)) {
        const struct place_label *label = &listing->labels[parts].at[place->index];
        if (LIKELY(label->snippet.text && label->address == address))
            return label->snippet;
    }
    return label_make(listing, place, parts, address);
}

/* In text, the parts as perf lays them out; otherwise `parts` is one part, and this is its bare value. */
static inline struct snippet label_place(struct listing *listing, const struct place *place, uint32_t parts)
{
    return label_at(listing, place, parts, 0);
}

/* values.c: the fields that read alike in every format. */

const char *value_flags(uint32_t branch, char name[static 24]);
const char *value_mode(enum cpu_mode mode);
/* False if the sample has no such value. */
bool value_find(const struct rec_sample *sample, enum value_kind kind, uint64_t *value);
/* The tracepoint of a sample's line, or NULL. */
const struct tracepoint *value_tracepoint(struct listing *listing, const struct line *line);
/* Each is unescaped, empty if the line has none, and valid until the next call. */
struct snippet value_text(struct listing *listing, const struct line *line, enum column column);
struct snippet value_field(struct listing *listing, const struct line *line,
                           const struct tracepoint_field *field);

/* text.c: the layout of perf script. */

uint32_t text_columns(const struct listing *listing, const struct line *line, bool has_chain);
/* The columns from comm to event. */
void text_head(struct listing *listing, const struct line *line, uint32_t columns, bool has_chain);
/* What follows the head. */
void text_branch(struct listing *listing, const struct line *line, uint32_t columns);
void text_sample(struct listing *listing, const struct line *line);
/* A line that parsers take for a comment. */
void text_remark(struct listing *listing, const struct line *line, const char *kind, const char *text);

/* table.c: TSV and JSON. */

void table_choose_columns(struct listing *listing);
/* Does nothing the second time. */
void table_header(struct listing *listing);
/* A row is its head and then its tail. */
void table_head(struct listing *listing, const struct line *line);
void table_tail(struct listing *listing, const struct line *line);
void table_row(struct listing *listing, const struct line *line);
