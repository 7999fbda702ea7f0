/*
 * Some ETMv4 and ETE units trace instructions before they know that these will run. Their packets wait here
 * until they are committed or cancelled. Both count P0 elements: atoms, exceptions and a few more.
 */
#pragma once

#include "etm4_packet.h"

/* All zeros but `limit` is empty. */
struct etm4_speculation {
    uint32_t limit;               /* TRCIDR8: past this depth, the oldest element commits by itself */
    VEC(struct etm4_packet) held; /* each atom is one */
    size_t first;
    uint32_t committed, depth; /* of the P0 elements held, the oldest and the rest */
};

/* With `is_first`, the packet is the trace info at which decoding starts. */
void etm4_speculate(struct etm4_speculation *speculation, const struct etm4_packet *packet, bool is_first);
/* Takes the next packet that is certain, as a unit without speculation would have written it. */
bool etm4_take_certain(struct etm4_speculation *speculation, struct etm4_packet *packet);
