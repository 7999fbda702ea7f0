/* What every CoreSight protocol says in its own way, passed on to the walker: one unit's trace of one record.
 */
#pragma once

#include "walker.h"

enum etm_state {
    ETM_NOWHERE, /* tracing is off, or in a gap */
    ETM_PLACED,  /* at `address`. The flow begins with the first instruction, once thread and time are set. */
    ETM_RUNNING,
    ETM_NEEDS_TARGET, /* an indirect branch has run */
    ETM_IN_SYSCALL,   /* the next address is the kernel's entry */
    ETM_INTERRUPTED,  /* before `address` ran; the next address is the handler's */
};

struct etm_flow {
    struct walker *walker;
    const struct rec_etm_unit *unit;
    enum etm_state state;
    uint64_t address;
    enum isa isa;
    bool is_timed;
    uint64_t time, latest; /* of the last timestamp, and of the record */
};

/* `timestamp` is the first one in the record's trace, or 0 to estimate times. `head` is of its last piece. */
struct etm_flow etm_flow_create(struct walker *walker, const struct rec_etm_unit *unit, uint64_t timestamp,
                                const struct rec *head);

/* Execution is at `address`: after a branch or an exception, or as the trace says now and then. */
void etm_flow_go(struct etm_flow *flow, uint64_t address, enum isa isa);
/* Comes before instructions are walked. True if the walker is then somewhere. */
bool etm_flow_run(struct etm_flow *flow);
void etm_flow_note(struct etm_flow *flow, enum walk walk);
/* Runs up to `address`, where the exception returns to. */
void etm_flow_exception(struct etm_flow *flow, uint64_t address, bool may_be_syscall);
/* What follows does not carry on from here. */
void etm_flow_stop(struct etm_flow *flow);
void etm_flow_timestamp(struct etm_flow *flow, uint64_t timestamp);
/* A new context ID, or with `is_vmid` a new virtual context ID. Linux keeps the thread in one of them. */
void etm_flow_context(struct etm_flow *flow, uint32_t id, bool is_vmid);

void etm_flow_gap(struct etm_flow *flow, enum gap_reason reason, const char *text);
void etm_flow_mismatch(struct etm_flow *flow, const char *what);
void etm_flow_overflow(struct etm_flow *flow);
