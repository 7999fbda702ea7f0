/* Intel PT sequences that need particular code or side-band: errata, filters, gaps and changing code. */
#include "support/check.h"
#include "support/libipt.h"

enum {
    BASE = 0x400000,
    LIBRARY = 0x500000,
    START = 100000
};
enum {
    BROADWELL = 0x3d,
    SKYLAKE = 0x5e,
    APOLLO_LAKE = 0x5c
};
#define KERNEL UINT64_C(0xffffffff81000000)

/* The offset of each instruction in `code`. */
enum {
    TOP = 0,
    BRANCH = 1,
    CALL = 3,
    AFTER_CALL = 5,
    JUMP = 6,
    SYSCALL = 9,
    LEAF = 11,
    RET = 12,
    SPIN = 13,
    VM_ENTRY = 15
};
static const uint8_t code[] = {
    0x90,             /* nop */
    0x75, 0xfd,       /* jne TOP */
    0xff, 0xd0,       /* call *%rax */
    0x90,             /* nop */
    0xeb, 0x01,       /* jmp SYSCALL */
    0x90,             /* nop */
    0x0f, 0x05,       /* syscall */
    0x90,             /* nop */
    0xc3,             /* ret */
    0xeb, 0xfe,       /* jmp SPIN */
    0x0f, 0x01, 0xc2, /* vmlaunch */
};
static const struct test_image images[] = {{BASE, code, sizeof code}, {0}};

struct trial {
    struct recorded recorded;
    struct packets packets;
    struct decoded decoded;
    uint8_t model;
};

static void set_model(struct trial *trial, uint8_t model)
{
    char cpuid[32];
    snprintf(cpuid, sizeof cpuid, "GenuineIntel,6,%u,3", model);
    recorded_info(&trial->recorded, INFO_CPUID, cpuid);
    trial->model = model;
}

static void enable(struct trial *trial, uint64_t time, uint64_t address)
{
    put_status(&trial->packets, time, 0, ptem_64bit);
    put_ip(&trial->packets, ppt_tip_pge, address);
}

static void publish(struct trial *trial, int32_t pid, uint64_t time, uint8_t flags)
{
    struct rec_aux aux = recorded_piece(AUX_INTEL_PT, time);
    aux.head.pid = aux.head.tid = pid;
    aux.flags = flags;
    recorded_aux(&trial->recorded, aux, trial->packets.bytes.at, trial->packets.bytes.count);
    trial->packets.bytes.count = 0;
}

/* An expected address below BASE is an offset in `code`. */
static void check_ran(const struct decoded *decoded, const uint64_t *expected, size_t count)
{
    for (size_t i = 0; i < MIN(count, decoded->instructions.count); i++)
        CHECK_EQUAL(decoded->instructions.at[i].address,
                    expected[i] < BASE ? BASE + expected[i] : expected[i]);
    CHECK_EQUAL(decoded->instructions.count, count);
}

static void check_trial(struct trial *trial, bool ask_libipt, uint32_t gaps, const uint64_t *expected,
                        size_t count)
{
    if (ask_libipt) {
        struct decoded second_opinion = libipt_decode(&trial->packets.bytes, images, trial->model);
        check_ran(&second_opinion, expected, count);
        decoded_deinit(&second_opinion);
    }
    publish(trial, TEST_PID, 10 * START, 0);
    trial->decoded = recorded_decode(&trial->recorded, 1);
    fprintf(stderr, "last gap: %s\n", trial->decoded.last_gap.text);
    check_ran(&trial->decoded, expected, count);
    CHECK_EQUAL(trial->decoded.gap_count, gaps);
}
#define LIST(...) (const uint64_t[]){__VA_ARGS__}, COUNT_OF(((const uint64_t[]){__VA_ARGS__}))
#define EXPECT(trial, gaps, ...) check_trial(trial, false, gaps, LIST(__VA_ARGS__))
#define EXPECT_AS_LIBIPT(trial, gaps, ...) check_trial(trial, true, gaps, LIST(__VA_ARGS__))

