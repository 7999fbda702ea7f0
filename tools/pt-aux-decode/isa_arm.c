/*
 * Arm instructions, as far as trace needs them: those that can write the PC, and the few others that ETMv4
 * calls P0 instructions. Encodings are those of the Arm Architecture Reference Manual (DDI 0487).
 */
#include "isa.h"

#include "base/cursor.h"

enum form {
    FORM_OTHER, /* ends the search: an exception to a later, wider pattern */
    FORM_JUMP,
    FORM_CALL,
    FORM_JUMP_IF,
    FORM_EXCHANGE, /* BLX to a label: a call into the other 32-bit instruction set */
    FORM_JUMP_INDIRECT,
    FORM_CALL_INDIRECT,
    FORM_RETURN,
    FORM_EXCEPTION_RETURN,
    FORM_SYSCALL,
    FORM_WAYPOINT, /* no branch, but the trace has an atom for it */
    FORM_WAIT,
};

/* Where a direct branch keeps the distance to its label. */
enum label {
    LABEL_NONE,
    LABEL_A64_26,
    LABEL_A64_19,
    LABEL_A64_14,
    LABEL_A64_9,
    LABEL_A32,
    LABEL_A32_EXCHANGE,
    LABEL_T16_8,
    LABEL_T16_11,
    LABEL_T16_COMPARE,
    LABEL_T32_20,
    LABEL_T32_24,
};

/* The first one that matches holds. Each table ends with one that matches everything. */
struct pattern {
    uint32_t mask, value;
    enum form form;
    enum label label;
};

static const struct pattern a64_patterns[] = {
    {0xfc000000, 0x14000000, FORM_JUMP, LABEL_A64_26},           /* B */
    {0xfc000000, 0x94000000, FORM_CALL, LABEL_A64_26},           /* BL */
    {0xff000000, 0x54000000, FORM_JUMP_IF, LABEL_A64_19},        /* B.cond, BC.cond */
    {0x7e000000, 0x34000000, FORM_JUMP_IF, LABEL_A64_19},        /* CBZ, CBNZ */
    {0x7e000000, 0x36000000, FORM_JUMP_IF, LABEL_A64_14},        /* TBZ, TBNZ */
    {0x7e000000, 0x74000000, FORM_JUMP_IF, LABEL_A64_9},         /* CB<cc>, CBB<cc>, CBH<cc> */
    {0xfeff0000, 0xd61f0000, FORM_JUMP_INDIRECT, LABEL_NONE},    /* BR, BRAA and its kin */
    {0xfeff0000, 0xd63f0000, FORM_CALL_INDIRECT, LABEL_NONE},    /* BLR, BLRAA and its kin */
    {0xffff0000, 0xd65f0000, FORM_RETURN, LABEL_NONE},           /* RET, RETAA, RETAASPPCR */
    {0xffc0001f, 0x5500001f, FORM_RETURN, LABEL_NONE},           /* RETAASPPC */
    {0xffff0000, 0xd69f0000, FORM_EXCEPTION_RETURN, LABEL_NONE}, /* ERET, ERETAA */
    {0xffe0001f, 0xd4000001, FORM_SYSCALL, LABEL_NONE},          /* SVC */
    {0xfffff0ff, 0xd50330df, FORM_WAYPOINT, LABEL_NONE},         /* ISB */
    {0xffffffe0, 0xd5233060, FORM_WAYPOINT, LABEL_NONE},         /* TSTART */
    {0xffffffdf, 0xd503205f, FORM_WAIT, LABEL_NONE},             /* WFE, WFI */
    {0xffffffc0, 0xd5031000, FORM_WAIT, LABEL_NONE},             /* WFET, WFIT */
    {0, 0, FORM_OTHER, LABEL_NONE},
};

