/* Unwinds the copy of the user stack in a sample. */
#pragma once

#include "symbols/stack.h"

struct unwinder;

/* Appends the user frames to `stack`, and sets its flags. False if the sample has no user registers. */
bool unwind_copy(struct symbols *symbols, struct recording *recording, const struct rec_sample *sample,
                 struct stack *stack);
void unwinder_destroy(struct unwinder *unwinder);
