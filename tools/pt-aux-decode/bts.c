/*
 * Intel BTS (SDM volume 3, "Branch Trace Store"): a record for each taken branch. The code says what kind of
 * branch it was, and which instructions ran since the one before.
 */
#include "walker.h"

#include "base/cursor.h"
#include "flow/dictionary.h"

#include <elf.h>
#include <inttypes.h>

enum {
    MEMO_REACH = 256, /* a memo's key has a byte for the distance to the branch */
    SYSCALL_SIZE = 2,
    PREDICTED = 1 << 4,
};

struct decoder {
    struct walker *walker;
    const uint8_t *at, *end;
    uint64_t address; /* the last target, where the walker is if it is anywhere */
    enum isa low_isa; /* of code below 4 GiB */
    uint32_t low_view;
    struct table explained; /* the regions whose lack of code already has a gap */
};

static bool is_kernel(uint64_t address)
{
    return address >> 63;
}

static enum isa isa_at(const struct decoder *decoder, uint64_t address)
{
    return address >> 32 ? ISA_X86_64 : decoder->low_isa;
}

/* The trace does not say whether a process is a 32-bit one, but the header of its file does. */
static void learn_low_isa(struct decoder *decoder, uint64_t address)
{
    struct walker *walker = decoder->walker;
    struct blocks *blocks = &walker->blocks;
    uint32_t node = views_node(&walker->views, blocks, address, decoder->low_isa);
    struct image *image = blocks->regions.at[blocks->nodes.at[node].block.region].image;
    if (!image)
        return;
    struct err ignored;
    size_t size;
    pthread_mutex_lock(&blocks->shared->lock);
    const uint8_t *header = symbols_code(blocks->shared->symbols, image, 0, &size, &ignored);
    pthread_mutex_unlock(&blocks->shared->lock);
    if (header && size >= sizeof(Elf32_Ehdr) && memcmp(header, ELFMAG, SELFMAG) == 0)
        decoder->low_isa =
            load_u16(header + offsetof(Elf32_Ehdr, e_machine)) == EM_386 ? ISA_X86_32 : ISA_X86_64;
    decoder->low_view = walker->views.current;
}

static void go(struct decoder *decoder, uint64_t address)
{
    if (!(address >> 32) && decoder->low_view != decoder->walker->views.current)
        learn_low_isa(decoder, address);
    decoder->address = address;
    decoder->walker->in_gap = false;
    walker_jump(decoder->walker, address, isa_at(decoder, address));
}

/* A `to` of 0 ends tracing. */
static void arrive(struct decoder *decoder, uint64_t to)
{
    if (to)
        go(decoder, to);
    else
        walker_end(decoder->walker, 0);
}

/* Writes a step without instructions at the walker's place. */
static void put_blind(struct walker *walker, enum block_kind kind)
{
    const struct block_entry *place = &walker->blocks.nodes.at[walker->node].block;
    struct block_entry block = {.address = place->address,
                                .region = place->region,
                                .kind = (uint8_t)kind,
                                .flags = BLOCK_NO_CODE,
                                .isa = place->isa};
    walker_put(walker, blocks_number(&walker->blocks, &block) + (kind != BLOCK_PLAIN));
}

static void branch_blind(struct decoder *decoder, uint64_t from, uint64_t to)
{
    go(decoder, from);
    put_blind(decoder->walker, to && is_kernel(from) == is_kernel(to) ? BLOCK_JUMP
                               : is_kernel(from)                      ? BLOCK_IRET
                                                                      : BLOCK_INTERRUPT);
    arrive(decoder, to);
}

/* Whether the walker's place has code. Each file that has none gets one gap in a job. */
static bool has_code(struct decoder *decoder)
{
    struct walker *walker = decoder->walker;
    if (walker_peek(walker))
        return true;
    uint32_t node = walker->node;
    if (!table_put(&decoder->explained, walker->blocks.nodes.at[node].block.region, 0)->number++) {
        walker_close_batch(walker);
        walker_block(walker);
        go(decoder, decoder->address);
    }
    return false;
}

/* The block at the walker's place, if `address` is its last instruction and a branch. */
static const struct block_entry *branch_at(struct walker *walker, uint64_t address)
{
    const struct block_entry *block = walker_peek(walker);
    return block->kind != BLOCK_PLAIN &&
                   walker_node_address(walker, walker->node) + block_last(block) == address
               ? block
               : NULL;
}

