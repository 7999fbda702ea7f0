#include "support/spe_model.h"

#include "support/check.h"

#define NON_SECURE (UINT64_C(1) << 63)

/* The header says how long the payload is. */
static void put(struct bytes *trace, uint8_t header, uint64_t payload)
{
    VEC_PUSH(*trace, header);
    bytes_append(trace, &payload, (size_t)1 << (header >> 4 & 3));
}

static void describe_access(struct bytes *trace, uint64_t *seed, struct spe_truth *truth)
{
    /* A hit in the first level, in the last, and in none; then a hit or a miss in the TLB. */
    static const uint16_t caches[] = {0x004, 0x10c, 0x30c};
    truth->events |= caches[random_below(seed, COUNT_OF(caches))];
    truth->events |= random_below(seed, 4) ? 0x10 : 0x30;
    truth->address = 0xaaaa00000000 + random_below(seed, 1 << 20);
    put(trace, 0x49, truth->operation == SPE_IS_STORE);
    put(trace, 0xb2, truth->address);
    put(trace, 0x9a, 1);
    put(trace, 0xb3, NON_SECURE | (truth->address & 0xfffff));
    put(trace, 0x43, 0);
}

struct spe_truth spe_model_record(struct bytes *trace, uint64_t *seed, int32_t tid, uint64_t time)
{
    struct spe_truth truth = {.operation = random_below(seed, SPE_OPERATIONS), .events = 0x2};
    truth.ip = SPE_MODEL_CODE + 4 * random_below(seed, 1024);
    truth.latency = (uint16_t)(2 + random_below(seed, 500));
    put(trace, 0xb0, NON_SECURE | truth.ip);
    put(trace, 0x64, (uint32_t)tid);
    if (truth.operation == SPE_IS_BRANCH) {
        truth.address = SPE_MODEL_CODE + 4 * random_below(seed, 1024);
        truth.events |= random_below(seed, 4) ? 0 : 0x80;
        put(trace, 0x4a, 1);
        put(trace, 0xb1, NON_SECURE | truth.address);
    } else if (truth.operation == SPE_IS_OTHER) {
        put(trace, 0x48, 0);
    } else {
        describe_access(trace, seed, &truth);
    }
    put(trace, 0x52, truth.events);
    put(trace, 0x99, truth.latency / 2);
    if (random_below(seed, 2))
        VEC_PUSH(*trace, 0x20); /* the extended form of the next header */
    put(trace, 0x98, truth.latency);
    for (uint32_t padding = random_below(seed, 4); padding; padding--)
        VEC_PUSH(*trace, 0);
    if (time)
        put(trace, 0x71, time);
    else
        VEC_PUSH(*trace, 0x01);
    return truth;
}
