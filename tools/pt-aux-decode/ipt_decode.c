/* Drives the walker with Intel PT packets. */
#include "ipt_clock.h"
#include "ipt_dump.h"
#include "ipt_packet.h"
#include "ipt_setup.h"
#include "walker.h"

#include <inttypes.h>

enum {
    LONGEST_FAST_PACKET = 16,
    VM_ENTRY_SIZE = 3
};

enum tracing {
    TRACING_OFF,
    TRACING_LOST, /* on, at an unknown address: the next IP packet resumes */
    TRACING_ON,
    TRACING_NEEDS_TARGET, /* an indirect branch has run, and its TIP was deferred */
    TRACING_INTERRUPTED,  /* a FUP has come, and its TIP has not */
};

/* What the next FUP belongs to. */
enum fup_owner {
    FUP_INTERRUPT,
    FUP_STATUS,
    FUP_TRANSACTION,
    FUP_ABORT,
    FUP_PTWRITE,
    FUP_OVERFLOW
};

struct decoder {
    struct walker *walker;
    const struct job *job;
    const struct setup *setup;
    const uint8_t *at, *end;
    struct ipt_parser parser;
    struct ipt_clock clock;
    struct ipt_errata errata;
    enum tracing tracing;
    enum isa isa;
    uint64_t waiting; /* decisions that come after a deferred TIP */
    enum fup_owner fup_owner;
    uint64_t fup_payload;
    uint64_t time_limit; /* the next job's start */
    uint64_t ratio;      /* of the last CBR packet */
    bool is_timed, is_abort, in_guest, has_new_ratio;
    bool carries_on; /* the previous job left off just here */
};

static inline void update_time(struct decoder *decoder)
{
    if (!decoder->is_timed || !decoder->clock.anchor)
        return;
    uint64_t time = tsc_to_time(&decoder->setup->tsc, ipt_clock_now(&decoder->clock));
    walker_set_time(decoder->walker, MIN(time, decoder->time_limit));
}

static void get_lost(struct decoder *decoder)
{
    decoder->tracing = TRACING_LOST;
    decoder->waiting = NO_DECISIONS;
}

static void mismatch(struct decoder *decoder, const char *what)
{
    walker_mismatch(decoder->walker, what);
    get_lost(decoder);
}

static void begin(struct decoder *decoder, uint64_t address, bool marked)
{
    get_lost(decoder);
    if (decoder->in_guest)
        walker_gap(decoder->walker, GAP_NO_CODE, "no code: a virtual machine was running");
    else if (walker_begin(decoder->walker, address, decoder->isa, marked))
        decoder->tracing = TRACING_ON;
}

static inline void note_walk(struct decoder *decoder, enum walk walk)
{
    if (walk == WALK_NEEDS_TARGET)
        decoder->tracing = TRACING_NEEDS_TARGET;
    else if (walk == WALK_FAILED)
        get_lost(decoder);
}

static enum walk follow(struct walker *walker, uint32_t *decisions)
{
    return walker_follow(walker, decisions);
}

/* Uses any number of decisions, up to a branch that needs a target. */
static void use_decisions(struct decoder *decoder, uint64_t decisions)
{
    while (decoder->tracing == TRACING_ON && decisions != NO_DECISIONS) {
        uint32_t count = 63 - (uint32_t)__builtin_clzll(decisions);
        uint32_t later = count - MIN(count, DECISIONS_AT_ONCE), first = (uint32_t)(decisions >> later);
        note_walk(decoder, follow(decoder->walker, &first));
        decisions = (uint64_t)first << later | (decisions & ((UINT64_C(1) << later) - 1));
    }
    decoder->waiting = decoder->tracing == TRACING_NEEDS_TARGET ? decisions : NO_DECISIONS;
}

static void on_tnt(struct decoder *decoder, uint64_t decisions)
{
    if (decoder->tracing == TRACING_INTERRUPTED)
        decoder->tracing = TRACING_ON; /* the FUP only told the address */
    if (decoder->tracing == TRACING_ON)
        use_decisions(decoder, decisions);
    else if (decoder->tracing == TRACING_NEEDS_TARGET)
        mismatch(decoder, "the trace has no target for an indirect branch");
}

