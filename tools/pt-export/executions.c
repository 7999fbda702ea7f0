#include "executions.h"

#include "base/ordered.h"

void executions_add(struct executions *executions, const struct tally_step *step)
{
    const struct block_entry *block = step->block;
    const uint64_t offset = block_offset(step->dictionary, block);
    if (!block->count)
        return;
    table_put(&executions->blocks, offset, block->size)->number += step->count;
    if (STEP_TAKEN(step->step) && block->kind == BLOCK_JUMP && !(block->flags & BLOCK_INDIRECT) &&
        block->displacement < 0)
        table_put(&executions->loops, offset + block->size + (uint64_t)(int64_t)block->displacement,
                  offset + block_last(block))
            ->number += step->count;
}

static int compare_steps(const void *left, const void *right)
{
    return COMPARE(((const struct execution_step *)left)->offset,
                   ((const struct execution_step *)right)->offset);
}

/* Blocks overlap where a branch lands inside another, so each adds to the count at its start and takes off at
 * its end. */
static void sum_blocks(struct executions *executions)
{
    for (size_t i = 0; i < executions->blocks.capacity; i++) {
        const struct table_slot *block = &executions->blocks.slots[i];
        if (block->value.number) {
            VEC_PUSH(executions->steps, (struct execution_step){block->a, block->value.number});
            VEC_PUSH(executions->steps, (struct execution_step){block->a + block->b, -block->value.number});
        }
    }
    VEC_SORT(executions->steps, compare_steps);
    size_t kept = 0;
    uint64_t count = 0;
    VEC_EACH (change, executions->steps) {
        count += change->count;
        if (change == &VEC_LAST(executions->steps) || change[1].offset != change->offset)
            executions->steps.at[kept++] = (struct execution_step){change->offset, count};
    }
    executions->steps.count = kept;
}

void executions_finish(struct executions *executions, struct symbols *symbols, struct image *image)
{
    sum_blocks(executions);
    for (size_t i = 0; i < executions->loops.capacity; i++) {
        const struct table_slot *loop = &executions->loops.slots[i];
        const struct symbol *function = loop->value.number ? symbols_find(symbols, image, loop->b) : NULL;
        if (function && function->offset == loop->a)
            table_put(&executions->restarts, loop->a, 0)->number += loop->value.number;
    }
}

void executions_deinit(struct executions *executions)
{
    table_deinit(&executions->blocks);
    table_deinit(&executions->loops);
    table_deinit(&executions->restarts);
    VEC_FREE(executions->steps);
}

uint64_t executions_most(const struct executions *executions, uint64_t offset, uint64_t size)
{
    size_t next = COUNT_UP_TO(executions->steps, offset);
    uint64_t most = next ? executions->steps.at[next - 1].count : 0;
    for (; next < executions->steps.count && executions->steps.at[next].offset - offset < size; next++)
        most = MAX(most, executions->steps.at[next].count);
    return most;
}

uint64_t executions_calls(const struct executions *executions, const struct symbol *function)
{
    uint64_t runs = executions_most(executions, function->offset, 1);
    uint64_t restarts = table_get(&executions->restarts, function->offset, 0).number;
    /* A trace may start inside the loop. */
    return runs > restarts ? runs - restarts : runs != 0;
}
