/* ETMv3 and PTM packets over a random program, through OpenCSD. */
#include "fuzz/fuzz.h"
#include "support/etm_fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    etm_fuzz(ETM_V3, data, size);
    return 0;
}
