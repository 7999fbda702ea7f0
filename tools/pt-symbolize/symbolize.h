/* Passes records on, each after the symbols of the addresses that it uses. */
#pragma once

#include "perfdata/input.h"
#include "symbols/symbols.h"

/* `wanted` has the SYMBOLS_WITH_* flags. After a failure, the rest of the input is still passed on. */
bool symbolize_all(struct input *input, const struct symbols_options *options, uint32_t wanted,
                   struct writer *writer, struct err *err);
