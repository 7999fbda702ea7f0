#include "thread.h"

#include "signals.h"
#include "unit.h"

#include <sys/prctl.h>
#include <unistd.h>

/* Stands for the running block while the thread is in the kernel. */
static const struct block outside = {.fall = NOWHERE, .target = NOWHERE};

#define THREAD_LOCAL static __thread __attribute__((tls_model("initial-exec")))
THREAD_LOCAL struct thread *current;
THREAD_LOCAL struct encoder *current_encoder;

static void free_thread(void *data)
{
    unit_close(data);
    free(data);
}

static void start(struct thread *thread)
{
    thread->block = &outside;
    unit_open(thread);
    current_encoder = &thread->slot->encoder;
    thread_leave_kernel(thread);
}

static void announce(struct thread *thread)
{
    static pthread_key_t key;
    if (!process.has_started) {
        process.has_started = true;
        pthread_key_create(&key, free_thread);
        process_post_name(MESSAGE_EXEC, thread->tid, process.name, process_latest_time());
        return;
    }
    pthread_setspecific(key, thread);
    char name[16] = "";
    prctl(PR_GET_NAME, name);
    struct message fork = {
        .kind = MESSAGE_FORK, .pid = process.pid, .tid = thread->tid, .fork = {process.pid, process.pid, 0}};
    process_post(&fork, NULL, 0);
    process_post_name(MESSAGE_NAME, thread->tid, name, 0);
}

struct thread *thread_current(void)
{
    if (LIKELY(current))
        return current;
    current = NEW(struct thread);
    current->tid = process_real_id(gettid(), gettid());
    announce(current);
    start(current);
    return current;
}

void thread_forked(struct thread *thread)
{
    unit_close(thread);
    thread->tid = process.pid;
    start(thread);
}

