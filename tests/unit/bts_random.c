/* The branches of random programs give the instructions that ran, however the records are delivered. */
#include "base/parse.h"
#include "support/bts_model.h"
#include "support/check.h"

#include <elf.h>

#define LATE (100000 * NS_PER_SECOND)

struct fixture {
    struct model_program program;
    struct bytes trace;
    struct decoded truth;
    struct recorded recorded;
    struct rec_aux aux;
};

/* The run is long enough for several jobs. */
static void fixture_init(struct fixture *fixture, uint64_t seed)
{
    *fixture = (struct fixture){.aux = recorded_piece(AUX_INTEL_BTS, LATE)};
    model_program_init(&fixture->program, seed);
    bts_model_run(&fixture->program, seed % BTS_VIEWS, seed, 40000, &fixture->trace, &fixture->truth);
    recorded_init(&fixture->recorded, EM_X86_64);
}

static void fixture_deinit(struct fixture *fixture)
{
    recorded_deinit(&fixture->recorded);
    decoded_deinit(&fixture->truth);
    VEC_FREE(fixture->trace);
    model_program_deinit(&fixture->program);
}

/* Delivers the trace in some way, and checks the flow. */
static void check_delivery(uint64_t seed, void (*deliver)(struct fixture *fixture, uint64_t seed))
{
    struct fixture fixture;
    fixture_init(&fixture, seed);
    model_program_map(&fixture.program, &fixture.recorded, TEST_PID);
    deliver(&fixture, seed);
    struct decoded actual = recorded_decode(&fixture.recorded, 1 + seed % 2);
    decoded_check_addresses(&actual, &fixture.truth);
    CHECK_EQUAL(actual.branches, fixture.truth.branches);
    CHECK_EQUAL(actual.marks[MARK_ASYNC], fixture.truth.marks[MARK_ASYNC]);
    decoded_deinit(&actual);
    fixture_deinit(&fixture);
}

static void deliver_whole(struct fixture *fixture, uint64_t seed)
{
    (void)seed;
    recorded_aux(&fixture->recorded, fixture->aux, fixture->trace.at, fixture->trace.count);
}

static void whole(uint64_t seed)
{
    check_delivery(seed, deliver_whole);
}

/* Watermarks make the decoder write all that it can. The kernel pads the end of its ring with zeros. */
static void deliver_in_pieces(struct fixture *fixture, uint64_t seed)
{
    struct rec watermark = rec_head(REC_WATERMARK, 0, 0);
    for (size_t at = 0, size; at < fixture->trace.count; at += size) {
        size = BTS_RECORD_SIZE * (1 + random_below(&seed, (size_t)1 << random_below(&seed, 12)));
        size = MIN(size, fixture->trace.count - at);
        recorded_aux(&fixture->recorded, fixture->aux, fixture->trace.at + at, size);
        if (random_below(&seed, 4) == 0)
            recorded_aux(&fixture->recorded, fixture->aux, (uint8_t[BTS_RECORD_SIZE]){0}, BTS_RECORD_SIZE);
        watermark.time += NS_PER_SECOND;
        if (random_below(&seed, 4) == 0)
            recorded_put(&fixture->recorded, &watermark, sizeof watermark);
    }
}

static void split(uint64_t seed)
{
    check_delivery(seed, deliver_in_pieces);
}

static void deliver_snapshots(struct fixture *fixture, uint64_t seed)
{
    enum {
        RING = 1000 * BTS_RECORD_SIZE
    };
    fixture->aux.flags = AUX_SNAPSHOT;
    for (size_t head = 0; head < fixture->trace.count;) {
        head += BTS_RECORD_SIZE * (10 + random_below(&seed, 500));
        head = MIN(head, fixture->trace.count);
        recorded_aux(&fixture->recorded, fixture->aux, fixture->trace.at + head - MIN(head, RING),
                     MIN(head, RING));
    }
}

static void snapshots(uint64_t seed)
{
    check_delivery(seed, deliver_snapshots);
}

/* Without code, every record within one level of privilege passes for a branch. */
static void without_code(uint64_t seed)
{
    struct fixture fixture;
    fixture_init(&fixture, seed);
    const struct test_image *image = &fixture.program.images[USER_64];
    recorded_map(&fixture.recorded, TEST_PID, 0, image->address, NULL, image->size, "/no/such/program");
    deliver_whole(&fixture, seed);
    uint64_t branches = 0;
    for (size_t at = 0; at < fixture.trace.count; at += BTS_RECORD_SIZE) {
        uint64_t record[2];
        memcpy(record, fixture.trace.at + at, sizeof record);
        branches += record[0] && record[1] && record[0] >> 63 == record[1] >> 63;
    }
    struct decoded actual = recorded_decode(&fixture.recorded, 1);
    CHECK_EQUAL(actual.branches, branches);
    CHECK_EQUAL(actual.instructions.count, 0);
    CHECK(actual.gap_count && actual.gap_count < 20 && actual.gaps[GAP_NO_CODE] == actual.gap_count);
    decoded_deinit(&actual);
    fixture_deinit(&fixture);
}

static void other_code(uint64_t seed)
{
    struct fixture fixture;
    struct model_program other;
    fixture_init(&fixture, seed);
    model_program_init(&other, seed + 1);
    model_program_map(&other, &fixture.recorded, TEST_PID);
    deliver_whole(&fixture, seed);
    struct decoded actual = recorded_decode(&fixture.recorded, 1);
    CHECK(actual.gaps[GAP_MISMATCH] && strstr(actual.last_gap.text, "user64"));
    decoded_deinit(&actual);
    model_program_deinit(&other);
    fixture_deinit(&fixture);
}

int main(int argc, char **argv)
{
    static const struct check_property properties[] = {
        {"whole", whole, 24, 1},         {"split", split, 12, 1},          {"snapshots", snapshots, 6, 1},
        {"no_code", without_code, 3, 1}, {"other_code", other_code, 1, 1},
    };
    return check_properties(properties, COUNT_OF(properties), argc, argv);
}
