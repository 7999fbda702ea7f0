/* OpenCSD's full decoder, with none of our code around it, as a second opinion on ETMv4 and ETE. */
#pragma once

#include "support/decoding.h"

typedef size_t code_reader(void *context, uint64_t address, uint8_t *into, size_t size);

/* Counts the instructions of a trace without frames. If there is a `truth`, each range must match it. */
uint64_t libopencsd_count(const struct rec_etm_unit *unit, const struct bytes *trace, code_reader *read,
                          void *context, const struct decoded *truth);
