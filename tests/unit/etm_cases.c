/* etm_cases CASE: ETMv4 and ETE traces of one small loop, written byte by byte. */
#include "support/check.h"
#include "support/etm_model.h"

#include <elf.h>

#define BYTES(...) (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__})
#define SYNC 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0x80, 0x01, 0x00
#define AT(line) 0x9d, line, 0, 1, 0, 0, 0, 0, 0
#define START(line) SYNC, 0x04, 0x81, 0x30, AT(line)
#define ID(tid) 0x81, 0xb0, tid, 0, 0, 0
#define VMID(tid) 0x81, 0x70, tid, 0, 0, 0

enum {
    N = 0xf6,
    E = 0xf7,
    CODE = 0x10000,
    TIME = 5000,
    CONFIG_VMID_IS_THREAD = 1 << 7 | 1 << 15,
};

/* 0: nop; 1: b.ne 0; 2: br x1; 3: b 0; 4: b.ne 3 */
static const uint32_t code[] = {0xd503201f, 0x54ffffe1, 0xd61f0020, 0x17fffffd, 0x54ffffe1};

static struct rec_etm_unit unit_of(uint64_t options)
{
    return etm_model_unit(etm_options_of(ETM_ETE, options));
}

static struct decoded decode_as(struct rec_etm_unit unit, uint8_t flags, const uint8_t *trace, size_t size)
{
    struct recorded recorded;
    struct rec_aux aux = recorded_piece(AUX_CORESIGHT, TIME);
    aux.flags = flags;
    recorded_init(&recorded, EM_AARCH64);
    recorded_put(&recorded, &unit.head, sizeof unit);
    recorded_map(&recorded, TEST_PID, 0, CODE, (const uint8_t *)code, sizeof code, "loop");
    recorded_aux(&recorded, aux, trace, size);
    struct decoded decoded = recorded_decode(&recorded, 1);
    recorded_deinit(&recorded);
    return decoded;
}

static struct decoded decode(uint64_t options, const uint8_t *trace, size_t size)
{
    return decode_as(unit_of(options), AUX_UNFORMATTED, trace, size);
}

/* `lines` has a digit for each instruction. There is one gap, which says `text`, or none if that is NULL. */
static void expect(struct decoded decoded, const char *lines, const char *text)
{
    fprintf(stderr, "%s: %s\n", lines, decoded.last_gap.text);
    CHECK_EQUAL(decoded.instructions.count, strlen(lines));
    for (size_t i = 0; lines[i]; i++)
        CHECK_EQUAL(decoded.instructions.at[i].address, CODE + 4 * (lines[i] - '0'));
    CHECK_EQUAL(decoded.gap_count, text != NULL);
    CHECK(!text || strstr(decoded.last_gap.text, text));
    decoded_deinit(&decoded);
}

static void resumes(void)
{
    expect(decode(0, BYTES(E, E, START(0), E, N)), "0101", NULL);
    expect(decode(0, BYTES(START(0), E, 0x00, 0x05, E, START(4), N)), "014", "overflow");
    expect(decode(0, BYTES(START(0), E, 0x08, E, START(4), N)), "014", "unknown or impossible packet");
    expect(decode(0, BYTES(START(2), E, AT(100), E, E, AT(4), N)), "24", "no code");
    expect(decode_as(unit_of(0), AUX_UNFORMATTED | AUX_LOST_AFTER, BYTES(START(0), E)), "01", "lost");
}

static void disagrees(void)
{
    expect(decode(0, BYTES(START(2), E, E, AT(4), N)), "24", "disagree in loop");
    expect(decode(0, BYTES(START(0), E, AT(4), N)), "014", "disagree in loop");
    expect(decode(0, BYTES(START(3), N, E, E)), "343", "disagree in loop");
    expect(decode(0, BYTES(START(0), 0x06, 0x1d, AT(4), 0x04, AT(4), N)), "4", "disagree in loop");
}

