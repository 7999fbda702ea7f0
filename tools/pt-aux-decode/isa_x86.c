/* x86 instructions by the classes of the Intel SDM, volume 3, "Change of Flow Instruction (COFI) Tracing". */
#include "isa.h"

#include "base/cursor.h"

#include <Zydis/Decoder.h>

static enum block_kind kind_of(const ZydisDecodedInstruction *decoded)
{
    bool is_far = decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR;
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_JMP:
        return is_far ? BLOCK_IRET : BLOCK_JUMP;
    case ZYDIS_MNEMONIC_CALL:
        return is_far ? BLOCK_INTERRUPT : BLOCK_CALL;
    case ZYDIS_MNEMONIC_RET:
        return is_far ? BLOCK_IRET : BLOCK_RETURN;
    case ZYDIS_MNEMONIC_SYSCALL:
    case ZYDIS_MNEMONIC_SYSENTER:
        return BLOCK_SYSCALL;
    case ZYDIS_MNEMONIC_SYSRET:
    case ZYDIS_MNEMONIC_SYSEXIT:
        return BLOCK_SYSRET;
    case ZYDIS_MNEMONIC_INT:
    case ZYDIS_MNEMONIC_INT1:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_VMLAUNCH:
    case ZYDIS_MNEMONIC_VMRESUME:
        return BLOCK_INTERRUPT;
    case ZYDIS_MNEMONIC_IRET:
    case ZYDIS_MNEMONIC_IRETD:
    case ZYDIS_MNEMONIC_IRETQ:
    case ZYDIS_MNEMONIC_UIRET:
        return BLOCK_IRET;
    case ZYDIS_MNEMONIC_XBEGIN:
    case ZYDIS_MNEMONIC_XEND:
        return BLOCK_PLAIN; /* Zydis files these under branches, but the trace has no bit for them */
    default:
        return decoded->meta.category == ZYDIS_CATEGORY_COND_BR ? BLOCK_JUMP : BLOCK_PLAIN;
    }
}

static bool decode(enum isa isa, const uint8_t *bytes, size_t size, struct instruction *instruction)
{
    static const struct {
        ZydisMachineMode mode;
        ZydisStackWidth width;
    } modes[] = {
        [ISA_X86_64] = {ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64},
        [ISA_X86_32] = {ZYDIS_MACHINE_MODE_LONG_COMPAT_32, ZYDIS_STACK_WIDTH_32},
        [ISA_X86_16] = {ZYDIS_MACHINE_MODE_LONG_COMPAT_16, ZYDIS_STACK_WIDTH_16},
    };
    ZydisDecoder decoder;
    ZydisDecodedInstruction decoded;
    ZydisDecoderInit(&decoder, modes[isa].mode, modes[isa].width);
    ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, size, &decoded)))
        return false;

    enum block_kind kind = kind_of(&decoded);
    *instruction =
        (struct instruction){.length = decoded.length, .kind = (uint8_t)kind, .target_isa = (uint8_t)isa};
    if (kind == BLOCK_PLAIN)
        return true;
    if (decoded.meta.category == ZYDIS_CATEGORY_COND_BR)
        instruction->flags = BLOCK_CONDITIONAL;
    if (decoded.raw.imm[0].is_relative)
        instruction->displacement = (int32_t)decoded.raw.imm[0].value.s;
    else
        instruction->flags = BLOCK_INDIRECT;
    return true;
}

static uint64_t cache_entry(uint64_t code, uint8_t length)
{
    return (code & ((UINT64_C(1) << 8 * length) - 1)) << 8 | length;
}

bool x86_classify(struct x86_cache *cache, enum isa isa, const uint8_t *bytes, size_t size,
                  struct instruction *instruction)
{
    if (isa != ISA_X86_64 || size < sizeof(uint64_t))
        return decode(isa, bytes, size, instruction);
    /* The length is not known yet, so the place goes by four bytes. No instruction is the start of another.
     */
    const uint64_t code = load_u64(bytes);
    uint64_t *entry = &cache->entries[((uint32_t)code * 0x9e3779b1U) >> (32 - X86_CACHE_BITS)];
    const uint8_t length = (uint8_t)*entry;
    if (length && *entry == cache_entry(code, length)) {
        *instruction = (struct instruction){.length = length, .kind = BLOCK_PLAIN, .target_isa = ISA_X86_64};
        return true;
    }
    if (!decode(isa, bytes, size, instruction))
        return false;
    if (instruction->kind == BLOCK_PLAIN && instruction->length < sizeof code)
        *entry = cache_entry(code, instruction->length);
    return true;
}
