#include "disassemble.h"

#include <Zydis/Zydis.h>
#include <stdio.h>

static void formatter_init(ZydisFormatter *formatter, bool intel_syntax)
{
    ZydisFormatterInit(formatter, intel_syntax ? ZYDIS_FORMATTER_STYLE_INTEL : ZYDIS_FORMATTER_STYLE_ATT);
    /* An absolute address in its place would be another instruction. */
    ZydisFormatterSetProperty(formatter, ZYDIS_FORMATTER_PROP_FORCE_RELATIVE_RIPREL, ZYAN_TRUE);
    ZydisFormatterSetProperty(formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
    ZydisFormatterSetProperty(formatter, ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_PADDING_DISABLED);
    ZydisFormatterSetProperty(formatter, ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_PADDING_DISABLED);
    ZydisFormatterSetProperty(formatter, ZYDIS_FORMATTER_PROP_IMM_PADDING, ZYDIS_PADDING_DISABLED);
}

struct instruction disassemble(enum isa isa, bool intel_syntax, const uint8_t *code, size_t size,
                               uint64_t address)
{
    ZydisDecoder decoder;
    if (isa == ISA_X86_64)
        ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    else if (isa == ISA_X86_32)
        ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LEGACY_32, ZYDIS_STACK_WIDTH_32);
    else
        ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LEGACY_16, ZYDIS_STACK_WIDTH_16);
    ZydisFormatter formatter;
    formatter_init(&formatter, intel_syntax);

    struct instruction result = {.length = 1};
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, code, size, &decoded, operands)) ||
        ZYAN_FAILED(ZydisFormatterFormatInstruction(&formatter, &decoded, operands,
                                                    decoded.operand_count_visible, result.text,
                                                    sizeof result.text, address, NULL))) {
        snprintf(result.text, sizeof result.text, ".byte 0x%02x", code[0]);
        return result;
    }
    result.length = decoded.length;
    result.has_target = decoded.raw.imm[0].is_relative;
    result.distance = result.has_target ? decoded.length + decoded.raw.imm[0].value.s : 0;
    return result;
}
