/* The two decoders of CoreSight. Each takes the bytes that one unit wrote into one record. */
#pragma once

#include "etm_flow.h"

struct etm_trace {
    const struct rec_etm_unit *unit;
    const uint8_t *at, *end;
    uint64_t position; /* of the record in its buffer */

    /* For a record that is decoded where it lies in the job, and may span several jobs. It has no
     * speculation. */
    const struct job_run *run;
    bool carries_on; /* the previous job decoded up to the first address */
};

/* etm4_decode.c: ETMv4 and ETE, on the cached walker */

/* 0 if there is none. */
uint64_t etm4_first_timestamp(const struct etm_trace *trace);
/* True if the flow goes on in a later job. */
bool etm4_decode(struct etm_flow *flow, const struct etm_trace *trace);

/* etm4_dump.c */

void etm4_dump(struct job *job, const struct etm_trace *trace);

/* etm_opencsd.c: ETMv3 and PTM */

/* Keeps OpenCSD's decoder for the next trace of the same unit. All zeros is empty. */
struct opencsd {
    struct opencsd_decoder *decoder;
};

void opencsd_decode(struct opencsd *opencsd, struct etm_flow *flow, const struct etm_trace *trace);
void opencsd_dump(struct opencsd *opencsd, struct job *job, const struct etm_trace *trace);
void opencsd_deinit(struct opencsd *opencsd);
