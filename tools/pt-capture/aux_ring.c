#include "aux_ring.h"

#include "base/cursor.h"
#include "base/hash.h"
#include "trace.h"

#include <sys/ioctl.h>

#define QUIET_TIME (2 * PUBLISHING_DELAY)
enum {
    RECORD_AUX_OUTPUT_HW_ID = 21,
    AUX_FLAG_CORESIGHT_RAW = 0x100,
    HW_ID_TRACE_ID_MASK = 0x7f,
    HW_ID_VERSION_SHIFT = 60,
    CORESIGHT_FRAME_SIZE = 16,
    PIECE_SIZE = 3 * 1024 * 1024, /* whole records and whole frames */
    /* The kernel disables a truncated event some time after announcing it, so one restart may come early. */
    RESTARTS = 3,
};

static const struct event_spec *event_of(const struct aux_ring *aux)
{
    return &aux->counters->events->at[aux->channel->counters.at->event];
}

static uint64_t counter_at(const struct rec_tsc *tsc, uint64_t time)
{
    return tsc->mult ? (uint64_t)(((__uint128_t)(time - tsc->zero) << (tsc->shift & 63)) / tsc->mult) : 0;
}

static struct rec_aux piece_at(const struct aux_ring *aux, uint64_t time)
{
    const struct channel *channel = aux->channel;
    struct rec_aux piece = {.head = rec_head(REC_AUX, 0, time),
                            .queue = aux->queue,
                            .event = channel->counters.at->event,
                            .format = (uint8_t)event_of(aux)->format,
                            .flags = aux->format_flags,
                            .counter = counter_at(aux->tsc, time)};
    piece.head.cpu = channel->cpu;
    if (channel->cpu == ID_NONE) {
        piece.head.pid = channel->thread.pid;
        piece.head.tid = channel->thread.tid;
    }
    return piece;
}

/* Writes `size` bytes from `position` of the area, and leaves `piece` ready to continue them. */
static void write_piece(struct aux_ring *aux, struct rec_aux *piece, uint64_t position, uint64_t size)
{
    const uint8_t lost_after = piece->flags & AUX_LOST_AFTER;
    do {
        size_t count = MIN(size, PIECE_SIZE);
        size -= count;
        piece->flags = (uint8_t)((piece->flags & ~AUX_LOST_AFTER) | (size ? 0 : lost_after));
        piece->data = (struct span){sizeof *piece, (uint32_t)count};
        piece->head.size = (uint32_t)(sizeof *piece + align8(count));
        uint8_t *record = bytes_add(spill_buffer(aux->spill), piece->head.size);
        memset(record + piece->head.size - 8, 0, 8);
        memcpy(record, piece, sizeof *piece);
        ring_copy(record + sizeof *piece, aux->channel->aux, aux->channel->aux_size, position, count);
        position += count;
        piece->offset += count;
        piece->flags |= AUX_CONTINUED;
    } while (size);
}

static void release_until(struct aux_ring *aux, uint64_t end)
{
    aux->tail = end;
    __atomic_store_n(&aux->channel->ring.page->aux_tail, end, __ATOMIC_RELEASE);
}

static void write_until(struct aux_ring *aux, struct rec_aux piece, uint64_t end)
{
    piece.offset = aux->tail;
    write_piece(aux, &piece, aux->tail, MIN(end - aux->tail, aux->channel->aux_size));
    release_until(aux, end);
}

static bool is_zero(const struct channel *channel, uint64_t position, uint64_t end)
{
    while (position < end && !channel->aux[position & (channel->aux_size - 1)])
        position++;
    return position == end;
}

/* Bytes that nothing announced are the padding of perf_aux_output_skip(), or else their record was lost. */
static void take_unannounced(struct aux_ring *aux, uint64_t end, uint64_t time)
{
    if (end <= aux->tail)
        return;
    if (event_of(aux)->format != AUX_INTEL_PT && is_zero(aux->channel, aux->tail, end)) {
        release_until(aux, end);
        return;
    }
    /* The record may have told of a truncation. The reader is woken at a quarter, long before that. */
    struct rec_aux piece = piece_at(aux, time);
    if (end - aux->tail > aux->channel->aux_size / 4 * 3)
        piece.flags |= AUX_LOST_AFTER;
    aux->restarts = RESTARTS;
    write_until(aux, piece, end);
}

void aux_refresh(struct aux_ring *aux)
{
    aux->head = __atomic_load_n(&aux->channel->ring.page->aux_head, __ATOMIC_ACQUIRE);
    aux->announced_by = __atomic_load_n(&aux->channel->ring.page->data_head, __ATOMIC_ACQUIRE);
}

static void take_announcement(struct aux_ring *aux, struct cursor *body, uint64_t time)
{
    uint64_t offset = cursor_u64(body), size = cursor_u64(body), flags = cursor_u64(body);
    int32_t pid = (int32_t)cursor_u32(body), tid = (int32_t)cursor_u32(body);
    if (event_of(aux)->format == AUX_CORESIGHT && size)
        aux->format_flags = flags & AUX_FLAG_CORESIGHT_RAW ? AUX_UNFORMATTED : 0;
    if (aux->counters->plan->options->snapshot)
        return;
    take_unannounced(aux, offset, time);
    struct rec_aux piece = piece_at(aux, time);
    if (aux->channel->cpu != ID_NONE) {
        piece.head.pid = pid;
        piece.head.tid = tid;
    }
    if (flags & (PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_PARTIAL))
        piece.flags |= AUX_LOST_AFTER;
    if (flags & PERF_AUX_FLAG_TRUNCATED)
        aux->restarts = RESTARTS;
    if (offset + size > aux->tail || (piece.flags & AUX_LOST_AFTER))
        write_until(aux, piece, MAX(offset + size, aux->tail));
    aux->published_until = MAX(aux->published_until, time);
}