static inline void set_reached(struct encoder *encoder, uint64_t place)
{
    atomic_signal_fence(memory_order_seq_cst);
    atomic_store_explicit(&encoder->reached, place, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
}

static inline void advance(struct encoder *encoder, uint64_t instructions)
{
    encoder_set_time(encoder, encoder_time(encoder) + instructions);
}

static inline void add_outcome(struct encoder *encoder, const struct block *block, const struct block *next)
{
    encoder->branches =
        encoder->branches << block->outcomes | (block->outcomes & (next->start != block->fall));
}

/* Whether the block's last instruction can have led to `next`. */
static inline bool leads_to(const struct block *block, const struct block *next)
{
    switch (block->transfer) {
    case TRANSFER_CALL:
        return next->start == block->callee;
    case TRANSFER_INDIRECT_JUMP:
    case TRANSFER_INDIRECT_CALL:
    case TRANSFER_RETURN:
        return !signals_just_delivered(next->start);
    default:
        return next->start == block->fall || next->start == block->target;
    }
}

/*
 * QEMU goes back to an instruction for each round of a string operation, and runs one again by itself if it
 * changed its own block or needs the other threads to stop. A return to itself is just recursion.
 */
static inline bool is_restart(const struct block *block, uint64_t place, const struct block *next)
{
    if (next->start != place_address(place) || next->count != 1 || next->start == block->target)
        return false;
    return next->transfer != TRANSFER_RETURN;
}

/* Traces the block's last instruction. */
static inline uint8_t *finish_block(struct encoder *encoder, uint8_t *at, const struct block *block,
                                    const struct block *next)
{
    if (block->transfer >= TRANSFER_CALL)
        return process.protocol->branch(encoder, at, block->transfer, block->end, next->start);
    add_outcome(encoder, block, next);
    return encoder->branches >> PENDING_BRANCHES_MAX ? process.protocol->flush(encoder, at) : at;
}

/* Intel PT has no packet for a direct call, so a decoder cannot count the rounds of a cycle of them. */
static inline bool closes_silent_cycle(struct thread *thread, const struct block *block)
{
    bool is_silent = block->transfer == TRANSFER_CALL && !process.protocol->jumps_are_traced;
    if (thread->slot->encoder.branches != NO_BRANCHES || block->transfer > TRANSFER_CALL || block->outcomes)
        thread->silent_count = 0;
    if (!is_silent)
        return false;
    bool is_known = false;
    for (uint32_t i = 0; i < thread->silent_count; i++)
        is_known |= thread->silent_callees[i] == block->callee;
    if (is_known || thread->silent_count == SILENT_CALL_LIMIT)
        thread->silent_count = 0;
    thread->silent_callees[thread->silent_count++] = block->callee;
    return is_known;
}

/* Tracing stops just before the call and just after it, which gives each round two packets with an address.
 */
static void trace_call_aloud(struct thread *thread, const struct block *block, uint64_t place,
                             const struct block *next)
{
    struct encoder *encoder = &thread->slot->encoder;
    advance(encoder, block->count - 1);
    unit_interrupt(thread, place_address(place));
    unit_settle(thread, place_address(place), 0, false);
    advance(encoder, 1);
    encoder_commit(encoder, finish_block(encoder, encoder_at(encoder), block, next));
    unit_interrupt(thread, next->start);
}

static void push_interruption(struct thread *thread, struct interruption interruption)
{
    thread->interruptions[++thread->interruption_top % INTERRUPTION_LIMIT] = interruption;
    thread->interruption_depth += thread->interruption_depth < INTERRUPTION_LIMIT;
}

/*
 * A handler's first block does not say how the block before it ended. So the trace has the signal come at
 * the last place that is certain, which for a fault is exact, and after the handler has returned it goes on
 * from there.
 */
static void resume_after_handler(struct thread *thread, const struct block *next)
{
    const struct interruption *interruption =
        &thread->interruptions[thread->interruption_top-- % INTERRUPTION_LIMIT];
    const struct block *block = interruption->block;
    thread->interruption_depth--;
    bool is_retry =
        next->start == place_address(interruption->place) && (interruption->signals & FAULT_SIGNALS);
    bool was_fault = interruption->signals && !(interruption->signals & ~FAULT_SIGNALS);
    if (!block || is_retry || was_fault || !leads_to(block, next))
        return;
    struct encoder *encoder = &thread->slot->encoder;
    unit_settle(thread, place_address(interruption->place), 0, false);
    advance(encoder, block->count - place_index(interruption->place));
    encoder_commit(encoder, finish_block(encoder, encoder_at(encoder), block, next));
}

static void leave_outside(struct thread *thread, const struct block *next)
{
    bool is_returning = thread->is_returning;
    thread->is_returning = false;
    /* When one handler follows another, the place to go on from stays the same. */
    if (signals_handled_at(next->start)) {
        if (!is_returning)
            push_interruption(thread, (struct interruption){0});
    } else if (is_returning && thread->interruption_depth) {
        resume_after_handler(thread, next);
    }
}

static void trace_system_call(struct thread *thread, const struct block *block)
{
    struct encoder *encoder = &thread->slot->encoder;
    advance(encoder, block->count);
    encoder_commit(encoder, process.protocol->system_call(encoder, encoder_at(encoder), block->end));
}

static void trace_signal(struct thread *thread, const struct block *block, uint64_t place,
                         const struct block *handler)
{
    advance(&thread->slot->encoder, place_index(place));
    unit_interrupt(thread, place_address(place));
    push_interruption(thread, (struct interruption){block, place, signals_handled_at(handler->start)});
}

/* The kernel came between the two blocks, and no system call was announced. */
static void trace_departure(struct thread *thread, const struct block *block, uint64_t place,
                            const struct block *next)
{
    if (block->transfer == TRANSFER_KERNEL && place_index(place) + 1 == block->count) {
        trace_system_call(thread, block);
        leave_outside(thread, next);
    } else {
        trace_signal(thread, block, place, next);
    }
}

__attribute__((noinline)) static void follow_slowly(const struct block *next)
{
    struct thread *thread = thread_current();
    struct encoder *encoder = current_encoder;
    const struct block *block = thread->block;
    uint64_t place = atomic_load_explicit(&encoder->reached, memory_order_relaxed);
    bool after_branch = false;
    set_reached(encoder, 0);
    thread->block = next;
    if (block == &outside) {
        leave_outside(thread, next);
    } else if (is_restart(block, place, next)) {
        advance(encoder, place_index(place));
    } else if (UNLIKELY(!leads_to(block, next))) {
        trace_departure(thread, block, place, next);
    } else if (UNLIKELY(closes_silent_cycle(thread, block))) {
        trace_call_aloud(thread, block, place, next);
    } else {
        advance(encoder, block->count);
        encoder_commit(encoder, finish_block(encoder, encoder_at(encoder), block, next));
        after_branch = block->transfer >= TRANSFER_CONDITIONAL;
    }
    if (UNLIKELY(next->is_kernels)) {
        unit_interrupt(thread, next->start);
        thread->block = &outside;
        return;
    }
    uint64_t born = atomic_load_explicit(&next->born, memory_order_relaxed);
    if (UNLIKELY(unit_is_unsettled(thread, born)))
        unit_settle(thread, next->start, born, after_branch);
    set_reached(encoder, next->start);
}

void thread_on_block(unsigned vcpu, void *data)
{
    (void)vcpu;
    struct thread *thread = current;
    struct encoder *encoder = current_encoder;
    const struct block *next = data, *block = LIKELY(thread) ? thread->block : &outside;
    /* Computed without a branch on the outcome, which the host could not predict. */
    uint64_t distance = MIN(next->start ^ block->fall, next->start ^ block->target);
    if (UNLIKELY(distance || encoder->branches >> (PENDING_BRANCHES_MAX - 1) ||
                 atomic_load_explicit(&next->born, memory_order_relaxed) > encoder->stamped)) {
        follow_slowly(next);
        return;
    }
    set_reached(encoder, 0);
    add_outcome(encoder, block, next);
    advance(encoder, block->count);
    thread->block = next;
    set_reached(encoder, next->start);
}

void thread_on_place(unsigned vcpu, void *place)
{
    (void)vcpu;
    atomic_store_explicit(&current_encoder->reached, (uintptr_t)place, memory_order_relaxed);
}

static bool change_phase(enum phase from, enum phase to)
{
    uint32_t expected = from;
    return process.shared->phase == from &&
           atomic_compare_exchange_strong(&process.shared->phase, &expected, to);
}

void thread_on_point(unsigned vcpu, void *place_and_points)
{
    (void)vcpu;
    struct thread *thread = current;
    uint64_t points = (uintptr_t)place_and_points >> PLACE_BITS;
    uint64_t place = (uintptr_t)place_and_points & ((UINT64_C(1) << PLACE_BITS) - 1);
    set_reached(current_encoder, 0);
    /* One function can be both: its next entry ends the region. */
    if (!(points >> POINT_STOP & 1 && change_phase(PHASE_TRACING, PHASE_AFTER_STOP)) &&
        points >> POINT_START & 1)
        change_phase(PHASE_BEFORE_START, PHASE_TRACING);
    if (points >> POINT_TRIGGER & 1 && !process.shared->triggered &&
        !atomic_exchange(&process.shared->triggered, true)) {
        unit_interrupt(thread, place_address(place));
        struct message message = {.kind = MESSAGE_TRIGGER, .pid = process.pid, .tid = thread->tid};
        process_await_log(process_post(&message, NULL, encoder_time(current_encoder)));
    }
    if (unit_is_unsettled(thread, 0))
        unit_settle(thread, place_address(place), 0, false);
    set_reached(current_encoder, place);
}

void thread_enter_kernel(struct thread *thread)
{
    set_reached(current_encoder, 0);
    if (thread->block != &outside)
        trace_system_call(thread, thread->block);
    thread->block = &outside;
    shared_raise_clock(process.shared, encoder_time(current_encoder));
    thread->slot->state = SLOT_IN_KERNEL;
}

void thread_leave_kernel(struct thread *thread)
{
    /* In this order: pt-capture reads the clock, then the state, and so never promises too late a time. */
    thread->slot->state = SLOT_RUNNING;
    encoder_set_time(current_encoder, shared_raise_clock(process.shared, encoder_time(current_encoder)));
}
