#include "flow/dictionary.h"

struct dictionary *dictionaries_find(const struct dictionaries *dictionaries,
                                     const struct recording *recording, uint32_t number)
{
    /* An entry outlives its dictionary, whose slot another may have taken since. */
    uint64_t slot = table_get(&dictionaries->by_number, recording->index, number).number;
    struct dictionary *dictionary = slot ? dictionaries->slots.at[slot - 1] : NULL;
    return dictionary && dictionary->recording == recording && dictionary->number == number ? dictionary
                                                                                            : NULL;
}

static struct dictionary *create(struct dictionaries *dictionaries, struct recording *recording,
                                 uint32_t number)
{
    uint32_t slot = 0;
    while (slot < dictionaries->slots.count && dictionaries->slots.at[slot])
        slot++;
    struct dictionary *dictionary = NEW(struct dictionary);
    *dictionary = (struct dictionary){.recording = recording, .number = number, .slot = slot};
    VEC_EXTEND(dictionaries->slots, slot + 1);
    dictionaries->slots.at[slot] = dictionary;
    table_put(&dictionaries->by_number, recording->index, number)->number = slot + 1;
    return dictionary;
}

static void destroy(struct dictionary *dictionary)
{
    VEC_FREE(dictionary->regions);
    VEC_FREE(dictionary->blocks);
    VEC_FREE(dictionary->paths);
    VEC_FREE(dictionary->steps);
    VEC_FREE(dictionary->shifted);
    free(dictionary);
}

static void retire(struct dictionaries *dictionaries, struct dictionary *dictionary)
{
    if (dictionaries->retiring)
        dictionaries->retiring(dictionaries->context, dictionary);
    dictionaries->slots.at[dictionary->slot] = NULL;
    destroy(dictionary);
}

void dictionaries_deinit(struct dictionaries *dictionaries)
{
    VEC_EACH (slot, dictionaries->slots)
        if (*slot)
            destroy(*slot);
    VEC_FREE(dictionaries->slots);
    table_deinit(&dictionaries->by_number);
}

static bool block_is_good(const struct dictionary *dictionary, const struct block_entry *block)
{
    if (block->region >= dictionary->regions.count || block->count > BLOCK_MAX_INSTRUCTIONS ||
        block->kind > BLOCK_IRET)
        return false;
    const uint64_t low_nibbles = 0x0f0f0f0f0f0f0f0f;
    uint64_t pairs = (block->lengths & low_nibbles) + (block->lengths >> 4 & low_nibbles);
    bool has_extra = block->count < BLOCK_MAX_INSTRUCTIONS && block->lengths >> (4 * block->count);
    return !has_extra && (pairs * 0x0101010101010101) >> 56 == block->size;
}

static bool add_block(struct dictionary *dictionary, const uint32_t *words)
{
    struct block_entry block;
    memcpy(&block, words, sizeof block);
    if (!block_is_good(dictionary, &block))
        return false;
    for (uint32_t taken = 0; taken < 2; taken++) {
        VEC_PUSH(dictionary->paths, (struct flow_path){(uint32_t)dictionary->steps.count, 1, block.count});
        VEC_PUSH(dictionary->steps, (uint32_t)dictionary->blocks.count * 2 + taken);
    }
    VEC_PUSH(dictionary->blocks, block);
    return true;
}

static bool add_path(struct dictionary *dictionary, const uint32_t *numbers, uint32_t count)
{
    struct flow_path path = {(uint32_t)dictionary->steps.count, (uint16_t)count, 0};
    VEC_RESERVE(dictionary->steps, count);
    for (uint32_t i = 0; i < count; i++) {
        if (numbers[i] >= dictionary->paths.count || dictionary->paths.at[numbers[i]].count != 1)
            return false;
        const struct flow_path *step = &dictionary->paths.at[numbers[i]];
        dictionary->steps.at[path.first + i] = dictionary->steps.at[step->first];
        path.instructions += step->instructions;
    }
    dictionary->steps.count += count;
    VEC_PUSH(dictionary->paths, path);
    return true;
}

static bool add_entries(struct dictionary *dictionary, const struct rec_paths *rec)
{
    const uint32_t *at = REC_ARRAY(uint32_t, rec, entries), *end = at + REC_COUNT(uint32_t, rec, entries);
    while (at < end) {
        uint32_t steps = *at++;
        size_t words = steps ? steps : sizeof(struct block_entry) / sizeof *at;
        if (words > (size_t)(end - at) || steps > PATH_MAX_STEPS ||
            dictionary->paths.count + 2 > DICTIONARY_PATH_LIMIT || dictionary->steps.count > INT32_MAX)
            return false;
        if (!(steps ? add_path(dictionary, at, steps) : add_block(dictionary, at)))
            return false;
        at += words;
    }
    return true;
}

bool dictionaries_apply(struct dictionaries *dictionaries, struct recording *recording, const struct rec *rec,
                        struct err *err)
{
    if (rec->type == REC_REGION) {
        const struct rec_region *region = REC_AS(region, rec);
        struct dictionary *dictionary = dictionaries_find(dictionaries, recording, region->dictionary);
        if (!dictionary)
            dictionary = create(dictionaries, recording, region->dictionary);
        VEC_PUSH(
            dictionary->regions,
            (struct flow_region){.image = region->image ? recording_image(recording, region->image) : NULL,
                                 .bias = region->bias,
                                 .mode = region->mode});
    } else if (rec->type == REC_PATHS) {
        const struct rec_paths *paths = REC_AS(paths, rec);
        struct dictionary *dictionary = dictionaries_find(dictionaries, recording, paths->dictionary);
        if (!dictionary || paths->first != dictionary->paths.count)
            return err_set(err, "cannot read the flow: some of its definitions are missing");
        if (!add_entries(dictionary, paths))
            return err_set(err, "cannot read the flow: a path's definition is malformed");
    } else if (rec->type == REC_RETIRE) {
        struct dictionary *dictionary =
            dictionaries_find(dictionaries, recording, REC_AS(retire, rec)->dictionary);
        if (dictionary)
            retire(dictionaries, dictionary);
    } else if (rec->type == REC_END) {
        VEC_EACH (slot, dictionaries->slots)
            if (*slot && (*slot)->recording == recording)
                retire(dictionaries, *slot);
    }
    return true;
}
