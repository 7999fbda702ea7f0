/*
 * Decoded trace as a line for each taken branch. A line is a head, which lasts until the time changes, and a
 * tail, which is the same each time that the branch is taken.
 */
#include "listing.h"

#include "flow/branches.h"

#define TAIL_SLOTS ((size_t)1 << 16)
#define TAIL_TEXT_LIMIT (32 * MIB)

struct tail {
    uint64_t from, to;
    uint32_t from_block, to_block;
    uint32_t era; /* of the blocks' dictionary; 0 matches none */
    uint32_t flags;
    uint32_t start, size; /* in `tail_text` */
    enum cpu_mode mode;
    bool is_shown;
};

struct branch_cache {
    struct tail tails[TAIL_SLOTS]; /* by a hash of the two addresses */
    struct out head, tail_text;
    VEC(uint32_t) eras; /* by the slot of a dictionary: a number that no other has had, or 0 */
    uint32_t last_era;
};

/* As perf names the events that it makes from a trace. */
static const char *branch_event_name(const struct event *event)
{
    return event->attr.exclude_kernel == event->attr.exclude_user ? "branches"
           : event->attr.exclude_kernel                           ? "branches:u"
                                                                  : "branches:k";
}

static const struct place *find_place(struct profile *profile, const struct item *item, uint32_t block,
                                      bool at_last, uint64_t address)
{
    if (block == NO_BLOCK)
        return profile_place(profile, item, MODE_UNKNOWN, address);
    const struct place *start = profile_block_place(profile, item->dictionary, block);
    uint32_t distance = at_last ? block_last(&item->dictionary->blocks.at[block]) : 0;
    return distance ? profile_image_place(profile, start->image, start->offset + distance,
                                          start->function->is_kernel)
                    : start;
}

static void describe(struct listing *listing, const struct branch *branch, struct line *line)
{
    line->place = find_place(listing->profile, line->item, branch->from_block, true, branch->from);
    line->target = find_place(listing->profile, line->item, branch->to_block, false, branch->to);
    line->ip = branch->from;
    line->addr = branch->to;
    line->branch = branch->flags;
}

static uint32_t era_of(struct listing *listing, const struct dictionary *dictionary)
{
    if (!listing->branch_cache) {
        listing->branch_cache = NEW(struct branch_cache);
        listing->branch_cache->head.is_memory = listing->branch_cache->tail_text.is_memory = true;
    }
    struct branch_cache *cache = listing->branch_cache;
    VEC_EXTEND(cache->eras, (size_t)dictionary->slot + 1);
    uint32_t *era = &cache->eras.at[dictionary->slot];
    if (!*era)
        *era = ++cache->last_era;
    return *era;
}

void branches_retire(struct listing *listing, const struct dictionary *dictionary)
{
    if (listing->branch_cache && dictionary->slot < listing->branch_cache->eras.count)
        listing->branch_cache->eras.at[dictionary->slot] = 0;
}

void branches_deinit(struct listing *listing)
{
    struct branch_cache *cache = listing->branch_cache;
    if (!cache)
        return;
    VEC_FREE(cache->head.buffer);
    VEC_FREE(cache->tail_text.buffer);
    VEC_FREE(cache->eras);
    free(cache);
}

static void make_head(struct listing *listing, const struct line *line, uint32_t columns)
{
    struct out *out = listing->out;
    listing->out = &listing->branch_cache->head;
    listing->out->buffer.count = 0;
    if (listing->options.format == FORMAT_TEXT)
        text_head(listing, line, columns, false);
    else
        table_head(listing, line);
    listing->out = out;
}

static struct tail make_tail(struct listing *listing, const struct branch *branch, struct line *line,
                             uint32_t columns, uint32_t era)
{
    struct branch_cache *cache = listing->branch_cache;
    struct bytes *text = &cache->tail_text.buffer;
    if (text->count > TAIL_TEXT_LIMIT) {
        memset(cache->tails, 0, sizeof cache->tails);
        text->count = 0;
    }
    describe(listing, branch, line);
    const struct function *function = (branch->from ? line->place : line->target)->function;
    bool is_text = listing->options.format == FORMAT_TEXT;
    /* Without its flags, a row where tracing starts or ends would pass for a taken branch. */
    uint32_t hidden = is_text || (columns & COLUMN(FLAGS)) ? 0 : BRANCH_TRACE_BEGIN | BRANCH_TRACE_END;
    /* What lies at an address outside any block may change at any time. */
    bool is_lasting = branch->from_block != NO_BLOCK && branch->to_block != NO_BLOCK;
    struct tail tail = {.from = branch->from,
                        .to = branch->to,
                        .from_block = branch->from_block,
                        .to_block = branch->to_block,
                        .era = is_lasting ? era : 0,
                        .flags = branch->flags,
                        .start = (uint32_t)text->count,
                        .mode = function->is_kernel ? MODE_KERNEL : MODE_USER,
                        .is_shown = function->is_selected && !(branch->flags & hidden)};

    struct out *out = listing->out;
    listing->out = &cache->tail_text;
    if (tail.is_shown && is_text)
        text_branch(listing, line, columns);
    else if (tail.is_shown)
        table_tail(listing, line);
    listing->out = out;
    tail.size = (uint32_t)text->count - tail.start;
    return tail;
}

static inline bool is_tail_of(const struct tail *tail, const struct branch *branch, uint32_t era)
{
    return tail->from == branch->from && tail->to == branch->to && tail->from_block == branch->from_block &&
           tail->to_block == branch->to_block && tail->era == era && tail->flags == branch->flags;
}

void branches_list(struct listing *listing, const struct item *item, struct line *line)
{
    bool is_text = listing->options.format == FORMAT_TEXT, has_head = false;
    bool shows_microseconds = is_text && !listing->options.nanoseconds;
    uint32_t columns = is_text ? text_columns(listing, line, false) : listing->column_set;
    uint32_t era = era_of(listing, item->dictionary);
    struct branch_cache *cache = listing->branch_cache;
    line->event_name = branch_event_name(item->event);
    line->period = 1;
    table_header(listing);

    struct branches branches = branches_start(&item->batch);
    for (struct branch branch; columns && branches_next(&branches, &branch);) {
        struct tail *tail = &cache->tails[hash_pair(branch.from, branch.to) % TAIL_SLOTS];
        if (UNLIKELY(!is_tail_of(tail, &branch, era)))
            *tail = make_tail(listing, &branch, line, columns, era);
        if (!tail->is_shown)
            continue;
        uint64_t time = listing_time(listing, branch.time);
        has_head &= tail->mode == line->mode &&
                    (time == line->time || !(columns & COLUMN(TIME)) ||
                     (shows_microseconds && time / NS_PER_MICROSECOND == line->time / NS_PER_MICROSECOND));
        line->time = time;
        line->mode = tail->mode;
        if (!has_head)
            make_head(listing, line, columns);
        has_head = true;
        out_snippet(listing->out, snippet_of(&cache->head));
        if (LIKELY(is_text || listing->has_pure_tail)) {
            out_bytes(listing->out, cache->tail_text.buffer.at + tail->start, tail->size);
        } else {
            describe(listing, &branch, line);
            table_tail(listing, line);
        }
    }
}
