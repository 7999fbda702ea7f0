/* Cuts a batch of flow to a period. A path belongs to the time of the last time mark before it. */
#include "state.h"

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

    uint32_t next[MARK_NEXT_WORDS];
    if (batch->at < batch->end && batch_closing_mark(&rest, next)) {
        scratch->count = 0;
        bytes_append(scratch, batch->at, (size_t)(batch->end - batch->at) * sizeof *batch->at);
        bytes_append(scratch, next, sizeof next);
        batch->at = (const uint32_t *)scratch->at;
        batch->end = (const uint32_t *)(scratch->at + scratch->count);
    }
    return batch->at < batch->end;
}
