#include "treenodes.h"

void tree_nodes_init(struct tree_nodes *tree, uint32_t deepest)
{
    *tree = (struct tree_nodes){.deepest = deepest,
                                .cache = NEW_ARRAY(struct cached_child, 1 << CHILD_CACHE_BITS)};
    VEC_PUSH(tree->selves, 0);
    VEC_PUSH(tree->nodes, (struct calltree_node){.name = "", .kind = NODE_TOP});
}

void tree_nodes_deinit(struct tree_nodes *tree)
{
    VEC_FREE(tree->selves);
    VEC_FREE(tree->nodes);
    table_deinit(&tree->children);
    free(tree->cache);
}

static uint64_t family(uint32_t parent, enum node_kind kind)
{
    return (uint64_t)kind << 32 | parent;
}

uint32_t tree_nodes_child(struct tree_nodes *tree, uint32_t parent, uint64_t key,
                          const struct calltree_node *model)
{
    union table_value *child = table_put(&tree->children, family(parent, model->kind), key);
    if (!child->number && tree->nodes.at[parent].depth >= tree->deepest)
        child->number = parent;
    if (!child->number) {
        child->number = tree->nodes.count;
        VEC_PUSH(tree->selves, 0);
        VEC_PUSH(tree->nodes, *model);
        VEC_LAST(tree->nodes).parent = parent;
        VEC_LAST(tree->nodes).depth = tree->nodes.at[parent].depth + 1;
    }
    return (uint32_t)child->number;
}

uint32_t tree_nodes_find_function(struct tree_nodes *tree, uint32_t parent, const struct function *function)
{
    struct calltree_node model = {.name = function->name, .function = function, .kind = NODE_FUNCTION};
    return tree_nodes_child(tree, parent, (uintptr_t)function, &model);
}

static int compare_siblings(const void *left, const void *right, void *context)
{
    const struct calltree_node *nodes = context;
    const struct calltree_node *a = &nodes[*(const uint32_t *)left], *b = &nodes[*(const uint32_t *)right];
    if (a->total != b->total)
        return COMPARE(b->total, a->total);
    int order = strcmp(a->name, b->name);
    if (order || a->kind != b->kind)
        return order ? order : COMPARE(a->kind, b->kind);
    if (a->kind == NODE_THREAD)
        return a->thread.pid != b->thread.pid ? COMPARE(a->thread.pid, b->thread.pid)
                                              : COMPARE(a->thread.tid, b->thread.tid);
    order = a->kind == NODE_FUNCTION ? strcmp(a->function->dso, b->function->dso) : 0;
    return order || a->kind != NODE_FUNCTION ? order
                                             : COMPARE(a->function->is_kernel, b->function->is_kernel);
}

/* Sets `self` and `total`, and in `end` the size of the subtree that is kept: 0 if there is none. */
static void sum_up(struct tree_nodes *tree)
{
    for (size_t index = tree->nodes.count; index-- > 0;) {
        struct calltree_node *node = &tree->nodes.at[index];
        node->self = tree->selves.at[index];
        node->total += node->self;
        node->end += node->end || node->self || node->samples || !index;
        if (index) {
            tree->nodes.at[node->parent].total += node->total;
            tree->nodes.at[node->parent].end += node->end;
        }
    }
}

struct calltree_nodes tree_nodes_finish(struct tree_nodes *tree)
{
    sum_up(tree);
    VEC_FREE(tree->selves);
    table_deinit(&tree->children);
    struct calltree_node *nodes = tree->nodes.at;
    size_t count = tree->nodes.count, kept = nodes[0].end;

    /* Group the nodes by parent: those of node N end up from first[N] to first[N + 1]. */
    uint32_t *first = NEW_ARRAY(uint32_t, count + 2), *grouped = NEW_ARRAY(uint32_t, kept);
    for (size_t index = 1; index < count; index++)
        first[nodes[index].parent + 2] += nodes[index].end != 0;
    for (size_t index = 2; index < count + 2; index++)
        first[index] += first[index - 1];
    for (uint32_t index = 1; index < count; index++)
        if (nodes[index].end)
            grouped[first[nodes[index].parent + 1]++] = index;

    uint32_t *position = NEW_ARRAY(uint32_t, count);
    struct calltree_node *ordered = NEW_ARRAY(struct calltree_node, kept);
    for (size_t index = 0; index < count; index++) {
        if (!nodes[index].end)
            continue;
        struct calltree_node *node = &ordered[position[index]];
        *node = nodes[index];
        node->parent = position[node->parent];
        node->end += position[index];
        uint32_t *children = grouped + first[index], child_count = first[index + 1] - first[index];
        if (child_count > 1)
            qsort_r(children, child_count, sizeof *children, compare_siblings, nodes);
        for (uint32_t i = 0, next = position[index] + 1; i < child_count; i++) {
            position[children[i]] = next;
            next += nodes[children[i]].end;
        }
    }
    free(first);
    free(grouped);
    free(position);
    free(nodes);
    tree->nodes.at = ordered;
    tree->nodes.count = tree->nodes.capacity = kept;
    return (struct calltree_nodes){ordered, kept};
}
