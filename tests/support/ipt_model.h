/* Random x86 programs, and a CPU that runs them with random choices and traces them through libipt's encoder.
 */
#pragma once

#include "support/libipt.h"

enum {
    USER_64,
    USER_32,
    KERNEL,
    MODEL_IMAGE_COUNT,
    LINE_COUNT = 600,
};

enum operation {
    NOP,
    LONG_NOP,
    BY_MODE,
    PTWRITE,
    JCC,
    JMP,
    CALL,
    CALL_NEXT,
    CALL_INDIRECT,
    JMP_INDIRECT,
    RET,
    FAR_JMP,
    SYSCALL
};

struct model_line {
    uint32_t offset, target; /* of the instruction; the line that it branches to */
    uint8_t operation;
};

struct model_program {
    struct bytes code[MODEL_IMAGE_COUNT];
    VEC(struct model_line) lines[MODEL_IMAGE_COUNT];
    struct test_image images[MODEL_IMAGE_COUNT + 1];
};

void model_program_init(struct model_program *program, uint64_t seed);
void model_program_deinit(struct model_program *program);
/* Maps the program into a process, and the kernel. */
void model_program_map(const struct model_program *program, struct recorded *recorded, int32_t pid);

struct model_options {
    bool long_tnt, deferred_tips, no_return_compression, cycles;
    uint32_t psb_period;
};

struct model {
    const struct model_program *program;
    struct model_options options;
    uint64_t seed, tsc;
    struct packets packets;
    struct decoded truth;

    uint32_t image, line;
    uint64_t decisions;
    uint32_t decision_count;
    VEC(uint64_t) deferred;
    VEC(uint64_t) returns;
    uint64_t last_mtc, last_cyc;
    size_t last_psb;
    bool in_transaction;
};

void model_init(struct model *model, const struct model_program *program, struct model_options options,
                uint64_t seed);
void model_deinit(struct model *model);
/* Starts tracing at `tsc`, runs `count` instructions as thread `tid`, and stops tracing. */
void model_run(struct model *model, int32_t tid, uint64_t tsc, uint32_t count);
