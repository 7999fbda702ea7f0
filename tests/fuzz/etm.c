/*
 * ETMv4 and ETE packets over a random program. The first byte picks the unit's options,
 * frames or none, and how the trace comes.
 */
#include "fuzz/fuzz.h"
#include "support/etm_model.h"

#include <elf.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;
    struct arm_program program;
    struct recorded recorded;
    uint8_t choice = data[0];
    struct rec_etm_unit unit = etm_model_unit(etm_fuzz_options(choice));
    struct rec_aux aux = recorded_piece(AUX_CORESIGHT, UINT32_MAX);
    aux.flags = choice & 8 ? 0 : AUX_UNFORMATTED;
    arm_program_init(&program, 0);
    recorded_init(&recorded, EM_AARCH64);
    recorded_put(&recorded, &unit.head, sizeof unit);
    arm_program_map(&program, &recorded, TEST_PID);
    recorded_decode_noise(&recorded, aux, choice, data + 1, size - 1);
    arm_program_deinit(&program);
    return 0;
}
