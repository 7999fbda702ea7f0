/* The giving half of ordering. */
#include "flow/order.h"

#include "intake.h"
#include "splitter.h"

struct order {
    struct intake intake;
    struct splitter splitter;
    uint64_t untimed_given;
    bool keeps_places, failed;
    struct err err;
};

struct order *order_create(struct input *const *inputs, size_t count, size_t memory)
{
    struct order *order = NEW(struct order);
    intake_init(&order->intake, inputs, count, memory);
    return order;
}

void order_destroy(struct order *order)
{
    if (!order)
        return;
    splitter_deinit(&order->splitter);
    intake_deinit(&order->intake);
    free(order);
}

void order_keep_places(struct order *order)
{
    order->keeps_places = true;
}

const struct err *order_error(const struct order *order)
{
    return order->failed ? &order->err : NULL;
}

bool order_missed_merge(const struct order *order)
{
    return order->intake.missed_merge;
}

/* Whether every record up to and at `time` has been read. */
static bool is_certain(const struct order *order, uint64_t time)
{
    return time < order->intake.bound || order->intake.ended;
}

static const struct rec *read_more(struct order *order)
{
    order->failed = !intake_read(&order->intake, &order->err);
    return NULL;
}

/* The last time at which flow that has begun still comes before `next`. */
static uint64_t last_time_before(const struct sort_key *next)
{
    if (!next)
        return UINT64_MAX;
    return next->rank == RANK_SIDEBAND && next->time ? next->time - 1 : next->time;
}

static const struct rec *give_piece(struct order *order, const struct remainder *first, uint64_t limit)
{
    limit = MIN(limit, splitter_second_time(&order->splitter));
    if (!is_certain(order, MIN(limit, first->end_time)))
        return read_more(order);
    order->intake.given = MAX(order->intake.given, first->time);
    return splitter_cut(&order->splitter, limit);
}

/* A batch goes whole unless something else falls within it, or still may. */
static const struct rec *give_flow(struct order *order, const struct rec_flow *flow, uint64_t time)
{
    const struct remainder *begun = splitter_first(&order->splitter);
    uint64_t limit =
        MIN(last_time_before(sorter_first(order->intake.timed)), begun ? begun->time : UINT64_MAX);
    bool goes_whole =
        flow->end_time <= time || (flow->end_time <= limit && is_certain(order, flow->end_time));
    return goes_whole || !splitter_add(&order->splitter, flow, time) ? &flow->head : NULL;
}

static const struct rec *give_record(struct order *order, struct sort_key key)
{
    const bool is_untimed =
        MAX((uint64_t)key.tag, order->keeps_places ? 0 : order->intake.urgent_count) > order->untimed_given;
    const struct rec *rec =
        sorter_take(is_untimed ? order->intake.untimed : order->intake.timed, &order->err);
    order->untimed_given += is_untimed;
    order->intake.given = MAX(order->intake.given, key.time);
    if (UNLIKELY(!rec)) {
        order->failed = true;
    } else if (LIKELY(rec->type == REC_SAMPLE)) {
        return rec;
    } else if (rec->type == REC_FLOW) {
        return give_flow(order, REC_AS(flow, rec), key.time);
    } else if (rec->type == REC_HEADER || rec->type == REC_END || rec->type == REC_REGION ||
               rec->type == REC_PATHS || rec->type == REC_RETIRE) {
        splitter_learn(&order->splitter, rec);
        if (rec->type == REC_END)
            intake_free_number(&order->intake, rec->source);
    }
    return rec;
}

const struct rec *order_next(struct order *order)
{
    const struct rec *rec = NULL;
    while (!rec && !order->failed) {
        const struct sort_key *next = sorter_first(order->intake.timed);
        const struct remainder *begun = splitter_first(&order->splitter);
        if (begun && begun->time <= last_time_before(next))
            rec = give_piece(order, begun, last_time_before(next));
        else if (next && is_certain(order, next->time))
            rec = give_record(order, *next);
        else if (!order->intake.ended)
            read_more(order);
        else
            break;
    }
    return rec;
}
