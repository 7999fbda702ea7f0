#include "instruction.h"

#include "base/cursor.h"

#include <Zydis/Decoder.h>
#include <elf.h>

static enum transfer x86_transfer(const ZydisDecodedInstruction *decoded)
{
    bool is_direct = decoded->raw.imm[0].is_relative;
    if (decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR &&
        decoded->meta.category != ZYDIS_CATEGORY_SYSCALL)
        return TRANSFER_INDIRECT_JUMP;
    switch (decoded->meta.category) {
    case ZYDIS_CATEGORY_COND_BR:
        return decoded->mnemonic == ZYDIS_MNEMONIC_XBEGIN || !is_direct ? TRANSFER_NONE
                                                                        : TRANSFER_CONDITIONAL;
    case ZYDIS_CATEGORY_UNCOND_BR:
        return is_direct ? TRANSFER_JUMP : TRANSFER_INDIRECT_JUMP;
    case ZYDIS_CATEGORY_CALL:
        return is_direct ? TRANSFER_CALL : TRANSFER_INDIRECT_CALL;
    case ZYDIS_CATEGORY_RET:
        return decoded->mnemonic == ZYDIS_MNEMONIC_RET ? TRANSFER_RETURN : TRANSFER_INDIRECT_JUMP;
    case ZYDIS_CATEGORY_SYSCALL:
    case ZYDIS_CATEGORY_INTERRUPT:
        return TRANSFER_KERNEL;
    case ZYDIS_CATEGORY_STRINGOP:
        return decoded->raw.prefix_count ? TRANSFER_REPEAT : TRANSFER_NONE;
    default:
        return TRANSFER_NONE;
    }
}

/* An instruction that QEMU refuses ends its block, and the caller sees to that. */
static bool x86_may_fault(const ZydisDecodedInstruction *decoded)
{
    const uint8_t register_operand = 3, first_absolute_move = 0xa0, last_absolute_move = 0xa3;
    switch (decoded->meta.category) {
    case ZYDIS_CATEGORY_WIDENOP:
    case ZYDIS_CATEGORY_PREFETCH:
        return false;
    case ZYDIS_CATEGORY_CALL:
    case ZYDIS_CATEGORY_RET:
    case ZYDIS_CATEGORY_PUSH:
    case ZYDIS_CATEGORY_POP:
    case ZYDIS_CATEGORY_STRINGOP:
        return true;
    default:
        break;
    }
    if (decoded->mnemonic == ZYDIS_MNEMONIC_DIV || decoded->mnemonic == ZYDIS_MNEMONIC_IDIV ||
        decoded->mnemonic == ZYDIS_MNEMONIC_LEAVE)
        return true;
    if (decoded->attributes & ZYDIS_ATTRIB_HAS_MODRM)
        return decoded->raw.modrm.mod != register_operand && decoded->mnemonic != ZYDIS_MNEMONIC_LEA;
    return decoded->mnemonic == ZYDIS_MNEMONIC_MOV && decoded->opcode >= first_absolute_move &&
           decoded->opcode <= last_absolute_move;
}

static struct instruction decode_x86(const uint8_t *bytes, size_t size)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction decoded;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZyanStatus status = ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, size, &decoded);
    if (!ZYAN_SUCCESS(status))
        return (struct instruction){.may_fault = true, .is_cut = status == ZYDIS_STATUS_NO_MORE_DATA};
    return (struct instruction){.transfer = x86_transfer(&decoded),
                                .displacement = decoded.raw.imm[0].value.s,
                                .may_fault = x86_may_fault(&decoded)};
}

/* The first that matches counts (Arm DDI 0487, C4.1). */
static const struct a64_encoding {
    uint32_t mask, value;
    enum transfer transfer;
    uint8_t offset_shift, offset_bits;
} a64_encodings[] = {
    {0xfc000000, 0x14000000, TRANSFER_JUMP, 0, 26},         /* B */
    {0xfc000000, 0x94000000, TRANSFER_CALL, 0, 26},         /* BL */
    {0xff000000, 0x54000000, TRANSFER_CONDITIONAL, 5, 19},  /* B.cond, BC.cond */
    {0x7e000000, 0x34000000, TRANSFER_CONDITIONAL, 5, 19},  /* CBZ, CBNZ */
    {0x7e000000, 0x36000000, TRANSFER_CONDITIONAL, 5, 14},  /* TBZ, TBNZ */
    {0xfeff0000, 0xd61f0000, TRANSFER_INDIRECT_JUMP, 0, 0}, /* BR, also with authentication */
    {0xfeff0000, 0xd63f0000, TRANSFER_INDIRECT_CALL, 0, 0}, /* BLR */
    {0xfeff0000, 0xd65f0000, TRANSFER_RETURN, 0, 0},        /* RET */
    {0xfffff0ff, 0xd50330df, TRANSFER_JUMP, 0, 0},          /* ISB, which the trace takes for a branch */
    {0xffe0001f, 0xd4000001, TRANSFER_KERNEL, 0, 0},        /* SVC */
};

static bool a64_may_fault(uint32_t word)
{
    bool is_load_or_store = (word & 0x0a000000) == 0x08000000;
    bool is_vector_access = (word & 0x9e000000) == 0x84000000;
    bool is_cache_operation = (word & 0xfff80000) == 0xd5080000;
    return is_load_or_store || is_vector_access || is_cache_operation;
}

static struct instruction decode_a64(uint32_t word)
{
    for (const struct a64_encoding *each = a64_encodings; each < a64_encodings + COUNT_OF(a64_encodings);
         each++) {
        if ((word & each->mask) != each->value)
            continue;
        struct instruction branch = {.transfer = each->transfer};
        if (each->offset_bits) {
            int64_t half = INT64_C(1) << (each->offset_bits - 1);
            int64_t words = ((word >> each->offset_shift & (2 * half - 1)) ^ half) - half;
            branch.displacement = (words - 1) * (int64_t)sizeof word;
        }
        return branch;
    }
    return (struct instruction){.may_fault = a64_may_fault(word)};
}

struct instruction instruction_decode(uint16_t machine, const uint8_t *bytes, size_t size)
{
    return machine == EM_X86_64 ? decode_x86(bytes, size) : decode_a64(load_u32(bytes));
}
