/* Random records of Arm SPE (Arm DDI 0487), each with what it says. */
#pragma once

#include "support/decoding.h"

enum {
    SPE_MODEL_CODE = 0x400000 /* the samples are in the 4 KiB from here */
};

enum spe_operation {
    SPE_IS_OTHER,
    SPE_IS_LOAD,
    SPE_IS_STORE,
    SPE_IS_BRANCH,
    SPE_OPERATIONS
};

struct spe_truth {
    enum spe_operation operation;
    uint64_t ip, address; /* of the data, or the branch's target */
    uint16_t latency, events;
};

/* Appends a record of thread `tid`. It has a timestamp unless `time` is 0. */
struct spe_truth spe_model_record(struct bytes *trace, uint64_t *seed, int32_t tid, uint64_t time);
