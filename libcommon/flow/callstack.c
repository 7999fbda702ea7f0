#include "callstack.h"

enum {
    PARKED_STACKS = 64,
    PARKED_MAX_DEPTH = 1024,
    /* Coroutines share the functions that switch, so a switch may show only some returns later. */
    PARKED_REACH = 16,
    CHEAP_SEARCH = 256,
    LONGEST_INSTRUCTION = 15,
    LONGEST_SYSCALL = 4,
    INHERITED_FLAGS = CALL_ENTRY | CALL_SIGNAL,
};

static size_t depth_of(const struct callstack *stack)
{
    return stack->thread.frames.count;
}

static struct call_frame *top_of(const struct callstack *stack)
{
    return &VEC_LAST(stack->thread.frames);
}

static bool is_kernel(uint8_t mode)
{
    return mode == MODE_KERNEL || mode == MODE_GUEST_KERNEL || mode == MODE_HYPERVISOR;
}

static bool is_in_middle(const struct site *site)
{
    return !(site->flags & (CODE_IS_START | CODE_IS_UNKNOWN));
}

static uint32_t start_flags(const struct site *site)
{
    return site->flags & CODE_IS_START && !(site->flags & CODE_IS_PART) ? 0 : CALL_NO_START;
}

static void unwind(struct callstack *stack, size_t depth, uint32_t flags)
{
    while (depth_of(stack) > depth) {
        top_of(stack)->flags |= (uint16_t)flags;
        callstack_pop(stack);
    }
}

static void forget_parked(struct callstack *stack)
{
    VEC_EACH (parked, stack->parked)
        free(parked->frames);
    stack->parked.count = 0;
}

void callstack_cut(struct callstack *stack)
{
    unwind(stack, 0, CALL_NO_END);
    forget_parked(stack);
    stack->pending = TRANSFER_AWAY;
    stack->next = stack->continues = 0;
}

void callstack_deinit(struct callstack *stack)
{
    forget_parked(stack);
    VEC_FREE(stack->parked);
    VEC_FREE(stack->thread.frames);
}

static void restart(struct callstack *stack, const struct site *site)
{
    callstack_cut(stack);
    callstack_push(stack, site, 0, start_flags(site));
}

static void leave_part(struct callstack *stack)
{
    if (top_of(stack)->flags & CALL_PART)
        callstack_pop(stack);
}

/* The site's function takes over the top frame, and will return in its place. */
static void replace(struct callstack *stack, const struct site *site)
{
    leave_part(stack);
    struct call_frame old = *top_of(stack);
    unwind(stack, depth_of(stack) - 1, CALL_JUMPED);
    uint32_t flags = site->flags & CODE_IS_UNKNOWN ? 0 : start_flags(site);
    callstack_push(stack, site, old.return_address, (old.flags & INHERITED_FLAGS) | CALL_TAIL | flags);
}

/* Makes the top frame the site's, after frames were left. */
static void settle(struct callstack *stack, const struct site *site)
{
    if (!depth_of(stack))
        callstack_push(stack, site, 0, start_flags(site));
    else if (top_of(stack)->scope != site->scope)
        replace(stack, site);
}

enum match {
    MATCH_RETURN,       /* the frame returns to the site */
    MATCH_BLIND_RETURN, /* it was called from just before the site */
    MATCH_CALLER,       /* the frame below it is of the site's function */
};

static bool matches(const struct call_frame *frame, const struct site *site, enum match match)
{
    if (match == MATCH_CALLER)
        return frame[-1].scope == site->scope;
    uint64_t slack = match == MATCH_BLIND_RETURN ? LONGEST_INSTRUCTION : 0;
    return frame->return_address && site->address - frame->return_address <= slack;
}

/*
 * Leaves the nearest frame that matches, and all above it; false if there is none. Nothing unwinds out of
 * the kernel. Deep searches are paid for by the code that ran, which keeps their cost linear.
 */