static void bdm70(struct trial *trial)
{
    set_model(trial, SKYLAKE);
    put_status(&trial->packets, START, BASE + TOP, ptem_64bit);
    put_ip(&trial->packets, ppt_tip_pge, BASE + AFTER_CALL);
    put_ip(&trial->packets, ppt_tip_pgd, 0);
    EXPECT(trial, 0, AFTER_CALL, JUMP, SYSCALL);
}

static void bdm64(struct trial *trial)
{
    set_model(trial, BROADWELL);
    enable(trial, START, BASE + CALL);
    put_ip(&trial->packets, ppt_tip, BASE + TOP);
    put_tsx(&trial->packets, false, true);
    put_ip(&trial->packets, ppt_fup, BASE + LEAF);
    put_ip(&trial->packets, ppt_tip, BASE + SYSCALL);
    put_ip(&trial->packets, ppt_tip_pgd, 0);
    EXPECT_AS_LIBIPT(trial, 0, CALL, SYSCALL);
    CHECK_EQUAL(trial->decoded.marks[MARK_TX_ABORT], 1);
}

static void start_and_overflow(struct trial *trial, uint8_t model, bool cut_cyc)
{
    set_model(trial, model);
    enable(trial, START, BASE + TOP);
    put_tnt(&trial->packets, 1, 1);
    if (cut_cyc)
        VEC_PUSH(trial->packets.bytes, 0x0f);
    put_plain(&trial->packets, ppt_ovf);
}

static void skd007(struct trial *trial)
{
    start_and_overflow(trial, SKYLAKE, true);
    put_ip(&trial->packets, ppt_fup, BASE + SYSCALL);
    put_ip(&trial->packets, ppt_tip_pgd, 0);
    EXPECT(trial, 1, TOP, BRANCH, SYSCALL);
    CHECK_EQUAL(trial->decoded.gaps[GAP_OVERFLOW], 1);
}

static void skd010(struct trial *trial)
{
    start_and_overflow(trial, SKYLAKE, false);
    put_tnt(&trial->packets, 2, 2);
    put_ip(&trial->packets, ppt_tip, BASE + SYSCALL);
    put_ip(&trial->packets, ppt_tip_pgd, 0);
    EXPECT(trial, 1, TOP, BRANCH, SYSCALL);
}

static void apl11(struct trial *trial)
{
    start_and_overflow(trial, APOLLO_LAKE, false);
    put_ip(&trial->packets, ppt_tip_pgd, 0);
    put_ip(&trial->packets, ppt_tip_pge, BASE + SYSCALL);
    put_ip(&trial->packets, ppt_tip_pgd, 0);
    EXPECT_AS_LIBIPT(trial, 1, TOP, BRANCH, SYSCALL);
}

static void apl12(struct trial *trial)
{
    start_and_overflow(trial, APOLLO_LAKE, false);
    put_ip(&trial->packets, ppt_fup, BASE + LEAF);
    put_ip(&trial->packets, ppt_tip_pge, BASE + SYSCALL);
    put_ip(&trial->packets, ppt_tip_pgd, 0);
    EXPECT(trial, 1, TOP, BRANCH, SYSCALL);
}

static void skd022(struct trial *trial)
{
    set_model(trial, SKYLAKE);
    enable(trial, START, BASE + VM_ENTRY);
    put_ip(&trial->packets, ppt_fup, BASE + VM_ENTRY);
    put_ip(&trial->packets, ppt_tip_pgd, 0);
    EXPECT_AS_LIBIPT(trial, 0, VM_ENTRY);
}

static void filter(struct trial *trial)
{
    enable(trial, START, BASE + AFTER_CALL);
    put_ip(&trial->packets, ppt_tip_pgd, BASE + SYSCALL);
    put_ip(&trial->packets, ppt_tip_pge, BASE + TOP);
    put_ip(&trial->packets, ppt_tip_pgd, BASE + TOP);
    put_ip(&trial->packets, ppt_tip_pge, BASE + CALL);
    put_ip(&trial->packets, ppt_tip_pgd, LIBRARY);
    EXPECT_AS_LIBIPT(trial, 0, AFTER_CALL, JUMP, TOP, BRANCH, CALL);
    CHECK_EQUAL(trial->decoded.branches, 3);
}

