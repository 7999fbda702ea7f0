/* perfdata CASE: imports files that are built here. `perfdata write NAME` prints one. */
#include "support/check.h"
#include "support/perf_file.h"

#define TIMED (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME)

static struct perf_file file_of(uint64_t sample_type, bool sample_id_all)
{
    struct perf_file file = {0};
    perf_file_event(&file, (struct perf_event_attr){.sample_type = sample_type,
                                                    .sample_period = 7,
                                                    .sample_id_all = sample_id_all});
    return file;
}

static struct perf_file file_of_samples(uint64_t count)
{
    struct perf_file file = file_of(TIMED, true);
    perf_file_mmap(&file, 1, 0x1000, "/bin/a");
    for (uint64_t i = 0; i < count; i++)
        perf_file_sample(&file, 10 + i, 0x1000 + i);
    return file;
}

static void check_samples(struct read_back read, uint64_t count)
{
    uint64_t seen = 0;
    VEC_EACH (rec, read.list)
        if ((*rec)->type == REC_SAMPLE)
            CHECK_EQUAL(REC_AS(sample, *rec)->ip, 0x1000 + seen++);
    CHECK_EQUAL(seen, count);
    read_back_deinit(&read);
}

static void newer_writers(void)
{
    const size_t attr_sizes[] = {64, 72, 136, 400};
    for (size_t i = 0; i < 2 * COUNT_OF(attr_sizes); i++) {
        struct perf_file file = file_of_samples(3);
        file.attr_size = attr_sizes[i / 2];
        perf_file_put(&file, 47, 0, WORDS(1, 2, 3));
        perf_file_put(&file, 200, 0, WORDS(1));
        perf_file_put(&file, 40000, 5, WORDS(1, 2));
        perf_file_sample(&file, 20, 0x1003);
        struct read_back read = perf_file_read(&file, i % 2);
        CHECK_EQUAL(NTH(read, event, REC_EVENT, 0)->attr.size, attr_sizes[i / 2]);
        CHECK_EQUAL(NTH(read, sample, REC_SAMPLE, 0)->period, 7);
        check_samples(read, 4);
    }
}

static void old_magic(void)
{
    struct perf_file file = file_of_samples(5);
    struct bytes bytes = perf_file_bytes(&file, false);
    memcpy(bytes.at, "PERFFILE", 8);
    check_samples(read_back(bytes.at, bytes.count), 5);
    /* The oldest header has no feature bits. */
    bytes.at[8] = 72;
    memset(bytes.at + 72, 0xff, 32);
    struct read_back read = read_back(bytes.at, bytes.count);
    CHECK(!read.damaged);
    check_samples(read, 5);
    VEC_FREE(bytes);
    perf_file_deinit(&file);
}

static void compression(void)
{
    const size_t steps[] = {5, 33, 4096, 60000};
    for (size_t i = 0; i < 4 * COUNT_OF(steps); i++) {
        struct perf_file file = file_of_samples(3000);
        perf_file_compress(&file, i % 2 ? 81 : 83, steps[i / 4]);
        check_samples(perf_file_read(&file, i & 2), 3000);
    }
}

static void bomb(void)
{
    struct perf_file file = file_of(TIMED, true);
    uint8_t *zeros = mem_zeroed(1, 65000);
    for (uint32_t i = 0; i < 500; i++)
        perf_file_put(&file, 200, 0, zeros, 65000);
    perf_file_sample(&file, 1, 0x1000);
    perf_file_compress(&file, 81, file.data.count);
    struct bytes bytes = perf_file_bytes(&file, false);
    struct read_back read = read_back(bytes.at, bytes.count);
    CHECK(read.damaged);
    check_samples(read, 0);
    VEC_FREE(bytes);
    perf_file_deinit(&file);
    free(zeros);
}

