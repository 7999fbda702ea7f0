/* Cuts a batch of flow to a period. A path belongs to the time of the last time mark before it. */
#include "state.h"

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

bool batch_cut(struct batch *batch, uint64_t from, uint64_t to, struct bytes *scratch)
{
    while (batch->time < from && batch->at < batch->end) {
        if (*batch->at < FLOW_TICK)
            batch->at++;
        else
            batch_mark(batch);
    }
    if (batch->at == batch->end || batch->time > to)
        return false;
    if (batch->rec->end_time <= to)
        return true;

    struct batch rest = *batch;
    while (rest.at < rest.end) {
        if (*rest.at < FLOW_TICK) {
            rest.at++;
            continue;
        }
        const uint32_t *mark = rest.at;
        batch_mark(&rest);
        if (rest.time > to) {
            batch->end = mark;
            break;
        }
    }

    uint64_t address;
    if (batch->at < batch->end && next_address(rest, &address)) {
        uint32_t next[] = {FLOW_MARK | MARK_NEXT << 8 | 2, (uint32_t)address, (uint32_t)(address >> 32)};
        scratch->count = 0;
        bytes_append(scratch, batch->at, (size_t)(batch->end - batch->at) * sizeof *batch->at);
        bytes_append(scratch, next, sizeof next);
        batch->at = (const uint32_t *)scratch->at;
        batch->end = (const uint32_t *)(scratch->at + scratch->count);
    }
    return batch->at < batch->end;
}
