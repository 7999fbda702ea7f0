#include "translate.h"

#include "code.h"
#include "instruction.h"
#include "regions.h"

/* QEMU translates a block again after a flush or a store to its page; the description is kept once. */
static struct block *intern_block(const struct block *block, uint64_t born)
{
    uint64_t shape = (block->end - block->start) << 16 | block->count << 4 | block->transfer;
    uint64_t reach = (uint32_t)(block->target ^ block->callee);
    union table_value *value = table_put(&process.blocks, block->start, shape << 32 | reach);
    if (!value->pointer)
        value->pointer = arena_copy(&process.arena, block, sizeof *block);
    struct block *kept = value->pointer;
    if (born > kept->born)
        kept->born = born;
    return kept;
}

static struct block describe(const struct code *code, const struct instruction *last)
{
    uint64_t end = code->start + code->size, target = end + (uint64_t)last->displacement;
    bool is_conditional = last->transfer == TRANSFER_CONDITIONAL, is_jump = last->transfer == TRANSFER_JUMP;
    return (struct block){.start = code->start,
                          .fall = last->transfer <= TRANSFER_CONDITIONAL ? end : NOWHERE,
                          .target = is_conditional || is_jump ? target : NOWHERE,
                          .count = code->count,
                          .outcomes = is_conditional || (is_jump && process.protocol->jumps_are_traced),
                          .transfer = (uint8_t)last->transfer,
                          .end = end,
                          .callee = last->transfer == TRANSFER_CALL ? target : 0};
}

static uint64_t points_at(const struct region *region, uint64_t address)
{
    uint64_t points = 0;
    for (uint32_t point = 0; region->points && point < POINT_COUNT; point++)
        for (uint32_t i = 0; i < region->points->count[point]; i++)
            points |= (uint64_t)(region->points->at[point][i] == address) << point;
    return points;
}

/* Fills in `code`, registers the callbacks of single instructions, and returns the last one. */
static struct instruction scan(struct qemu_plugin_tb *tb, const struct region *region, struct code *code)
{
    struct instruction last = {0};
    size_t count = MIN(qemu_plugin_tb_n_insns(tb), BLOCK_INSTRUCTION_LIMIT);
    for (uint64_t index = 0; index < count; index++) {
        struct qemu_plugin_insn *insn = qemu_plugin_tb_get_insn(tb, index);
        uint64_t address = code->start + code->size;
        size_t size = qemu_plugin_insn_size(insn);
        struct instruction instruction =
            instruction_decode(process.shared->emulator.machine, code->bytes + code->size, size);
        /* Some releases list an instruction that crosses a page, though they leave it to the next block. */
        if (index && (instruction.is_cut || !size) && address % GUEST_PAGE_SIZE + 15 > GUEST_PAGE_SIZE)
            break;
        last = instruction;
        code->lengths[code->count++] = (uint8_t)size;
        code->size += (uint32_t)size;

        /* The last may be one that QEMU refuses, or branch to a bad address. */
        bool is_suspect =
            index + 1 == count && last.transfer != TRANSFER_CONDITIONAL && last.transfer != TRANSFER_JUMP;
        uint64_t place = index << PLACE_ADDRESS_BITS | address, points = points_at(region, address);
        if (points)
            qemu_plugin_register_vcpu_insn_exec_cb(insn, thread_on_point, QEMU_PLUGIN_CB_NO_REGS,
                                                   (void *)(points << PLACE_BITS | place));
        else if (index && (last.may_fault || is_suspect))
            qemu_plugin_register_vcpu_insn_exec_cb(insn, thread_on_place, QEMU_PLUGIN_CB_NO_REGS,
                                                   (void *)place);
    }
    return last;
}

static struct block *take_block(struct thread *thread, struct qemu_plugin_tb *tb)
{
    const struct qemu_plugin_insn *first = qemu_plugin_tb_get_insn(tb, 0);
    struct code code;
    code.start = qemu_plugin_insn_vaddr(first);
    code.bytes = qemu_plugin_insn_haddr(first);
    code.size = code.count = 0;
    if (code.start >> PLACE_ADDRESS_BITS)
        return intern_block(&(struct block){.start = code.start, .end = code.start, .is_kernels = true}, 0);
    process.guest_base = (uintptr_t)code.bytes - code.start;
    struct instruction last = scan(tb, regions_find(thread, code.start), &code);
    struct block block = describe(&code, &last);
    return intern_block(&block, code_publish(thread, &code));
}

void translate_block(struct qemu_plugin_tb *tb)
{
    struct thread *thread = thread_current();
    pthread_mutex_lock(&process.lock);
    struct block *block = take_block(thread, tb);
    pthread_mutex_unlock(&process.lock);
    qemu_plugin_register_vcpu_tb_exec_cb(tb, thread_on_block, QEMU_PLUGIN_CB_NO_REGS, block);
}
