/* libipt as the writer of test packets, and as a second opinion on them. */
#pragma once

#include "support/decoding.h"

#include <intel-pt.h>

enum {
    TEST_MTC_PERIOD = 3,
    TEST_TSC_PER_CTC = 80,
    TEST_RATIO = 20
};

struct packets {
    struct bytes bytes;
    uint64_t last_ip;
};

void put_packet(struct packets *packets, struct pt_packet packet);
void put_plain(struct packets *packets, enum pt_packet_type type);
/* An IP of 0 is suppressed. `choice` picks among the compressions that can hold it. */
void put_ip_as(struct packets *packets, enum pt_packet_type type, uint64_t ip, uint32_t choice);
void put_ip(struct packets *packets, enum pt_packet_type type, uint64_t ip);
/* The oldest decision is the highest bit. */
void put_tnt(struct packets *packets, uint64_t bits, uint32_t count);
void put_mode(struct packets *packets, enum pt_exec_mode mode);
void put_tsx(struct packets *packets, bool inside, bool aborted);
/* TSC and TMA. */
void put_time(struct packets *packets, uint64_t tsc);
/* A whole PSB+; an `ip` of 0 says that tracing is off. */
void put_status(struct packets *packets, uint64_t tsc, uint64_t ip, enum pt_exec_mode mode);

/* A recording of x86-64 with the settings above. `flags` are added to PT_HAS_TSC. */
void recorded_init_pt(struct recorded *recorded, uint32_t flags, const char *filter);

struct test_image {
    uint64_t address;
    const uint8_t *code;
    size_t size;
};

/* What libipt makes of the trace. `images` ends with a NULL `code`. `model` selects errata; 0 has none. */
struct decoded libipt_decode(const struct bytes *trace, const struct test_image *images, uint8_t model);