static struct perf_file file_of_layouts(void)
{
    struct perf_file file = file_of(TIMED | PERF_SAMPLE_IDENTIFIER, true);
    perf_file_event(&file,
                    (struct perf_event_attr){
                        .sample_type = PERF_SAMPLE_IDENTIFIER | TIMED | PERF_SAMPLE_ADDR | PERF_SAMPLE_CPU |
                                       PERF_SAMPLE_PERIOD | PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN |
                                       PERF_SAMPLE_RAW | PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_REGS_USER |
                                       PERF_SAMPLE_STACK_USER | PERF_SAMPLE_WEIGHT_STRUCT |
                                       PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_REGS_INTR | PERF_SAMPLE_PHYS_ADDR,
                        .read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID | PERF_FORMAT_TOTAL_TIME_RUNNING,
                        .branch_sample_type = PERF_SAMPLE_BRANCH_HW_INDEX,
                        .sample_regs_user = 0x180,
                        .sample_regs_intr = 1});
    perf_file_put(&file, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL, WORDS(1, 0x10, PAIR(3, 4), 99));
    for (uint64_t i = 1; i <= 2; i++)
        perf_file_put(&file, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER,
                      WORDS(2, 0x20, PAIR(5, 6), 100 + i, 0x30, 9, 1, /* up to the period */
                            2, 77, 100 * i * i, 2, 30 * i * i, 1,     /* counters */
                            2, 0x20, 0x21, PAIR(4, 0xabcd),           /* chain, raw */
                            1, 31, 0x40, 0x41, 1,                     /* branches */
                            2, 0x50, 0x51, 16, 0x60, 0x61, 8,         /* registers, stack */
                            PAIR(12, 13), 0x70, 2, 0x80, 0x90));
    return file;
}

static void layouts(void)
{
    struct perf_file file = file_of_layouts();
    struct read_back read = perf_file_read(&file, false);
    const struct rec_sample *plain = NTH(read, sample, REC_SAMPLE, 0),
                            *rich = NTH(read, sample, REC_SAMPLE, 2);
    CHECK(plain->event == 0 && plain->mode == MODE_KERNEL && plain->ip == 0x10 && plain->head.time == 99);
    CHECK(plain->head.pid == 3 && plain->head.tid == 4 && plain->head.cpu == ID_NONE && !plain->chain.size);
    CHECK(rich->event == 1 && rich->addr == 0x30 && rich->head.cpu == 9 && rich->period == 300);
#define PART_IS(part, ...)                                                                                   \
    CHECK(rich->part.size == sizeof((uint64_t[]){__VA_ARGS__}) &&                                            \
          !memcmp(REC_ARRAY(uint8_t, rich, part), WORDS(__VA_ARGS__)))
    PART_IS(chain, 0x20, 0x21);
    PART_IS(branches, 0x40, 0x41, 1);
    PART_IS(regs, 0x180, 0x50, 0x51);
    PART_IS(stack, 0x60);
    PART_IS(values, PAIR(VALUE_COUNTER, 0), 90, VALUE_WEIGHT, 12, VALUE_DATA_SOURCE, 0x70,
            VALUE_PHYSICAL_ADDRESS, 0x90);
    CHECK(rich->raw.size == 4 && *REC_ARRAY(uint32_t, rich, raw) == 0xabcd);
    read_back_deinit(&read);
}

static void deferred_chains(void)
{
    const uint64_t kernel = (uint64_t)PERF_CONTEXT_KERNEL, user = (uint64_t)PERF_CONTEXT_USER;
    struct perf_file file = file_of(PERF_SAMPLE_CALLCHAIN, true);
    (&file.attrs.at->read_format)[1] |= 1ULL << 38;
    perf_file_put(&file, PERF_RECORD_SAMPLE, 0, WORDS(4, kernel, 0x10, (uint64_t)-640, 1234));
    perf_file_put(&file, PERF_RECORD_SAMPLE, 0, WORDS(4, kernel, 0x10, (uint64_t)-640, 4321));
    perf_file_put(&file, 22, 0, WORDS(1234, 2, 0x20, 0x21));
    struct read_back read = perf_file_read(&file, false);
    const struct rec_sample *rich = NTH(read, sample, REC_SAMPLE, 0);
    PART_IS(chain, kernel, 0x10, user, 0x20, 0x21);
    rich = NTH(read, sample, REC_SAMPLE, 1);
    PART_IS(chain, kernel, 0x10, user);
    CHECK(rich->flags & SAMPLE_CHAIN_CUT);
    read_back_deinit(&read);
}