static const struct pattern a32_patterns[] = {
    {0xfe000000, 0xfa000000, FORM_EXCHANGE, LABEL_A32_EXCHANGE},
    {0xfe500000, 0xf8100000, FORM_EXCEPTION_RETURN, LABEL_NONE}, /* RFE */
    {0xfff000f0, 0xf5700060, FORM_WAYPOINT, LABEL_NONE},         /* ISB */
    {0xf0000000, 0xf0000000, FORM_OTHER, LABEL_NONE},            /* the rest that has no condition */
    {0x0f000000, 0x0a000000, FORM_JUMP, LABEL_A32},
    {0x0f000000, 0x0b000000, FORM_CALL, LABEL_A32},
    {0x0f000000, 0x0f000000, FORM_SYSCALL, LABEL_NONE},
    {0x0ff000ff, 0x0120001e, FORM_RETURN, LABEL_NONE},           /* BX LR */
    {0x0ff000f0, 0x01200010, FORM_JUMP_INDIRECT, LABEL_NONE},    /* BX */
    {0x0ff000f0, 0x01200020, FORM_JUMP_INDIRECT, LABEL_NONE},    /* BXJ */
    {0x0ff000f0, 0x01200030, FORM_CALL_INDIRECT, LABEL_NONE},    /* BLX */
    {0x0ff000f0, 0x01600060, FORM_EXCEPTION_RETURN, LABEL_NONE}, /* ERET */
    {0x0e508000, 0x08508000, FORM_EXCEPTION_RETURN, LABEL_NONE}, /* LDM {.., PC}^ */
    {0x0e1f8000, 0x081d8000, FORM_RETURN, LABEL_NONE},           /* LDM SP, {.., PC} */
    {0x0e10a000, 0x0810a000, FORM_RETURN, LABEL_NONE},           /* LDM FP, {.., SP, PC} */
    {0x0e108000, 0x08108000, FORM_JUMP_INDIRECT, LABEL_NONE},    /* LDM {.., PC} */
    {0x0ffff000, 0x049df000, FORM_RETURN, LABEL_NONE},           /* LDR PC, [SP], #n */
    {0x0e50f000, 0x0410f000, FORM_JUMP_INDIRECT, LABEL_NONE},    /* LDR PC, [Rn, #n] */
    {0x0e50f010, 0x0610f000, FORM_JUMP_INDIRECT, LABEL_NONE},    /* LDR PC, [Rn, Rm] */
    {0x0fff0fff, 0x0e070f95, FORM_WAYPOINT, LABEL_NONE},         /* CP15ISB */
    {0x0ffffffe, 0x0320f002, FORM_WAIT, LABEL_NONE},
    {0x0d800000, 0x01000000, FORM_OTHER, LABEL_NONE},            /* tests, MSR, hints: no destination */
    {0x0e000090, 0x00000090, FORM_OTHER, LABEL_NONE},            /* multiplies, more loads and stores */
    {0x0fffffff, 0x01a0f00e, FORM_RETURN, LABEL_NONE},           /* MOV PC, LR */
    {0x0c10f000, 0x0010f000, FORM_EXCEPTION_RETURN, LABEL_NONE}, /* SUBS PC and its kin */
    {0x0c00f000, 0x0000f000, FORM_JUMP_INDIRECT, LABEL_NONE},    /* data processing into PC */
    {0, 0, FORM_OTHER, LABEL_NONE},
};

static const struct pattern t16_patterns[] = {
    {0xff00, 0xdf00, FORM_SYSCALL, LABEL_NONE},        {0xff00, 0xde00, FORM_OTHER, LABEL_NONE}, /* UDF */
    {0xf000, 0xd000, FORM_JUMP_IF, LABEL_T16_8},       {0xf800, 0xe000, FORM_JUMP, LABEL_T16_11},
    {0xf500, 0xb100, FORM_JUMP_IF, LABEL_T16_COMPARE}, /* CBZ, CBNZ */
    {0xff80, 0x4780, FORM_CALL_INDIRECT, LABEL_NONE},  /* BLX */
    {0xfff8, 0x4770, FORM_RETURN, LABEL_NONE},         /* BX LR */
    {0xff80, 0x4700, FORM_JUMP_INDIRECT, LABEL_NONE},  /* BX */
    {0xff00, 0xbd00, FORM_RETURN, LABEL_NONE},         /* POP {.., PC} */
    {0xffff, 0x46f7, FORM_RETURN, LABEL_NONE},         /* MOV PC, LR */
    {0xfd87, 0x4487, FORM_JUMP_INDIRECT, LABEL_NONE},  /* ADD PC, MOV PC */
    {0xffef, 0xbf20, FORM_WAIT, LABEL_NONE},           {0, 0, FORM_OTHER, LABEL_NONE},
};

