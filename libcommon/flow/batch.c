/* Opens batches of flow, and counts their paths. */
#include "flow/dictionary.h"

/* Eight items at a time. A comparison gives all ones in each lane where it holds. */
typedef int32_t item_lanes __attribute__((vector_size(16), aligned(4)));
typedef uint64_t item_halves __attribute__((vector_size(16)));
enum {
    ITEMS_AT_ONCE = 8
};

/* Whether each of the next items is a known path or a tick. As signed numbers, ticks are the lowest. */
static inline bool all_plain(const uint32_t *at, int32_t paths)
{
    const item_lanes *lanes = (const item_lanes *)at;
    const int32_t last_tick = (int32_t)(FLOW_MARK - 1);
    item_lanes odd = (lanes[0] >= paths) | ((lanes[0] < 0) & (lanes[0] > last_tick)) | (lanes[1] >= paths) |
                     ((lanes[1] < 0) & (lanes[1] > last_tick));
    return !(((item_halves)odd)[0] | ((item_halves)odd)[1]);
}

static bool items_are_good(const uint32_t *at, const uint32_t *end, uint32_t paths)
{
    while (at < end) {
        while (end - at > ITEMS_AT_ONCE && all_plain(at, (int32_t)paths))
            at += ITEMS_AT_ONCE;
        for (const uint32_t *stop = at + MIN(end - at, ITEMS_AT_ONCE); at < stop;) {
            uint32_t item = *at++;
            if (item < FLOW_TICK && item >= paths)
                return false;
            if (item >= FLOW_MARK && (item & 0xff) > end - at)
                return false;
            at += item >= FLOW_MARK ? item & 0xff : 0;
        }
    }
    return true;
}

static bool set_shifts(struct dictionary *dictionary, const struct rec_flow *rec)
{
    VEC_EACH (region, dictionary->shifted)
        dictionary->regions.at[*region].shift = 0;
    dictionary->shifted.count = 0;
    const struct region_shift *shifts = REC_ARRAY(struct region_shift, rec, shifts);
    for (size_t i = 0; i < REC_COUNT(struct region_shift, rec, shifts); i++) {
        if (shifts[i].region >= dictionary->regions.count)
            return false;
        dictionary->regions.at[shifts[i].region].shift = shifts[i].shift;
        VEC_PUSH(dictionary->shifted, shifts[i].region);
    }
    return true;
}

bool batch_open(struct batch *batch, struct dictionaries *dictionaries, struct recording *recording,
                const struct rec_flow *rec, struct err *err)
{
    const uint32_t *items = REC_ARRAY(uint32_t, rec, items);
    *batch = (struct batch){.rec = rec,
                            .dictionary = dictionaries_find(dictionaries, recording, rec->dictionary),
                            .at = items,
                            .end = items + REC_COUNT(uint32_t, rec, items),
                            .time = rec->head.time};
    if (!batch->dictionary || !set_shifts(batch->dictionary, rec) ||
        !items_are_good(batch->at, batch->end, (uint32_t)batch->dictionary->paths.count))
        return err_set(err, "cannot read the flow: a batch uses paths that were never defined");
    return true;
}

void batch_reopen(const struct batch *batch)
{
    set_shifts(batch->dictionary, batch->rec);
}

/* Where the flow goes on, which is the target of a branch just before. False if the batch does not say. */
static bool next_address(struct batch rest, uint64_t *address)
{
    const struct dictionary *dictionary = rest.dictionary;
    while (rest.at < rest.end) {
        if (*rest.at < FLOW_TICK) {
            uint32_t step = dictionary->steps.at[dictionary->paths.at[*rest.at].first];
            *address = block_address(dictionary, &dictionary->blocks.at[STEP_BLOCK(step)]);
            return true;
        }
        struct mark mark = batch_mark(&rest);
        if (mark.kind >= MARK_BEGIN && mark.kind <= MARK_NEXT) {
            *address = mark.a;
            return mark.kind != MARK_BEGIN && mark.a;
        }
    }
    return false;
}

bool batch_closing_mark(const struct batch *rest, uint32_t words[MARK_NEXT_WORDS])
{
    uint64_t address = 0;
    bool is_known = next_address(*rest, &address);
    words[0] = FLOW_MARK | MARK_NEXT << 8 | (MARK_NEXT_WORDS - 1);
    words[1] = (uint32_t)address;
    words[2] = (uint32_t)(address >> 32);
    return is_known;
}

void path_counts_add(struct path_counts *counts, struct batch *batch)
{
    size_t paths = batch->dictionary->paths.count;
    VEC_EXTEND(counts->by_path, paths);
    VEC_RESERVE(counts->touched, MIN(paths, (size_t)(batch->end - batch->at)));
    uint64_t *by_path = counts->by_path.at;
    uint32_t *touched = counts->touched.at + counts->touched.count;
    struct batch rest = *batch;
    while (rest.at < rest.end) {
        uint32_t item = *rest.at;
        if (UNLIKELY(item >= FLOW_TICK)) {
            batch_mark(&rest);
            continue;
        }
        if (UNLIKELY(by_path[item]++ == 0))
            *touched++ = item;
        rest.at++;
    }
    counts->touched.count = (size_t)(touched - counts->touched.at);
    *batch = rest;
}

void path_counts_drain(struct path_counts *counts, const struct dictionary *dictionary,
                       void (*visit)(void *context, uint32_t step, uint64_t count), void *context)
{
    VEC_EXTEND(counts->by_step, dictionary->blocks.count * 2);
    VEC_EACH (number, counts->touched) {
        const struct flow_path *path = &dictionary->paths.at[*number];
        for (uint32_t i = 0; i < path->count; i++) {
            uint32_t step = dictionary->steps.at[path->first + i];
            if (!counts->by_step.at[step])
                VEC_PUSH(counts->touched_steps, step);
            counts->by_step.at[step] += counts->by_path.at[*number];
        }
        counts->by_path.at[*number] = 0;
    }
    VEC_EACH (step, counts->touched_steps) {
        visit(context, *step, counts->by_step.at[*step]);
        counts->by_step.at[*step] = 0;
    }
    counts->touched.count = counts->touched_steps.count = 0;
}

void path_counts_deinit(struct path_counts *counts)
{
    VEC_FREE(counts->by_path);
    VEC_FREE(counts->touched);
    VEC_FREE(counts->by_step);
    VEC_FREE(counts->touched_steps);
}
