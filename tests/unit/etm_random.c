/* Random Arm programs decode to the flow that ran, in every protocol and however the trace is delivered. */
#include "base/parse.h"
#include "support/check.h"
#include "support/etm_model.h"
#include "support/libopencsd.h"

#include <elf.h>

enum {
    SPECULATES = 4, /* in the number of a set of options */
    BEYOND_OPENCSD = 128,
    THREADS = 4,
    RUN = 20000,
    LONG_RUN = 400000, /* instructions that make several jobs */
};
#define LATE (100000 * NS_PER_SECOND)

struct fixture {
    struct arm_program program;
    struct etm_model model;
    struct rec_etm_unit unit;
    struct recorded recorded;
};

static void fixture_init(struct fixture *fixture, enum etm_protocol protocol, uint64_t seed)
{
    arm_program_init(&fixture->program, seed);
    etm_model_init(&fixture->model, &fixture->program, etm_options_of(protocol, seed), seed);
    fixture->unit = etm_model_unit(fixture->model.options);
    recorded_init(&fixture->recorded, EM_AARCH64);
    recorded_put(&fixture->recorded, &fixture->unit.head, sizeof fixture->unit);
    arm_program_map(&fixture->program, &fixture->recorded, TEST_PID);
    struct rec_comm comm = {.head = rec_head(REC_COMM, 0, 0)};
    for (comm.head.pid = comm.head.tid = TEST_PID; comm.head.tid < TEST_PID + THREADS; comm.head.tid++)
        REC_APPEND(&fixture->recorded.records, comm, rec_string_part(&comm.name, "thread"));
}

static void fixture_deinit(struct fixture *fixture)
{
    recorded_deinit(&fixture->recorded);
    etm_model_deinit(&fixture->model);
    arm_program_deinit(&fixture->program);
}

static enum etm_protocol v4_or_ete(uint64_t seed)
{
    return seed & 64 ? ETM_ETE : ETM_V4;
}

static struct rec_aux unformatted_piece(void)
{
    struct rec_aux aux = recorded_piece(AUX_CORESIGHT, LATE);
    aux.flags = AUX_UNFORMATTED;
    return aux;
}

static void check_flow(const struct fixture *fixture, uint32_t threads)
{
    const struct decoded *truth = &fixture->model.truth;
    struct decoded actual = recorded_decode(&fixture->recorded, threads);
    decoded_check_addresses(&actual, truth);
    CHECK_EQUAL(actual.branches, truth->branches);
    CHECK_EQUAL(actual.marks[MARK_ASYNC], truth->marks[MARK_ASYNC]);
    for (size_t i = 0; i < actual.instructions.count; i++) {
        CHECK_EQUAL(actual.instructions.at[i].tid, truth->instructions.at[i].tid);
        if (fixture->unit.protocol >= ETM_V4)
            CHECK_EQUAL(actual.instructions.at[i].time, truth->instructions.at[i].time);
    }
    decoded_deinit(&actual);
}

static void run_and_check(struct fixture *fixture)
{
    for (int32_t turn = 0; turn < THREADS; turn++)
        etm_model_run(&fixture->model, TEST_PID + turn, RUN / THREADS);
    recorded_aux(&fixture->recorded, unformatted_piece(), fixture->model.trace.at,
                 fixture->model.trace.count);
    check_flow(fixture, 1);
}

static size_t read_code(void *context, uint64_t address, uint8_t *into, size_t size)
{
    const struct arm_program *program = context;
    memset(into, 0, size);
    for (enum arm_image image = 0; image < ARM_IMAGES; image++) {
        uint64_t offset = address - program->lines[image][0].address;
        if (offset < program->code[image].count)
            memcpy(into, program->code[image].at + offset, MIN(size, program->code[image].count - offset));
    }
    return size;
}

static void walker_equals_opencsd(uint64_t seed)
{
    struct fixture fixture;
    fixture_init(&fixture, v4_or_ete(seed), seed);
    run_and_check(&fixture);
    const struct etm_model *model = &fixture.model;
    CHECK_EQUAL(libopencsd_count(&fixture.unit, &model->trace, read_code, &fixture.program, &model->truth),
                model->truth.instructions.count);
    fixture_deinit(&fixture);
}

/* Checks the test above: its seeds must meet all 64 atom packets. */
static void every_atom_is_met(uint64_t unused)
{
    uint64_t met = unused;
    for (uint64_t seed = 0; seed < 128; seed++) {
        struct fixture fixture;
        fixture_init(&fixture, v4_or_ete(seed), seed);
        for (int32_t turn = 0; turn < THREADS; turn++)
            etm_model_run(&fixture.model, TEST_PID + turn, RUN / THREADS);
        met |= fixture.model.headers_used;
        fixture_deinit(&fixture);
    }
    CHECK_EQUAL(met, UINT64_MAX);
}