/* The kernel names the trace ID of a CPU's unit. A thread's own buffer hears of each CPU that it visits. */
static void take_trace_id(struct aux_ring *aux, struct cursor *body)
{
    uint64_t id = cursor_u64(body);
    cursor_take(body, 2 * sizeof(uint64_t)); /* the thread and the time */
    int32_t cpu = (int32_t)cursor_u32(body);
    uint8_t trace_id = id & HW_ID_TRACE_ID_MASK;
    if (event_of(aux)->format != AUX_CORESIGHT || id >> HW_ID_VERSION_SHIFT ||
        (cpu == aux->channel->cpu && trace_id == aux->trace_id))
        return;
    aux->trace_id = trace_id;
    etm_describe(event_of(aux), cpu, trace_id, spill_buffer(aux->spill));
}

void aux_take_record(struct aux_ring *aux, const uint8_t *record, uint64_t time)
{
    const struct perf_event_header *header = (const struct perf_event_header *)record;
    struct cursor body = cursor_over(header + 1, header->size - sizeof *header);
    if (header->type == PERF_RECORD_AUX)
        take_announcement(aux, &body, time);
    else if (header->type == RECORD_AUX_OUTPUT_HW_ID)
        take_trace_id(aux, &body);
}

void aux_take_rest(struct aux_ring *aux, uint64_t time)
{
    if (!aux->counters->plan->options->snapshot && aux->channel->ring.tail >= aux->announced_by)
        take_unannounced(aux, aux->head, time);
}

void aux_follow(struct aux_ring *aux, const struct rec *rec)
{
    bool leaves = (rec->type == REC_SWITCH && (REC_AS(switch, rec)->flags & SWITCH_OUT)) ||
                  (rec->type == REC_EXIT && rec->tid == aux->running);
    if (leaves) {
        aux->running = 0;
        aux->switched_out_at = rec->time;
    } else if (rec->type == REC_SWITCH || rec->type == REC_LOST) {
        aux->running = rec->tid > 0 && rec->type == REC_SWITCH ? rec->tid : ID_NONE;
    }
}

void aux_restart(struct aux_ring *aux, bool again)
{
    if (aux->restarts == RESTARTS || (again && aux->restarts)) {
        aux->restarts--;
        channel_control_trace(aux->counters, aux->channel, PERF_EVENT_IOC_ENABLE, 0);
    }
}

void aux_flush_if_quiet(struct aux_ring *aux, uint64_t now)
{
    /*
     * A task's trace is published when it leaves the CPU, but a whole CPU's only when enough has gathered.
     * Setting the period stops and starts the hardware within one interrupt, so unlike disabling and
     * enabling it misses none of the traced code.
     */
    const struct plan *plan = aux->counters->plan;
    if (options_cpu_wide(plan->options) && !plan->options->snapshot && plan->format != AUX_CORESIGHT &&
        aux->published_until + QUIET_TIME < now) {
        uint64_t period = event_of(aux)->attr.sample_period;
        channel_control_trace(aux->counters, aux->channel, PERF_EVENT_IOC_PERIOD, (uintptr_t)&period);
        aux->published_until = now;
    }
}

uint64_t aux_oldest_unpublished(struct aux_ring *aux, uint64_t now)
{
    /* An overwritten buffer may hold anything. A CoreSight sink gives nothing up while any CPU feeds it. */
    const struct plan *plan = aux->counters->plan;
    if (plan->options->snapshot || plan->format == AUX_CORESIGHT ||
        (plan->given_up.features & FEATURE_SWITCHES))
        return 0;
    if (!options_cpu_wide(plan->options) && !aux->running && aux->switched_out_at + PUBLISHING_DELAY < now)
        aux->published_until = now;
    return aux->published_until;
}

void aux_snapshot(struct aux_ring *aux, uint64_t size, uint64_t time)
{
    const struct channel *channel = aux->channel;
    enum aux_format format = event_of(aux)->format;
    uint64_t unit = format == AUX_INTEL_BTS   ? BTS_RECORD_SIZE
                    : format == AUX_CORESIGHT ? CORESIGHT_FRAME_SIZE
                                              : 1;
    uint64_t usable = channel->aux_size / unit * unit;
    aux_refresh(aux);
    /* Some drivers count all bytes in the head and others only give its place, so the zeros tell of a wrap.
     */
    uint64_t head = MIN(aux->head & (channel->aux_size - 1), usable);
    bool has_wrapped = aux->head >= channel->aux_size || !is_zero(channel, head, usable);
    size = MIN(size ? size / unit * unit : usable, has_wrapped ? usable : head);
    uint64_t newer = MIN(size, head), older = size - newer;

    uint64_t hash = hash_bytes(channel->aux, channel->aux_size, head);
    if (!size || hash == aux->snapshot_hash)
        return;
    aux->snapshot_hash = hash;
    struct rec_aux piece = piece_at(aux, time);
    piece.flags |= AUX_SNAPSHOT;
    piece.offset = aux->tail;
    /* Only BTS leaves bytes unused at the end of the area. */
    if (older && usable < channel->aux_size) {
        write_piece(aux, &piece, usable - older, older);
        older = 0;
    }
    write_piece(aux, &piece, head - newer - older, older + newer);
    aux->tail = piece.offset;
}
