#include "etm4_speculation.h"

enum {
    MOST_HELD = 4096, /* far more than any CPU has in flight */
    ATOM_N = 2,       /* as decisions; E is one more */
};

static void hold(struct etm4_speculation *speculation, struct etm4_packet packet)
{
    VEC_PUSH(speculation->held, packet);
    if (packet.is_p0)
        ++*(speculation->depth < speculation->limit ? &speculation->depth : &speculation->committed);
}

static void hold_atoms(struct etm4_speculation *speculation, uint64_t atoms)
{
    for (int32_t bit = 62 - __builtin_clzll(atoms); bit >= 0; bit--)
        hold(speculation,
             (struct etm4_packet){.type = ETM4_ATOMS, .value = ATOM_N | (atoms >> bit & 1), .is_p0 = true});
}

/* Takes back the last `count` elements, and the addresses and contexts that they led to. */
static void cancel(struct etm4_speculation *speculation, uint32_t count)
{
    struct etm4_packet *held = speculation->held.at;
    size_t kept = speculation->held.count;
    for (speculation->depth -= count; count;)
        count -= held[--kept].is_p0;
    for (size_t i = kept; i < speculation->held.count; i++)
        if (held[i].type == ETM4_TIMESTAMP || held[i].type == ETM4_TRACE_INFO)
            held[kept++] = held[i];
    speculation->held.count = kept;
}

/* The last branch went the other way, and so not to any address that followed. */
static void mispredict(struct etm4_speculation *speculation)
{
    struct etm4_packet *packet = &VEC_LAST(speculation->held);
    for (; !packet->is_p0; packet--)
        if (packet->type == ETM4_ADDRESS)
            packet->type = packet->has_context ? ETM4_CONTEXT : ETM4_OTHER;
    packet->value ^= packet->type == ETM4_ATOMS;
}

/* False if the packet counts elements that there are not. */
static bool resolve(struct etm4_speculation *speculation, const struct etm4_packet *packet)
{
    hold_atoms(speculation, packet->value);
    if ((uint64_t)packet->commits + packet->cancels + packet->mispredicts > speculation->depth)
        return false;
    speculation->depth -= packet->commits;
    speculation->committed += packet->commits;
    cancel(speculation, packet->cancels);
    if (packet->mispredicts)
        mispredict(speculation);
    return true;
}

/* False if the packet cannot be right. */
static bool add(struct etm4_speculation *speculation, const struct etm4_packet *packet, bool is_first)
{
    if (speculation->held.count - speculation->first > MOST_HELD || (is_first && packet->value > MOST_HELD))
        return false;
    /* The trace info says how many elements were in flight before it. */
    for (uint64_t i = 0; is_first && i < packet->value; i++)
        hold(speculation, (struct etm4_packet){.type = ETM4_OTHER, .is_p0 = true});
    if (packet->type == ETM4_SPECULATION)
        return resolve(speculation, packet);
    if (packet->type == ETM4_DISCARD || packet->type == ETM4_OVERFLOW)
        cancel(speculation, speculation->depth);
    if (packet->type == ETM4_ATOMS)
        hold_atoms(speculation, packet->value);
    else if (packet->type != ETM4_OTHER || packet->is_p0)
        hold(speculation, *packet);
    return packet->type != ETM4_BAD;
}

void etm4_speculate(struct etm4_speculation *speculation, const struct etm4_packet *packet, bool is_first)
{
    if (speculation->first > MOST_HELD || speculation->first == speculation->held.count) {
        speculation->held.count -= speculation->first;
        if (speculation->held.count)
            memmove(speculation->held.at, speculation->held.at + speculation->first,
                    speculation->held.count * sizeof *packet);
        speculation->first = 0;
    }
    if (add(speculation, packet, is_first))
        return;
    cancel(speculation, speculation->depth);
    hold(speculation, (struct etm4_packet){.type = ETM4_BAD});
}

static const struct etm4_packet *next_certain(const struct etm4_speculation *speculation)
{
    if (speculation->first == speculation->held.count)
        return NULL;
    const struct etm4_packet *next = &speculation->held.at[speculation->first];
    return speculation->committed || !next->is_p0 ? next : NULL;
}

bool etm4_take_certain(struct etm4_speculation *speculation, struct etm4_packet *packet)
{
    const struct etm4_packet *next = next_certain(speculation);
    if (!next)
        return false;
    /* The walker is quicker with many atoms at once. */
    for (*packet = *next;; packet->value = packet->value << 1 | (next->value & 1)) {
        speculation->committed -= next->is_p0;
        speculation->first++;
        next = next_certain(speculation);
        if (packet->type != ETM4_ATOMS || !next || next->type != ETM4_ATOMS ||
            packet->value >> ETM4_MOST_ATOMS)
            return true;
    }
}