static void skl014(struct trial *trial)
{
    recorded_deinit(&trial->recorded);
    recorded_init_pt(&trial->recorded, 0, "filter 0x0/0x8@program");
    recorded_map(&trial->recorded, TEST_PID, 0, BASE, code, sizeof code, "program");
    set_model(trial, SKYLAKE);
    enable(trial, START, BASE + AFTER_CALL);
    put_ip(&trial->packets, ppt_tip_pgd, 0);
    EXPECT(trial, 0, AFTER_CALL, JUMP);
}

static void missing_file(struct trial *trial)
{
    recorded_map(&trial->recorded, TEST_PID, 0, LIBRARY, NULL, 4096, "/nonexistent/libgone.so");
    enable(trial, START, BASE + CALL);
    put_ip(&trial->packets, ppt_tip, LIBRARY);
    put_tnt(&trial->packets, 5, 3);
    put_ip(&trial->packets, ppt_tip, LIBRARY + 64);
    put_ip(&trial->packets, ppt_tip, BASE + SYSCALL);
    put_ip(&trial->packets, ppt_tip_pgd, 0);
    EXPECT(trial, 1, CALL, SYSCALL);
    CHECK_EQUAL(trial->decoded.gaps[GAP_NO_CODE], 1);
    CHECK(strstr(trial->decoded.last_gap.text, "libgone.so"));
}

static void mismatch(struct trial *trial)
{
    enable(trial, START, BASE + TOP);
    put_ip(&trial->packets, ppt_tip, BASE + SYSCALL);
    put_ip(&trial->packets, ppt_tip_pgd, 0);
    EXPECT(trial, 1, SYSCALL);
    CHECK_EQUAL(trial->decoded.gaps[GAP_MISMATCH], 1);
    CHECK(strstr(trial->decoded.last_gap.text, "program"));
}

static void endless(struct trial *trial)
{
    enable(trial, START, BASE + SPIN);
    put_tnt(&trial->packets, 1, 1);
    put_ip(&trial->packets, ppt_tip, BASE + SPIN);
    put_ip(&trial->packets, ppt_tip_pgd, 0);
    publish(trial, TEST_PID, START, 0);
    trial->decoded = recorded_decode(&trial->recorded, 1);
    CHECK_EQUAL(trial->decoded.gaps[GAP_ENDLESS_LOOP], 2);
    CHECK(trial->decoded.instructions.count < 10);
}

static void lost_data(struct trial *trial)
{
    enable(trial, START, BASE + TOP);
    put_tnt(&trial->packets, 1, 1);
    VEC_PUSH(trial->packets.bytes, 0x6d); /* the start of a TIP */
    publish(trial, TEST_PID, START, AUX_LOST_AFTER);
    put_tnt(&trial->packets, 1, 1);
    enable(trial, 2 * START, BASE + SYSCALL);
    put_ip(&trial->packets, ppt_tip_pgd, 0);
    EXPECT(trial, 1, TOP, BRANCH, SYSCALL);
    CHECK_EQUAL(trial->decoded.gaps[GAP_LOST_DATA], 1);
}

static void bad_packet(struct trial *trial)
{
    enable(trial, START, BASE + TOP);
    put_tnt(&trial->packets, 1, 1);
    bytes_append(&trial->packets.bytes, "\x02\xff\x06", 3);
    put_status(&trial->packets, 2 * START, BASE + SYSCALL, ptem_64bit);
    put_ip(&trial->packets, ppt_tip_pgd, 0);
    EXPECT(trial, 1, TOP, BRANCH, SYSCALL);
    CHECK_EQUAL(trial->decoded.gaps[GAP_BAD_PACKET], 1);
}

