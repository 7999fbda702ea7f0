/* Drives the walker with ETMv4 and ETE packets. Each takes effect as soon as it is certain. */
#include "etm.h"
#include "etm4_speculation.h"

enum {
    ATOMS_GATHERED = 63 - ETM4_MOST_ATOMS /* so that one more packet fits below the leading 1 */
};

struct decoder {
    struct etm_flow *flow;
    struct walker *walker;
    struct etm4_parser parser;
    struct etm4_speculation speculation;
    const uint8_t *at;
    bool has_return_stack;
    bool is_aligned, has_info, has_context; /* until all three, nothing can be followed */
    bool is_fresh;                          /* no address has come since the last trace info */
    bool lacks_context;                     /* nor has a context */
    bool carries_on;                        /* nor anything else that broke the previous job's flow */
    struct etm4_packet exception;           /* waits for its address, unless its type is ETM4_BAD */
};

/* An indirect branch with no address after it went to the top of the return stack. */
static bool resume(struct decoder *decoder)
{
    struct etm_flow *flow = decoder->flow;
    if (flow->state == ETM_NEEDS_TARGET && decoder->has_return_stack) {
        etm_flow_note(flow, walker_return(decoder->walker) ? WALK_DONE : walker_lost_return(decoder->walker));
        walker_set_time(decoder->walker, flow->time);
    }
    return flow->state == ETM_RUNNING || (decoder->has_context && etm_flow_run(flow));
}

/* Uses any number of atoms, and leaves those after a branch that needs a target. */
static inline __attribute__((always_inline)) enum walk follow(struct walker *walker, uint64_t *atoms)
{
    enum walk walk;
    do {
        uint32_t count = 63 - (uint32_t)__builtin_clzll(*atoms);
        uint32_t later = count - MIN(count, DECISIONS_AT_ONCE), first = (uint32_t)(*atoms >> later);
        walk = walker_follow(walker, &first);
        *atoms = (uint64_t)first << later | (*atoms & ((UINT64_C(1) << later) - 1));
    } while (walk == WALK_DONE && *atoms != NO_DECISIONS);
    return walk;
}

static void on_atoms(struct decoder *decoder, uint64_t atoms)
{
    while (atoms != NO_DECISIONS && resume(decoder))
        etm_flow_note(decoder->flow, follow(decoder->walker, &atoms));
}

static void on_context(struct decoder *decoder, const struct etm4_packet *packet)
{
    decoder->has_context = true;
    decoder->lacks_context = false;
    if (packet->has_context_id)
        etm_flow_context(decoder->flow, packet->context_id, false);
    if (packet->has_vmid)
        etm_flow_context(decoder->flow, packet->vmid, true);
}

static void go(struct decoder *decoder, const struct etm4_packet *packet)
{
    if (decoder->is_fresh)
        decoder->walker->depth = 0;
    decoder->is_fresh = false;
    etm_flow_go(decoder->flow, packet->address, packet->isa);
}

static void on_address(struct decoder *decoder, const struct etm4_packet *packet)
{
    bool is_exception = decoder->exception.type == ETM4_EXCEPTION;
    if (!is_exception || decoder->exception.is_at_target)
        go(decoder, packet);
    if (packet->has_context)
        on_context(decoder, packet);
    if (is_exception && resume(decoder))
        etm_flow_exception(decoder->flow, packet->address, decoder->exception.value == ETM4_EXCEPTION_CALL);
    decoder->exception.type = ETM4_BAD;
}

/* A context packet can follow the address that it belongs to, and so change its instruction set. */
static void on_lone_context(struct decoder *decoder, const struct etm4_packet *packet)
{
    struct etm_flow *flow = decoder->flow;
    struct walker *walker = decoder->walker;
    if (flow->state == ETM_PLACED ||
        (flow->state == ETM_RUNNING && (walker_isa(walker) == ISA_A64) != (packet->isa == ISA_A64))) {
        flow->state = flow->state == ETM_RUNNING ? ETM_NEEDS_TARGET : flow->state;
        go(decoder, packet);
    }
    on_context(decoder, packet);
}

static void on_source(struct decoder *decoder, const struct etm4_packet *packet)
{
    struct etm_flow *flow = decoder->flow;
    struct walker *walker = decoder->walker;
    if (resume(decoder)) {
        enum reach reach = walker_fall_to(walker, packet->address);
        flow->state = reach == REACH_DONE ? ETM_RUNNING : ETM_NOWHERE;
        if (reach == REACH_IMPOSSIBLE)
            etm_flow_mismatch(flow, "the trace reaches a branch that the code does not");
    }
    if (flow->state == ETM_NOWHERE)
        go(decoder, packet);
    on_atoms(decoder, NO_DECISIONS << 1 | 1);
}