/* The trace says that execution is at `address`. */
static void arrive(struct decoder *decoder, uint64_t address)
{
    if (decoder->tracing == TRACING_NEEDS_TARGET)
        mismatch(decoder, "the trace has no target for an indirect branch");
    if (decoder->tracing >= TRACING_ON) {
        enum reach reach = walker_run_to(decoder->walker, address);
        decoder->tracing = reach == REACH_FAILED ? TRACING_LOST : TRACING_ON;
        if (reach == REACH_IMPOSSIBLE && decoder->fup_owner == FUP_ABORT && decoder->errata.bdm64)
            walker_jump(decoder->walker, address, decoder->isa);
        else if (reach == REACH_IMPOSSIBLE)
            mismatch(decoder, "the trace reaches an address that the code does not");
    }
    if (decoder->tracing == TRACING_LOST)
        begin(decoder, address, true);
}

/* The FUP of a PSB+ or after an OVF. Errata BDM70 and APL12 put one there while tracing is off. */
static void on_status(struct decoder *decoder, uint64_t address)
{
    if (decoder->tracing >= TRACING_ON)
        arrive(decoder, address);
    else if (ipt_next_flow_type(decoder->parser, decoder->at, decoder->end) == IPT_TIP_PGE)
        decoder->tracing = TRACING_OFF;
    else
        begin(decoder, address, !decoder->carries_on);
}

static void on_fup(struct decoder *decoder, uint64_t address)
{
    struct walker *walker = decoder->walker;
    enum fup_owner owner = decoder->fup_owner;
    if (owner == FUP_OVERFLOW)
        on_status(decoder, address);
    else if (decoder->tracing != TRACING_OFF)
        arrive(decoder, address);
    decoder->fup_owner = FUP_INTERRUPT;
    if (owner == FUP_PTWRITE)
        walker_mark(walker, MARK_PTWRITE, 2, address, decoder->fup_payload);
    if (decoder->tracing != TRACING_ON)
        return;
    if (owner == FUP_TRANSACTION)
        walker_mark(walker, MARK_TRANSACTION, 2, address, decoder->fup_payload);
    if (owner == FUP_INTERRUPT || owner == FUP_ABORT)
        decoder->tracing = TRACING_INTERRUPTED;
    decoder->is_abort = owner == FUP_ABORT;
}

/* Ends an interrupt at `target`, or with the end of tracing if that is 0. */
static void interrupt(struct decoder *decoder, uint64_t target)
{
    struct walker *walker = decoder->walker;
    uint64_t address = walker_node_address(walker, walker->node);
    walker_mark(walker, decoder->is_abort ? MARK_TX_ABORT : MARK_ASYNC, 2, address, target);
    walker->node = NO_NODE;
}

static void on_tip(struct decoder *decoder, uint64_t target)
{
    if (decoder->tracing == TRACING_ON) {
        uint32_t decisions = NO_DECISIONS | THEN_TO_TARGET;
        note_walk(decoder, follow(decoder->walker, &decisions));
    }
    if (decoder->tracing == TRACING_INTERRUPTED)
        interrupt(decoder, target);
    if (decoder->tracing < TRACING_ON || decoder->in_guest) {
        begin(decoder, target, true);
        return;
    }
    walker_jump(decoder->walker, target, decoder->isa);
    decoder->tracing = TRACING_ON;
    use_decisions(decoder, decoder->waiting);
}

static bool filter_excludes_next(const struct decoder *decoder)
{
    const struct blocks *blocks = &decoder->walker->blocks;
    walker_peek(decoder->walker);
    const struct block_entry *block = &blocks->nodes.at[decoder->walker->node].block;
    const struct region *region = &blocks->regions.at[block->region];
    return ipt_filter_excludes(decoder->setup->filter, region->image, block->address - region->bias);
}

/* Runs to the branch that ended tracing: one to `target` if that is known, or any that needs a packet. */
static void run_out(struct decoder *decoder, uint64_t target)
{
    struct walker *walker = decoder->walker;
    struct lap lap = {0};
    for (const struct block_entry *block; (block = walker_block(walker));) {
        uint64_t after = walker_node_address(walker, walker->node) + block->size;
        bool is_branch = block->kind != BLOCK_PLAIN, is_last = block->flags;
        if (lap_repeats(&lap, walker->node)) {
            walker_endless(walker);
            return;
        }
        walker_step(walker, !(block->flags & BLOCK_CONDITIONAL) || target != after);
        uint64_t next = walker->node ? walker_node_address(walker, walker->node) : target;
        if (is_last || (is_branch && (target ? next == target
                                             : decoder->errata.skl014 && filter_excludes_next(decoder)))) {
            walker_end(walker, target ? target : next);
            return;
        }
    }
}

static bool is_at_vm_entry(struct walker *walker)
{
    const struct block_entry *block = walker_peek(walker);
    return block && block->kind == BLOCK_INTERRUPT && block->count == 1 && block->size == VM_ENTRY_SIZE;
}

