/* --raw: a line for every record, whatever the stream holds. */
#pragma once

#include "base/out.h"
#include "perfdata/input.h"

void raw_list(struct input *input, bool as_json, struct out *out);