static void lose_sync(struct decoder *decoder)
{
    decoder->is_aligned = decoder->has_info = decoder->has_context = decoder->carries_on = false;
    decoder->exception.type = ETM4_BAD;
}

static void on_trace_info(struct decoder *decoder)
{
    /* The address that follows is where the trace is now, and so the target of a last return too. */
    decoder->walker->depth = 0;
    decoder->walker->returns_lost = false;
    decoder->has_info = decoder->is_fresh = decoder->lacks_context = true;
}

static void on_packet(struct decoder *decoder, const struct etm4_packet *packet)
{
    struct etm_flow *flow = decoder->flow;
    switch (packet->type) {
    case ETM4_ATOMS:
        on_atoms(decoder, packet->value);
        break;
    case ETM4_ADDRESS:
        on_address(decoder, packet);
        break;
    case ETM4_CONTEXT:
        on_lone_context(decoder, packet);
        break;
    case ETM4_EXCEPTION:
        decoder->exception = *packet;
        break;
    case ETM4_SOURCE:
        on_source(decoder, packet);
        break;
    case ETM4_TIMESTAMP:
        etm_flow_timestamp(flow, packet->value);
        break;
    case ETM4_TRACE_INFO:
        on_trace_info(decoder);
        break;
    case ETM4_TRACE_ON:
    case ETM4_STOP:
    case ETM4_DISCARD:
        etm_flow_stop(flow);
        decoder->walker->depth = 0;
        decoder->carries_on = false;
        break;
    case ETM4_OVERFLOW:
        etm_flow_overflow(flow);
        lose_sync(decoder);
        break;
    case ETM4_Q:
        etm_flow_gap(flow, GAP_UNSUPPORTED, "a Q element leaves out which instructions ran");
        if (packet->has_address)
            go(decoder, packet);
        break;
    case ETM4_BAD:
    case ETM4_SPECULATION:
        etm_flow_gap(flow, GAP_BAD_PACKET,
                     packet->type == ETM4_BAD
                         ? "the trace has an unknown or impossible packet"
                         : "the trace speculates, but its unit's TRCIDR8 says that it cannot");
        lose_sync(decoder);
        break;
    default:
        break;
    }
}

/* Atoms and plain addresses make up nearly all of a trace. Stops at any other packet. */
static void run_fast(struct decoder *decoder, const uint8_t *limit)
{
    struct walker *walker = decoder->walker;
    const uint8_t *at = decoder->at;
    while (at < limit && *at >= ETM4_FIRST_ATOM_HEADER) {
        uint64_t atoms = NO_DECISIONS;
        do {
            uint32_t more = etm4_atoms[*at++ - ETM4_FIRST_ATOM_HEADER];
            atoms = ((atoms - 1) << (31 - __builtin_clz(more))) + more;
        } while (*at >= ETM4_FIRST_ATOM_HEADER && !(atoms >> ATOMS_GATHERED) && at < limit);

        enum walk walk = follow(walker, &atoms);
        if (walk == WALK_DONE)
            continue;
        int32_t size = -1;
        if (LIKELY(walk == WALK_NEEDS_TARGET && atoms == NO_DECISIONS &&
                   (*at & 0xf0) == ETM4_ADDRESS_HEADERS))
            size = etm4_read_address(&decoder->parser, *at & 15, load_u64(at + 1));
        if (LIKELY(size >= 0)) {
            at += 1 + size;
            walker_jump(walker, etm4_address(&decoder->parser), etm4_isa(&decoder->parser));
            continue;
        }
        decoder->flow->address = etm4_address(&decoder->parser);
        etm_flow_note(decoder->flow, walk);
        on_atoms(decoder, atoms);
        if (decoder->flow->state != ETM_RUNNING)
            break;
    }
    decoder->at = at;
}

/* Whether a decoder that started at the last trace info would know as much as this one. */
static bool is_informed(const struct decoder *decoder)
{
    return decoder->has_info && !decoder->is_fresh && !decoder->lacks_context;
}

/* Reads the next packet that ends by `end`. False if there is none. */
static bool next_packet(struct decoder *decoder, const uint8_t *end, struct etm4_packet *packet)
{
    if (!decoder->is_aligned) {
        const uint8_t *after = etm4_find_sync(decoder->at, end);
        if (after == end)
            return false;
        decoder->at = after;
        decoder->is_aligned = true;
    }
    struct etm4_parser parser = decoder->parser;
    *packet = etm4_parse(&parser, decoder->at, end);
    if (packet->type == ETM4_CUT)
        return false;
    decoder->parser = parser;
    decoder->at += packet->size;
    return true;
}

