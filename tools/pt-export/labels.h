/* How code and weights are named in every format. */
#pragma once

#include "base/out.h"
#include "profile/profile.h"

/* Appends a function's name. Code without a name reads FILE+0xOFFSET. */
void label_function(struct bytes *into, const struct function *function, enum escape escape);

/* What the weight of a sample or of flow counts: "nanoseconds", "instructions", "branches" or "events". */
const char *label_unit(const struct item *item);
