/* The nodes of a call tree while it grows, and their final order. */
#pragma once

#include "profile/calltree.h"

enum {
    CHILD_CACHE_BITS = 14
};

struct cached_child {
    const struct function *function;
    uint32_t parent, child;
};

/* Node 0 is the top, and a node comes after its parent. */
struct tree_nodes {
    VEC(uint64_t) selves; /* kept apart, as they change at every call */
    VEC(struct calltree_node) nodes;
    struct table children;
    struct cached_child *cache;
    uint32_t deepest; /* a node at this depth stands for its own children */
};

void tree_nodes_init(struct tree_nodes *tree, uint32_t deepest);
void tree_nodes_deinit(struct tree_nodes *tree);

/* The child of `parent` that `key` stands for among those of its kind; a new one is a copy of `model`. */
uint32_t tree_nodes_child(struct tree_nodes *tree, uint32_t parent, uint64_t key,
                          const struct calltree_node *model);
uint32_t tree_nodes_find_function(struct tree_nodes *tree, uint32_t parent, const struct function *function);

static inline uint32_t tree_nodes_function(struct tree_nodes *tree, uint32_t parent,
                                           const struct function *function)
{
    uint64_t hash = ((uintptr_t)function + ((uint64_t)parent << 32)) * 0x9e3779b97f4a7c15;
    struct cached_child *cached = &tree->cache[hash >> (64 - CHILD_CACHE_BITS)];
    if (UNLIKELY(cached->function != function || cached->parent != parent))
        *cached = (struct cached_child){function, parent, tree_nodes_find_function(tree, parent, function)};
    return cached->child;
}

/* Sums, prunes and orders the nodes. No node may be added afterwards. */
struct calltree_nodes tree_nodes_finish(struct tree_nodes *tree);
