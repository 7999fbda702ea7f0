/* ETMv4 and ETE packets over a random program. */
#include "fuzz/fuzz.h"
#include "support/etm_fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    etm_fuzz(ETM_V4, data, size);
    return 0;
}