/* The first halfword is the high one. */
static const struct pattern t32_patterns[] = {
    {0xfffffff0, 0xf3bf8f60, FORM_WAYPOINT, LABEL_NONE}, /* ISB */
    {0xffff0fff, 0xee070f95, FORM_WAYPOINT, LABEL_NONE}, /* CP15ISB */
    {0xfffffffe, 0xf3af8002, FORM_WAIT, LABEL_NONE},
    {0xfff0d000, 0xf3c08000, FORM_JUMP_INDIRECT, LABEL_NONE},    /* BXJ */
    {0xfff0d000, 0xf3d08000, FORM_EXCEPTION_RETURN, LABEL_NONE}, /* SUBS PC, ERET */
    {0xfb80d000, 0xf3808000, FORM_OTHER, LABEL_NONE},            /* other control instructions */
    {0xf800d000, 0xf0008000, FORM_JUMP_IF, LABEL_T32_20},
    {0xf800d000, 0xf0009000, FORM_JUMP, LABEL_T32_24},
    {0xf800d000, 0xf000d000, FORM_CALL, LABEL_T32_24},
    {0xf800d001, 0xf000c000, FORM_EXCHANGE, LABEL_T32_24},
    {0xfff0ffe0, 0xe8d0f000, FORM_JUMP_INDIRECT, LABEL_NONE},    /* TBB, TBH */
    {0xffd00000, 0xe8100000, FORM_EXCEPTION_RETURN, LABEL_NONE}, /* RFEDB */
    {0xffd00000, 0xe9900000, FORM_EXCEPTION_RETURN, LABEL_NONE}, /* RFEIA */
    {0xffff8000, 0xe8bd8000, FORM_RETURN, LABEL_NONE},           /* POP {.., PC} */
    {0xfe508000, 0xe8108000, FORM_JUMP_INDIRECT, LABEL_NONE},    /* LDM {.., PC} */
    {0xffffff00, 0xf85dfb00, FORM_RETURN, LABEL_NONE},           /* LDR PC, [SP], #n */
    {0xff70f000, 0xf850f000, FORM_JUMP_INDIRECT, LABEL_NONE},    /* LDR PC */
    {0, 0, FORM_OTHER, LABEL_NONE},
};

enum {
    A64_GROUP_MASK = 0x1c000000,
    A64_GROUP_CONTROL = 0x14000000, /* branches, exceptions and system instructions */
    A64_BLANK_SIZE = 1024, /* a few zeros may be code that was patched later, but this many are none */
    A32_CONDITION_ALWAYS = 0xe,
    T32_FIRST_WIDE = 0xe800,
    T16_IT_MASK = 0xff00,
    T16_IT = 0xbf00,
};

static uint32_t field(uint32_t code, uint32_t lowest, uint32_t width)
{
    return code >> lowest & ((1U << width) - 1);
}

static int32_t signed_field(uint32_t code, uint32_t lowest, uint32_t width)
{
    return (int32_t)(code << (32 - lowest - width)) >> (32 - width);
}

static int32_t t32_distance(uint32_t code, enum label label)
{
    uint32_t sign = field(code, 26, 1), j1 = field(code, 13, 1), j2 = field(code, 11, 1);
    uint32_t low = field(code, 0, 11);
    if (label == LABEL_T32_20)
        return signed_field(sign << 19 | j2 << 18 | j1 << 17 | field(code, 16, 6) << 11 | low, 0, 20) * 2;
    uint32_t high = sign << 2 | (uint32_t)(j1 == sign) << 1 | (j2 == sign);
    return signed_field(high << 21 | field(code, 16, 10) << 11 | low, 0, 24) * 2;
}

/* From the instruction's start. In AArch32 the PC reads 8 bytes ahead, or 4 in T32. */
static int32_t distance(uint32_t code, enum label label)
{
    switch (label) {
    case LABEL_A64_26:
        return signed_field(code, 0, 26) * 4;
    case LABEL_A64_19:
        return signed_field(code, 5, 19) * 4;
    case LABEL_A64_14:
        return signed_field(code, 5, 14) * 4;
    case LABEL_A64_9:
        return signed_field(code, 5, 9) * 4;
    case LABEL_A32:
        return 8 + signed_field(code, 0, 24) * 4;
    case LABEL_A32_EXCHANGE:
        return 8 + signed_field(code, 0, 24) * 4 + (int32_t)field(code, 24, 1) * 2;
    case LABEL_T16_8:
        return 4 + signed_field(code, 0, 8) * 2;
    case LABEL_T16_11:
        return 4 + signed_field(code, 0, 11) * 2;
    case LABEL_T16_COMPARE:
        return 4 + (int32_t)(field(code, 9, 1) << 5 | field(code, 3, 5)) * 2;
    default:
        return 4 + t32_distance(code, label);
    }
}

