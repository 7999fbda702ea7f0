/* Random programs, encoded by libipt, decode to the flow that ran, however the trace is delivered. */
#include "base/parse.h"
#include "support/check.h"
#include "support/ipt_model.h"

enum {
    START = 1000000,
    LONG_RUN = 400000 /* instructions that make several jobs */
};

static void check_flow(const struct recorded *recorded, uint32_t threads, const struct decoded *truth)
{
    struct decoded actual = recorded_decode(recorded, threads);
    decoded_check_addresses(&actual, truth);
    CHECK_EQUAL(actual.branches, truth->branches);
    static const enum mark_kind counted[] = {MARK_ASYNC, MARK_TX_ABORT, MARK_TRANSACTION, MARK_PTWRITE};
    for (size_t i = 0; i < COUNT_OF(counted); i++)
        CHECK_EQUAL(actual.marks[counted[i]], truth->marks[counted[i]]);
    /* An MTC packet flushes decisions, but not the instructions after the last of them. */
    const uint64_t resolution = 2 * (TEST_TSC_PER_CTC << TEST_MTC_PERIOD);
    for (size_t i = 0; i < actual.instructions.count; i++) {
        const struct ran *ran = &actual.instructions.at[i], *expected = &truth->instructions.at[i];
        CHECK_EQUAL(ran->tid, expected->tid);
        CHECK(ran->time <= expected->time + resolution && expected->time <= ran->time + resolution);
        CHECK(!i || ran[-1].time <= ran->time);
    }
    decoded_deinit(&actual);
}

static struct model_options options_of(uint64_t seed)
{
    return (struct model_options){seed & 1, seed & 2, seed & 4, seed & 8, 256U << (seed >> 4 & 3)};
}

struct fixture {
    struct model_program program;
    struct model model;
    struct recorded recorded;
};

static void fixture_init(struct fixture *fixture, uint64_t seed)
{
    model_program_init(&fixture->program, seed);
    model_init(&fixture->model, &fixture->program, options_of(seed), seed);
    recorded_init_pt(&fixture->recorded,
                     options_of(seed).no_return_compression ? PT_NO_RETURN_COMPRESSION : 0, "");
    model_program_map(&fixture->program, &fixture->recorded, TEST_PID);
}

static void fixture_deinit(struct fixture *fixture)
{
    recorded_deinit(&fixture->recorded);
    model_deinit(&fixture->model);
    model_program_deinit(&fixture->program);
}

static void agrees_with_libipt(uint64_t seed)
{
    struct fixture fixture;
    fixture_init(&fixture, seed);
    struct model *model = &fixture.model;
    model_run(model, TEST_PID, START, 20000);
    struct decoded second_opinion = libipt_decode(&model->packets.bytes, fixture.program.images, 0);
    decoded_check_addresses(&second_opinion, &model->truth);
    decoded_deinit(&second_opinion);
    recorded_aux(&fixture.recorded, recorded_piece(AUX_INTEL_PT, model->tsc), model->packets.bytes.at,
                 model->packets.bytes.count);
    check_flow(&fixture.recorded, 1, &model->truth);
    fixture_deinit(&fixture);
}

/* The watermarks are far enough apart that each makes the decoder write all that it can. */
static void splits_anywhere(uint64_t seed)
{
    struct fixture fixture;
    fixture_init(&fixture, seed);
    const struct bytes *trace = &fixture.model.packets.bytes;
    model_run(&fixture.model, TEST_PID, 10000 * NS_PER_SECOND, LONG_RUN);
    struct rec watermark = rec_head(REC_WATERMARK, 0, 0);
    for (size_t at = 0, size; at < trace->count; at += size) {
        size = 1 + random_below(&seed, (size_t)1 << random_below(&seed, 15));
        size = MIN(size, trace->count - at);
        recorded_aux(&fixture.recorded, recorded_piece(AUX_INTEL_PT, fixture.model.tsc), trace->at + at,
                     size);
        watermark.time += NS_PER_SECOND;
        if (random_below(&seed, 4) == 0)
            recorded_put(&fixture.recorded, &watermark, sizeof watermark);
    }
    check_flow(&fixture.recorded, 1, &fixture.model.truth);
    check_flow(&fixture.recorded, 3, &fixture.model.truth);
    fixture_deinit(&fixture);
}

