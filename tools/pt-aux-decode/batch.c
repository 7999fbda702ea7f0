/* Builds batches of flow in place, in the job's output: the fixed part, the items, and last the shifts. */
#include "walker.h"

enum {
    SPARE_ITEMS = PATH_MAX_STEPS + 32, /* always free beyond `item_limit` */
    ROOM_STEP = 16 * 1024,
    BATCH_MAX_SIZE = 8 * 1024 * 1024,
};

static void put_mark(struct walker *walker, enum mark_kind kind, uint32_t value_count, uint64_t a, uint64_t b)
{
    const uint64_t values[] = {a, b};
    *walker->item++ = FLOW_MARK | (uint32_t)kind << 8 | value_count * 2;
    memcpy(walker->item, values, sizeof values);
    walker->item += value_count * 2;
}

static void settle_count(struct walker *walker)
{
    walker->job->output.count = (size_t)((uint8_t *)walker->item - walker->job->output.at);
}

struct rec walker_head(const struct walker *walker, enum rec_type type)
{
    struct rec head = rec_head(type, walker->piece->head.source, walker->time);
    head.flags |= walker->time_is_estimated ? REC_TIME_ESTIMATED : 0;
    head.pid = walker->thread.pid;
    head.tid = walker->thread.tid;
    head.cpu = walker->cpu;
    return head;
}

void walker_close_batch(struct walker *walker)
{
    if (!walker->item)
        return;
    if (walker->node)
        put_mark(walker, MARK_NEXT, 1, walker_node_address(walker, walker->node), 0);
    settle_count(walker);
    walker->item = walker->item_limit = NULL;

    struct bytes *output = &walker->job->output;
    const struct view *view = &walker->views.all.at[walker->views.current];
    struct span items = {sizeof(struct rec_flow),
                         (uint32_t)(output->count - walker->batch_start - sizeof(struct rec_flow))};
    struct span shifts = {(uint32_t)align8(items.offset + items.size),
                          (uint32_t)(view->shifts.count * sizeof *view->shifts.at)};
    bytes_append(output, &(uint32_t){0}, items.size % 8);
    bytes_append(output, view->shifts.at, shifts.size);

    struct rec_flow *flow = (struct rec_flow *)(output->at + walker->batch_start);
    flow->head.size = shifts.offset + shifts.size;
    flow->end_time = walker->batch_time;
    flow->items = items;
    flow->shifts = shifts;
}

void walker_make_room(struct walker *walker)
{
    struct bytes *output = &walker->job->output;
    if (walker->item)
        settle_count(walker);
    if (walker->item && walker->node && output->count - walker->batch_start > BATCH_MAX_SIZE)
        walker_close_batch(walker);
    if (!walker->item) {
        struct rec_flow flow = {.head = walker_head(walker, REC_FLOW),
                                .dictionary = walker->blocks.dictionary,
                                .event = walker->piece->event,
                                .flags = walker->flow_flags};
        walker->batch_start = output->count;
        walker->batch_time = walker->time;
        REC_APPEND_FIXED(output, flow);
    }
    VEC_RESERVE(*output, (ROOM_STEP + SPARE_ITEMS) * sizeof *walker->item);
    walker->item = (uint32_t *)(output->at + output->count);
    walker->item_limit = walker->item + ROOM_STEP;
}

void walker_mark(struct walker *walker, enum mark_kind kind, uint32_t value_count, uint64_t a, uint64_t b)
{
    if (walker->item >= walker->item_limit)
        walker_make_room(walker);
    if (kind != MARK_TIME && walker->batch_time != walker->time)
        put_mark(walker, MARK_TIME, 1, walker->time, 0);
    walker->batch_time = walker->time;
    put_mark(walker, kind, value_count, a, b);
}
