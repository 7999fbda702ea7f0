/*
 * An address space as the history of its mappings. Among those made by a given time that hold an address,
 * the latest of the highest rank wins. A forked space holds only its own, and refers to its parent's past.
 *
 * A long history also has an index. Each mapping is on the level whose buckets are just larger than it is,
 * so it is in two buckets at most, and an address is looked up with one probe a level. A bucket whose
 * addresses are reused again and again also has chains, which pass over the mappings that later ones hide.
 */
#include "state.h"

enum {
    UNINDEXED_LIMIT = 32,
    UNCHAINED_LIMIT = 32,
    CHAIN_REACH = 64, /* how far down a chain a new mapping looks for those that it hides */
    LEVEL_COUNT = 14,
    SMALLEST_BUCKET_BITS = 8,
    BITS_PER_LEVEL = 4,
    MAPPINGS_OF_EXEC = 8, /* more than the kernel makes before the vDSO */
};

enum rank {
    RANK_PLAIN,
    RANK_OVERLAY,
    RANK_CODE_ONLY,
    RANK_COUNT
};

struct entry {
    uint64_t time;
    uint64_t serial; /* orders mappings of equal time */
    const struct mapping *mapping;
};

struct history {
    VEC(struct entry) entries;
};

/* Links are named by their index plus one, and 0 ends a chain. */
struct link {
    uint32_t entry, next;
};

/* For each entry, it and the earlier ones that may still show, the latest first. Chains share their tails. */
struct chains {
    VEC(uint32_t) heads; /* of the entries so far; a head is the last link made for its entry */
    VEC(struct link) links;
};

struct bucket {
    struct history history;
    struct chains *chains; /* NULL until a search needs them */
};

struct space {
    struct history all;
    struct table buckets; /* (rank and level, address >> bits) to struct bucket */
    uint16_t levels[RANK_COUNT];
    uint8_t ranks; /* those that occur here or in an ancestor */
    struct space *parent, *before_exec;
    uint64_t fork_time, end_time;
};

static enum rank rank_of(const struct mapping *mapping)
{
    return mapping->flags & MAP_IS_CODE_ONLY ? RANK_CODE_ONLY
           : mapping->flags & MAP_IS_OVERLAY ? RANK_OVERLAY
                                             : RANK_PLAIN;
}

static uint32_t bucket_bits(uint32_t level)
{
    return SMALLEST_BUCKET_BITS + level * BITS_PER_LEVEL;
}

struct space *space_create(struct space *previous, uint64_t time)
{
    struct space *space = NEW(struct space);
    space->end_time = UINT64_MAX;
    if (previous) {
        space->end_time = previous->end_time;
        previous->end_time = time;
    }
    return space;
}

void space_inherit(struct space *space, struct space *parent, uint64_t time)
{
    bool adds_nothing = parent->parent && !parent->all.entries.count;
    space->parent = adds_nothing ? parent->parent : parent;
    space->fork_time = adds_nothing ? parent->fork_time : time;
    space->ranks = parent->ranks;
}

void space_replace(struct space *space, struct space *before_exec)
{
    space->before_exec = before_exec;
}

static void bucket_deinit(struct bucket *bucket)
{
    VEC_FREE(bucket->history.entries);
    if (!bucket->chains)
        return;
    VEC_FREE(bucket->chains->heads);
    VEC_FREE(bucket->chains->links);
    free(bucket->chains);
}

void space_destroy(struct space *space)
{
    for (size_t i = 0; i < space->buckets.capacity; i++) {
        struct bucket *bucket = space->buckets.slots[i].value.pointer;
        if (bucket)
            bucket_deinit(bucket);
    }
    table_deinit(&space->buckets);
    VEC_FREE(space->all.entries);
    free(space);
}

static void bucket_add(struct bucket *bucket, struct entry entry)
{
    struct chains *chains = bucket->chains;
    if (chains) {
        chains->heads.count = MIN(chains->heads.count, COUNT_UP_TO(bucket->history.entries, entry.time));
        chains->links.count = chains->heads.count ? VEC_LAST(chains->heads) : 0;
    }
    INSERT_IN_ORDER(bucket->history.entries, entry.time, entry);
}

