/*
 * The distinct stacks of a profile as one tree, callers above callees, from samples and from flow. Memory
 * follows the number of distinct stacks. The finished tree depends only on what ran, not on how the stream
 * numbers, cuts or interleaves it.
 */
#pragma once

#include "profile/profile.h"

enum {
    CALLTREE_MAX_DEPTH = STACK_MAX_FRAMES /* what runs deeper is charged to the frame at this depth */
};

enum calltree_root {
    CALLTREE_BY_EVENT,  /* an event's children are the outermost functions */
    CALLTREE_BY_COMM,   /* they are NODE_COMM */
    CALLTREE_BY_THREAD, /* they are NODE_THREAD */
};

struct calltree_options {
    enum calltree_root root;
    bool inlines;
    bool keep_all_code; /* every stack counts, whatever --dso and --symbol say */
};

enum node_kind {
    NODE_TOP,   /* node 0, whose children are the events */
    NODE_EVENT, /* events of equal name are one */
    NODE_COMM,
    NODE_THREAD,
    NODE_FUNCTION,
    NODE_INLINED,
};

struct calltree_node {
    const char *name; /* of the event, the command (also for a thread), or the function */
    union {
        const struct function *function; /* NODE_FUNCTION; for NODE_INLINED, the one that holds it */
        const struct event *event;       /* NODE_EVENT */
        struct thread_id thread;         /* NODE_THREAD */
    };
    uint64_t self, total; /* weight: periods, instructions, or branches for BTS */
    uint64_t samples;     /* how many make up `self`; 0 for flow */
    uint32_t parent;
    uint32_t end;   /* its subtree is the nodes up to here; the first child, if any, is the next node */
    uint32_t depth; /* 0 for node 0 */
    enum node_kind kind;
};

/* Nodes in preorder; siblings by falling total, then by name. Nodes without weight or samples are left out.
 */
struct calltree_nodes {
    const struct calltree_node *at;
    size_t count;
};

/* Loops with `child` the index of each child of node `parent`. */
#define CALLTREE_EACH_CHILD(child, nodes, parent)                                                            \
    for (uint32_t child = (parent) + 1; (child) < (nodes).at[parent].end;                                    \
         (child) = (nodes).at[child].end) /* NOLINT(bugprone-macro-parentheses) */

struct calltree;

/* The tree is used and destroyed before the profile is closed. */
struct calltree *calltree_create(struct profile *profile, const struct calltree_options *options);
void calltree_destroy(struct calltree *tree);

/*
 * Takes every item of the profile, and leaves it unchanged. A stack counts if --dso and --symbol select its
 * innermost function. A failure, such as shards out of order, leaves no right answer.
 */
bool calltree_put(struct calltree *tree, const struct item *item, struct err *err);
/* Adds a sample with a weight other than its period, in place of calltree_put(). */
void calltree_put_sample(struct calltree *tree, const struct item *item, uint64_t weight);

/* Called once, after the last item. The nodes live until calltree_destroy(). */
struct calltree_nodes calltree_finish(struct calltree *tree);
