/* The call stack of a sample, from its chain, its LBR call stack or its copy of the user stack. */
#pragma once

#include "symbols/symbols.h"

enum {
    STACK_MAX_FRAMES = 8192
};

struct stack_frame {
    uint64_t address;
    enum cpu_mode mode;
    bool is_return; /* `address` follows a call: look up address - 1 */
};

struct stack {
    VEC(struct stack_frame) frames; /* innermost first; the first is always the sampled address */
    bool is_cut;                    /* unwinding ended before the outermost frame */
    bool wants_code;                /* it ended in code whose unwind rules a later stage may still supply */
};

/* Replaces the contents of `stack`, which the caller frees with VEC_FREE. */
void symbols_stack(struct symbols *symbols, struct recording *recording, const struct rec_sample *sample,
                   struct stack *stack);
/* The other way: appends frames as the kernel gives a chain, with its context markers. */
void stack_append_chain(const struct stack_frame *frames, size_t count, struct bytes *chain);