static void check_protocol(enum etm_protocol protocol, uint64_t seed)
{
    struct fixture fixture;
    fixture_init(&fixture, protocol, seed);
    run_and_check(&fixture);
    fixture_deinit(&fixture);
}

static void beyond_opencsd(uint64_t seed)
{
    check_protocol(v4_or_ete(seed), seed | BEYOND_OPENCSD);
}

static void etm3(uint64_t seed)
{
    check_protocol(ETM_V3, seed);
}

static void ptm(uint64_t seed)
{
    check_protocol(ETM_PTM, seed);
}

/* The watermarks are far enough apart that each makes the decoder write all that it can. */
static void splits_anywhere(uint64_t seed)
{
    struct fixture fixture;
    fixture_init(&fixture, v4_or_ete(seed), seed & ~(uint64_t)SPECULATES);
    const struct bytes *trace = &fixture.model.trace;
    fixture.model.time = LATE / 2;
    etm_model_run(&fixture.model, TEST_PID, LONG_RUN);
    struct rec watermark = rec_head(REC_WATERMARK, 0, 0);
    struct rec_aux aux = unformatted_piece();
    for (size_t at = 0, size; at < trace->count; at += size) {
        size = 1 + random_below(&seed, (size_t)1 << random_below(&seed, 15));
        size = MIN(size, trace->count - at);
        recorded_aux(&fixture.recorded, aux, trace->at + at, size);
        aux.flags |= AUX_CONTINUED;
        watermark.time += NS_PER_SECOND;
        if (random_below(&seed, 4) == 0)
            recorded_put(&fixture.recorded, &watermark, sizeof watermark);
    }
    check_flow(&fixture, 1);
    check_flow(&fixture, 3);
    fixture_deinit(&fixture);
}

/* A thread moves between three units that share a sink. Only timestamps say in which order. */
static void frames_of_three_units(uint64_t seed)
{
    enum {
        UNITS = 3
    };
    struct fixture fixture;
    fixture_init(&fixture, v4_or_ete(seed), seed);
    struct etm_model *model = &fixture.model;
    struct bytes sources[UNITS] = {0};
    for (int32_t cpu = 1; cpu < UNITS; cpu++) {
        fixture.unit.head.cpu = cpu;
        fixture.unit.trace_id++;
        recorded_put(&fixture.recorded, &fixture.unit.head, sizeof fixture.unit);
    }
    for (uint32_t turn = 0; turn < 20; turn++) {
        etm_model_run(model, TEST_PID, RUN / 20);
        bytes_append(&sources[random_below(&seed, UNITS)], model->trace.at, model->trace.count);
        model->trace.count = 0;
        model->time += 1000;
    }
    struct bytes frames = etm_frames(sources, UNITS, seed);
    recorded_aux(&fixture.recorded, recorded_piece(AUX_CORESIGHT, LATE), frames.at, frames.count);
    check_flow(&fixture, 1);
    VEC_FREE(frames);
    for (uint32_t i = 0; i < UNITS; i++)
        VEC_FREE(sources[i]);
    fixture_deinit(&fixture);
}

/* Each record ends in the middle of a packet, which the next one must not be taken to finish. */
static void records_stand_alone(uint64_t seed)
{
    struct fixture fixture;
    fixture_init(&fixture, v4_or_ete(seed), seed);
    struct etm_model *model = &fixture.model;
    struct rec_aux aux = unformatted_piece();
    aux.head.cpu = seed & 1 ? 0 : ID_NONE;
    for (int32_t turn = 0; turn < 20; turn++) {
        etm_model_run(model, TEST_PID + turn % 3, RUN / 20);
        etm_model_put(model, 0x119d, 2);
        recorded_aux(&fixture.recorded, aux, model->trace.at, model->trace.count);
        model->trace.count = 0;
    }
    check_flow(&fixture, 2);
    fixture_deinit(&fixture);
}

int main(int argc, char **argv)
{
    static const struct check_property properties[] = {
        {"opencsd", walker_equals_opencsd, 128, 1},
        {"atoms", every_atom_is_met, 1, 0},
        {"newer", beyond_opencsd, 32, 5},
        {"etm3", etm3, 8, 16},
        {"ptm", ptm, 8, 16},
        {"split", splits_anywhere, 6, 19},
        {"frames", frames_of_three_units, 15, 9},
        {"records", records_stand_alone, 16, 9},
    };
    return check_properties(properties, COUNT_OF(properties), argc, argv);
}
