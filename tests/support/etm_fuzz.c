#include "support/etm_fuzz.h"

#include <elf.h>

struct etm_options etm_fuzz_options(enum etm_protocol oldest, uint8_t choice)
{
    return etm_options_of(oldest + (choice >> 1 & 1), choice & 0x87U);
}

void etm_fuzz(enum etm_protocol oldest, const uint8_t *data, size_t size)
{
    if (size < 2)
        return;
    struct arm_program program;
    struct recorded recorded;
    struct rec_etm_unit unit = etm_model_unit(etm_fuzz_options(oldest, data[0]));
    struct rec_aux aux = recorded_piece(AUX_CORESIGHT, UINT32_MAX);
    aux.flags = data[0] & ETM_FUZZ_FRAMES ? 0 : AUX_UNFORMATTED;
    arm_program_init(&program, 0);
    recorded_init(&recorded, EM_AARCH64);
    recorded_put(&recorded, &unit.head, sizeof unit);
    arm_program_map(&program, &recorded, TEST_PID);
    recorded_decode_noise(&recorded, aux, data[0], data + 1, size - 1);
    arm_program_deinit(&program);
}
