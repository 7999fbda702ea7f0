/* The call tree of the whole profile, with a label for each node: the source of folded, flamegraph and pprof.
 */
#pragma once

#include "export.h"

struct stacks {
    struct calltree *tree;
    struct calltree_nodes nodes;
    uint32_t event_count;
    uint64_t start, end; /* the times of the first and last weight; `start` is the larger if there is none */

    struct interner labels;        /* safe for a terminal, and never empty */
    VEC(uint32_t) function_labels; /* by function: 1 + its label, or 0 */
    struct bytes text;
    struct table units; /* an event to the name of its unit */
};

/* False if the profile failed. stacks_deinit() follows in any case. */
bool stacks_collect(struct stacks *stacks, struct exporter *exporter);
void stacks_deinit(struct stacks *stacks);

/* These give numbers in `labels`, which count up in the order of first use. */
uint32_t stacks_label(struct stacks *stacks, const struct calltree_node *node);
uint32_t stacks_text(struct stacks *stacks, const char *text);

/* As label_unit(), of a NODE_EVENT. */
const char *stacks_unit(const struct stacks *stacks, const struct calltree_node *event);
