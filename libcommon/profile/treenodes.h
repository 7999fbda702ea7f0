/* The nodes of a call tree while it grows, and their final order. */
#pragma once

#include "profile/calltree.h"

struct growing_node {
    uint64_t self;
    const struct function *recent_key; /* the child that was asked for last */
    uint32_t recent_child;
    uint32_t frames; /* how many functions lead here */
};

/* Node 0 is the top, and a node comes after its parent. */
struct tree_nodes {
    VEC(struct growing_node) growing; /* what changes at every call, kept small */
    VEC(struct calltree_node) nodes;
    struct table children;
};

void tree_nodes_init(struct tree_nodes *tree);
void tree_nodes_deinit(struct tree_nodes *tree);

/* The child of `parent` that `key` stands for among those of its kind; a new one is a copy of `model`. */
uint32_t tree_nodes_child(struct tree_nodes *tree, uint32_t parent, uint64_t key,
                          const struct calltree_node *model);
uint32_t tree_nodes_find_function(struct tree_nodes *tree, uint32_t parent, const struct function *function);

static inline uint32_t tree_nodes_function(struct tree_nodes *tree, uint32_t parent,
                                           const struct function *function)
{
    const struct growing_node *node = &tree->growing.at[parent];
    return node->recent_key == function ? node->recent_child
                                        : tree_nodes_find_function(tree, parent, function);
}

/* Sums, prunes and orders the nodes. No node may be added afterwards. */
struct calltree_nodes tree_nodes_finish(struct tree_nodes *tree);