static void other_packets(struct trial *trial)
{
    static const enum pt_packet_type types[] = {ppt_pip,  ppt_vmcs,   ppt_mnt,  ppt_mwait,
                                                ppt_pwre, ppt_exstop, ppt_pwrx, ppt_pad};
    /* Later than libipt's encoder: a PEBS block whose item starts like a TNT, an EVD, a CFE and a TRIG. */
    static const uint8_t newer[] = {0x02, 0x63, 0x81, 0x0c, 1,  2,    3,    4, 0x02, 0x33,
                                    0x02, 0x53, 0,    1,    2,  3,    4,    5, 6,    7,
                                    8,    0x02, 0x13, 1,    14, 0xd9, 0x40, 1, 6,    6};
    enable(trial, START, BASE + TOP);
    for (size_t i = 0; i < COUNT_OF(types); i++)
        put_plain(&trial->packets, types[i]);
    bytes_append(&trial->packets.bytes, newer, sizeof newer);
    put_tnt(&trial->packets, 0, 1);
    put_ip(&trial->packets, ppt_tip_pgd, 0);
    put_plain(&trial->packets, ppt_stop);
    EXPECT(trial, 0, TOP, BRANCH, CALL);
    CHECK_EQUAL(trial->decoded.marks[MARK_POWER], 5); /* with the first CBR */
}

static const uint8_t two_nops[] = {0x90, 0x90, 0x0f, 0x05}, one_nop[] = {0x66, 0x90, 0x0f, 0x05};

static void run_at(struct trial *trial, uint64_t time, uint64_t address)
{
    enable(trial, time, address);
    put_ip(&trial->packets, ppt_tip_pgd, 0);
}

static void address_reused(struct trial *trial)
{
    recorded_map(&trial->recorded, TEST_PID, START, LIBRARY, two_nops, sizeof two_nops, "first.so");
    run_at(trial, 2 * START, LIBRARY);
    publish(trial, TEST_PID, 2 * START, 0);
    recorded_map(&trial->recorded, TEST_PID, 3 * START, LIBRARY, one_nop, sizeof one_nop, "second.so");
    run_at(trial, 4 * START, LIBRARY);
    EXPECT(trial, 0, LIBRARY, LIBRARY + 1, LIBRARY + 2, LIBRARY, LIBRARY + 2);
}

static void mapping_after_timestamp(struct trial *trial)
{
    recorded_map(&trial->recorded, TEST_PID, 2 * START, LIBRARY, one_nop, sizeof one_nop, "late.so");
    enable(trial, START, BASE + CALL);
    put_ip(&trial->packets, ppt_tip, LIBRARY);
    put_ip(&trial->packets, ppt_tip_pgd, 0);
    EXPECT(trial, 0, CALL, LIBRARY, LIBRARY + 2);
}

static void mapped_twice(struct trial *trial)
{
    recorded_map(&trial->recorded, TEST_PID, 0, LIBRARY, code, sizeof code, "program");
    enable(trial, START, BASE + CALL);
    put_ip(&trial->packets, ppt_tip, LIBRARY + LEAF);
    put_tnt(&trial->packets, 1, 1);
    put_ip(&trial->packets, ppt_tip_pgd, 0);
    EXPECT(trial, 0, CALL, LIBRARY + LEAF, LIBRARY + RET, AFTER_CALL, JUMP, SYSCALL);
}

/* The child runs what it inherited, then the same program at another address, and has lost the first. */
static void fork_and_exec(struct trial *trial)
{
    enum {
        CHILD = TEST_PID + 1
    };
    run_at(trial, START, BASE + SYSCALL);
    publish(trial, TEST_PID, START, AUX_LOST_AFTER);
    struct rec_fork fork = {
        .head = rec_head(REC_FORK, 0, 2 * START), .parent_pid = TEST_PID, .parent_tid = TEST_PID};
    struct rec_comm exec = {.head = rec_head(REC_COMM, 0, 4 * START), .flags = COMM_EXEC};
    fork.head.pid = fork.head.tid = exec.head.pid = exec.head.tid = CHILD;
    recorded_put(&trial->recorded, &fork.head, sizeof fork);
    recorded_put(&trial->recorded, &exec.head, sizeof exec);
    recorded_map(&trial->recorded, CHILD, 4 * START, LIBRARY, code, sizeof code, "program");
    run_at(trial, 3 * START, BASE + JUMP);
    run_at(trial, 5 * START, LIBRARY + JUMP);
    run_at(trial, 6 * START, BASE + JUMP);
    publish(trial, CHILD, 7 * START, 0);
    EXPECT(trial, 2, SYSCALL, JUMP, SYSCALL, LIBRARY + JUMP, LIBRARY + SYSCALL);
    CHECK_EQUAL(trial->decoded.gaps[GAP_NO_CODE], 1);
    CHECK_EQUAL(trial->decoded.instructions.at[1].tid, CHILD);
}

