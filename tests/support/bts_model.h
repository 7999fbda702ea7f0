/* Runs the random x86 programs of ipt_model.h with random choices, and records their branches as BTS does. */
#pragma once

#include "support/ipt_model.h"

/* What the records show of the kernel. */
enum bts_view {
    BTS_ENDS,    /* branches to and from 0 */
    BTS_KERNEL,  /* all of it */
    BTS_RETURNS, /* only the ways back, since BTS is off until then */
    BTS_VIEWS
};

/* Appends the records of about `count` instructions to `trace`, and those to `truth`. */
void bts_model_run(const struct model_program *program, enum bts_view view, uint64_t seed, uint32_t count,
                   struct bytes *trace, struct decoded *truth);
void bts_put(struct bytes *trace, uint64_t from, uint64_t to);
