/* trace_seed FUZZER NUMBER: writes an input for a decoder's fuzzer to standard output. NUMBER is its first
 * byte. */
#include "support/bts_model.h"
#include "support/check.h"
#include "support/etm_fuzz.h"
#include "support/spe_model.h"

static void x86_trace(struct bytes *trace, uint8_t number, bool is_bts)
{
    struct model_program program;
    struct model model;
    model_program_init(&program, 0);
    model_init(&model, &program, (struct model_options){number & 1, number & 2, number & 4, number & 8, 200},
               number);
    if (is_bts)
        bts_model_run(&program, number % BTS_VIEWS, number, 300, &model.packets.bytes, &model.truth);
    else
        model_run(&model, TEST_PID, 1000000, 600);
    bytes_append(trace, model.packets.bytes.at, model.packets.bytes.count);
    model_deinit(&model);
    model_program_deinit(&program);
}

static void etm_trace(struct bytes *trace, enum etm_protocol oldest, uint8_t number)
{
    struct arm_program program;
    struct etm_model model;
    struct etm_options options = etm_fuzz_options(oldest, number);
    arm_program_init(&program, 0);
    etm_model_init(&model, &program, options, number);
    etm_model_run(&model, TEST_PID, 800);
    if (number & ETM_FUZZ_FRAMES)
        *trace = etm_frames(&model.trace, 1, number);
    else
        bytes_append(trace, model.trace.at, model.trace.count);
    etm_model_deinit(&model);
    arm_program_deinit(&program);
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    uint8_t number = (uint8_t)strtoul(argv[2], NULL, 10);
    struct bytes trace = {0};
    if (strcmp(argv[1], "spe") == 0) {
        for (uint64_t seed = number; trace.count < 500;)
            spe_model_record(&trace, &seed, TEST_PID, number & 1 ? 1000 + trace.count : 0);
    } else if (strncmp(argv[1], "etm", 3) == 0) {
        etm_trace(&trace, argv[1][3] ? ETM_V3 : ETM_V4, number);
    } else {
        x86_trace(&trace, number, strcmp(argv[1], "bts") == 0);
    }
    putchar(number);
    fwrite(trace.at, 1, trace.count, stdout);
    VEC_FREE(trace);
    return 0;
}