/* The kernel's code was copied after the poke. */
static void text_poke(struct trial *trial)
{
    recorded_map(&trial->recorded, ID_NONE, 0, KERNEL, one_nop, sizeof one_nop, "[kernel.kallsyms]");
    struct rec_poke poke = {.head = rec_head(REC_POKE, 0, 2 * START), .address = KERNEL};
    REC_APPEND(&trial->recorded.records, poke, {&poke.before, two_nops, 2}, {&poke.after, one_nop, 2});
    run_at(trial, START, KERNEL);
    run_at(trial, 3 * START, KERNEL);
    EXPECT(trial, 0, KERNEL, KERNEL + 1, KERNEL + 2, KERNEL, KERNEL + 2);
}

/* CYC packets run past the MTC that follows them. */
static void time_is_monotonic(struct trial *trial)
{
    enum {
        PERIOD = TEST_TSC_PER_CTC << TEST_MTC_PERIOD,
        MTC = START / PERIOD + 1
    };
    enable(trial, START, BASE + TOP);
    put_packet(&trial->packets, (struct pt_packet){.type = ppt_cyc, .payload.cyc = {PERIOD + 100}});
    put_tnt(&trial->packets, 1, 1);
    put_packet(&trial->packets, (struct pt_packet){.type = ppt_mtc, .payload.mtc = {MTC & 255}});
    put_tnt(&trial->packets, 1, 1);
    put_packet(&trial->packets, (struct pt_packet){.type = ppt_mtc, .payload.mtc = {(MTC + 200) & 255}});
    put_tnt(&trial->packets, 1, 1);
    EXPECT(trial, 0, TOP, BRANCH, TOP, BRANCH, TOP, BRANCH);
    CHECK_EQUAL(trial->decoded.instructions.at[1].time, START + PERIOD + 100);
    CHECK_EQUAL(trial->decoded.instructions.at[3].time, START + PERIOD + 100);
    CHECK_EQUAL(trial->decoded.instructions.at[5].time, (MTC + 200) * PERIOD);
}

#define CASE(name)                                                                                           \
    {                                                                                                        \
#name, name                                                                                          \
    }
static const struct {
    const char *name;
    void (*run)(struct trial *trial);
} cases[] = {
    CASE(bdm70),
    CASE(bdm64),
    CASE(skd007),
    CASE(skd010),
    CASE(apl11),
    CASE(apl12),
    CASE(skd022),
    CASE(filter),
    CASE(skl014),
    CASE(missing_file),
    CASE(mismatch),
    CASE(endless),
    CASE(lost_data),
    CASE(bad_packet),
    CASE(other_packets),
    CASE(address_reused),
    CASE(mapping_after_timestamp),
    CASE(mapped_twice),
    CASE(fork_and_exec),
    CASE(text_poke),
    CASE(time_is_monotonic),
};

int main(int argc, char **argv)
{
    for (int argument = 1; argument < argc; argument++) {
        size_t i = 0;
        while (i < COUNT_OF(cases) && strcmp(cases[i].name, argv[argument]) != 0)
            i++;
        CHECK(i < COUNT_OF(cases));
        fprintf(stderr, "%s\n", cases[i].name);
        struct trial trial = {0};
        recorded_init_pt(&trial.recorded, 0, "");
        recorded_map(&trial.recorded, TEST_PID, 0, BASE, code, sizeof code, "program");
        cases[i].run(&trial);
        recorded_deinit(&trial.recorded);
        decoded_deinit(&trial.decoded);
        VEC_FREE(trial.packets.bytes);
    }
    return 0;
}
