#include "support/arm_program.h"

#include "support/check.h"

/* For A64, A32 and T32. A T32 instruction has its first halfword high, and is short if that is 0. */
static const uint32_t encodings[][3] = {
    [ARM_PLAIN] = {0xd503201f, 0xe1a00000, 0xbf00},
    [ARM_LOAD] = {0xf9400020, 0xe5910000, 0xf8d10000},
    [ARM_IT] = {0x91000400, 0xe3500000, 0xbf18},
    [ARM_SYSCALL] = {0xd4000001, 0xef000000, 0xdf00},
    [ARM_WAIT] = {0xd503207f, 0xe320f003, 0xbf30},
    [ARM_BARRIER] = {0xd5033fdf, 0xf57ff06f, 0xf3bf8f6f},
    [ARM_JUMP_IF] = {0x54000001, 0x1a000000, 0xf0408000},
    [ARM_OTHER_JUMP_IF] = {0x36000000, 0xca000000, 0xd100},
    [ARM_JUMP] = {0x14000000, 0xea000000, 0xf0009000},
    [ARM_CALL] = {0x94000000, 0xeb000000, 0xf000d000},
    [ARM_EXCHANGE] = {0, 0xfa000000, 0xf000c000},
    [ARM_CALL_INDIRECT] = {0xd63f0020, 0xe12fff33, 0x4798},
    [ARM_JUMP_INDIRECT] = {0xd61f0020, 0xe591f000, 0xf8d1f000},
    [ARM_RETURN] = {0xd65f03c0, 0xe8bd8010, 0xbd10},
    [ARM_RETURN_IF] = {0, 0x112fff1e, 0x4770},
    [ARM_EXCEPTION_RETURN] = {0xd69f03e0, 0, 0},
};

static uint32_t encoding(enum arm_image image, enum arm_operation operation)
{
    return encodings[operation][MAX(image, ARM_KERNEL) - ARM_KERNEL];
}

static enum arm_operation choose(enum arm_image image, const struct arm_line *lines, uint32_t i,
                                 uint64_t *seed)
{
    static const uint8_t odds[] = {10, 4, 1, 1, 1, 1, 4, 3, 1, 3, 1, 1, 1, 4, 0, 3};
    if (i && lines[i - 1].operation == ARM_IT && image >= ARM_A32)
        return ARM_RETURN_IF;
    if (i + 2 >= ARM_LINES)
        return ARM_JUMP_INDIRECT;
    if (i >= 100 && i < 140) /* longer than a block may be */
        return ARM_PLAIN;
    for (;;) {
        enum arm_operation operation = random_below(seed, COUNT_OF(odds));
        if (random_below(seed, 10) < odds[operation] && encoding(image, operation) &&
            operation != (image == ARM_KERNEL ? ARM_SYSCALL : ARM_EXCEPTION_RETURN))
            return operation;
    }
}

static void lay_out(struct arm_line *lines, enum arm_image image, uint64_t *seed)
{
    static const uint64_t starts[] = {0xaaaa0001fd00, 0xffff800008010000, 0x1fe00, 0x30000};
    uint64_t address = starts[image];
    for (uint32_t i = 0; i < ARM_LINES; i++) {
        enum arm_operation operation = choose(image, lines, i, seed);
        struct arm_place target = {image, random_below(seed, ARM_LINES)};
        if (operation == ARM_OTHER_JUMP_IF)
            target.line = i - MIN(i, target.line % 8);
        /* Only conditional branches go back, so no loop is endless. */
        if (operation >= ARM_JUMP && operation <= ARM_EXCHANGE)
            target.line = i + 1 + target.line % (ARM_LINES - 1 - i);
        if (operation == ARM_EXCHANGE)
            target.image = ARM_A32 + ARM_T32 - image;
        lines[i] = (struct arm_line){address, operation, target};
        address += image == ARM_T32 && encoding(image, operation) <= UINT16_MAX ? 2 : 4;
    }
}

static uint32_t t32_label(const struct arm_line *line, uint64_t target)
{
    uint64_t pc = (line->address + 4) & (line->operation == ARM_EXCHANGE ? ~UINT64_C(3) : UINT64_MAX);
    uint32_t halves = (uint32_t)((target - pc) >> 1), sign = halves >> 31, low = halves & 0x7ff;
    if (line->operation == ARM_OTHER_JUMP_IF)
        return halves & 0xff;
    if (line->operation == ARM_JUMP_IF)
        return sign << 26 | (halves >> 11 & 63) << 16 | sign << 13 | sign << 11 | low;
    return sign << 26 | (halves >> 11 & 0x3ff) << 16 | 1 << 13 | 1 << 11 | low;
}

static uint32_t label(enum arm_image image, const struct arm_line *line, uint64_t target)
{
    uint32_t distance = (uint32_t)(target - line->address);
    if (image == ARM_T32)
        return t32_label(line, target);
    if (image == ARM_A32)
        return ((distance - 8) >> 2 & 0xffffff) | (distance & 2) << 23;
    if (line->operation >= ARM_JUMP)
        return distance >> 2 & 0x3ffffff;
    return (distance >> 2 & (line->operation == ARM_JUMP_IF ? 0x7ffff : 0x3fff)) << 5;
}

void arm_program_init(struct arm_program *program, uint64_t seed)
{
    *program = (struct arm_program){0};
    for (enum arm_image image = 0; image < ARM_IMAGES; image++)
        lay_out(program->lines[image], image, &seed);
    for (enum arm_image image = 0; image < ARM_IMAGES; image++) {
        for (const struct arm_line *line = program->lines[image]; line < program->lines[image] + ARM_LINES;
             line++) {
            uint32_t code = encoding(image, line->operation);
            if (line->operation >= ARM_JUMP_IF && line->operation <= ARM_EXCHANGE)
                code |= label(image, line, program->lines[line->target.image][line->target.line].address);
            bool is_short = image == ARM_T32 && code <= UINT16_MAX;
            if (image == ARM_T32 && !is_short)
                code = code << 16 | code >> 16;
            bytes_append(&program->code[image], &code, is_short ? 2 : 4);
        }
    }
}

void arm_program_deinit(struct arm_program *program)
{
    for (enum arm_image image = 0; image < ARM_IMAGES; image++)
        VEC_FREE(program->code[image]);
}

void arm_program_map(const struct arm_program *program, struct recorded *recorded, int32_t pid)
{
    static const char *const names[] = {"a64", "[kernel.kallsyms]", "a32", "t32"};
    for (enum arm_image image = 0; image < ARM_IMAGES; image++)
        recorded_map(recorded, image == ARM_KERNEL ? ID_NONE : pid, 0, program->lines[image][0].address,
                     program->code[image].at, program->code[image].count, names[image]);
}
