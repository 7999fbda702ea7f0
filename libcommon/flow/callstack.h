/* One thread's call stack, and the rules by which each transfer of control changes it. */
#pragma once

#include "flow/calls.h"

/* How the thread left its latest block. It takes effect on arrival, when the target is known. */
enum transfer {
    /* These leave the stack alone while the scope stays the same. */
    TRANSFER_FALL,
    TRANSFER_JUMP,
    TRANSFER_CONDITIONAL,
    TRANSFER_INDIRECT,

    TRANSFER_CALL,
    TRANSFER_RETURN,
    TRANSFER_NEAR_CALL, /* direct, to just ahead: perhaps a retpoline, or to read the program counter */
    TRANSFER_BLIND,     /* a branch without its code */
    TRANSFER_ENTRY,     /* system call or software interrupt */
    TRANSFER_EXIT,
    TRANSFER_ASYNC,
    TRANSFER_AWAY, /* into code that is not traced */
};

enum site_flags {
    SITE_IS_THUNK = 1 << 7 /* returns at once, as the end of a retpoline does */
};

/* Where a transfer arrives. */
struct site {
    const struct function *function;
    uint64_t address;
    uint32_t scope;
    uint32_t region;
    uint8_t mode;  /* enum cpu_mode */
    uint8_t flags; /* enum call_code_flags and site_flags */
};

enum frame_state {
    FRAME_IN_THUNK = 1 << 0,   /* made a call inside itself, whose return is really a jump */
    FRAME_TRAMPOLINE = 1 << 1, /* a signal handler returned to it */
    FRAME_SWITCHES = CODE_SWITCHES,
};

struct parked_stack {
    struct call_frame *frames;
    size_t count;
};

struct callstack {
    struct call_thread thread;
    const struct calls_visitor *visitor;
    enum transfer pending;
    uint64_t next;      /* the address after the pending branch, or where to resume; 0 if unknown */
    uint64_t away_time; /* when TRANSFER_AWAY began */
    uint64_t continues; /* where the next batch goes on, or 0 */
    uint64_t end_time;  /* of the latest batch */
    uint64_t searched;  /* frames looked at in vain */
    VEC(struct parked_stack) parked; /* stacks that the thread switched away from, oldest first */
    bool is_too_deep;
};

/* Applies the pending transfer, whatever it is. */
void callstack_arrive_slowly(struct callstack *stack, const struct site *site);
/* Tracing stops, and it is not known where the pending transfer went. */
void callstack_stop(struct callstack *stack);
/* Leaves every frame unfinished, and forgets all. */
void callstack_cut(struct callstack *stack);
void callstack_deinit(struct callstack *stack);

static inline void callstack_push(struct callstack *stack, const struct site *site, uint64_t return_address,
                                  uint32_t flags)
{
    struct call_thread *thread = &stack->thread;
    VEC_PUSH(thread->frames,
             (struct call_frame){site->function, site->address, return_address, thread->time, thread->weight,
                                 0, site->scope, (uint16_t)flags, site->mode, site->flags & FRAME_SWITCHES});
    if (stack->visitor->enter)
        stack->visitor->enter(stack->visitor->context, thread, &VEC_LAST(thread->frames));
}

static inline void callstack_pop(struct callstack *stack)
{
    struct call_thread *thread = &stack->thread;
    if (stack->visitor->leave)
        stack->visitor->leave(stack->visitor->context, thread, &VEC_LAST(thread->frames));
    thread->frames.count--;
}

/* The same as callstack_arrive_slowly(), but quick for ordinary calls and returns. */
static inline void callstack_arrive(struct callstack *stack, const struct site *site)
{
    size_t depth = stack->thread.frames.count;
    const struct call_frame *frames = stack->thread.frames.at;
    if (stack->pending == TRANSFER_CALL && depth < CALLS_MAX_DEPTH)
        callstack_push(stack, site, stack->next, 0);
    else if (stack->pending == TRANSFER_RETURN && depth > 1 && !frames[depth - 1].state &&
             frames[depth - 1].return_address == site->address && frames[depth - 2].scope == site->scope)
        callstack_pop(stack);
    else
        callstack_arrive_slowly(stack, site);
}