/* Makes the chain of the first entry that has none. The links above the last hidden one are copied. */
static void chain_next_entry(struct chains *chains, const struct entry *entries)
{
    const struct mapping *fresh = entries[chains->heads.count].mapping;
    uint32_t kept[CHAIN_REACH + 1] = {(uint32_t)chains->heads.count}, kept_count = 1, copies = 1;
    uint32_t tail = chains->heads.count ? VEC_LAST(chains->heads) : 0;
    for (uint32_t at = tail, steps = 0; at && steps < CHAIN_REACH; steps++) {
        struct link link = chains->links.at[at - 1];
        const struct mapping *older = entries[link.entry].mapping;
        if (fresh->start <= older->start && older->end <= fresh->end) {
            copies = kept_count;
            tail = link.next;
        } else {
            kept[kept_count++] = link.entry;
        }
        at = link.next;
    }
    while (copies--) {
        VEC_PUSH(chains->links, (struct link){kept[copies], tail});
        tail = (uint32_t)chains->links.count;
    }
    VEC_PUSH(chains->heads, tail);
}

static void index_entry(struct space *space, struct arena *arena, struct entry entry)
{
    const struct mapping *mapping = entry.mapping;
    enum rank rank = rank_of(mapping);
    uint32_t level = 0;
    while (level < LEVEL_COUNT - 1 && (mapping->end - mapping->start) >> bucket_bits(level))
        level++;
    space->levels[rank] |= (uint16_t)(1U << level);
    uint32_t bits = bucket_bits(level);
    for (uint64_t number = mapping->start >> bits; number <= (mapping->end - 1) >> bits; number++) {
        union table_value *value = table_put(&space->buckets, rank * LEVEL_COUNT + level, number);
        if (!value->pointer)
            value->pointer = ARENA_NEW(arena, struct bucket);
        bucket_add(value->pointer, entry);
    }
}

void space_add(struct space *space, struct arena *arena, const struct mapping *mapping)
{
    struct entry entry = {mapping->time, space->all.entries.count, mapping};
    INSERT_IN_ORDER(space->all.entries, entry.time, entry);
    space->ranks |= (uint8_t)(1U << rank_of(mapping));
    if (space->all.entries.count == UNINDEXED_LIMIT + 1) {
        VEC_EACH (each, space->all.entries)
            index_entry(space, arena, *each);
    } else if (space->all.entries.count > UNINDEXED_LIMIT) {
        index_entry(space, arena, entry);
    }
}

/* A search in one rank of one space. With a range, it also narrows that to where its answer holds. */
struct search {
    uint64_t address, time;
    enum rank rank;
    const struct entry *best;
    struct address_range *range;
};

static bool is_later(const struct entry *a, const struct entry *b)
{
    return !b || a->time > b->time || (a->time == b->time && a->serial > b->serial);
}

/* False if no earlier entry matters. */
static inline bool search_entry(struct search *search, const struct entry *entry)
{
    const struct mapping *mapping = entry->mapping;
    if (!is_later(entry, search->best))
        return false;
    if (rank_of(mapping) != search->rank)
        return true;
    if (mapping->start <= search->address && search->address < mapping->end)
        search->best = entry;
    else if (search->range && mapping->end <= search->address)
        search->range->start = MAX(search->range->start, mapping->end);
    else if (search->range)
        search->range->end = MIN(search->range->end, mapping->start);
    return true;
}

static void search_history(struct search *search, const struct history *history)
{
    size_t count = COUNT_UP_TO(history->entries, search->time);
    while (count && search_entry(search, &history->entries.at[count - 1]))
        count--;
}

