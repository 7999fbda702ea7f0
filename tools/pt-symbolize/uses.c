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

void uses_add_blocks(struct uses *uses, const struct dictionary *dictionary, size_t first)
{
    for (size_t index = first; index < dictionary->blocks.count; index++) {
        const struct block_entry *block = &dictionary->blocks.at[index];
        struct image *image = dictionary->regions.at[block->region].image;
        if (!image)
            continue;
        uint64_t offset = block_offset(dictionary, block),
                 covered = carrier_add(uses->carrier, image, offset);
        for (uint32_t i = 1; i < block->count; i++) {
            offset += block_length(block, i - 1);
            if (offset >= covered)
                covered = carrier_add(uses->carrier, image, offset);
        }
    }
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
