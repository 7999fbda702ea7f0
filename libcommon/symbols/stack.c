#include "symbols/stack.h"

#include "unwind.h"

static enum cpu_mode context_mode(uint64_t marker)
{
    switch (marker) {
    case PERF_CONTEXT_KERNEL:
        return MODE_KERNEL;
    case PERF_CONTEXT_USER:
        return MODE_USER;
    case PERF_CONTEXT_HV:
        return MODE_HYPERVISOR;
    case PERF_CONTEXT_GUEST_KERNEL:
        return MODE_GUEST_KERNEL;
    case PERF_CONTEXT_GUEST_USER:
        return MODE_GUEST_USER;
    default:
        return MODE_UNKNOWN;
    }
}

static uint64_t context_marker(enum cpu_mode mode)
{
    static const uint64_t markers[] = {
        [MODE_UNKNOWN] = PERF_CONTEXT_GUEST,
        [MODE_KERNEL] = PERF_CONTEXT_KERNEL,
        [MODE_USER] = PERF_CONTEXT_USER,
        [MODE_HYPERVISOR] = PERF_CONTEXT_HV,
        [MODE_GUEST_KERNEL] = PERF_CONTEXT_GUEST_KERNEL,
        [MODE_GUEST_USER] = PERF_CONTEXT_GUEST_USER,
    };
    return markers[mode < COUNT_OF(markers) ? mode : MODE_UNKNOWN];
}

void stack_append_chain(const struct stack_frame *frames, size_t count, struct bytes *chain)
{
    for (size_t i = 0; i < count; i++) {
        const struct stack_frame *frame = &frames[i];
        if ((i && frame->mode != frame[-1].mode) || (!frame->is_return && frame->mode != MODE_UNKNOWN))
            bytes_append(chain, &(uint64_t){context_marker(frame->mode)}, sizeof(uint64_t));
        bytes_append(chain, &frame->address, sizeof frame->address);
    }
}

/* Appends the chain, and returns how many addresses it has. After a marker comes no return address. */
static size_t add_chain(const struct rec_sample *sample, struct stack *stack)
{
    const uint64_t *chain = REC_ARRAY(uint64_t, sample, chain);
    size_t length = REC_COUNT(uint64_t, sample, chain), addresses = 0;
    VEC_RESERVE(stack->frames, MIN(length, STACK_MAX_FRAMES));
    struct stack_frame *next = stack->frames.at + stack->frames.count;
    enum cpu_mode mode = sample->mode;
    bool is_return = false;
    for (size_t i = 0; i < length; i++) {
        if (chain[i] >= PERF_CONTEXT_MAX) {
            mode = context_mode(chain[i]);
            is_return = false;
            continue;
        }
        /* The first address is the sampled one, or near it where the hardware corrects the skid. */
        bool is_sampled = !addresses++ && mode == sample->mode;
        if (next == stack->frames.at + STACK_MAX_FRAMES) {
            stack->is_cut = true;
            break;
        }
        if (!is_sampled)
            *next++ = (struct stack_frame){chain[i], mode, is_return && chain[i]};
        is_return = true;
    }
    stack->frames.count = (size_t)(next - stack->frames.at);
    return addresses;
}

/* Whether the kernel stopped at its limit on depth. */
static bool is_at_limit(struct recording *recording, const struct rec_sample *sample, size_t addresses)
{
    const struct event *event = recording_event(recording, sample->event);
    const struct perf_event_attr *attr = &event->attr;
    return event->kind <= EVENT_TRACEPOINT && (attr->sample_type & PERF_SAMPLE_CALLCHAIN) &&
           !(attr->sample_type & PERF_SAMPLE_STACK_USER) &&
           addresses == (size_t)(attr->sample_max_stack ?: PERF_MAX_STACK_DEPTH);
}

static size_t first_user_frame(const struct stack *stack)
{
    size_t index = 0;
    while (index < stack->frames.count && stack->frames.at[index].mode != MODE_USER)
        index++;
    return index;
}

/* The calls that the LBR holds replace the user part of the chain, all but its innermost address. */
static void add_calls(const struct rec_sample *sample, struct stack *stack)
{
    const struct branch_entry *calls = REC_ARRAY(struct branch_entry, sample, branches);
    size_t count = REC_COUNT(struct branch_entry, sample, branches), first = first_user_frame(stack);
    if (first == stack->frames.count)
        VEC_PUSH(stack->frames, (struct stack_frame){calls[0].to, MODE_USER, false});
    stack->frames.count = first + 1;
    for (size_t i = 0; i < count && calls[i].from && stack->frames.count < STACK_MAX_FRAMES; i++)
        VEC_PUSH(stack->frames, (struct stack_frame){calls[i].from, MODE_USER, false});
}

/* The frames from the copy replace the user part of the chain, unless an earlier stage got further. */
static void add_unwound(struct symbols *symbols, struct recording *recording, const struct rec_sample *sample,
                        struct stack *stack)
{
    size_t first = first_user_frame(stack), chained = stack->frames.count;
    bool was_cut = stack->is_cut;
    if (!unwind_copy(symbols, recording, sample, stack))
        return;
    size_t unwound = stack->frames.count - chained;
    if (stack->is_cut && unwound < chained - first) {
        stack->frames.count = chained;
        stack->is_cut = was_cut;
        return;
    }
    memmove(stack->frames.at + first, stack->frames.at + chained, unwound * sizeof *stack->frames.at);
    stack->frames.count = first + unwound;
    if (!first)
        stack->frames.at[0].address = sample->ip;
}

void symbols_stack(struct symbols *symbols, struct recording *recording, const struct rec_sample *sample,
                   struct stack *stack)
{
    stack->frames.count = 0;
    stack->is_cut = sample->flags & SAMPLE_CHAIN_CUT;
    stack->wants_code = false;
    VEC_PUSH(stack->frames, (struct stack_frame){sample->ip, sample->mode, false});
    size_t addresses = add_chain(sample, stack);
    if ((sample->flags & SAMPLE_BRANCH_CALL_STACK) && sample->branches.size)
        add_calls(sample, stack);
    else if (sample->stack.size && sample->regs.size)
        add_unwound(symbols, recording, sample, stack);
    else if (addresses > 1 && is_at_limit(recording, sample, addresses))
        stack->is_cut = true;
}
