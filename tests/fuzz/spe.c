/* SPE packets. The first byte says how they come. */
#include "fuzz/fuzz.h"
#include "support/decoding.h"

#include <elf.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;
    struct recorded recorded;
    recorded_init(&recorded, EM_AARCH64);
    recorded_decode_noise(&recorded, recorded_piece(AUX_ARM_SPE, UINT32_MAX), data[0], data + 1, size - 1);
    return 0;
}