/* Whether the branch at the walker's place went to `to`, and no interrupt came before it. */
static bool explains(const struct decoder *decoder, const struct block_entry *block, uint64_t from,
                     uint64_t to)
{
    const struct walker *walker = decoder->walker;
    if (block->kind >= BLOCK_SYSCALL) {
        /* If tracing starts again at the same instruction, it has yet to run. */
        const uint8_t *next = decoder->at + BTS_RECORD_SIZE;
        return to || decoder->end - next < BTS_RECORD_SIZE || load_u64(next) || load_u64(next + 8) != from;
    }
    if (block->flags & BLOCK_INDIRECT)
        return to && is_kernel(from) == is_kernel(to);
    return to == walker_node_address(walker, walker->node) + block->size + (uint64_t)block->displacement;
}

/* Remembers the way from `start` through the branch at the end of `last`, unless it leaves the region. */
static void remember(struct walker *walker, uint32_t start, uint32_t last, uint64_t distance)
{
    struct blocks *blocks = &walker->blocks;
    uint32_t steps[PATH_MAX_STEPS], count = 0;
    for (uint32_t node = start; blocks->nodes.at[node].state == NODE_READY && count < PATH_MAX_STEPS;
         node = blocks_next(blocks, node, false)) {
        steps[count++] = blocks->nodes.at[node].number + (node == last);
        if (node != last)
            continue;
        struct memo memo = {.key = start << 8 | (uint32_t)distance,
                            .number =
                                MEMO_FIELD(count == 1 ? steps[0] : blocks_define_path(blocks, steps, count))};
        uint32_t next =
            blocks->nodes.at[last].block.flags & BLOCK_INDIRECT ? NO_NODE : blocks_next(blocks, last, true);
        memo.next = blocks->nodes.at[next].state == NODE_FOREIGN ? NO_NODE : MEMO_FIELD(next);
        if (!memos_find(&walker->memos, start, (uint32_t)distance)->key)
            memos_add(&walker->memos, &memo);
        return;
    }
}

/* Runs up to the instruction at `address`, where an interrupt came. */
static void interrupt(struct decoder *decoder, uint64_t address, uint64_t to)
{
    struct walker *walker = decoder->walker;
    walker_run_to(walker, address);
    walker_mark(walker, MARK_ASYNC, 2, address, to);
    walker->node = NO_NODE;
    if (to)
        go(decoder, to);
}

/*
 * With only one level of privilege traced, the way out of it has no record. It was a system call or an
 * interrupt just before `to`, where the thread comes back.
 */
static void leave_unseen(struct decoder *decoder, uint64_t to)
{
    struct walker *walker = decoder->walker;
    const struct block_entry *block =
        walker_fall_to(walker, to - SYSCALL_SIZE) == REACH_DONE ? branch_at(walker, to - SYSCALL_SIZE) : NULL;
    if (block && block->kind >= BLOCK_SYSCALL) {
        walker_step(walker, true);
        walker_end(walker, 0);
    } else if (walker->node && walker_fall_to(walker, to) == REACH_DONE) {
        interrupt(decoder, to, 0);
    } else {
        walker_gap(walker, GAP_UNSUPPORTED, "the trace does not say where the thread left %s",
                   walker_file(walker));
    }
}

static void take_branch(struct decoder *decoder, uint64_t from, uint64_t to)
{
    struct walker *walker = decoder->walker;
    uint32_t start = walker->node;
    uint64_t distance = from - decoder->address;
    enum reach reach = walker_fall_to(walker, from);
    const struct block_entry *block = reach == REACH_DONE ? branch_at(walker, from) : NULL;
    if (block && explains(decoder, block, from, to)) {
        if (distance < MEMO_REACH && block->kind < BLOCK_SYSCALL)
            remember(walker, start, walker->node, distance);
        walker_step(walker, true);
        arrive(decoder, to);
    } else if (reach == REACH_DONE && (!to || is_kernel(to))) {
        interrupt(decoder, from, to);
    } else {
        if (reach != REACH_FAILED)
            walker_mismatch(walker, "the trace has a branch that the code does not");
        branch_blind(decoder, from, to);
    }
}