static void on_disable(struct decoder *decoder, uint64_t target)
{
    if (decoder->tracing == TRACING_INTERRUPTED && decoder->errata.skd022 && is_at_vm_entry(decoder->walker))
        decoder->tracing = TRACING_ON;
    if (decoder->tracing == TRACING_ON)
        run_out(decoder, target);
    else if (decoder->tracing == TRACING_INTERRUPTED)
        interrupt(decoder, 0);
    else if (decoder->tracing == TRACING_NEEDS_TARGET)
        walker_end(decoder->walker, target);
    decoder->tracing = TRACING_OFF;
    decoder->waiting = NO_DECISIONS;
}

static void on_enable(struct decoder *decoder, struct ipt_packet packet)
{
    if (decoder->tracing >= TRACING_ON)
        walker_gap(decoder->walker, GAP_LOST_DATA,
                   "trace was lost: tracing starts again without having ended");
    get_lost(decoder);
    if (packet.has_ip)
        begin(decoder, packet.value, true);
}

static void mark_power(struct decoder *decoder, enum power_event event, uint64_t payload)
{
    if (!decoder->walker->between_turns)
        walker_mark(decoder->walker, MARK_POWER, 2, event, payload);
}

static void on_mode_tsx(struct decoder *decoder, uint64_t mode)
{
    decoder->fup_owner = mode & IPT_TSX_ABORT ? FUP_ABORT : FUP_TRANSACTION;
    decoder->fup_payload = mode & IPT_TSX_INSIDE;
}

/* Packets that mean the same inside a PSB+ and outside. */
static void on_state(struct decoder *decoder, struct ipt_packet packet)
{
    const struct rec_pt_info *info = &decoder->setup->pt;
    switch (packet.type) {
    case IPT_TSC:
        /* A guest's TSC has an offset of its own. */
        if (!decoder->in_guest)
            ipt_clock_tsc(&decoder->clock, packet.value, decoder->walker->piece->counter);
        break;
    case IPT_TMA:
        if (!decoder->in_guest)
            ipt_clock_tma(&decoder->clock, packet.value);
        break;
    case IPT_MTC:
        ipt_clock_mtc(&decoder->clock, info, (uint8_t)packet.value);
        break;
    case IPT_CYC:
        ipt_clock_cyc(&decoder->clock, packet.value);
        break;
    case IPT_CBR:
        ipt_clock_cbr(&decoder->clock, info, (uint8_t)packet.value);
        if (decoder->ratio != (uint8_t)packet.value && (decoder->ratio || !decoder->carries_on))
            decoder->has_new_ratio = true;
        decoder->ratio = (uint8_t)packet.value;
        return;
    case IPT_MODE_EXEC:
        decoder->isa = packet.value & IPT_EXEC_64   ? ISA_X86_64
                       : packet.value & IPT_EXEC_32 ? ISA_X86_32
                                                    : ISA_X86_16;
        return;
    case IPT_PIP:
        decoder->in_guest = (packet.value & IPT_PIP_NON_ROOT) && !(info->flags & PT_ONE_ADDRESS_SPACE);
        return;
    default:
        return;
    }
}

static void on_overflow(struct decoder *decoder)
{
    walker_gap(decoder->walker, GAP_OVERFLOW, "overflow: the CPU made trace faster than it could write it");
    /* Unlike other gaps, this one clears the hardware's return stack too. */
    decoder->walker->returns_lost = decoder->walker->in_gap = false;
    get_lost(decoder);
    decoder->fup_owner = FUP_OVERFLOW;
}

/* Takes a whole PSB+ at once. */
static void on_psb(struct decoder *decoder, struct ipt_status status)
{
    uint64_t address = status.address;
    while (decoder->at < status.end) {
        struct ipt_packet packet = ipt_parse(&decoder->parser, decoder->at, decoder->end);
        decoder->at += packet.size;
        on_state(decoder, packet);
    }
    decoder->fup_owner = FUP_INTERRUPT;
    /* The code up to the PSB ran before its time. */
    if (address && decoder->tracing >= TRACING_ON)
        arrive(decoder, address);
    update_time(decoder);
    if (address && decoder->tracing < TRACING_ON && !(decoder->setup->pt.flags & PT_NO_BRANCHES))
        on_status(decoder, address);
    if (!address && decoder->tracing == TRACING_LOST)
        decoder->tracing = TRACING_OFF;
    /* No later return is compressed against an earlier call. */
    decoder->walker->depth = 0;
    decoder->walker->returns_lost = decoder->tracing == TRACING_LOST;
    decoder->carries_on = false;
}