static void search_bucket(struct search *search, struct bucket *bucket)
{
    if (!bucket)
        return;
    if (bucket->history.entries.count <= UNCHAINED_LIMIT) {
        search_history(search, &bucket->history);
        return;
    }
    if (!bucket->chains)
        bucket->chains = NEW(struct chains);
    struct chains *chains = bucket->chains;
    const struct entry *entries = bucket->history.entries.at;
    size_t count = COUNT_UP_TO(bucket->history.entries, search->time);
    while (chains->heads.count < count)
        chain_next_entry(chains, entries);
    uint32_t at = count ? chains->heads.at[count - 1] : 0;
    while (at && search_entry(search, &entries[chains->links.at[at - 1].entry]))
        at = chains->links.at[at - 1].next;
}

static void search_space(struct search *search, const struct space *space)
{
    if (space->all.entries.count <= UNINDEXED_LIMIT) {
        search_history(search, &space->all);
        return;
    }
    for (uint32_t levels = space->levels[search->rank]; levels; levels &= levels - 1) {
        uint32_t level = (uint32_t)__builtin_ctz(levels), bits = bucket_bits(level);
        uint64_t first = (search->range ? search->range->start : search->address) >> bits;
        uint64_t last = (search->range ? search->range->end - 1 : search->address) >> bits;
        if (last - first > space->all.entries.count) {
            search_history(search, &space->all);
            return;
        }
        for (uint64_t number = first; number <= last; number++)
            search_bucket(search,
                          table_get(&space->buckets, search->rank * LEVEL_COUNT + level, number).pointer);
    }
}

/* The latest mapping of a rank that holds the address. Later ones beside it narrow `range`, if given. */
static const struct mapping *find_in_rank(const struct space *space, enum rank rank, uint64_t address,
                                          uint64_t time, struct address_range *range)
{
    for (; space && (space->ranks >> rank & 1); time = space->fork_time, space = space->parent) {
        struct search search = {.address = address, .time = time, .rank = rank};
        search_space(&search, space);
        const struct mapping *found = search.best ? search.best->mapping : NULL;
        if (range && found)
            *range = (struct address_range){MAX(range->start, found->start), MIN(range->end, found->end)};
        search.range = range;
        if (range)
            search_space(&search, space);
        if (found)
            return found;
    }
    return NULL;
}

static const struct mapping *find_from_rank(const struct space *space, enum rank top, uint64_t address,
                                            uint64_t time)
{
    for (uint32_t rank = top + 1; rank--;) {
        const struct mapping *found = find_in_rank(space, rank, address, time, NULL);
        if (found && found->image)
            return found;
    }
    return NULL;
}

/* The kernel maps the vDSO last. Until then the task's user registers still point into the old program. */
static bool exec_is_under_way(const struct space *space, uint64_t time)
{
    size_t count = COUNT_UP_TO(space->all.entries, time);
    for (size_t i = 0; i < count; i++) {
        const struct image *image = space->all.entries.at[i].mapping->image;
        if (i == MAPPINGS_OF_EXEC || (image && image->kind == IMAGE_VDSO))
            return false;
    }
    return true;
}

const struct mapping *space_find(struct space *space, uint64_t address, uint64_t time)
{
    const struct mapping *found = find_from_rank(space, RANK_OVERLAY, address, time);
    if (!found && space->before_exec && exec_is_under_way(space, time))
        found = find_from_rank(space->before_exec, RANK_OVERLAY, address, time);
    return found;
}

const struct mapping *space_find_code(struct space *space, uint64_t address, uint64_t time,
                                      struct address_range *range)
{
    const struct mapping *found = find_from_rank(space, RANK_CODE_ONLY, address, time);
    if (!found)
        return NULL;
    *range = (struct address_range){found->start, found->end};
    for (uint32_t rank = rank_of(found); rank < RANK_COUNT; rank++)
        find_in_rank(space, rank, address, time, range);
    return found;
}

uint64_t space_version(const struct space *space, uint64_t time, uint64_t *until)
{
    size_t count = COUNT_UP_TO(space->all.entries, time);
    *until = count < space->all.entries.count ? MIN(space->all.entries.at[count].time, space->end_time)
                                              : space->end_time;
    return count;
}
