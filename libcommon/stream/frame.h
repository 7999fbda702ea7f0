/* What the writer and the reader both know about frames. */
#pragma once

#include "base/hash.h"
#include "stream/format.h"

static inline uint32_t frame_header_check(const struct frame *frame)
{
    return (uint32_t)hash_bytes(frame, offsetof(struct frame, header_check), 0);
}
