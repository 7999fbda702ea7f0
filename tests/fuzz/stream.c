/* The stream's reader, and ordering behind it: whatever the bytes, every record is well formed. */
#include "flow/order.h"
#include "fuzz.h"
#include "stream/schema.h"
#include "support/check.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct err err;
    struct input *input = input_open_memory(data, size, &err);
    if (!input)
        return 0;
    struct order *order = order_create(&input, 1, ORDER_DEFAULT_MEMORY);
    uint64_t open_count = 0;
    for (const struct rec *rec; (rec = order_next(order));) {
        CHECK((rec->flags & REC_BORROWED) || rec_check(rec, &err));
        open_count += rec->type == REC_HEADER;
        CHECK(open_count);
        open_count -= rec->type == REC_END;
    }
    CHECK(!open_count || order_error(order));
    order_destroy(order);
    input_close(input);
    return 0;
}
