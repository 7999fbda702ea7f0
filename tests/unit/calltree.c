/* calltree plain|inlines|threads [OPTION]... [FILE]...: checks the shape of the call tree, and lists its
 * stacks. */
#include "profile/calltree.h"
#include "support/check.h"

static void print_stack(struct calltree_nodes nodes, uint32_t index)
{
    const struct calltree_node *node = &nodes.at[index];
    if (nodes.at[node->parent].kind != NODE_EVENT) {
        print_stack(nodes, node->parent);
        putchar(';');
    }
    fputs(node->name, stdout);
}

static void check_node(struct calltree_nodes nodes, uint32_t index)
{
    uint64_t total = nodes.at[index].self, previous = UINT64_MAX;
    CHECK(nodes.at[index].end > index && nodes.at[index].end <= nodes.count);
    CALLTREE_EACH_CHILD (child, nodes, index) {
        CHECK_EQUAL(nodes.at[child].parent, index);
        CHECK_EQUAL(nodes.at[child].depth, nodes.at[index].depth + 1);
        CHECK(nodes.at[child].total <= previous);
        total += previous = nodes.at[child].total;
    }
    CHECK_EQUAL(nodes.at[index].total, total);
}

static enum tool_status run(const struct profile_options *options, const char *shape)
{
    struct err err;
    struct profile *profile = profile_open(options, &err);
    if (!profile)
        return tool_fail(&err);
    struct calltree *tree = calltree_create(
        profile, &(struct calltree_options){.root = strcmp(shape, "threads") == 0 ? CALLTREE_BY_THREAD
                                                                                  : CALLTREE_BY_EVENT,
                                            .inlines = strcmp(shape, "inlines") == 0});
    enum tool_status status = TOOL_DONE;
    for (struct item item; !status && profile_next(profile, &item);)
        if (!calltree_put(tree, &item, &err))
            status = tool_fail(&err);
    struct calltree_nodes nodes = calltree_finish(tree);
    for (uint32_t index = 0; index < nodes.count && !status; index++) {
        check_node(nodes, index);
        if (nodes.at[index].self) {
            print_stack(nodes, index);
            printf(" %" PRIu64 "\n", nodes.at[index].self);
        }
    }
    calltree_destroy(tree);
    enum tool_status closed = profile_close(profile);
    return MAX(status, closed);
}

int main(int argc, char **argv)
{
    CHECK(argc > 1);
    const char *shape = argv[1];
    argv[1] = argv[0];
    struct profile_options options = {0};
    tool_parse(&profile_argp, argc - 1, argv + 1, 0, &options);
    enum tool_status status = run(&options, shape);
    selection_deinit(&options.selection);
    return (int)status;
}