static struct perf_file file_of_sideband(void)
{
    const uint64_t text = 0xffffffff81000000, module = 0xffffffffc0000000;
    struct perf_file file = file_of(TIMED, true);
    perf_file_sideband(&file, PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL, 0,
                       WORDS(PAIR(-1, 0), text, 0x1000, text + 8), "[kernel.kallsyms]_text");
    perf_file_sideband(&file, PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL, 0,
                       WORDS(PAIR(-1, 0), module, 0x1000, 0), "/lib/modules/ext4.ko");
    perf_file_mmap(&file, 1, 0x1000, "/bin/a");
    perf_file_mmap(&file, 2, 0x2000, "//anon");
    perf_file_sideband(&file, PERF_RECORD_MMAP, PERF_RECORD_MISC_USER | PERF_RECORD_MISC_MMAP_DATA, 3,
                       WORDS(PAIR(5, 5), 0x4000, 0x1000, 0), "/tmp/jit-5.dump");
    perf_file_sideband(&file, PERF_RECORD_KSYMBOL, 0, 4, WORDS(module + 0x2000, PAIR(64, 1 | 1 << 16)),
                       "bpf_prog");
    perf_file_sideband(&file, PERF_RECORD_TEXT_POKE, 0, 5, WORDS(text, PAIR(1 | 2 << 16, 0xeb90cc)), NULL);
    perf_file_sideband(&file, PERF_RECORD_LOST, 0, 6, WORDS(1, 10), NULL);
    perf_file_sideband(&file, PERF_RECORD_LOST_SAMPLES, 0, 0, WORDS(13), NULL);
    perf_file_sample(&file, 7, 0x1000);
    /* Build IDs, with and without their size, after the mappings that they are for. */
    const struct {
        int32_t pid;
        uint8_t id[24];
        char name[28];
    } ids[] = {{-1, {1, 2, [20] = 20}, "/bin/a"}, {-1, {3, [15] = 4}, "[kernel.kallsyms]"}};
    perf_file_put(&file, 67, PERF_RECORD_MISC_USER | 1 << 15, &ids[0], sizeof *ids);
    perf_file_put(&file, 67, PERF_RECORD_MISC_KERNEL, &ids[1], sizeof *ids);
    return file;
}

static void sideband(void)
{
    struct perf_file file = file_of_sideband();
    struct read_back read = perf_file_read(&file, true);
    const struct rec_map *map = NTH(read, map, REC_MAP, 0);
    CHECK(map->kind == IMAGE_KERNEL && map->head.pid == ID_NONE && map->offset == map->start);
    CHECK(map->anchor == map->start + 8 && map->build_id_size == 16 && map->build_id[15] == 4);
    map = NTH(read, map, REC_MAP, 1);
    CHECK(map->kind == IMAGE_MODULE && map->offset == map->start && !map->build_id_size);
    map = NTH(read, map, REC_MAP, 2);
    CHECK(map->kind == IMAGE_FILE && map->offset == 0x3000 && map->build_id_size == 20 &&
          map->build_id[1] == 2);
    map = NTH(read, map, REC_MAP, 3);
    CHECK(map->kind == IMAGE_ANON && map->offset == 0x2000 && map->head.pid == FILE_PID);
    CHECK(NTH(read, map, REC_MAP, 4)->flags == MAP_IS_DATA);
    map = NTH(read, map, REC_MAP, 5);
    CHECK(map->kind == IMAGE_KSYMBOL && map->flags == MAP_IS_REMOVAL && map->size == 64);
    const struct rec_poke *poke = NTH(read, poke, REC_POKE, 0);
    CHECK(poke->before.size == 1 && poke->after.size == 2 && REC_ARRAY(uint8_t, poke, after)[1] == 0xeb);
    CHECK_EQUAL(NTH(read, lost, REC_LOST, 0)->count + NTH(read, lost, REC_LOST, 1)->count, 13);
    read_back_deinit(&read);
}

