/*
 * mkraw FORMAT: writes the trace of a model to trace.bin, and its code to files that are named by their
 * addresses. Prints how many instructions ran, then the options that describe it to pt-capture.
 */
#include "support/bts_model.h"
#include "support/check.h"
#include "support/etm_model.h"

enum {
    RUN = 300000
};

static void save(const char *name, const struct bytes *bytes)
{
    check_save(name, bytes->at, bytes->count);
}

static void save_image(uint64_t address, const struct bytes *code)
{
    char *name = mem_format("%" PRIx64 ".bin", address);
    save(name, code);
    printf(" --image %s@%#" PRIx64, name, address);
    free(name);
}

static void write_x86(bool is_bts)
{
    struct model_program program;
    struct model model;
    model_program_init(&program, 1);
    model_init(&model, &program, (struct model_options){.cycles = true, .psb_period = 1024}, 1);
    if (is_bts)
        bts_model_run(&program, BTS_KERNEL, 1, RUN / 10, &model.packets.bytes, &model.truth);
    else
        model_run(&model, TEST_PID, 1000000, RUN);
    save("trace.bin", &model.packets.bytes);
    printf("%zu --raw %s", model.truth.instructions.count, is_bts ? "intel_bts" : "intel_pt");
    for (uint32_t i = 0; i < MODEL_IMAGE_COUNT; i++)
        save_image(program.images[i].address, &program.code[i]);
    model_deinit(&model);
    model_program_deinit(&program);
}

/* Two units in frames. For ETE, one without. */
static void write_arm(enum etm_protocol protocol)
{
    struct arm_program program;
    struct etm_options options = etm_options_of(protocol, protocol == ETM_ETE ? 3 : 2);
    struct etm_model models[2];
    arm_program_init(&program, 1);
    for (uint32_t i = 0; i < COUNT_OF(models); i++) {
        etm_model_init(&models[i], &program, options, i);
        etm_model_run(&models[i], TEST_PID, protocol == ETM_ETE ? RUN : RUN / 10);
    }
    struct bytes frames = etm_frames((struct bytes[]){models[0].trace, models[1].trace}, 2, 1);
    save("trace.bin", protocol == ETM_ETE ? &models[0].trace : &frames);
    printf("%zu --raw cs_etm", models[0].truth.instructions.count +
                                   (protocol == ETM_ETE ? 0 : models[1].truth.instructions.count));
    for (enum arm_image image = 0; image < ARM_IMAGES; image++)
        save_image(program.lines[image][0].address, &program.code[image]);

    struct rec_etm_unit unit = etm_model_unit(options);
    if (protocol == ETM_ETE)
        printf(" --unformatted --unit TRCDEVARCH=%#x,TRCCONFIGR=0x1810", unit.devarch);
    for (uint32_t i = 0; i < COUNT_OF(models); i++) {
        if (protocol < ETM_V4)
            printf(" --unit ETMIDR=%#x,ETMCR=%#x,ETMCCER=0,ETMTRACEIDR=%u", unit.idr0, unit.config,
                   ETM_MODEL_ID + i);
        etm_model_deinit(&models[i]);
    }
    VEC_FREE(frames);
    arm_program_deinit(&program);
}

int main(int argc, char **argv)
{
    static const char *const protocols[] = {
        [ETM_V3] = "etm3", [ETM_PTM] = "ptm", [ETM_V4] = "etm4", [ETM_ETE] = "ete"};
    CHECK(argc == 2);
    enum etm_protocol protocol = ETM_ETE;
    while (protocol && strcmp(protocols[protocol], argv[1]) != 0)
        protocol--;
    if (protocol)
        write_arm(protocol);
    else
        write_x86(strcmp(argv[1], "bts") == 0);
    return putchar('\n') == EOF;
}
