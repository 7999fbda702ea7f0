/* Random programs in the three Arm instruction sets, and a kernel. Encodings are from Arm DDI 0487. */
#pragma once

#include "support/decoding.h"

enum arm_image {
    ARM_A64,
    ARM_KERNEL,
    ARM_A32,
    ARM_T32,
    ARM_IMAGES
};

enum {
    ARM_LINES = 400
};

enum arm_operation {
    ARM_PLAIN,
    ARM_LOAD,
    ARM_IT, /* guards an ARM_RETURN_IF in T32, and is plain elsewhere */
    ARM_SYSCALL,
    ARM_WAIT,
    ARM_BARRIER,
    ARM_JUMP_IF,
    ARM_OTHER_JUMP_IF,
    ARM_JUMP,
    ARM_CALL,
    ARM_EXCHANGE, /* a call into the other 32-bit image */
    ARM_CALL_INDIRECT,
    ARM_JUMP_INDIRECT,
    ARM_RETURN,
    ARM_RETURN_IF,
    ARM_EXCEPTION_RETURN,
};

struct arm_place {
    enum arm_image image;
    uint32_t line;
};

struct arm_line {
    uint64_t address;
    enum arm_operation operation;
    struct arm_place target; /* of a direct branch */
};

struct arm_program {
    struct bytes code[ARM_IMAGES];
    struct arm_line lines[ARM_IMAGES][ARM_LINES];
};

void arm_program_init(struct arm_program *program, uint64_t seed);
void arm_program_deinit(struct arm_program *program);
/* Maps the program into a process, and the kernel. */
void arm_program_map(const struct arm_program *program, struct recorded *recorded, int32_t pid);
