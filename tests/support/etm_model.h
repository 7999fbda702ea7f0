/* A CPU that runs a random Arm program with random choices, and its CoreSight trace unit. */
#pragma once

#include "support/arm_program.h"

enum {
    ETM_MODEL_ID = 0x10,
    ETM_MODEL_RETURNS = 8, /* the depth of its return stack */
    ETM_MODEL_DEPTH = 24,  /* and of its speculation */
};

/* ETMv3 and PTM run only 32-bit user code, and have none of the other options. */
struct etm_options {
    enum etm_protocol protocol;
    bool has_return_stack, traces_kernel, speculates, waits_have_atoms;
    uint32_t sync_period;   /* in bytes */
    bool commits_in_counts; /* and the trace starts while elements are in flight */
    bool has_sources;
    bool joins_exceptions; /* one just after a branch stands for its target too */
};

struct etm_model {
    const struct arm_program *program;
    struct etm_options options;
    const struct etm_writer *writer;
    uint64_t seed, time;
    struct bytes trace;
    struct decoded truth; /* an instruction has the time of the last timestamp */

    int32_t tid;
    struct arm_place place, interrupted;
    VEC(struct arm_place) calls, returns; /* the program's stack, and the unit's */
    size_t last_sync;

    VEC(char) atoms; /* E or N, not yet written */
    uint64_t addresses[3], stamped;
    bool is_t32[3];
    uint32_t uncommitted;
    uint64_t headers_used; /* a bit for each atom header of ETMv4 */
};

void etm_model_init(struct etm_model *model, const struct arm_program *program, struct etm_options options,
                    uint64_t seed);
void etm_model_deinit(struct etm_model *model);
/* Starts tracing, runs about `count` instructions as thread `tid`, and stops tracing. */
void etm_model_run(struct etm_model *model, int32_t tid, uint32_t count);

/* The options that a number stands for, and their unit's registers. OpenCSD 1.3.3 can read those below 128.
 */
struct etm_options etm_options_of(enum etm_protocol protocol, uint64_t number);
struct rec_etm_unit etm_model_unit(struct etm_options options);

/* Interleaves the sources, which have the IDs from ETM_MODEL_ID on, in formatter frames. */
struct bytes etm_frames(const struct bytes *sources, size_t count, uint64_t seed);

/* The packets of a protocol. Each call but `atom` first writes the atoms that wait. */
struct etm_writer {
    /* Says where the CPU is, as tracing starts or periodically. */
    void (*sync)(struct etm_model *model, bool is_start);
    /* The instruction at the model's place has an atom. */
    void (*atom)(struct etm_model *model, bool taken);
    /* The last atom's branch went to the model's place. */
    void (*target)(struct etm_model *model, bool changes_context);
    /* Between two blocks: packets that do not change the flow. */
    void (*chatter)(struct etm_model *model);
    /* NULL if there are none. It returns to the model's place. */
    void (*exception)(struct etm_model *model, bool is_syscall, bool is_at_target);
    /* As tracing stops. */
    void (*finish)(struct etm_model *model);
};

extern const struct etm_writer etm4_writer, etm3_writer;

static inline uint64_t etm_model_address(const struct etm_model *model)
{
    return model->program->lines[model->place.image][model->place.line].address;
}

/* Appends the low `size` bytes of `value`. */
static inline void etm_model_put(struct etm_model *model, uint64_t value, size_t size)
{
    bytes_append(&model->trace, &value, size);
}