static void speculate(struct decoder *decoder, struct etm4_packet packet)
{
    etm4_speculate(&decoder->speculation, &packet, !decoder->has_info);
    decoder->has_info = true;
    while (etm4_take_certain(&decoder->speculation, &packet))
        if (decoder->has_info)
            on_packet(decoder, &packet);
}

/* Decodes the packets that end by `end`. */
static void run(struct decoder *decoder, const uint8_t *end)
{
    struct etm_flow *flow = decoder->flow;
    for (struct etm4_packet packet; decoder->at < end && next_packet(decoder, end, &packet);) {
        if (!decoder->has_info && packet.type != ETM4_TRACE_INFO)
            continue;
        if (decoder->speculation.limit) {
            speculate(decoder, packet);
            continue;
        }
        on_packet(decoder, &packet);
        if (decoder->carries_on && is_informed(decoder)) {
            decoder->carries_on = false;
            if (flow->state == ETM_PLACED)
                etm_flow_note(flow, walker_begin(flow->walker, flow->address, flow->isa, false)
                                        ? WALK_DONE
                                        : WALK_FAILED);
        }
        if (flow->state == ETM_RUNNING && !decoder->is_fresh && end - decoder->at > ETM4_LONGEST_ADDRESS)
            run_fast(decoder, end - ETM4_LONGEST_ADDRESS);
    }
}

/* Decodes the next job's first packets, up to where that job knows enough to take over. False if it does not.
 */
static bool hand_over(struct decoder *decoder, const uint8_t *end)
{
    decoder->has_info = false;
    for (struct etm4_packet packet; !is_informed(decoder);) {
        if (decoder->at >= end || !next_packet(decoder, end, &packet) || packet.type == ETM4_BAD ||
            packet.type == ETM4_TRACE_ON || packet.type >= ETM4_OVERFLOW)
            return false;
        on_packet(decoder, &packet);
    }
    return true;
}

/* Decodes a record where it lies in the job. True if its flow goes on in a later job. */
static bool run_in_place(struct decoder *decoder, const struct job_run *record)
{
    struct walker *walker = decoder->walker;
    const struct job *job = walker->job;
    const uint8_t *data = job->data.at;
    /* A CPU's record ends with its unit stopped. A thread's may be the start of a longer one. */
    bool is_open = walker->piece->head.cpu == ID_NONE;
    if (record->end <= job->decoded && (!is_open || record->end < MIN(job->decoded, job->size)))
        return true;
    bool forgotten = job->decoded <= record->start;
    for (size_t i = record->first; i <= record->last; i++) {
        size_t end = job_piece_end(job, i);
        walker_set_piece(walker, i, !decoder->flow->is_timed);
        if (!forgotten && job->decoded <= end) {
            run(decoder, data + job->decoded);
            walker_forget(walker);
            forgotten = true;
        }
        run(decoder, data + end);
    }
    if (record->end < job->size)
        return false;
    bool goes_on = job->is_lent ? is_open : hand_over(decoder, data + job->data.count);
    if (!forgotten)
        walker_forget(walker);
    return goes_on || !forgotten;
}

bool etm4_decode(struct etm_flow *flow, const struct etm_trace *trace)
{
    struct decoder decoder = {.flow = flow,
                              .walker = flow->walker,
                              .parser = etm4_parser_for(trace->unit),
                              .speculation.limit = trace->unit->idr8,
                              .at = trace->at,
                              .has_return_stack = trace->unit->config & TRCCONFIGR_RETURN_STACK,
                              .carries_on = trace->carries_on};
    if (trace->run)
        return run_in_place(&decoder, trace->run);
    run(&decoder, trace->end);
    VEC_FREE(decoder.speculation.held);
    return false;
}

uint64_t etm4_first_timestamp(const struct etm_trace *trace)
{
    struct etm4_parser parser = etm4_parser_for(trace->unit);
    for (const uint8_t *at = etm4_find_sync(trace->at, trace->end); at < trace->end;) {
        struct etm4_packet packet = etm4_parse(&parser, at, trace->end);
        at = packet.type == ETM4_BAD ? etm4_find_sync(at + packet.size, trace->end) : at + packet.size;
        if (packet.type == ETM4_TIMESTAMP && packet.value)
            return packet.value;
    }
    return 0;
}