static bool return_through(struct callstack *stack, const struct site *site, enum match match, uint32_t flags)
{
    size_t depth = depth_of(stack);
    size_t lowest = depth > CHEAP_SEARCH && stack->searched > stack->thread.weight ? depth - CHEAP_SEARCH : 1;
    size_t index = depth;
    while (index > lowest && !(stack->thread.frames.at[--index].flags & CALL_ENTRY)) {
        if (matches(&stack->thread.frames.at[index], site, match)) {
            unwind(stack, index + 1, CALL_UNWOUND);
            unwind(stack, index, flags);
            settle(stack, site);
            return true;
        }
    }
    stack->searched += depth - index > CHEAP_SEARCH ? depth - index : 0;
    return false;
}

static struct parked_stack unpark(struct callstack *stack, size_t index)
{
    struct parked_stack *parked = &stack->parked.at[index], taken = *parked;
    memmove(parked, parked + 1, (--stack->parked.count - index) * sizeof *parked);
    return taken;
}

/* Leaves the whole stack, and keeps it in case the thread comes back to it. */
static void park(struct callstack *stack)
{
    size_t depth = depth_of(stack);
    if (depth > 1 && depth <= PARKED_MAX_DEPTH) {
        if (stack->parked.count == PARKED_STACKS)
            free(unpark(stack, 0).frames);
        struct parked_stack parked = {mem_resize(NULL, depth, sizeof(struct call_frame)), depth};
        memcpy(parked.frames, stack->thread.frames.at, depth * sizeof *parked.frames);
        VEC_PUSH(stack->parked, parked);
    }
    unwind(stack, 0, CALL_NO_END);
}

static void switch_to(struct callstack *stack, size_t index, size_t depth, const struct site *site)
{
    struct parked_stack parked = unpark(stack, index);
    park(stack);
    for (const struct call_frame *frame = parked.frames; frame < parked.frames + depth; frame++) {
        struct site old = {frame->function, frame->address, frame->scope, .mode = frame->mode};
        callstack_push(stack, &old, frame->return_address,
                       (frame->flags & ~(uint32_t)CALL_TAIL) | CALL_NO_START);
    }
    free(parked.frames);
    settle(stack, site);
}

/* Goes back to a parked stack that waits to return to the site; false if there is none. */
static bool resume_parked(struct callstack *stack, const struct site *site)
{
    for (size_t reach = 1; reach <= PARKED_REACH && !is_kernel(site->mode); reach++) {
        for (size_t index = 0; index < stack->parked.count; index++) {
            const struct parked_stack *parked = &stack->parked.at[index];
            if (reach < parked->count &&
                matches(&parked->frames[parked->count - reach], site, MATCH_RETURN)) {
                switch_to(stack, index, parked->count - reach, site);
                return true;
            }
        }
    }
    return false;
}

/* As longjmp and exceptions do: into the middle of a function that is on the stack. */
static bool unwind_to_function(struct callstack *stack, const struct site *site)
{
    return is_in_middle(site) && return_through(stack, site, MATCH_CALLER, CALL_UNWOUND);
}

static bool jumps_to_part(const struct site *site, enum transfer transfer)
{
    if (site->flags & CODE_IS_PART)
        return true;
    if (transfer == TRANSFER_CONDITIONAL && site->flags & CODE_IS_NAMELESS)
        return true;
    return (transfer == TRANSFER_JUMP || transfer == TRANSFER_CONDITIONAL) && is_in_middle(site);
}

static void jump(struct callstack *stack, const struct site *site, enum transfer transfer)
{
    const struct call_frame *top = top_of(stack);
    if (top->scope == site->scope)
        return;
    if (top->flags & CALL_PART && top[-1].scope == site->scope) {
        callstack_pop(stack);
        return;
    }
    if (transfer == TRANSFER_INDIRECT && !(site->flags & CODE_IS_START)) {
        if (matches(top, site, MATCH_RETURN) && return_through(stack, site, MATCH_RETURN, 0))
            return;
        if (resume_parked(stack, site) || unwind_to_function(stack, site))
            return;
    }
    if (transfer == TRANSFER_INDIRECT && top->state & FRAME_SWITCHES) {
        park(stack);
        settle(stack, site);
    } else if (jumps_to_part(site, transfer)) {
        leave_part(stack);
        callstack_push(stack, site, 0, CALL_PART);
    } else {
        replace(stack, site);
    }
}

