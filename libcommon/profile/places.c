/* Names addresses. Each place and function is made once, so consumers keep arrays by their indexes. */
#include "state.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    ADDRESS_CACHE_BITS = 14
};

void places_init(struct places *places, const struct profile_options *options)
{
    places->by_address = NEW_ARRAY(struct cached_place, (size_t)1 << ADDRESS_CACHE_BITS);
    places->without_names = options->without_names && !options->selection.symbols.count;
}

void places_deinit(struct places *places)
{
    arena_deinit(&places->arena);
    interner_deinit(&places->names);
    table_deinit(&places->by_offset);
    table_deinit(&places->functions);
    table_deinit(&places->symbol_functions);
    table_deinit(&places->uses);
    free(places->by_address);
    VEC_EACH (blocks, places->by_slot)
        VEC_FREE(*blocks);
    VEC_FREE(places->by_slot);
    VEC_FREE(places->stack.frames);
    VEC_FREE(places->stack_places);
}

static struct image_use *image_use(struct places *places, struct image *image)
{
    union table_value *value = table_put(&places->uses, (uintptr_t)image, 0);
    if (!value->pointer) {
        struct image_use *use = ARENA_NEW(&places->arena, struct image_use);
        use->image = image;
        use->dso = intern_string(&places->names, *image->short_name ? image->short_name : "[unknown]");
        value->pointer = use;
    }
    return value->pointer;
}

void places_count_unnamed(struct places *places, const struct place *place)
{
    if (place->image)
        image_use(places, place->image)->unnamed_samples++;
    else
        places->unmapped_samples++;
}

static const struct function *named_function(struct profile_state *state, struct image *image,
                                             struct function wanted)
{
    struct places *places = &state->places;
    wanted.name = intern_string(&places->names, wanted.name);
    wanted.dso = image ? image_use(places, image)->dso : intern_string(&places->names, "[unknown]");
    wanted.is_selected = selection_accepts_code(&state->options->selection, image, wanted.name);
    /* Interned strings are aligned, which leaves the low bits for the flags. */
    uint64_t flags = (wanted.is_kernel ? 1U : 0) | (wanted.is_selected ? 2U : 0);
    union table_value *value =
        table_put(&places->functions, (uintptr_t)wanted.dso, (uintptr_t)wanted.name | flags);
    if (!value->pointer) {
        wanted.index = places->function_count++;
        value->pointer = arena_copy(&places->arena, &wanted, sizeof wanted);
    }
    return value->pointer;
}

static const struct function *place_function(struct profile_state *state, const struct place *place,
                                             bool is_kernel)
{
    struct places *places = &state->places;
    if (!place->symbol && !places->without_names) {
        char name[sizeof "0xffffffffffffffff"];
        snprintf(name, sizeof name, "0x%" PRIx64, place->offset);
        return named_function(state, place->image,
                              (struct function){.name = name, .is_kernel = is_kernel, .is_unknown = true});
    }
    union table_value *value =
        table_put(&places->symbol_functions, (uintptr_t)place->symbol, (uintptr_t)place->image | is_kernel);
    if (!value->pointer) {
        struct function wanted = {.name = place->symbol ? place->symbol->name : "", .is_kernel = is_kernel};
        value->pointer = (void *)named_function(state, place->image, wanted);
    }
    return value->pointer;
}

const struct place *profile_image_place(struct profile *profile, struct image *image, uint64_t offset,
                                        bool is_kernel)
{
    struct places *places = &profile->state->places;
    union table_value *value = table_put(&places->by_offset, (uintptr_t)image | is_kernel, offset);
    if (value->pointer)
        return value->pointer;

    struct place *place = value->pointer = ARENA_NEW(&places->arena, struct place);
    *place = (struct place){.index = (uint32_t)places->by_offset.count - 1, .image = image, .offset = offset};
    if (image && !places->without_names) {
        place->symbol = symbols_find(profile->symbols, image, offset);
        if (!place->symbol || place->symbol->is_nameless)
            image_use(places, image)->unnamed_places++;
    }
    place->function = place_function(profile->state, place, is_kernel);
    return place;
}

