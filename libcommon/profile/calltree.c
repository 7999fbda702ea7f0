/* Charges samples and flow to the nodes of the tree. */
#include "profile/calltree.h"

#include "profile/calls.h"
#include "treenodes.h"

/* Where a thread of flow stands. */
struct thread_place {
    uint64_t charged; /* how much of the thread's weight is in the tree */
    uint32_t root;
};

/* Instructions of a block that lie in the same inlined functions. */
struct inline_run {
    uint32_t chain;
    uint16_t count;
    bool is_last;
};

struct block_runs {
    VEC(uint32_t) by_block; /* 1 + the index of the block's first run, or 0 */
    VEC(struct inline_run) runs;
};

struct calltree {
    struct profile *profile;
    struct calltree_options options;
    struct tree_nodes nodes;
    struct calls *calls;
    VEC(struct thread_place) threads; /* by index */
    struct interner names;

    struct {
        const struct event *event;
        const char *comm;
        int32_t tid;
        uint32_t node;
    } recent_root;

    /* A chain is the names of inlined functions, outermost first. Number 0 is the empty one. */
    struct interner chains;
    VEC(uint32_t) chain_by_place; /* 1 + its number, or 0 */
    VEC(const char *) chain_names;
    VEC(struct block_runs) block_runs; /* by dictionary slot */
};

/* A frame's data holds two nodes: its function's, and below that the one which its callees hang from. */
static uint64_t frame_data(uint32_t function_node, uint32_t inner_node)
{
    return (uint64_t)function_node << 32 | inner_node;
}

static uint32_t function_node(const struct call_frame *frame)
{
    return (uint32_t)(frame->data >> 32);
}

static uint32_t inner_node(const struct call_frame *frame)
{
    return (uint32_t)frame->data;
}

static inline bool counts(const struct calltree *tree, const struct function *function)
{
    return function->is_selected || tree->options.keep_all_code;
}

/* Gives `frame` what the thread has run since the last charge. */
static inline void charge(struct calltree *tree, const struct call_thread *thread,
                          const struct call_frame *frame)
{
    struct thread_place *cursor = &tree->threads.at[thread->index];
    if (counts(tree, frame->function))
        tree->nodes.selves.at[inner_node(frame)] += thread->weight - cursor->charged;
    cursor->charged = thread->weight;
}

static inline void place_frame(struct calltree *tree, const struct call_thread *thread,
                               struct call_frame *frame)
{
    uint32_t parent =
        frame == thread->frames.at ? tree->threads.at[thread->index].root : inner_node(frame - 1);
    uint32_t node = tree_nodes_function(&tree->nodes, parent, frame->function);
    frame->data = frame_data(node, node);
}

static void enter(void *context, const struct call_thread *thread, struct call_frame *frame)
{
    if (frame != thread->frames.at)
        charge(context, thread, frame - 1);
    place_frame(context, thread, frame);
}

static void leave(void *context, const struct call_thread *thread, struct call_frame *frame)
{
    charge(context, thread, frame);
}

struct calltree *calltree_create(struct profile *profile, const struct calltree_options *options)
{
    struct calltree *tree = NEW(struct calltree);
    tree->profile = profile;
    tree->options = *options;
    tree->calls = profile_calls_create(
        profile, (struct calls_visitor){.enter = enter, .leave = leave, .context = tree});
    tree_nodes_init(&tree->nodes, CALLTREE_MAX_DEPTH + (options->root == CALLTREE_BY_EVENT ? 1 : 2));
    intern(&tree->chains, "", 0);
    return tree;
}

static void block_runs_deinit(struct block_runs *runs)
{
    VEC_FREE(runs->by_block);
    VEC_FREE(runs->runs);
}

void calltree_destroy(struct calltree *tree)
{
    if (!tree)
        return;
    calls_destroy(tree->calls);
    tree_nodes_deinit(&tree->nodes);
    interner_deinit(&tree->names);
    interner_deinit(&tree->chains);
    VEC_EACH (runs, tree->block_runs)
        block_runs_deinit(runs);
    VEC_FREE(tree->block_runs);
    VEC_FREE(tree->threads);
    VEC_FREE(tree->chain_by_place);
    VEC_FREE(tree->chain_names);
    free(tree);
}

