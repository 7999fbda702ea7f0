/* What decoding Intel PT takes from the CPU's model and from the address filter. */
#pragma once

#include "process/recording.h"

/*
 * The published errata that change what a valid packet sequence means. BDM70, SKD010, APL11 and APL12 make
 * sequences that are otherwise invalid, so those are accepted from any CPU.
 */
struct ipt_errata {
    bool bdm64;  /* the target of a branch just before a transaction aborts may be wrong */
    bool skd007; /* OVF may cut a CYC packet after its first byte */
    bool skd022; /* a VM entry that ends tracing has a FUP before its TIP.PGD */
    bool skl014; /* a direct jump out of the filtered range has a TIP.PGD without an IP */
};

struct ipt_errata ipt_errata_of(const char *cpuid);

/* Whether `filter` limits tracing to some ranges, and the image's `offset` is in none. `image` may be NULL.
 */
bool ipt_filter_excludes(const char *filter, const struct image *image, uint64_t offset);
