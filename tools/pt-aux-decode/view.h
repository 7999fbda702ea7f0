/* Finds the node for an address, in one version of one address space: a view. */
#pragma once

#include "blocks.h"

struct placement {
    struct address_range range;
    uint64_t shift;
    uint32_t region;
};

struct view {
    VEC(struct placement) placements; /* those met so far, by address */
    VEC(struct region_shift) shifts;  /* of those that have one */
};

/* Remembers where indirect branches went. */
struct target {
    uint64_t address;
    uint32_t context; /* the view and the instruction set */
    uint32_t node;
};
enum {
    TARGET_BITS = 13,
    ISA_BITS = 3
};

struct views {
    struct interner keys;
    VEC(struct view) all; /* 0 is none */
    size_t placement_count;
    uint32_t current;
    int32_t pid;
    uint64_t time; /* at which the current view was seen */
    struct target *targets;
};

void views_init(struct views *views);
void views_deinit(struct views *views);

/* The view of a process at `time`. Lowers `until` to its end. The caller holds the shared lock. */
uint32_t views_find(struct views *views, struct recording *recording, int32_t pid, uint64_t time,
                    uint64_t *until);
/* Makes it the current one, and shifts its regions. */
void views_enter(struct views *views, struct blocks *blocks, uint32_t view, int32_t pid, uint64_t time);

/* The mapping with the code at `address`, or NULL. The caller holds the shared lock. */
const struct mapping *views_mapping(struct recording *recording, int32_t pid, uint64_t address, uint64_t time,
                                    struct address_range *range, enum cpu_mode *mode);

uint32_t views_resolve(struct views *views, struct blocks *blocks, uint64_t address, enum isa isa);

/* The node at `address`, which is not foreign; or an absolute one where nothing is mapped. */
static inline uint32_t views_node(struct views *views, struct blocks *blocks, uint64_t address, enum isa isa)
{
    struct target *target = &views->targets[(address * 0x9e3779b97f4a7c15) >> (64 - TARGET_BITS)];
    uint32_t context = views->current << ISA_BITS | isa;
    if (UNLIKELY(target->address != address || target->context != context))
        *target = (struct target){address, context, views_resolve(views, blocks, address, isa)};
    return target->node;
}