static void near_call(struct callstack *stack, const struct site *site)
{
    struct call_frame *top = top_of(stack);
    bool is_inside = top->scope == site->scope && !(site->flags & CODE_IS_START);
    if (is_inside && site->address == stack->next)
        return;
    if (is_inside && site->flags & SITE_IS_THUNK)
        top->state |= FRAME_IN_THUNK;
    else
        callstack_push(stack, site, stack->next, 0);
}

static void return_to(struct callstack *stack, const struct site *site)
{
    struct call_frame *top = top_of(stack);
    if (top->state & FRAME_IN_THUNK) {
        top->state &= (uint8_t)~FRAME_IN_THUNK;
        /* A return thunk goes to the caller, and a retpoline anywhere else. */
        if (site->flags & CODE_IS_START || !matches(top, site, MATCH_RETURN)) {
            jump(stack, site, TRANSFER_INDIRECT);
            return;
        }
    }
    leave_part(stack);
    top = top_of(stack);
    /*
     * A handler returns to a trampoline, which never returns. Go's handler makes the thread call a function
     * that looks like another handler, and that returns into the middle of whichever goroutine runs next.
     */
    const bool may_be_trampoline = !is_in_middle(site) || site->flags & CODE_IS_NAMELESS;
    if (top->flags & CALL_SIGNAL && may_be_trampoline && !(top->state & FRAME_TRAMPOLINE) &&
        !matches(top, site, MATCH_RETURN)) {
        if (resume_parked(stack, site))
            return;
        replace(stack, site);
        top_of(stack)->state |= FRAME_TRAMPOLINE;
        return;
    }
    if (return_through(stack, site, MATCH_RETURN, 0) || resume_parked(stack, site) ||
        unwind_to_function(stack, site))
        return;
    if (depth_of(stack) == 1) {
        callstack_pop(stack);
        callstack_push(stack, site, 0, CALL_NO_START);
    } else if (is_kernel(site->mode)) {
        replace(stack, site);
    } else {
        park(stack);
        settle(stack, site);
    }
}

/* Without code, only the target tells what a branch was. */
static void blind_branch(struct callstack *stack, const struct site *site)
{
    const struct call_frame *top = top_of(stack);
    if (site->flags & CODE_IS_START && !(site->flags & CODE_IS_PART) && top->scope != site->scope) {
        callstack_push(stack, site, stack->next, 0);
    } else if (top->scope != site->scope) {
        if (!return_through(stack, site, MATCH_BLIND_RETURN, 0) &&
            !(is_in_middle(site) && return_through(stack, site, MATCH_CALLER, 0)))
            jump(stack, site, TRANSFER_FALL);
    }
}

/* Leaves the innermost interrupt or system call, or all of them. Returns where it was to go on, or 0. */
static uint64_t leave_kernel(struct callstack *stack, bool wholly)
{
    uint64_t resume = 0;
    while (depth_of(stack) && is_kernel(top_of(stack)->mode)) {
        bool is_entry = top_of(stack)->flags & CALL_ENTRY;
        resume = is_entry ? top_of(stack)->return_address : 0;
        callstack_pop(stack);
        if (is_entry && !wholly)
            break;
    }
    return resume;
}

static bool has_execed(const struct callstack *stack)
{
    const struct call_thread *thread = &stack->thread;
    return recording_space(thread->recording, thread->pid, stack->away_time) !=
           recording_space(thread->recording, thread->pid, thread->time);
}

/* An interrupted system call starts again, and one without code is known only by its own address. */
static bool resumes_at(uint64_t expected, const struct site *site)
{
    return expected && MAX(expected, site->address) - MIN(expected, site->address) <= LONGEST_SYSCALL;
}