static bool is_kernel_mode(enum cpu_mode mode)
{
    return mode == MODE_KERNEL || mode == MODE_GUEST_KERNEL || mode == MODE_HYPERVISOR;
}

static bool is_kernel_address(struct recording *recording, enum cpu_mode mode, uint64_t address)
{
    return mode == MODE_UNKNOWN ? recording_is_kernel(recording, address) : is_kernel_mode(mode);
}

static const struct place *look_up(struct profile *profile, const struct item *item, enum cpu_mode mode,
                                   uint64_t address)
{
    const struct mapping *mapping =
        recording_find(item->recording, item->rec->pid, mode, address, item->rec->time);
    struct image *image = mapping ? mapping->image : NULL;
    return profile_image_place(profile, image, image ? address - mapping->bias : address,
                               is_kernel_address(item->recording, mode, address));
}

static inline const struct place *cached_place(struct profile *profile, const struct item *item,
                                               enum cpu_mode mode, uint64_t address)
{
    if (UNLIKELY(mode == MODE_UNKNOWN))
        mode = recording_is_kernel(item->recording, address) ? MODE_KERNEL : MODE_USER;
    if (UNLIKELY(mode != MODE_USER && mode != MODE_KERNEL))
        return look_up(profile, item, mode, address);

    struct places *places = &profile->state->places;
    struct view *view = mode == MODE_USER ? &places->user : &places->kernel;
    if (!view->space) {
        uint64_t until;
        view->space =
            recording_space(item->recording, mode == MODE_USER ? item->rec->pid : ID_NONE, item->rec->time);
        view->version = space_version(view->space, item->rec->time, &until);
    }
    struct cached_place *cached =
        &places->by_address[hash_pair(address, (uintptr_t)view->space) >> (64 - ADDRESS_CACHE_BITS)];
    if (UNLIKELY(cached->address != address || cached->view.space != view->space ||
                 cached->view.version != view->version))
        *cached = (struct cached_place){address, *view, look_up(profile, item, mode, address)};
    return cached->place;
}

const struct place *profile_place(struct profile *profile, const struct item *item, enum cpu_mode mode,
                                  uint64_t address)
{
    return cached_place(profile, item, mode, address);
}

const struct place *profile_block_place(struct profile *profile, const struct dictionary *dictionary,
                                        uint32_t block)
{
    struct places *places = &profile->state->places;
    VEC_EXTEND(places->by_slot, dictionary->slot + 1);
    struct block_places *blocks = &places->by_slot.at[dictionary->slot];
    VEC_EXTEND(*blocks, dictionary->blocks.count);
    if (!blocks->at[block]) {
        const struct block_entry *entry = &dictionary->blocks.at[block];
        const struct flow_region *region = &dictionary->regions.at[entry->region];
        blocks->at[block] = profile_image_place(
            profile, region->image, region->image ? block_offset(dictionary, entry) : entry->address,
            is_kernel_address(dictionary->recording, region->mode, entry->address));
    }
    return blocks->at[block];
}

void places_retire(struct places *places, const struct dictionary *dictionary)
{
    if (dictionary->slot < places->by_slot.count)
        places->by_slot.at[dictionary->slot].count = 0;
}

struct profile_stack profile_stack(struct profile *profile, const struct item *item)
{
    struct places *places = &profile->state->places;
    symbols_stack(profile->symbols, item->recording, REC_AS(sample, item->rec), &places->stack);
    const struct stack_frame *frames = places->stack.frames.at;
    size_t count = places->stack.frames.count;
    profile->cut_stacks += places->stack.is_cut;
    VEC_RESERVE(places->stack_places, count);
    for (size_t i = 0; i < count; i++)
        places->stack_places.at[i] =
            cached_place(profile, item, frames[i].mode, frames[i].address - frames[i].is_return);
    return (struct profile_stack){frames, places->stack_places.at, count, places->stack.is_cut};
}
