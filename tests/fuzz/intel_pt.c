/* Intel PT packets over a random program. The first byte picks the CPU, the settings, and where to split. */
#include "fuzz/fuzz.h"
#include "support/ipt_model.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const cpus[] = {"", "GenuineIntel,6,61,4", "GenuineIntel,6,94,3",
                                       "GenuineIntel,6,85,4"};
    if (size < 2)
        return 0;
    struct model_program program;
    struct recorded recorded;
    uint8_t choice = data[0];
    model_program_init(&program, 0);
    recorded_init_pt(&recorded, choice & 4 ? PT_NO_RETURN_COMPRESSION : 0,
                     choice & 8 ? "filter 0x0/0x100@user64" : "");
    recorded_info(&recorded, INFO_CPUID, cpus[choice & 3]);
    model_program_map(&program, &recorded, TEST_PID);
    recorded_decode_noise(&recorded, recorded_piece(AUX_INTEL_PT, UINT32_MAX), choice, data + 1, size - 1);
    model_program_deinit(&program);
    return 0;
}
