/* Call stacks of made-up samples, whose frames are known. */
#include "support/check.h"
#include "support/scene.h"

#include <elf.h>

#define KERNEL_IP UINT64_C(0xffffffff81000010)
/* A kernel address has this bit anyway. */
#define RETURN(address) ((address) | UINT64_C(1) << 62)

enum {
    JIT = 0x10000,
    ANON = 0x20000,
    SP = 0x70000,
};

static void check_frames(struct scene *scene, const struct rec *sample, bool is_cut, const uint64_t *frames,
                         size_t count)
{
    symbols_stack(scene->symbols, scene->recording, REC_AS(sample, sample), &scene->stack);
    CHECK_EQUAL(scene->stack.frames.count, count);
    for (size_t i = 0; i < count; i++) {
        const struct stack_frame *frame = &scene->stack.frames.at[i];
        CHECK_EQUAL(frame->is_return ? RETURN(frame->address) : frame->address, frames[i]);
        CHECK_EQUAL(frame->mode, frame->address >> 63 ? MODE_KERNEL : MODE_USER);
    }
    CHECK_EQUAL(scene->stack.is_cut, is_cut);
}
#define CHECK_FRAMES(scene, sample, is_cut, ...)                                                             \
    check_frames(scene, sample, is_cut, (const uint64_t[]){__VA_ARGS__},                                     \
                 COUNT_OF(((const uint64_t[]){__VA_ARGS__})))

static void test_chains(struct scene *scene)
{
    const uint64_t chain[] = {PERF_CONTEXT_KERNEL, KERNEL_IP + 2, KERNEL_IP + 64,
                              PERF_CONTEXT_USER,   0x100,         0x200};
    const struct branch_entry calls[] = {{0x300, 0xf0, 0}, {0x400, 0x2f0, 0}};
    struct rec_sample sample = {.head = rec_head(REC_SAMPLE, 0, 1), .mode = MODE_KERNEL, .ip = KERNEL_IP};
    CHECK_FRAMES(scene, REC_APPEND_FIXED(&scene->buffer, sample), false, KERNEL_IP);
    CHECK_FRAMES(scene, REC_APPEND(&scene->buffer, sample, {&sample.chain, chain, sizeof chain}), false,
                 KERNEL_IP, KERNEL_IP + 64, 0x100, RETURN(0x200));
    CHECK_FRAMES(scene, REC_APPEND(&scene->buffer, sample, {&sample.chain, chain + 3, 3 * sizeof *chain}),
                 false, KERNEL_IP, 0x100, RETURN(0x200));
    sample.flags = SAMPLE_BRANCH_CALL_STACK;
    CHECK_FRAMES(scene,
                 REC_APPEND(&scene->buffer, sample, {&sample.chain, chain, sizeof chain},
                            {&sample.branches, calls, sizeof calls}),
                 false, KERNEL_IP, KERNEL_IP + 64, 0x100, 0x300, 0x400);
}

static void test_depth_limits(struct scene *scene)
{
    struct perf_event_attr attr = {.sample_type = PERF_SAMPLE_CALLCHAIN, .sample_max_stack = 2};
    struct rec_event event = {.head = rec_head(REC_EVENT, 0, 0)};
    scene_apply(scene, REC_APPEND(&scene->buffer, event, {&event.attr, &attr, sizeof attr}));
    struct rec_sample sample = {.head = rec_head(REC_SAMPLE, 0, 1), .mode = MODE_USER, .ip = 0x101};
    uint64_t chain[2 * STACK_MAX_FRAMES];
    memset(chain, 1, sizeof chain);
    CHECK_FRAMES(scene, REC_APPEND(&scene->buffer, sample, {&sample.chain, chain, 2 * sizeof *chain}), true,
                 0x101, RETURN(chain[1]));
    symbols_stack(scene->symbols, scene->recording,
                  REC_AS(sample, REC_APPEND(&scene->buffer, sample, {&sample.chain, chain, sizeof chain})),
                  &scene->stack);
    CHECK(scene->stack.frames.count == STACK_MAX_FRAMES && scene->stack.is_cut);
}

/* clang-format off */
/* For 0x40 bytes of code that it follows: the frame is 8 bytes, from byte 4 on 24, and from 0x30 on outermost. */
static const uint8_t table[] = {
    20, 0, 0, 0,  0, 0, 0, 0,  1, 'z', 'R', 0,  1, 0x78, 16, 1, 0x1b,  0x0c, 7, 8,  0x90, 1,  0, 0,
    20, 0, 0, 0,  28, 0, 0, 0,  0xa0, 0xff, 0xff, 0xff,  0x40, 0, 0, 0,  0,  0x44, 0x0e, 24,  0x6c, 0x07, 16,  0,
    0, 0, 0, 0,
};
/* clang-format on */

static void test_generated_code(struct scene *scene)
{
    scene_unwind_table(scene, scene_map(scene, IMAGE_JIT, "jit", JIT, 0x40), 0x40, table, sizeof table);
    scene_map(scene, IMAGE_ANON, "//anon", ANON, 0x1000);
    /* By the table, by the frame pointer, and by the table again. */
    const uint64_t copy[] = {ANON + 5, 0xbad, 0, JIT + 0x10, 0xbad, 0xbad, JIT + 0x38};
    const struct scene_registers registers = {SP + 16, SP, JIT + 1};
    CHECK_FRAMES(scene, &scene_sample(scene, registers, copy, sizeof copy)->head, false, JIT + 1,
                 RETURN(ANON + 5), RETURN(JIT + 0x10), RETURN(JIT + 0x38));
    CHECK_FRAMES(scene, &scene_sample(scene, registers, copy, 6 * sizeof *copy)->head, true, JIT + 1,
                 RETURN(ANON + 5), RETURN(JIT + 0x10));
    CHECK(!scene->stack.wants_code);

    CHECK_FRAMES(scene,
                 &scene_sample(scene, (struct scene_registers){1, SP, JIT + 1}, copy, sizeof copy)->head,
                 true, JIT + 1, RETURN(ANON + 5));
    CHECK_EQUAL(scene->stack.wants_code, !(scene->recording->header.stages & STAGE_JIT_INJECT));

    const uint64_t cycle[] = {SP, ANON + 9};
    CHECK_FRAMES(scene,
                 &scene_sample(scene, (struct scene_registers){SP, SP, ANON}, cycle, sizeof cycle)->head,
                 true, ANON, RETURN(ANON + 9));
}

static void test_other_architecture(void)
{
    struct scene scene;
    scene_init(&scene, EM_RISCV, 0);
    const uint64_t copy[] = {0, ANON};
    CHECK_FRAMES(&scene,
                 &scene_sample(&scene, (struct scene_registers){SP, SP, ANON}, copy, sizeof copy)->head, true,
                 ANON);
    CHECK(scene.stack.wants_code);
    scene_deinit(&scene);
}

/* With an argument, it writes the unwind table, as a seed for fuzzing. */
int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 1)
        return fwrite(table, sizeof table, 1, stdout) != 1;
    for (uint32_t stages = 0; stages <= STAGE_JIT_INJECT; stages += STAGE_JIT_INJECT) {
        struct scene scene;
        scene_init(&scene, EM_X86_64, stages);
        test_chains(&scene);
        test_depth_limits(&scene);
        test_generated_code(&scene);
        scene_deinit(&scene);
    }
    test_other_architecture();
    return 0;
}