static void skip_to_psb(struct decoder *decoder)
{
    const uint8_t *data = decoder->job->data.at;
    decoder->at = data + ipt_find_psb(data, decoder->job->data.count, (size_t)(decoder->at - data));
}

static void on_bad_packet(struct decoder *decoder)
{
    walker_gap(decoder->walker, GAP_BAD_PACKET, "the trace has an unknown packet at offset %#" PRIx64,
               decoder->job->position + (uint64_t)(decoder->at - decoder->job->data.at));
    get_lost(decoder);
    decoder->at++;
    skip_to_psb(decoder);
}

static void on_event(struct decoder *decoder, struct ipt_packet packet)
{
    if (packet.has_ip)
        decoder->fup_owner = packet.type == IPT_PTW ? FUP_PTWRITE : FUP_STATUS;
    decoder->fup_payload = packet.value;
    if (packet.type == IPT_PTW && !packet.has_ip)
        walker_mark(decoder->walker, MARK_PTWRITE, 2, 0, packet.value);
    else if (packet.type == IPT_EXSTOP)
        mark_power(decoder, POWER_EXEC_STOP, 0);
    else if (packet.type >= IPT_MWAIT && packet.type <= IPT_PWRX)
        mark_power(decoder,
                   packet.type == IPT_MWAIT  ? POWER_MWAIT
                   : packet.type == IPT_PWRE ? POWER_ENTRY
                                             : POWER_EXIT,
                   packet.value);
}

static void on_packet(struct decoder *decoder, struct ipt_packet packet)
{
    switch (packet.type) {
    case IPT_BAD:
        on_bad_packet(decoder);
        return;
    case IPT_TNT:
        on_tnt(decoder, packet.value);
        break;
    case IPT_TIP:
        if (packet.has_ip)
            on_tip(decoder, packet.value);
        else if (decoder->tracing >= TRACING_ON)
            mismatch(decoder, "a branch's target is suppressed");
        break;
    case IPT_TIP_PGE:
        on_enable(decoder, packet);
        break;
    case IPT_TIP_PGD:
        on_disable(decoder, packet.value);
        break;
    case IPT_FUP:
        if (packet.has_ip)
            on_fup(decoder, packet.value);
        break;
    case IPT_OVF:
        on_overflow(decoder);
        return;
    case IPT_MODE_TSX:
        on_mode_tsx(decoder, packet.value);
        return;
    case IPT_MODE_EXEC:
        /* With event tracing, a change of the interrupt flag has a FUP of its own. */
        if (decoder->fup_owner == FUP_INTERRUPT)
            decoder->fup_owner = FUP_STATUS;
        on_state(decoder, packet);
        return;
    default:
        if (packet.type >= IPT_PTW)
            on_event(decoder, packet);
        on_state(decoder, packet);
        update_time(decoder);
        return;
    }
    decoder->fup_owner = FUP_INTERRUPT;
}

/* The packets that make up nearly all of a trace, while tracing is plainly on. Stops at any other. */
static void run_fast(struct decoder *decoder, const uint8_t *limit)
{
    struct walker *walker = decoder->walker;
    const uint8_t *at = decoder->at;
    while (at < limit) {
        uint32_t decisions = NO_DECISIONS;
        if (ipt_is_short_tnt(*at))
            decisions = *at++ >> 1;
        uint8_t header = *at;
        bool has_target = (header & IPT_IP_OPCODE_MASK) == IPT_OPCODE_TIP && ipt_ip_size(header);
        decisions |= has_target ? THEN_TO_TARGET : 0;

        if (decisions != NO_DECISIONS) {
            enum walk walk = walker_follow(walker, &decisions);
            if (walk == WALK_DONE)
                continue;
            if (UNLIKELY(walk == WALK_FAILED || decisions != (NO_DECISIONS | THEN_TO_TARGET))) {
                decoder->waiting = decisions & (THEN_TO_TARGET - 1U);
                note_walk(decoder, walk);
                break;
            }
            decoder->parser.last_ip = ipt_expand_ip(header, load_u64(at + 1), decoder->parser.last_ip);
            at += 1 + ipt_ip_size(header);
            walker_jump(walker, decoder->parser.last_ip, decoder->isa);
        } else if (header == IPT_OPCODE_MTC) {
            ipt_clock_mtc(&decoder->clock, &decoder->setup->pt, at[1]);
            at += 2;
            update_time(decoder);
        } else if (ipt_is_cyc(header) && !((header & 4) && ((at[1] & 1) || (decoder->errata.skd007 &&
                                                                            at[1] == IPT_OPCODE_EXTENDED)))) {
            uint32_t is_long = header >> 2 & 1;
            ipt_clock_cyc(&decoder->clock, header >> 3 | ((uint32_t)at[1] >> 1 << 5 & -is_long));
            at += 1 + is_long;
            update_time(decoder);
        } else if (header == 0) {
            at++;
        } else {
            break;
        }
    }
    decoder->at = at;
}

