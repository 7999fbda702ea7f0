/* The call tree of a profile, with each of its frames given a row of the keys. */
#pragma once

#include "profile/calltree.h"
#include "report.h"

/* One for each node of the call tree. */
struct stack_node {
    uint32_t row;    /* a function's in `rows`, or that of a root in `roots` */
    uint32_t caller; /* the nearest frame above that is not folded, or the root */
    uint64_t self;   /* these two include the frames that are folded into it */
    uint64_t samples;
    uint64_t total_samples;
    bool is_root;   /* a thread, or without thread keys an event: its children are the outermost frames */
    bool is_frame;  /* a function */
    bool is_folded; /* no key tells it from its caller, as for two functions of one object by `dso` */
    bool is_selected;
};

struct stacks {
    struct calltree *tree;
    struct calltree_nodes nodes;
    struct stack_node *at;
    struct rows *rows; /* with the self and total weights of selected code; a section's is all under it */
    struct rows roots;
};

/* Reads the whole profile. stacks_deinit() follows in any case, and leaves `rows`. */
bool stacks_collect(struct stacks *stacks, struct report *report, struct rows *rows);
void stacks_deinit(struct stacks *stacks);
