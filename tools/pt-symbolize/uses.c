#include "uses.h"

enum {
    SEEN_COUNT = 1 << 14
};

struct seen_address {
    uint64_t address;
    struct space_view view;
};

void uses_init(struct uses *uses, struct carrier *carrier)
{
    *uses = (struct uses){.carrier = carrier, .seen = NEW_ARRAY(struct seen_address, SEEN_COUNT)};
}

void uses_deinit(struct uses *uses)
{
    tracepoints_deinit(&uses->tracepoints);
    free(uses->seen);
    VEC_FREE(uses->early);
    table_deinit(&uses->last_early);
}

void uses_begin(struct uses *uses, struct recording *recording, const struct rec *rec)
{
    uses->recording = recording;
    uses->rec = rec;
    uses->user.space = uses->kernel.space = NULL;
}

void uses_add_address(struct uses *uses, enum cpu_mode mode, uint64_t address)
{
    if (mode == MODE_UNKNOWN)
        mode = recording_is_kernel(uses->recording, address) ? MODE_KERNEL : MODE_USER;
    if (mode != MODE_KERNEL && (mode != MODE_USER || uses->rec->pid == ID_NONE))
        return;
    struct space_view *view = mode == MODE_USER ? &uses->user : &uses->kernel;
    uint64_t time = uses->rec->time, until;
    if (!view->space) {
        view->space = recording_space(uses->recording, mode == MODE_USER ? uses->rec->pid : ID_NONE, time);
        view->version = space_version(view->space, time, &until);
    }
    struct seen_address *seen = &uses->seen[hash_pair(address, (uintptr_t)view->space) % SEEN_COUNT];
    if (seen->address == address && seen->view.space == view->space && seen->view.version == view->version)
        return;
    *seen = (struct seen_address){address, *view};
    const struct mapping *mapping = space_find(view->space, address, time);
    if (mapping)
        carrier_add(uses->carrier, mapping->image, address - mapping->bias);
}

/* A print format may name the code at any word of the sample, such as one element of an array. */
static void add_fields(struct uses *uses, const struct rec_sample *sample)
{
    struct recording *recording = uses->recording;
    const struct tracepoint *tracepoint =
        tracepoints_get(&uses->tracepoints, recording, recording_event(recording, sample->event));
    if (!tracepoint)
        return;
    VEC_EACH (field, tracepoint->fields) {
        if (field->kind == TRACEPOINT_STRING ||
            (!field->is_code && field->element_size != recording->header.word_size))
            continue;
        size_t size;
        tracepoint_bytes(field, sample, &size);
        uint64_t mask = UINT64_MAX >> (64 - 8 * field->element_size);
        for (size_t i = 0; i < size / field->element_size; i++) {
            uint64_t value = tracepoint_element(field, sample, i) & mask;
            if (field->is_code || recording_is_kernel(recording, value))
                uses_add_address(uses, MODE_KERNEL, value);
        }
    }
}

void uses_add_sample(struct uses *uses, const struct stack *stack)
{
    const struct rec_sample *sample = REC_AS(sample, uses->rec);
    VEC_EACH (frame, stack->frames)
        uses_add_address(uses, frame->mode, frame->address - frame->is_return);
    if (sample->addr)
        uses_add_address(uses, MODE_UNKNOWN, sample->addr);
    const struct branch_entry *branches = REC_ARRAY(struct branch_entry, sample, branches);
    for (size_t i = 0; i < REC_COUNT(struct branch_entry, sample, branches); i++) {
        uses_add_address(uses, MODE_UNKNOWN, branches[i].from);
        uses_add_address(uses, MODE_UNKNOWN, branches[i].to);
    }
    if (sample->raw.size)
        add_fields(uses, sample);
}

static void add_block(struct uses *uses, struct image *image, const struct block_entry *block,
                      uint64_t offset)
{
    uint64_t covered = carrier_add(uses->carrier, image, offset);
    for (uint32_t i = 1; i < block->count; i++) {
        offset += block_length(block, i - 1);
        if (offset >= covered)
            covered = carrier_add(uses->carrier, image, offset);
    }
}

/* Returns the last early block of the image, and makes it `last`. */
static size_t swap_last_early(struct uses *uses, const struct image *image, size_t last)
{
    union table_value *value = table_put(&uses->last_early, (uintptr_t)image, image->key);
    size_t old = value->number ? value->number - 1 : 0;
    value->number = last + 1;
    return old;
}

void uses_add_blocks(struct uses *uses, const struct dictionary *dictionary, size_t first)
{
    for (size_t index = first; index < dictionary->blocks.count; index++) {
        const struct block_entry *block = &dictionary->blocks.at[index];
        struct image *image = dictionary->regions.at[block->region].image;
        if (!image)
            continue;
        uint64_t offset = block_offset(dictionary, block);
        if (*image->name) {
            add_block(uses, image, block, offset);
        } else {
            size_t previous = swap_last_early(uses, image, uses->early.count + 1);
            VEC_PUSH(uses->early, (struct early_block){*block, offset, previous});
        }
    }
}

void uses_add_map(struct uses *uses, const struct rec_map *map)
{
    if (!uses->early.count || (map->flags & MAP_IS_REMOVAL))
        return;
    struct image *image = recording_image(uses->recording, map->image);
    for (size_t at = swap_last_early(uses, image, 0); at; at = uses->early.at[at - 1].previous)
        add_block(uses, image, &uses->early.at[at - 1].block, uses->early.at[at - 1].offset);
}

void uses_add_marks(struct uses *uses, struct batch *batch)
{
    while (batch->at < batch->end) {
        if (LIKELY(*batch->at < FLOW_MARK)) {
            batch->at++;
            continue;
        }
        struct mark mark = batch_mark(batch);
        if (mark.kind >= MARK_BEGIN && mark.kind <= MARK_PTWRITE && mark.a)
            uses_add_address(uses, MODE_UNKNOWN, mark.a);
        if ((mark.kind == MARK_ASYNC || mark.kind == MARK_TX_ABORT) && mark.b)
            uses_add_address(uses, MODE_UNKNOWN, mark.b);
    }
}