static uint32_t root_of(struct calltree *tree, const struct item *item)
{
    enum calltree_root root = tree->options.root;
    const char *comm = root == CALLTREE_BY_EVENT ? NULL : item->comm;
    int32_t tid = root == CALLTREE_BY_THREAD ? item->rec->tid : 0;
    if (tree->recent_root.event == item->event && tree->recent_root.comm == comm &&
        tree->recent_root.tid == tid)
        return tree->recent_root.node;

    struct calltree_node model = {
        .name = intern_string(&tree->names, item->event->name), .event = item->event, .kind = NODE_EVENT};
    uint32_t node = tree_nodes_child(&tree->nodes, 0, (uintptr_t)model.name, &model);
    if (comm) {
        uint32_t name = intern(&tree->names, comm, strlen(comm));
        model = (struct calltree_node){.name = tree->names.keys.at[name].data, .kind = NODE_COMM};
        if (root == CALLTREE_BY_THREAD) {
            model.kind = NODE_THREAD;
            model.thread = (struct thread_id){item->rec->pid, tid};
        }
        node = tree_nodes_child(&tree->nodes, node, (uint64_t)name << 32 | (uint32_t)tid, &model);
    }
    tree->recent_root.event = item->event;
    tree->recent_root.comm = comm;
    tree->recent_root.tid = tid;
    return tree->recent_root.node = node;
}

static uint32_t chain_of(struct calltree *tree, const struct place *place)
{
    VEC_EXTEND(tree->chain_by_place, place->index + 1);
    uint32_t *known = &tree->chain_by_place.at[place->index];
    if (!*known) {
        const struct source_line *lines = NULL;
        size_t count = place->image
                           ? symbols_lines(tree->profile->symbols, place->image, place->offset, true, &lines)
                           : 0;
        tree->chain_names.count = 0;
        while (count--)
            if (lines[count].inlined)
                VEC_PUSH(tree->chain_names, intern_string(&tree->names, lines[count].inlined));
        size_t size = tree->chain_names.count * sizeof *tree->chain_names.at;
        *known = 1 + (size ? intern(&tree->chains, tree->chain_names.at, size) : 0);
    }
    return *known - 1;
}

static uint32_t descend_chain(struct calltree *tree, uint32_t node, const struct function *function,
                              uint32_t chain)
{
    const struct interned *key = &tree->chains.keys.at[chain];
    const char *const *names = key->data;
    for (size_t i = 0; i < key->size / sizeof *names; i++)
        node = tree_nodes_child(
            &tree->nodes, node, (uintptr_t)names[i],
            &(struct calltree_node){.name = names[i], .function = function, .kind = NODE_INLINED});
    return node;
}

void calltree_put_sample(struct calltree *tree, const struct item *item, uint64_t weight)
{
    if (!counts(tree, item->place->function))
        return;
    struct profile_stack stack = profile_stack(tree->profile, item);
    uint32_t node = root_of(tree, item);
    for (size_t i = stack.count; i-- > 0;) {
        const struct place *place = stack.places[i];
        node = tree_nodes_function(&tree->nodes, node, place->function);
        if (tree->options.inlines)
            node = descend_chain(tree, node, place->function, chain_of(tree, place));
    }
    tree->nodes.selves.at[node] += weight;
    tree->nodes.nodes.at[node].samples++;
}

static const struct inline_run *runs_of(struct calltree *tree, const struct dictionary *dictionary,
                                        uint32_t index)
{
    struct block_runs *known = &tree->block_runs.at[dictionary->slot];
    if (!known->by_block.at[index]) {
        known->by_block.at[index] = (uint32_t)known->runs.count + 1;
        const struct block_entry *block = &dictionary->blocks.at[index];
        const struct place *start = profile_block_place(tree->profile, dictionary, index);
        uint64_t offset = start->offset;
        VEC_PUSH(known->runs, (struct inline_run){.chain = chain_of(tree, start)});
        for (uint32_t i = 0; i < block->count; offset += block_length(block, i++)) {
            uint32_t chain = chain_of(
                tree, profile_image_place(tree->profile, start->image, offset, start->function->is_kernel));
            if (chain != VEC_LAST(known->runs).chain)
                VEC_PUSH(known->runs, (struct inline_run){.chain = chain});
            VEC_LAST(known->runs).count++;
        }
        VEC_LAST(known->runs).is_last = true;
    }
    return &known->runs.at[known->by_block.at[index] - 1];
}

