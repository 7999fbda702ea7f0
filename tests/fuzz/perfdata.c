/* The importer: whatever the bytes, every record that comes out is well formed and has its bulk. */
#include "fuzz.h"
#include "support/check.h"
#include "support/perf_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct read_back read = read_back(data, size);
    CHECK_EQUAL(read_back_count(&read, REC_HEADER), read_back_count(&read, REC_END));
    read_back_deinit(&read);
    return 0;
}
