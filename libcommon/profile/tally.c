#include "profile/tally.h"

#include "state.h"

struct settling {
    struct tally *tally;
    struct tally_step step;
};

static void visit_step(void *context, uint32_t step, uint64_t count)
{
    struct settling *settling = context;
    settling->step.block = &settling->step.dictionary->blocks.at[STEP_BLOCK(step)];
    settling->step.step = step;
    settling->step.count = count;
    settling->tally->visit(settling->tally->context, &settling->step);
}

static void settle(struct tally *tally, struct tally_slot *slot)
{
    if (!slot->dictionary)
        return;
    struct settling settling = {tally, {.dictionary = slot->dictionary, .group = slot->group}};
    path_counts_drain(&slot->counts, slot->dictionary, visit_step, &settling);
    slot->dictionary = NULL;
}

void tally_add(struct tally *tally, struct batch *batch, uint32_t group)
{
    VEC_EXTEND(tally->slots, batch->dictionary->slot + 1);
    struct tally_slot *slot = &tally->slots.at[batch->dictionary->slot];
    if (slot->group != group)
        settle(tally, slot);
    slot->dictionary = batch->dictionary;
    slot->group = group;
    path_counts_add(&slot->counts, batch);
}

void tally_retire(struct tally *tally, const struct dictionary *dictionary)
{
    if (dictionary->slot < tally->slots.count)
        settle(tally, &tally->slots.at[dictionary->slot]);
}

void tally_deinit(struct tally *tally)
{
    VEC_EACH (slot, tally->slots)
        path_counts_deinit(&slot->counts);
    VEC_FREE(tally->slots);
}

void profile_block_functions(struct profile *profile, const struct dictionary *dictionary, uint32_t block,
                             void (*visit)(void *context, const struct place *place, uint32_t instructions),
                             void *context)
{
    const struct block_entry *entry = &dictionary->blocks.at[block];
    const struct place *whole = places_block_function(profile, dictionary, entry);
    if (whole) {
        visit(context, whole, entry->count);
        return;
    }
    const struct place *start = profile_block_place(profile, dictionary, block);
    for (uint32_t i = 0, distance = 0; i < entry->count; distance += block_length(entry, i++))
        visit(context, profile_place_after(profile, start, distance), 1);
}
