/* Puts watermarks into sorted records. Their places depend on the records alone, so sorting again keeps them.
 */
#pragma once

#include "stream/writer.h"

struct pace {
    uint64_t watermark;
    uint64_t size; /* of the records since */
    bool is_decoded;
    bool has_trace; /* undecoded trace is older than its record, so nothing can be promised */
};

/* All zeros is empty. */
struct pacer {
    VEC(struct pace) sources;
};

/* Takes every record before it is written, and writes a watermark if one is due. */
void pacer_precede(struct pacer *pacer, const struct rec *rec, struct writer *writer);
void pacer_deinit(struct pacer *pacer);
