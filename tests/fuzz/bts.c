/* BTS records over a random program. The first byte says how they come. */
#include "fuzz/fuzz.h"
#include "support/bts_model.h"

#include <elf.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;
    struct model_program program;
    struct recorded recorded;
    model_program_init(&program, 0);
    recorded_init(&recorded, EM_X86_64);
    model_program_map(&program, &recorded, TEST_PID);
    recorded_decode_noise(&recorded, recorded_piece(AUX_INTEL_BTS, UINT32_MAX), data[0], data + 1, size - 1);
    model_program_deinit(&program);
    return 0;
}
