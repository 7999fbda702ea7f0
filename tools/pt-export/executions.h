/* How often each byte of one image's code ran. All zeros is empty. */
#pragma once

#include "profile/tally.h"

struct execution_step {
    uint64_t offset;
    uint64_t count; /* of each byte from here to the next step */
};

struct executions {
    struct table blocks; /* (offset, size) */
    struct table loops;  /* (target, branch) of taken direct jumps that go back */
    VEC(struct execution_step) steps;
    struct table restarts; /* by a function's start: the loops that go there from inside it */
};

void executions_add(struct executions *executions, const struct tally_step *step);
/* Comes after the last step, and before any question. */
void executions_finish(struct executions *executions, struct symbols *symbols, struct image *image);
void executions_deinit(struct executions *executions);

/* The count of the instruction in the range that ran most. */
uint64_t executions_most(const struct executions *executions, uint64_t offset, uint64_t size);
uint64_t executions_calls(const struct executions *executions, const struct symbol *function);