/* Spreads the block that has just run over its inlined functions. A branch's weight goes to the last. */
static void charge_block(struct calltree *tree, struct call_thread *thread, const struct batch *batch,
                         uint32_t block)
{
    struct call_frame *frame = &VEC_LAST(thread->frames);
    bool by_instruction = !(batch->rec->flags & FLOW_WEIGHT_IS_BRANCHES) && counts(tree, frame->function);
    for (const struct inline_run *run = runs_of(tree, batch->dictionary, block);; run++) {
        uint32_t node = descend_chain(tree, function_node(frame), frame->function, run->chain);
        if (run->is_last) {
            frame->data = frame_data(function_node(frame), node);
            charge(tree, thread, frame);
            return;
        }
        if (by_instruction) {
            tree->nodes.selves.at[node] += run->count;
            tree->threads.at[thread->index].charged += run->count;
        }
    }
}

static bool run_with_inlines(struct calltree *tree, struct call_thread *thread, struct batch *batch,
                             struct err *err)
{
    const struct dictionary *dictionary = batch->dictionary;
    VEC_EXTEND(tree->block_runs, dictionary->slot + 1);
    VEC_EXTEND(tree->block_runs.at[dictionary->slot].by_block, dictionary->blocks.count);
    while (batch->at < batch->end) {
        if (*batch->at >= FLOW_TICK) {
            struct mark mark = batch_mark(batch);
            calls_mark(tree->calls, thread, batch, &mark);
            continue;
        }
        const struct flow_path *path = &dictionary->paths.at[*batch->at++];
        for (uint32_t i = 0; i < path->count; i++) {
            uint32_t step = dictionary->steps.at[path->first + i];
            if (!calls_step(tree->calls, thread, batch, step, err))
                return false;
            charge_block(tree, thread, batch, STEP_BLOCK(step));
        }
    }
    return true;
}

/* Moves the open stack of a thread whose name has changed under its new root. */
static void move_stack(struct calltree *tree, struct call_thread *thread)
{
    VEC(const char *) names = {0};
    VEC_EACH (frame, thread->frames) {
        for (uint32_t node = inner_node(frame); node != function_node(frame);
             node = tree->nodes.nodes.at[node].parent)
            VEC_PUSH(names, tree->nodes.nodes.at[node].name);
        place_frame(tree, thread, frame);
        for (; names.count; names.count--) {
            uint32_t link = intern(&tree->chains, &VEC_LAST(names), sizeof *names.at);
            frame->data = frame_data(function_node(frame),
                                     descend_chain(tree, inner_node(frame), frame->function, link));
        }
    }
    VEC_FREE(names);
}

static bool put_flow(struct calltree *tree, const struct item *item, struct err *err)
{
    struct batch batch = item->batch;
    struct call_thread *thread = calls_thread(tree->calls, &batch, err);
    if (!thread)
        return false;
    VEC_EXTEND(tree->threads, thread->index + 1);
    uint32_t root = root_of(tree, item);
    if (root != tree->threads.at[thread->index].root) {
        if (thread->frames.count)
            charge(tree, thread, &VEC_LAST(thread->frames));
        tree->threads.at[thread->index].root = root;
        move_stack(tree, thread);
    }
    return tree->options.inlines ? run_with_inlines(tree, thread, &batch, err)
                                 : calls_run(tree->calls, thread, &batch, err);
}

bool calltree_put(struct calltree *tree, const struct item *item, struct err *err)
{
    if (item->kind == ITEM_SAMPLE) {
        calltree_put_sample(tree, item, REC_AS(sample, item->rec)->period);
        return true;
    }
    if (item->kind == ITEM_FLOW)
        return put_flow(tree, item, err);
    if (item->kind == ITEM_RETIRE && item->dictionary->slot < tree->block_runs.count)
        block_runs_deinit(&tree->block_runs.at[item->dictionary->slot]);
    struct item other = *item;
    return profile_calls_put(tree->calls, &other, err);
}

struct calltree_nodes calltree_finish(struct calltree *tree)
{
    calls_finish(tree->calls);
    return tree_nodes_finish(&tree->nodes);
}