/* Rings are drained in turn, with no FINISHED_ROUND. A sample's address says which mapping it needs. */
static void check_causal_order(uint64_t seed, uint64_t sample_type, bool sample_id_all)
{
    enum {
        RINGS = 4,
        RECORDS = 20000
    };
    struct perf_file file = file_of(sample_type, sample_id_all), rings[RINGS] = {0};
    uint64_t maps = 0, written_maps[RINGS] = {0};
    for (uint64_t time = 1000; time < 1000 + 10 * RECORDS; time += 10) {
        const uint32_t number = random_below(&seed, RINGS);
        struct perf_file *ring = &rings[number];
        ring->attrs = file.attrs;
        if (!maps || !random_below(&seed, 20))
            perf_file_mmap(ring, time, written_maps[number] = ++maps, "/bin/a");
        else /* Without times, only the file's order can tell. */
            perf_file_sample(ring, time, sample_id_all ? maps : written_maps[number]);
        for (uint32_t i = 0; i < RINGS && time % 30000 == 0; i++) {
            bytes_append(&file.data, rings[i].data.at, rings[i].data.count);
            rings[i].data.count = 0;
        }
    }
    for (uint32_t i = RINGS; i--;) {
        bytes_append(&file.data, rings[i].data.at, rings[i].data.count);
        VEC_FREE(rings[i].data);
    }

    struct read_back read = perf_file_read(&file, false);
    uint64_t *mapped_at = NEW_ARRAY(uint64_t, maps + 1), watermark = 0, last_map = 0;
    VEC_EACH (each, read.list) {
        const struct rec *rec = *each;
        CHECK(rec->time >= watermark);
        if (rec->type == REC_WATERMARK) {
            watermark = rec->time;
        } else if (rec->type == REC_MAP) {
            CHECK(rec->time > last_map && !(rec->flags & REC_TIME_ESTIMATED) == sample_id_all);
            mapped_at[REC_AS(map, rec)->start] = last_map = rec->time;
        } else if (rec->type == REC_SAMPLE && REC_AS(sample, rec)->ip) {
            CHECK(mapped_at[REC_AS(sample, rec)->ip] && mapped_at[REC_AS(sample, rec)->ip] <= rec->time);
        }
    }
    CHECK_EQUAL(read_back_count(&read, REC_MAP) + read_back_count(&read, REC_SAMPLE), RECORDS);
    CHECK(read_back_count(&read, REC_WATERMARK));
    free(mapped_at);
    read_back_deinit(&read);
}

static void causal_order(void)
{
    for (uint64_t seed = 1; seed <= 5; seed++) {
        check_causal_order(seed, TIMED, true);
        check_causal_order(seed, TIMED, false);
        check_causal_order(seed, PERF_SAMPLE_IP | PERF_SAMPLE_TID, false);
    }
}

static void cuts(void)
{
    enum {
        COUNT = 12,
        SAMPLE_SIZE = 32
    };
    struct perf_file file = file_of_samples(COUNT);
    struct bytes bytes = perf_file_bytes(&file, false);
    const size_t first = bytes.count - COUNT * SAMPLE_SIZE;
    for (size_t size = 0; size < bytes.count; size++) {
        struct read_back read = read_back(bytes.at, size);
        CHECK(read.opened ? read.damaged && NTH(read, end, REC_END, 0)->flags == END_DAMAGED : size < first);
        check_samples(read, size > first ? (size - first) / SAMPLE_SIZE : 0);
    }
    /* A record without a size costs only itself. */
    memset(bytes.at + first + 2 * SAMPLE_SIZE, 0, 8);
    struct read_back read = read_back(bytes.at, bytes.count);
    CHECK(read.damaged && read_back_count(&read, REC_SAMPLE) == COUNT - 1);
    read_back_deinit(&read);
    VEC_FREE(bytes);
    perf_file_deinit(&file);
}

static void mutations(void)
{
    uint64_t seed = 1;
    for (uint32_t round = 0; round < 3000; round++) {
        struct perf_file file = round % 2 ? file_of_layouts() : file_of_sideband();
        perf_file_check_mutation(&file, round & 2, &seed);
    }
}

/* Writes the file that `name` stands for to standard output. */
static bool write_example(const char *name)
{
    struct perf_file file = strstr(name, "layouts") ? file_of_layouts() : file_of_sideband();
    if (strstr(name, "zstd"))
        perf_file_compress(&file, 83, 100);
    return perf_file_print(&file, strstr(name, "pipe"));
}

int main(int argc, char **argv)
{
    static const struct check_case cases[] = {{"newer_writers", newer_writers},
                                              {"old_magic", old_magic},
                                              {"compression", compression},
                                              {"bomb", bomb},
                                              {"layouts", layouts},
                                              {"deferred_chains", deferred_chains},
                                              {"sideband", sideband},
                                              {"causal_order", causal_order},
                                              {"cuts", cuts},
                                              {"mutations", mutations}};
    if (argc == 3 && strcmp(argv[1], "write") == 0)
        return !write_example(argv[2]);
    return check_run(cases, COUNT_OF(cases), argc, argv);
}
