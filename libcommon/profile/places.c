/* Names addresses. Each place and function is made once, so consumers keep arrays by their indexes. */
#include "state.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    RECENT_FUNCTIONS = 4096,
    RECENT_REACH_BITS = 7, /* code this near shares an entry */
};

void places_init(struct places *places, const struct profile_options *options)
{
    places->by_address = NEW_ARRAY(struct cached_place, (size_t)1 << ADDRESS_CACHE_BITS);
    places->recent = NEW_ARRAY(struct recent_function, RECENT_FUNCTIONS);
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
    free(places->recent);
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
        if (!place->symbol || place->symbol->is_nameless) {
            struct image_use *use = image_use(places, image);
            use->has_unnamed = true;
            use->has_unknown |= !place->symbol;
        }
    }
    place->function = place_function(profile->state, place, is_kernel);
    return place;
}

static bool is_kernel_mode(enum cpu_mode mode)
{
    return mode == MODE_KERNEL || mode == MODE_GUEST_KERNEL || mode == MODE_HYPERVISOR;
}

static void view_load(struct view *view, struct space *space, uint64_t time, uint64_t *until)
{
    uint64_t next_change;
    *view = (struct view){space, space_version(space, time, &next_change)};
    *until = MIN(*until, next_change);
}

void thread_state_load(struct thread_state *thread, struct recording *recording, const struct rec *rec)
{
    *thread = (struct thread_state){
        .recording = recording,
        .generation = recording->generation,
        .pid = rec->pid,
        .tid = rec->tid,
        .from = rec->time,
        .until = recording_comm_until(recording, rec->tid, rec->time),
        .comm = recording_comm(recording, rec->pid, rec->tid, rec->time),
    };
    view_load(&thread->user, recording_space(recording, rec->pid, rec->time), rec->time, &thread->until);
    view_load(&thread->kernel, recording_space(recording, ID_NONE, rec->time), rec->time, &thread->until);
}

const struct place *places_look_up(struct profile *profile, const struct item *item,
                                   const struct thread_state *thread, enum cpu_mode mode, uint64_t address)
{
    if (mode == MODE_UNKNOWN)
        return places_find(profile, item, thread,
                           recording_is_kernel(item->recording, address) ? MODE_KERNEL : MODE_USER, address);
    const struct mapping *mapping =
        recording_find(item->recording, item->rec->pid, mode, address, item->rec->time);
    struct image *image = mapping ? mapping->image : NULL;
    const struct place *place =
        profile_image_place(profile, image, image ? address - mapping->bias : address, is_kernel_mode(mode));
    /* Without a process, user addresses would share the kernel's entries. */
    if (mode == MODE_KERNEL || (mode == MODE_USER && thread->pid != ID_NONE)) {
        const struct view *view = mode == MODE_USER ? &thread->user : &thread->kernel;
        *places_slot(&profile->state->places, view, address) = (struct cached_place){address, *view, place};
    }
    return place;
}

const struct place *profile_place(struct profile *profile, const struct item *item, enum cpu_mode mode,
                                  uint64_t address)
{
    return places_find(profile, item, places_thread(&profile->state->places, item->recording, item->rec),
                       mode, address);
}

static bool block_is_kernel(const struct dictionary *dictionary, const struct block_entry *block)
{
    enum cpu_mode mode = dictionary->regions.at[block->region].mode;
    return mode == MODE_UNKNOWN ? recording_is_kernel(dictionary->recording, block->address)
                                : is_kernel_mode(mode);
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
        struct image *image = dictionary->regions.at[entry->region].image;
        blocks->at[block] =
            profile_image_place(profile, image, image ? block_offset(dictionary, entry) : entry->address,
                                block_is_kernel(dictionary, entry));
    }
    return blocks->at[block];
}

const struct place *places_block_function(struct profile *profile, const struct dictionary *dictionary,
                                          const struct block_entry *block)
{
    struct places *places = &profile->state->places;
    struct image *image = dictionary->regions.at[block->region].image;
    if (!image || places->without_names)
        return places->without_names
                   ? profile_image_place(profile, image, 0, block_is_kernel(dictionary, block))
                   : NULL;
    uint64_t offset = block_offset(dictionary, block);
    struct recent_function *recent =
        &places->recent[((offset >> RECENT_REACH_BITS) + image->key) % RECENT_FUNCTIONS];
    if (recent->image != image || offset - recent->start >= recent->size) {
        const struct symbol *symbol = symbols_find(profile->symbols, image, offset);
        const struct place *place =
            symbol ? profile_image_place(profile, image, symbol->offset, block_is_kernel(dictionary, block))
                   : NULL;
        if (!place || place->symbol != symbol)
            return NULL;
        *recent = (struct recent_function){image, symbol->offset, symbol->size, place};
    }
    return offset - recent->start + block_last(block) < recent->size ? recent->place : NULL;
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
    const struct thread_state *thread = places_thread(places, item->recording, item->rec);
    VEC_RESERVE(places->stack_places, count);
    for (size_t i = 0; i < count; i++)
        places->stack_places.at[i] =
            places_find(profile, item, thread, frames[i].mode, frames[i].address - frames[i].is_return);
    return (struct profile_stack){frames, places->stack_places.at, count, places->stack.is_cut};
}