static void on_record(struct decoder *decoder, uint64_t from, uint64_t to)
{
    struct walker *walker = decoder->walker;
    if (!from) {
        /* Where the ring has no room for a record, the kernel fills it with zeros. */
        if (!to)
            return;
        if (walker->node)
            walker_end(walker, decoder->address);
        walker_mark(walker, MARK_BEGIN, 1, to, 0);
        go(decoder, to);
        return;
    }
    if (!walker->node) {
        go(decoder, from);
        if (to && is_kernel(from) != is_kernel(to)) {
            branch_blind(decoder, from, to);
            return;
        }
    }
    if (!has_code(decoder)) {
        put_blind(walker, BLOCK_PLAIN); /* the target of the branch before */
        branch_blind(decoder, from, to);
    } else if (is_kernel(from) != is_kernel(decoder->address)) {
        leave_unseen(decoder, to);
        branch_blind(decoder, from, to);
    } else {
        take_branch(decoder, from, to);
    }
}

/* Branches that have been taken before, after the same target. Stops at any other. */
static void run_fast(struct decoder *decoder, const uint8_t *limit)
{
    struct walker *walker = decoder->walker;
    const uint8_t *at = decoder->at;
    uint64_t address = decoder->address;
    for (; at < limit; at += BTS_RECORD_SIZE) {
        uint64_t from = load_u64(at), to = load_u64(at + 8), distance = from - address;
        if (UNLIKELY(distance >= MEMO_REACH || !to || is_kernel(from ^ to)))
            break;
        const struct memo *memo = memos_find(&walker->memos, walker->node, (uint32_t)distance);
        if (UNLIKELY(!memo->key))
            break;
        uint32_t next = views_node(&walker->views, &walker->blocks, to, isa_at(decoder, to));
        if (UNLIKELY((memo->next != next) & (memo->next != NO_NODE)))
            break;
        walker_put(walker, memo->number);
        walker->node = next;
        address = to;
    }
    decoder->at = at;
    decoder->address = address;
}

/* Decodes the records that end by `end`. */
static void run(struct decoder *decoder, const uint8_t *end)
{
    while (end - decoder->at >= BTS_RECORD_SIZE) {
        if (decoder->walker->node)
            run_fast(decoder, end - (BTS_RECORD_SIZE - 1));
        if (end - decoder->at < BTS_RECORD_SIZE)
            return;
        on_record(decoder, load_u64(decoder->at), load_u64(decoder->at + 8));
        decoder->at += BTS_RECORD_SIZE;
    }
}

/* A record ends the instructions before it, so each job takes the next one's first, and starts at its target.
 */
static void decode(struct walker *walker, struct job *job)
{
    const uint8_t *data = job->data.at;
    size_t size = MIN(job->data.count, job->size + BTS_RECORD_SIZE);
    if (size < BTS_RECORD_SIZE)
        return;
    struct decoder decoder = {.walker = walker,
                              .at = data,
                              .end = data + job->data.count,
                              .low_isa = job->recording->header.word_size == 4 ? ISA_X86_32 : ISA_X86_64};
    walker_set_rules(walker, RULES_BTS, FLOW_WEIGHT_IS_BRANCHES);
    walker_set_piece(walker, 0, true);
    if (!job->is_first) {
        if (load_u64(data + 8))
            go(&decoder, load_u64(data + 8));
        decoder.at += BTS_RECORD_SIZE;
    }
    bool forgotten = !job->decoded;
    for (size_t i = 0; i < job->pieces.count; i++) {
        bool is_last = i + 1 == job->pieces.count;
        size_t end = is_last ? size : job_piece_end(job, i);
        walker_set_piece(walker, i, true);
        if (!forgotten && (job->decoded <= end || is_last)) {
            run(&decoder, data + MIN(job->decoded, end));
            walker_forget(walker);
            forgotten = true;
        }
        run(&decoder, data + end);
    }
    table_deinit(&decoder.explained);
}

/* A record of zeros has no target to start at. */
static size_t find_sync(const uint8_t *data, size_t size, size_t from)
{
    size_t at = (from + BTS_RECORD_SIZE - 1) / BTS_RECORD_SIZE * BTS_RECORD_SIZE;
    while (at + BTS_RECORD_SIZE <= size && !load_u64(data + at + 8))
        at += BTS_RECORD_SIZE;
    return at + BTS_RECORD_SIZE <= size ? at : size;
}

static void dump(struct job *job)
{
    for (size_t at = 0; at + BTS_RECORD_SIZE <= job->size; at += BTS_RECORD_SIZE) {
        const uint8_t *record = job->data.at + at;
        job_dump_line(job, at, BTS_RECORD_SIZE, "BRANCH %#" PRIx64 " %#" PRIx64 "%s", load_u64(record),
                      load_u64(record + 8), load_u64(record + 16) & PREDICTED ? " predicted" : "");
    }
}

const struct trace_format intel_bts_format = {.find_sync = find_sync, .decode = decode, .dump = dump};
