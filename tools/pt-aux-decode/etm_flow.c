#include "etm_flow.h"

#include "etm4_packet.h"

enum {
    ASID_BITS = 8 /* a 32-bit kernel keeps the thread above these in CONTEXTIDR */
};

/* A per-CPU record is made as its thread leaves, when switch records already name the next one. */
static int32_t thread_of_record(const struct etm_flow *flow)
{
    const struct rec *head = &flow->walker->piece->head;
    return !flow->is_timed && head->cpu == flow->unit->head.cpu ? head->tid : ID_NONE;
}

struct etm_flow etm_flow_create(struct walker *walker, const struct rec_etm_unit *unit, uint64_t timestamp,
                                const struct rec *head)
{
    struct etm_flow flow = {.walker = walker,
                            .unit = unit,
                            .is_timed = timestamp,
                            .latest = head->flags & REC_TIME_ESTIMATED ? UINT64_MAX - 1 : head->time};
    walker_estimate_time(walker, !flow.is_timed);
    etm_flow_timestamp(&flow, timestamp);
    walker_set_thread(walker, thread_of_record(&flow));
    return flow;
}

static bool is_between_steps(const struct etm_flow *flow)
{
    return flow->state >= ETM_NEEDS_TARGET;
}

void etm_flow_timestamp(struct etm_flow *flow, uint64_t timestamp)
{
    if (!flow->is_timed)
        return;
    flow->time = MIN(tsc_to_time(&flow->walker->job->setup->tsc, timestamp), flow->latest);
    /* A new time can end the batch, which must first learn where its last branch went. */
    if (!is_between_steps(flow))
        walker_set_time(flow->walker, flow->time);
}

void etm_flow_go(struct etm_flow *flow, uint64_t address, enum isa isa)
{
    struct walker *walker = flow->walker;
    if (flow->state == ETM_RUNNING && address != walker_node_address(walker, walker->node))
        etm_flow_mismatch(flow, "the trace reaches an address that the code does not");
    if (flow->state == ETM_INTERRUPTED)
        walker_mark(walker, MARK_ASYNC, 2, flow->address, address);
    flow->address = address;
    flow->isa = isa;
    flow->state = flow->state >= ETM_RUNNING ? ETM_RUNNING : ETM_PLACED;
    if (flow->state == ETM_RUNNING)
        walker_jump(walker, address, isa);
    walker_set_time(walker, flow->time);
}

void etm_flow_stop(struct etm_flow *flow)
{
    struct walker *walker = flow->walker;
    if (is_between_steps(flow))
        walker_set_time(walker, MIN(flow->time, walker->until - 1));
    if (flow->state == ETM_INTERRUPTED)
        walker_mark(walker, MARK_ASYNC, 2, flow->address, 0);
    else if (flow->state >= ETM_RUNNING)
        walker_end(walker, walker->node ? walker_node_address(walker, walker->node) : 0);
    flow->state = ETM_NOWHERE;
    /* Before tracing starts again, the thread may run on another CPU. */
    if (flow->is_timed)
        walker_close_batch(walker);
    walker_set_time(walker, flow->time);
}

bool etm_flow_run(struct etm_flow *flow)
{
    if (flow->state == ETM_NEEDS_TARGET)
        etm_flow_mismatch(flow, "the trace has no target for an indirect branch");
    /* With no word of a handler, the interrupted code carries on. */
    if (flow->state > ETM_NEEDS_TARGET) {
        etm_flow_stop(flow);
        flow->state = ETM_PLACED;
    }
    if (flow->state == ETM_PLACED)
        flow->state = walker_begin(flow->walker, flow->address, flow->isa, true) ? ETM_RUNNING : ETM_NOWHERE;
    return flow->state == ETM_RUNNING;
}

void etm_flow_note(struct etm_flow *flow, enum walk walk)
{
    flow->state = walk == WALK_DONE           ? ETM_RUNNING
                  : walk == WALK_NEEDS_TARGET ? ETM_NEEDS_TARGET
                                              : ETM_NOWHERE;
}

/* Runs to the end of the system call before `address`. False if there is none. */
static bool run_syscall(struct etm_flow *flow, uint64_t address)
{
    struct walker *walker = flow->walker;
    for (const struct block_entry *block; (block = walker_peek(walker));) {
        uint64_t end = walker_node_address(walker, walker->node) + block->size;
        if (end > address || walker_takes_atom(walker, walker->node))
            break;
        bool is_it = end == address && block->kind == BLOCK_SYSCALL;
        if (walker_step(walker, is_it) == WALK_NEEDS_TARGET)
            return true;
    }
    return false;
}

void etm_flow_exception(struct etm_flow *flow, uint64_t address, bool may_be_syscall)
{
    struct walker *walker = flow->walker;
    if (!etm_flow_run(flow))
        return;
    flow->address = address;
    flow->isa = walker_isa(walker);
    if (may_be_syscall && run_syscall(flow, address)) {
        flow->state = ETM_IN_SYSCALL;
        return;
    }
    enum reach reach = walker_run_to(walker, address);
    flow->state = reach == REACH_DONE ? ETM_INTERRUPTED : ETM_NOWHERE;
    if (reach == REACH_IMPOSSIBLE)
        etm_flow_mismatch(flow, "an exception comes at an address that the code does not reach");
    walker->node = NO_NODE;
}

void etm_flow_context(struct etm_flow *flow, uint32_t id, bool is_vmid)
{
    uint32_t config = flow->unit->config, in_vmid = TRCCONFIGR_VMID | TRCCONFIGR_VMID_IS_CONTEXT_ID;
    bool is_v4 = flow->unit->protocol >= ETM_V4;
    if (is_vmid != (is_v4 && (config & in_vmid) == in_vmid) ||
        (is_v4 && !is_vmid && !(config & TRCCONFIGR_CONTEXT_ID)))
        return;
    if (!is_v4 || flow->walker->blocks.recording->header.word_size == 4)
        id >>= ASID_BITS;
    /* Unless the kernel was built with PID_IN_CONTEXTIDR, it is always 0. */
    int32_t tid = id && id <= INT32_MAX ? (int32_t)id : thread_of_record(flow);
    if (tid != flow->walker->named_tid && is_between_steps(flow))
        etm_flow_stop(flow);
    walker_set_thread(flow->walker, tid);
}

void etm_flow_gap(struct etm_flow *flow, enum gap_reason reason, const char *text)
{
    if (is_between_steps(flow))
        etm_flow_stop(flow);
    walker_gap(flow->walker, reason, "%s", text);
    flow->state = ETM_NOWHERE;
}

void etm_flow_mismatch(struct etm_flow *flow, const char *what)
{
    /* After an indirect branch, the last known address still tells the file. */
    if (!flow->walker->node) {
        etm_flow_stop(flow);
        walker_close_batch(flow->walker);
        walker_jump(flow->walker, flow->address, flow->isa);
    }
    walker_mismatch(flow->walker, what);
    flow->state = ETM_NOWHERE;
}

void etm_flow_overflow(struct etm_flow *flow)
{
    etm_flow_gap(flow, GAP_OVERFLOW, "overflow: the CPU made trace faster than it could write it");
}
