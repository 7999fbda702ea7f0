/* What the trace needs to know about an instruction. */
#pragma once

#include "../emulate_encoder.h"

struct instruction {
    enum transfer transfer;
    int64_t displacement; /* of a direct branch's target, from the instruction's end */
    bool may_fault;
    bool is_cut; /* it needs more bytes than there are */
};

struct instruction instruction_decode(uint16_t machine, const uint8_t *bytes, size_t size);