static void describe(const struct pattern *pattern, uint32_t code, uint64_t address, bool is_conditional,
                     struct instruction *instruction)
{
    static const struct instruction forms[] = {
        [FORM_OTHER] = {.kind = BLOCK_PLAIN},
        [FORM_JUMP] = {.kind = BLOCK_JUMP, .atom = ATOM_ALWAYS},
        [FORM_CALL] = {.kind = BLOCK_CALL, .atom = ATOM_ALWAYS},
        [FORM_JUMP_IF] = {.kind = BLOCK_JUMP, .flags = BLOCK_CONDITIONAL, .atom = ATOM_ALWAYS},
        [FORM_EXCHANGE] = {.kind = BLOCK_CALL, .atom = ATOM_ALWAYS},
        [FORM_JUMP_INDIRECT] = {.kind = BLOCK_JUMP, .flags = BLOCK_INDIRECT, .atom = ATOM_ALWAYS},
        [FORM_CALL_INDIRECT] = {.kind = BLOCK_CALL, .flags = BLOCK_INDIRECT, .atom = ATOM_ALWAYS},
        [FORM_RETURN] = {.kind = BLOCK_RETURN, .flags = BLOCK_INDIRECT, .atom = ATOM_ALWAYS},
        [FORM_EXCEPTION_RETURN] = {.kind = BLOCK_IRET, .flags = BLOCK_INDIRECT, .atom = ATOM_ALWAYS},
        [FORM_SYSCALL] = {.kind = BLOCK_SYSCALL, .flags = BLOCK_INDIRECT},
        [FORM_WAYPOINT] = {.kind = BLOCK_PLAIN, .atom = ATOM_ALWAYS},
        [FORM_WAIT] = {.kind = BLOCK_PLAIN, .atom = ATOM_FOR_WAITS},
    };
    while ((code & pattern->mask) != pattern->value)
        pattern++;
    const struct instruction *form = &forms[pattern->form];
    instruction->kind = form->kind;
    instruction->flags = form->flags | (is_conditional && form->kind != BLOCK_PLAIN ? BLOCK_CONDITIONAL : 0);
    instruction->atom = form->atom;
    if (pattern->label != LABEL_NONE)
        instruction->displacement = distance(code, pattern->label) - instruction->length;
    if (pattern->form != FORM_EXCHANGE)
        return;
    bool leaves_t32 = instruction->target_isa == ISA_T32;
    instruction->target_isa = leaves_t32 ? ISA_A32 : ISA_T32;
    instruction->displacement -= leaves_t32 ? (int32_t)(address & 2) : 0; /* from the PC's word */
}

bool arm_classify(enum isa isa, uint64_t address, const uint8_t *bytes, size_t size,
                  struct instruction *instruction)
{
    uint8_t guarded = instruction->guards;
    uint8_t length = isa == ISA_T32 && size >= 2 && load_u16(bytes) < T32_FIRST_WIDE ? 2 : 4;
    if (size < length)
        return false;
    uint32_t code = length == 2 ? load_u16(bytes) : load_u32(bytes);
    if (isa == ISA_A64 && !code && size >= A64_BLANK_SIZE && !memcmp(bytes, bytes + 1, A64_BLANK_SIZE - 1))
        return false;

    *instruction = (struct instruction){
        .length = length, .target_isa = (uint8_t)isa, .guards = guarded ? guarded - 1 : 0};
    if (isa == ISA_A64 && (code & A64_GROUP_MASK) == A64_GROUP_CONTROL)
        describe(a64_patterns, code, address, false, instruction);
    else if (isa == ISA_A32)
        describe(a32_patterns, code, address, code >> 28 < A32_CONDITION_ALWAYS, instruction);
    else if (isa == ISA_T32 && length == 4)
        describe(t32_patterns, code << 16 | code >> 16, address, guarded, instruction);
    else if (isa == ISA_T32 && (code & T16_IT_MASK) == T16_IT && field(code, 0, 4))
        instruction->guards = (uint8_t)(4 - __builtin_ctz(code));
    else if (isa == ISA_T32)
        describe(t16_patterns, code, address, guarded, instruction);
    return true;
}
