/* Moves the walker a block at a time. */
#include "walker.h"

#include "flow/dictionary.h"

uint64_t walker_node_address(const struct walker *walker, uint32_t node)
{
    const struct block_entry *block = &walker->blocks.nodes.at[node].block;
    uint64_t address = block->address + walker->blocks.regions.at[block->region].shift;
    return block->isa == ISA_X86_64 || block->isa == ISA_A64 ? address : (uint32_t)address;
}

const char *walker_file(const struct walker *walker)
{
    const struct image *image =
        walker->blocks.regions.at[walker->blocks.nodes.at[walker->node].block.region].image;
    return image ? image->name : "unknown code";
}

/*
 * A trace's time lags between its timestamps. If the address is mapped only later in the same turn on the
 * CPU, that time has come.
 */
static bool catch_up_with_mapping(struct walker *walker, uint64_t address)
{
    uint64_t latest = MIN(VEC_LAST(walker->job->pieces).aux.head.time, walker->turn_until - 1);
    if (walker->until > latest)
        return false;
    struct address_range range;
    enum cpu_mode mode;
    pthread_mutex_lock(&walker->blocks.shared->lock);
    const struct mapping *mapping =
        views_mapping(walker->blocks.recording, walker->thread.pid, address, latest, &range, &mode);
    pthread_mutex_unlock(&walker->blocks.shared->lock);
    if (!mapping || mapping->time <= walker->time)
        return false;
    walker_set_time(walker, mapping->time);
    return true;
}

const struct block_entry *walker_peek(struct walker *walker)
{
    struct blocks *blocks = &walker->blocks;
    if (blocks->nodes.at[walker->node].state == NODE_FOREIGN) {
        uint64_t address = walker_node_address(walker, walker->node);
        enum isa isa = blocks->nodes.at[walker->node].block.isa;
        walker_jump(walker, address, isa);
        if (blocks->nodes.at[walker->node].state == NODE_FOREIGN && catch_up_with_mapping(walker, address))
            walker_jump(walker, address, isa);
    }
    if (blocks->nodes.at[walker->node].state == NODE_UNREAD)
        blocks_read(blocks, walker->node);
    const struct node *node = &blocks->nodes.at[walker->node];
    return node->state == NODE_READY ? &node->block : NULL;
}

const struct block_entry *walker_block(struct walker *walker)
{
    const struct block_entry *block = walker_peek(walker);
    if (block)
        return block;
    if (walker->in_gap) {
        walker->node = NO_NODE;
        return NULL;
    }
    struct err why;
    enum gap_reason reason = blocks_explain(&walker->blocks, walker->node, &why);
    walker_gap(walker, reason, "%s", why.text);
    return NULL;
}

void walker_trim_returns(struct walker *walker)
{
    if (walker->depth <= RETURN_STACK_KEPT)
        return;
    memmove(&walker->returns[1], &walker->returns[walker->depth + 1 - RETURN_STACK_KEPT],
            RETURN_STACK_KEPT * sizeof *walker->returns);
    walker->depth = RETURN_STACK_KEPT;
}

enum walk walker_step(struct walker *walker, bool taken)
{
    uint32_t node = walker->node;
    const struct block_entry block = walker->blocks.nodes.at[node].block;
    taken &= block.kind != BLOCK_PLAIN;
    walker_put(walker, walker->blocks.nodes.at[node].number + taken);
    if (taken && walker_pushes(walker, &block)) {
        if (walker->depth >= RETURN_STACK_SIZE)
            walker_trim_returns(walker);
        walker->returns[++walker->depth] = blocks_next(&walker->blocks, node, false);
    }
    if (taken && block.kind == BLOCK_RETURN && !walker_has_atoms(walker))
        walker_return(walker);
    bool needs_target = taken && (block.flags & BLOCK_INDIRECT);
    walker->node = needs_target ? NO_NODE : blocks_next(&walker->blocks, node, taken);
    return needs_target ? WALK_NEEDS_TARGET : WALK_DONE;
}

/* The start of a block, up to the instruction `size` bytes in. Its count is 0 if none starts there. */
static struct block_entry block_start(const struct block_entry *block, uint64_t size)
{
    struct block_entry start = {.address = block->address, .region = block->region, .isa = block->isa};
    while (size < block->size && start.size < size)
        start.size += (uint8_t)block_length(block, start.count++);
    if (start.size != size)
        start.count = 0;
    else
        start.lengths = block->lengths & ((UINT64_C(1) << (4 * start.count)) - 1);
    return start;
}

/* Runs towards `address`, or with `for_real` false only finds out what that would do. */
static enum reach approach(struct walker *walker, uint64_t address, bool for_real)
{
    struct lap lap = {0};
    while (walker_node_address(walker, walker->node) != address) {
        const struct block_entry *block = for_real ? walker_block(walker) : walker_peek(walker);
        if (!block)
            return REACH_FAILED;
        struct block_entry start = block_start(block, address - walker_node_address(walker, walker->node));
        if (start.count) {
            if (for_real) {
                walker_put(walker, blocks_number(&walker->blocks, &start));
                walker_jump(walker, address, start.isa);
            }
            return REACH_DONE;
        }
        bool is_branch = block->kind != BLOCK_PLAIN && !walker_has_atoms(walker);
        if ((walker_has_atoms(walker) ? walker_takes_atom(walker, walker->node) : block->flags) ||
            lap_repeats(&lap, walker->node))
            return REACH_IMPOSSIBLE;
        if (for_real)
            walker_step(walker, is_branch);
        else
            walker->node = blocks_next(&walker->blocks, walker->node, is_branch);
    }
    return REACH_DONE;
}

static enum reach fall(struct walker *walker, uint64_t address, bool for_real)
{
    for (;;) {
        uint64_t start = walker_node_address(walker, walker->node);
        if (start > address)
            return REACH_IMPOSSIBLE;
        const struct block_entry *block = for_real ? walker_block(walker) : walker_peek(walker);
        if (!block)
            return REACH_FAILED;
        if (address - start < block->size)
            return address == start || block_start(block, address - start).count ? REACH_DONE
                                                                                 : REACH_IMPOSSIBLE;
        if (!walker_may_fall(block))
            return REACH_IMPOSSIBLE;
        if (for_real)
            walker_step(walker, false);
        else
            walker->node = blocks_next(&walker->blocks, walker->node, false);
    }
}

static enum reach try_first(struct walker *walker, uint64_t address,
                            enum reach (*run)(struct walker *walker, uint64_t address, bool for_real))
{
    /* Looking at code can change the view, so the start is kept as an address. */
    uint64_t start = walker_node_address(walker, walker->node);
    enum isa isa = walker_isa(walker);
    enum reach reach = run(walker, address, false);
    walker_jump(walker, start, isa);
    return reach == REACH_IMPOSSIBLE ? reach : run(walker, address, true);
}

enum reach walker_run_to(struct walker *walker, uint64_t address)
{
    return walker_node_address(walker, walker->node) == address ? REACH_DONE
                                                                : try_first(walker, address, approach);
}

enum reach walker_fall_to(struct walker *walker, uint64_t address)
{
    return try_first(walker, address, fall);
}