/* Decodes the packets that start before `limit` and end by `end`. */
static void run(struct decoder *decoder, const uint8_t *limit, const uint8_t *end)
{
    while (decoder->at < limit) {
        if (decoder->tracing == TRACING_ON && decoder->fup_owner == FUP_INTERRUPT &&
            !decoder->parser.item_size && !decoder->in_guest && limit - decoder->at > LONGEST_FAST_PACKET)
            run_fast(decoder, limit - LONGEST_FAST_PACKET);
        struct ipt_packet packet = ipt_parse(&decoder->parser, decoder->at, end);
        if (packet.type == IPT_CUT)
            return;
        if (packet.type == IPT_PSB) {
            struct ipt_status status = ipt_read_status(decoder->parser, decoder->at, end);
            if (!status.end)
                return;
            on_psb(decoder, status);
        } else {
            decoder->at += packet.type == IPT_BAD ? 0 : packet.size;
            on_packet(decoder, packet);
        }
        if (decoder->has_new_ratio && !decoder->walker->between_turns) {
            mark_power(decoder, POWER_CBR, decoder->ratio);
            decoder->has_new_ratio = false;
        }
    }
}

/* Runs up to the address in the next job's PSB+, where that job starts, if the PSB+ is whole by `end`. */
static bool hand_over(struct decoder *decoder, const uint8_t *end)
{
    struct ipt_status status =
        ipt_read_status(decoder->parser, decoder->job->data.at + decoder->job->size, end);
    if (status.end && status.address && decoder->tracing >= TRACING_ON)
        arrive(decoder, status.address);
    return status.end;
}

static uint64_t time_of_psb(const struct decoder *decoder, const uint8_t *psb, uint64_t otherwise)
{
    uint64_t tsc = ipt_read_status(decoder->parser, psb, decoder->end).tsc;
    struct ipt_clock clock;
    ipt_clock_tsc(&clock, tsc, VEC_LAST(decoder->job->pieces).aux.counter);
    return tsc && decoder->is_timed ? tsc_to_time(&decoder->setup->tsc, clock.anchor) : otherwise;
}

static void decode(struct walker *walker, struct job *job)
{
    const struct setup *setup = job->setup;
    const uint8_t *data = job->data.at;
    struct decoder decoder = {
        .walker = walker,
        .job = job,
        .setup = setup,
        .at = data,
        .end = data + job->data.count,
        .errata = ipt_errata_of(setup->cpuid),
        .waiting = NO_DECISIONS,
        .is_timed = setup->tsc.mult && (setup->pt.flags & PT_HAS_TSC) && !walker->blocks.shared->timeless,
        .carries_on = !job->is_first,
    };
    decoder.parser.overflow_cuts_cyc = decoder.errata.skd007;
    decoder.time_limit = time_of_psb(&decoder, data + job->size, UINT64_MAX);
    walker_set_rules(walker, setup->pt.flags & PT_NO_RETURN_COMPRESSION ? RULES_PT_NO_RETURNS : RULES_PT, 0);
    skip_to_psb(&decoder);
    if (!selection_accepts_time(&walker->blocks.shared->selection, time_of_psb(&decoder, decoder.at, 0),
                                decoder.time_limit))
        return;

    bool forgotten = !job->decoded;
    for (size_t i = 0; i < job->pieces.count; i++) {
        size_t end = job_piece_end(job, i);
        walker_set_piece(walker, i, !decoder.is_timed);
        if (!forgotten && job->decoded <= end) {
            run(&decoder, data + job->decoded, data + job->decoded);
            walker_forget(walker);
            forgotten = true;
        }
        run(&decoder, data + end, forgotten ? decoder.end : data + job->decoded);
    }
    bool is_handed_over = !forgotten && hand_over(&decoder, data + job->decoded);
    if (!forgotten)
        walker_forget(walker);
    if (!is_handed_over)
        hand_over(&decoder, decoder.end);
}

const struct trace_format intel_pt_format = {.find_sync = ipt_find_psb, .decode = decode, .dump = ipt_dump};