static void refuses(void)
{
    struct rec_etm_unit traces_data = unit_of(0);
    traces_data.config |= 3 << 1;
    expect(decode_as(traces_data, AUX_UNFORMATTED, BYTES(START(0), E)), "", "loads, stores");
    expect(decode(0, BYTES(START(0), E, 0xa5, 4, 20, N)), "014", "Q element");
    expect(decode(0, BYTES(START(0), E, 0x2d, 1)), "01", "TRCIDR8");
}

static void speculates(void)
{
    enum {
        SPECULATES = 4
    };
    expect(decode(SPECULATES, BYTES(START(0), E, E, 0x2d, 1)), "01", NULL);
    expect(decode(SPECULATES, BYTES(START(0), E, E, 0x2d, 1, 0x00, 0x03, 0x04, AT(4), N, 0x2d, 1)), "014",
           NULL);
    expect(decode(SPECULATES, BYTES(START(0), E, 0x2d, 2, START(4), N, 0x2d, 1)), "4", "impossible packet");
    expect(decode(SPECULATES, BYTES(START(0), E, 0x2e, 2)), "", "impossible packet");
    expect(decode(SPECULATES, BYTES(START(0), 0x30)), "", "impossible packet");
}

static void frames(void)
{
    static const uint8_t barrier[] = {0xff, 0xff, 0xff, 0x7f};
    struct bytes sources[2] = {0};
    bytes_append(&sources[0], BYTES(START(0), E));
    struct bytes trace = etm_frames(sources, 1, 0);
    for (uint32_t i = 0; i < 4; i++)
        bytes_append(&trace, barrier, sizeof barrier);
    sources[0].count = 0;
    bytes_append(&sources[0], BYTES(E, E, START(4), N));
    bytes_append(&sources[1], BYTES(START(0), E));
    struct bytes more = etm_frames(sources, 2, 0);
    bytes_append(&trace, more.at, more.count);
    expect(decode_as(unit_of(0), 0, trace.at, trace.count), "014", "trace ID 0x11");
    VEC_FREE(sources[0]);
    VEC_FREE(sources[1]);
    VEC_FREE(trace);
    VEC_FREE(more);
}

static void expect_threads(struct decoded decoded, int32_t first, int32_t second)
{
    CHECK_EQUAL(decoded.instructions.count, 4);
    for (size_t i = 0; i < decoded.instructions.count; i++)
        CHECK_EQUAL(decoded.instructions.at[i].tid, i < 2 ? first : second);
    decoded_deinit(&decoded);
}

static void threads(void)
{
    struct rec_etm_unit at_el2 = unit_of(0);
    at_el2.config |= CONFIG_VMID_IS_THREAD;
    at_el2.idr2 = 0x1088;
    expect_threads(decode(0, BYTES(START(0), ID(7), E, ID(8), E)), 7, 8);
    expect_threads(decode(0, BYTES(START(0), ID(7), E, ID(0), E)), 7, TEST_PID);
    expect_threads(decode_as(at_el2, AUX_UNFORMATTED, BYTES(START(0), VMID(7), E, ID(8), E)), 7, 7);
}

static void expect_time(struct rec_etm_unit unit, uint64_t time)
{
    struct decoded decoded = decode_as(unit, AUX_UNFORMATTED, BYTES(START(4), 0x02, 100, N));
    CHECK_EQUAL(decoded.instructions.count, 1);
    CHECK_EQUAL(decoded.instructions.at[0].time, time);
    decoded_deinit(&decoded);
}

static void times(void)
{
    struct rec_etm_unit other_clock = unit_of(0);
    other_clock.flags = 0;
    expect_time(unit_of(0), 100);
    expect_time(other_clock, TIME);
}

int main(int argc, char **argv)
{
    static const struct check_case cases[] = {
        {"resumes", resumes}, {"disagrees", disagrees}, {"refuses", refuses}, {"speculates", speculates},
        {"frames", frames},   {"threads", threads},     {"times", times}};
    return check_run(cases, COUNT_OF(cases), argc, argv);
}