static void snapshots_overlap(uint64_t seed)
{
    enum {
        RING = 16384
    };
    struct fixture fixture;
    fixture_init(&fixture, seed);
    const struct bytes *trace = &fixture.model.packets.bytes;
    model_run(&fixture.model, TEST_PID, START, LONG_RUN / 2);
    struct rec_aux aux = recorded_piece(AUX_INTEL_PT, fixture.model.tsc);
    aux.flags = AUX_SNAPSHOT;
    for (size_t head = 0; head < trace->count;) {
        head += 100 + random_below(&seed, RING / 2);
        head = MIN(head, trace->count);
        recorded_aux(&fixture.recorded, aux, trace->at + head - MIN(head, RING), MIN(head, RING));
    }
    check_flow(&fixture.recorded, 2, &fixture.model.truth);
    fixture_deinit(&fixture);
}

/* A snapshot that starts inside a packet gives the flow from its first PSB on. */
static void snapshot_starts_anywhere(uint64_t seed)
{
    struct fixture fixture;
    fixture_init(&fixture, seed);
    const struct bytes *trace = &fixture.model.packets.bytes;
    model_run(&fixture.model, TEST_PID, START, 30000);
    size_t start = 1 + random_below(&seed, trace->count / 2);
    struct bytes rest = {.at = trace->at + start, .count = trace->count - start};
    struct rec_aux aux = recorded_piece(AUX_INTEL_PT, fixture.model.tsc);
    aux.flags = AUX_SNAPSHOT;
    recorded_aux(&fixture.recorded, aux, rest.at, rest.count);
    struct decoded expected = libipt_decode(&rest, fixture.program.images, 0);
    struct decoded actual = recorded_decode(&fixture.recorded, 1);
    CHECK(expected.instructions.count > 0);
    decoded_check_addresses(&actual, &expected);
    decoded_deinit(&expected);
    decoded_deinit(&actual);
    fixture_deinit(&fixture);
}

/* Threads take turns on three CPUs, whose buffers come whole, the last first. */
static void threads_migrate(uint64_t seed)
{
    enum {
        CPUS = 3,
        THREADS = 4,
        TURNS = 200
    };
    struct fixture fixture;
    fixture_init(&fixture, seed);
    struct model *model = &fixture.model;
    struct bytes buffers[CPUS] = {0};
    uint64_t time = START;
    for (uint32_t turn = 0; turn < TURNS; turn++, time = model->tsc + 100) {
        struct rec_switch change = {
            .head = rec_head(REC_SWITCH, 0, time), .other_pid = ID_NONE, .other_tid = ID_NONE};
        change.head.pid = TEST_PID;
        change.head.tid = TEST_PID + (int32_t)random_below(&seed, THREADS);
        change.head.cpu = (int32_t)random_below(&seed, CPUS);
        recorded_put(&fixture.recorded, &change.head, sizeof change);
        /* The trace's time may lag behind the switch. */
        uint64_t start = time - 20 + random_below(&seed, 40);
        model_run(model, change.head.tid, start, 100 + random_below(&seed, 4 * LONG_RUN / TURNS));
        bytes_append(&buffers[change.head.cpu], model->packets.bytes.at, model->packets.bytes.count);
        model->packets.bytes.count = 0;
        change.head.time = model->tsc + 10;
        change.flags = SWITCH_OUT;
        recorded_put(&fixture.recorded, &change.head, sizeof change);
    }
    for (int32_t cpu = CPUS; cpu--;) {
        struct rec_aux aux = recorded_piece(AUX_INTEL_PT, time);
        aux.head.pid = aux.head.tid = ID_NONE;
        aux.head.cpu = cpu;
        aux.queue = (uint32_t)cpu;
        recorded_aux(&fixture.recorded, aux, buffers[cpu].at, buffers[cpu].count);
        VEC_FREE(buffers[cpu]);
    }
    check_flow(&fixture.recorded, 3, &model->truth);
    fixture_deinit(&fixture);
}

int main(int argc, char **argv)
{
    static const struct check_property properties[] = {
        {"libipt", agrees_with_libipt, 64, 1}, {"split", splits_anywhere, 4, 19},
        {"overlap", snapshots_overlap, 4, 19}, {"snapshot", snapshot_starts_anywhere, 16, 5},
        {"migrate", threads_migrate, 2, 11},
    };
    return check_properties(properties, COUNT_OF(properties), argc, argv);
}
