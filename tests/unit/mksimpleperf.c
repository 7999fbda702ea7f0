/*
 * Writes a model's ETE trace to simple.data as simpleperf would, and its code to files beside it. Prints the
 * count of instructions.
 */
#include "support/check.h"
#include "support/etm_model.h"
#include "support/perf_file.h"

#include <elf.h>

#define ETE 0x5050505050505050

enum {
    PMU = 8,
    TYPE_AUXTRACE_INFO = 70,
    RECORDS = 3,
    FEATURES_AT = 72,
    FEATURE_AUXTRACE = 18,
};

static void map_program(struct perf_file *file, const struct arm_program *program)
{
    for (enum arm_image image = 0; image < ARM_IMAGES; image++) {
        char name[] = {(char)('a' + image), 0};
        Elf64_Ehdr header = {.e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                             .e_type = ET_DYN,
                             .e_machine = EM_AARCH64,
                             .e_version = EV_CURRENT};
        struct bytes elf = {0};
        bytes_append(&elf, &header, sizeof header);
        bytes_append(&elf, program->code[image].at, program->code[image].count);
        check_save(name, elf.at, elf.count);
        VEC_FREE(elf);
        char *path = realpath(name, NULL);
        perf_file_sideband(file, PERF_RECORD_MMAP, PERF_RECORD_MISC_USER, 1,
                           WORDS(PAIR(FILE_PID, FILE_PID), program->lines[image][0].address,
                                 program->code[image].count, sizeof header),
                           path);
        free(path);
    }
}

int main(void)
{
    struct arm_program program;
    struct etm_model model;
    arm_program_init(&program, 1);
    etm_model_init(&model, &program, etm_options_of(ETM_ETE, 0), 1);
    struct rec_etm_unit unit = etm_model_unit(model.options);
    struct perf_file file = {0};
    perf_file_event(
        &file, (struct perf_event_attr){.type = PMU,
                                        .sample_id_all = 1,
                                        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU});
    perf_file_put(&file, TYPE_AUXTRACE_INFO, 0,
                  WORDS(3, 1, PAIR(1, PMU), 0, ETE, 0, 8, unit.config, unit.trace_id, unit.idr0, unit.idr1,
                        unit.idr2, 0, 0xcc, unit.devarch));
    map_program(&file, &program);

    uint64_t ends[RECORDS + 1] = {0}, chunk_at = file.data.count;
    struct bytes trace = {0};
    for (uint32_t i = 1; i <= RECORDS; i++) {
        etm_model_run(&model, FILE_PID, 1000);
        bytes_append(&trace, model.trace.at, model.trace.count);
        model.trace.count = 0;
        ends[i] = trace.count;
    }
    perf_file_chunk(&file, 0, 0, trace.at, trace.count);
    for (uint32_t i = 0; i < RECORDS; i++)
        perf_file_sideband(&file, PERF_RECORD_AUX, 0, 1000 + i,
                           WORDS(ends[i], ends[i + 1] - ends[i], PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW), NULL);

    /* Its index has the place and size of each chunk, but not the count that perf's starts with. */
    struct bytes bytes = perf_file_bytes(&file, false);
    chunk_at += bytes.count - file.data.count;
    bytes.at[FEATURES_AT + FEATURE_AUXTRACE / 8] |= 1 << FEATURE_AUXTRACE % 8;
    bytes_append(&bytes, WORDS(bytes.count + 16, 16, chunk_at, 48));
    check_save("simple.data", bytes.at, bytes.count);
    printf("%zu\n", model.truth.instructions.count);
    VEC_FREE(bytes);
    VEC_FREE(trace);
    perf_file_deinit(&file);
    etm_model_deinit(&model);
    arm_program_deinit(&program);
    return 0;
}
