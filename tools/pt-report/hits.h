/* What each instruction of the selected functions weighs. */
#pragma once

#include "report.h"

struct hit {
    uint64_t offset; /* in the image */
    uint64_t self;
    uint64_t count; /* samples, or how often it ran */
    uint64_t taken;
    bool is_conditional;
};

/* One function of one image, for one event. */
struct function_hits {
    const struct section *section;
    const struct place *place; /* any of its own */
    uint64_t start;
    uint64_t weight, count;
    bool is_flow;
    enum isa isa;         /* for flow */
    VEC(struct hit) hits; /* by rising offset */
};

struct hits {
    struct rows rows;                    /* only its sections, which weigh all code */
    VEC(struct function_hits) functions; /* by section, then by falling weight */
};

/* Reads the whole profile. hits_deinit() follows in any case. */
bool hits_collect(struct hits *hits, struct report *report);
void hits_deinit(struct hits *hits);