/* The thread comes back from the kernel or from untraced code, and was to go on at `expected`. */
static void come_back(struct callstack *stack, const struct site *site, uint64_t expected)
{
    if (depth_of(stack) && top_of(stack)->state & FRAME_TRAMPOLINE && !resumes_at(expected, site)) {
        expected = top_of(stack)->return_address;
        /* The handler may have changed the context that it returns to. */
        if (is_in_middle(site) && !resumes_at(expected, site))
            expected = 0;
        callstack_pop(stack);
    }
    if (!depth_of(stack) || resumes_at(expected, site)) {
        settle(stack, site);
        return;
    }
    bool is_same_program = !has_execed(stack);
    if (is_same_program && !(site->flags & CODE_IS_START) && return_through(stack, site, MATCH_RETURN, 0))
        return;
    if (is_same_program && !is_in_middle(site))
        callstack_push(stack, site, expected, CALL_SIGNAL);
    else if (is_same_program && (!expected || is_kernel(site->mode)))
        jump(stack, site, TRANSFER_INDIRECT);
    else /* an exec, or part of its flow is missing, as under --cpu */
        restart(stack, site);
}

static void exit_to(struct callstack *stack, const struct site *site)
{
    if (is_kernel(site->mode)) {
        /* Linux serializes with an iret to the next instruction. */
        if (site->address != stack->next || matches(top_of(stack), site, MATCH_RETURN))
            leave_kernel(stack, false);
        settle(stack, site);
    } else if (is_kernel(top_of(stack)->mode)) {
        come_back(stack, site, leave_kernel(stack, true));
    } else {
        return_to(stack, site);
    }
}

void callstack_stop(struct callstack *stack)
{
    switch (depth_of(stack) ? stack->pending : TRANSFER_AWAY) {
    case TRANSFER_AWAY:
        return;
    case TRANSFER_RETURN:
        leave_part(stack);
        stack->next = top_of(stack)->return_address;
        callstack_pop(stack);
        break;
    case TRANSFER_EXIT:
        stack->next = leave_kernel(stack, true);
        break;
    case TRANSFER_CALL:
    case TRANSFER_NEAR_CALL:
    case TRANSFER_ENTRY:
    case TRANSFER_ASYNC:
        break;
    default:
        stack->next = 0;
    }
    stack->pending = TRANSFER_AWAY;
    stack->away_time = stack->thread.time;
}

void callstack_arrive_slowly(struct callstack *stack, const struct site *site)
{
    if (!depth_of(stack) || depth_of(stack) >= CALLS_MAX_DEPTH) {
        stack->is_too_deep |= depth_of(stack) != 0;
        restart(stack, site);
        return;
    }
    enum transfer transfer = stack->pending;
    bool was_kernel = is_kernel(top_of(stack)->mode);
    if (was_kernel != is_kernel(site->mode))
        transfer = was_kernel ? TRANSFER_EXIT : TRANSFER_ENTRY;

    switch (transfer) {
    case TRANSFER_CALL:
        callstack_push(stack, site, stack->next, 0);
        break;
    case TRANSFER_NEAR_CALL:
        near_call(stack, site);
        break;
    case TRANSFER_RETURN:
        return_to(stack, site);
        break;
    case TRANSFER_BLIND:
        blind_branch(stack, site);
        break;
    case TRANSFER_ENTRY:
    case TRANSFER_ASYNC:
        if (!was_kernel)
            stack->away_time = stack->thread.time;
        if (is_kernel(site->mode))
            callstack_push(stack, site, stack->next, CALL_ENTRY);
        else
            come_back(stack, site, stack->next);
        break;
    case TRANSFER_EXIT:
        exit_to(stack, site);
        break;
    case TRANSFER_AWAY:
        come_back(stack, site, stack->next);
        break;
    default:
        jump(stack, site, transfer);
    }
}
