/* perfdata_trace CASE: imports hardware trace from files that are built here. `write pt|etm` prints one. */
#include "support/check.h"
#include "support/perf_file.h"

#define ETM3 0x3030303030303030
#define ETM4 0x4040404040404040
#define ETE 0x5050505050505050

enum {
    PMU = 8,
    TYPE_AUXTRACE_INFO = 70
};

static struct perf_file trace_file(bool per_cpu)
{
    struct perf_file file = {.cpu = per_cpu ? 1 : -1};
    perf_file_event(&file,
                    (struct perf_event_attr){
                        .type = PMU,
                        .config = 1 << 10 | 1 << 9 | 5 << 14,
                        .sample_id_all = 1,
                        .exclude_kernel = 1,
                        .sample_type = PERF_SAMPLE_TID | (per_cpu ? PERF_SAMPLE_TIME | PERF_SAMPLE_CPU : 0)});
    return file;
}

/* Time is half the TSC, plus 1000. */
static struct perf_file pt_file(bool per_cpu, bool snapshot)
{
    struct perf_file file = trace_file(per_cpu);
    perf_file_put(&file, TYPE_AUXTRACE_INFO, 0,
                  WORDS(1, PMU, 1, 1, 1000, 1, 1 << 10, 1 << 11, 0, snapshot, per_cpu, 1 << 9, 15 << 14, 84,
                        2, 1 << 1, 21, 4, 0x706f7473));
    return file;
}

static void note(struct perf_file *file, uint64_t time, uint64_t offset, uint64_t size, uint64_t flags)
{
    perf_file_sideband(file, PERF_RECORD_AUX, 0, time, WORDS(offset, size, flags), NULL);
}

static void check_piece(const struct rec_aux *aux, const char *bytes, uint64_t time, uint8_t flags)
{
    CHECK_EQUAL(aux->data.size, strlen(bytes));
    CHECK(memcmp(REC_ARRAY(char, aux, data), bytes, aux->data.size) == 0);
    CHECK_EQUAL(aux->head.time, time);
    CHECK_EQUAL(aux->flags, flags);
}

static struct perf_file file_of_pieces(void)
{
    struct perf_file file = pt_file(true, false);
    note(&file, 2000, 0, 3, 0);
    perf_file_chunk(&file, 0, 8000, "abcdefghij", 10);
    note(&file, 3000, 3, 7, 0);
    note(&file, 3500, 10, 0, PERF_AUX_FLAG_TRUNCATED);
    perf_file_chunk(&file, 10, 9000, "klm", 3);
    perf_file_chunk(&file, 13, 10000, "nopqrstu", 8);
    perf_file_chunk(&file, 100, 11000, "vwxyz123", 8);
    perf_file_mmap(&file, 2500, 0x1000, "/bin/a");
    return file;
}

static void pieces(void)
{
    struct perf_file file = file_of_pieces();
    struct read_back read = perf_file_read(&file, false);
    const struct rec_pt_info *info = NTH(read, pt_info, REC_PT_INFO, 0);
    CHECK_EQUAL(info->flags, PT_HAS_TSC | PT_HAS_MTC | PT_TRACES_USER);
    CHECK(info->mtc_period == 5 && info->tsc_ctc_numerator == 84 && info->tsc_ctc_denominator == 2);
    CHECK(info->max_nonturbo_ratio == 21 && strcmp(REC_STRING(info, filter), "stop") == 0);
    CHECK_EQUAL(NTH(read, event, REC_EVENT, 0)->kind, EVENT_TRACE);
    check_piece(NTH(read, aux, REC_AUX, 0), "abc", 2000, 0);
    check_piece(NTH(read, aux, REC_AUX, 1), "defghij", 3000, AUX_LOST_AFTER);
    check_piece(NTH(read, aux, REC_AUX, 2), "klm", 5500, 0);
    check_piece(NTH(read, aux, REC_AUX, 3), "nopqrstu", 6000, AUX_LOST_AFTER);
    CHECK(read_back_nth(&read, REC_MAP, 0) < read_back_nth(&read, REC_AUX, 1));
    CHECK(read_back_nth(&read, REC_AUX, 1)->tid == FILE_PID && read_back_nth(&read, REC_AUX, 1)->cpu == 1);
    read_back_deinit(&read);
}

static void untimed_sideband(void)
{
    struct perf_file file = pt_file(false, false);
    perf_file_mmap(&file, 0, 0x1000, "/bin/a");
    perf_file_chunk(&file, 0, 8000, "abcdefgh", 8);
    perf_file_mmap(&file, 0, 0x1000, "/bin/b");
    perf_file_chunk(&file, 8, 18000, "ijklmnop", 8);
    struct read_back read = perf_file_read(&file, false);
    const struct rec *second = read_back_nth(&read, REC_MAP, 1);
    CHECK(read_back_nth(&read, REC_MAP, 0)->time < 1000 && (second->flags & REC_TIME_ESTIMATED));
    CHECK(second > read_back_nth(&read, REC_AUX, 0) && second < read_back_nth(&read, REC_AUX, 1));
    CHECK_EQUAL(second->time, 5001);
    read_back_deinit(&read);
}

static void long_snapshot(void)
{
    struct perf_file file = pt_file(true, true);
    uint8_t *zeros = mem_zeroed(1, AUX_PIECE_MAX + 16);
    perf_file_chunk(&file, 0, 8000, zeros, AUX_PIECE_MAX + 16);
    free(zeros);
    struct read_back read = perf_file_read(&file, true);
    const struct rec_aux *first = NTH(read, aux, REC_AUX, 0), *second = NTH(read, aux, REC_AUX, 1);
    CHECK(first->data.size == AUX_PIECE_MAX && first->flags == AUX_SNAPSHOT);
    CHECK(second->data.size == 16 && second->offset == AUX_PIECE_MAX &&
          second->flags == (AUX_SNAPSHOT | AUX_CONTINUED));
    read_back_deinit(&read);
}

static void cut_chunk(void)
{
    struct perf_file file = pt_file(true, false);
    perf_file_chunk(&file, 0, 8000, "abcdefghijklmnop", 16);
    struct bytes bytes = perf_file_bytes(&file, false);
    struct read_back read = read_back(bytes.at, bytes.count - 5);
    CHECK(read.damaged);
    check_piece(NTH(read, aux, REC_AUX, 0), "abcdefghijk", 5000, 0);
    read_back_deinit(&read);
    VEC_FREE(bytes);
    perf_file_deinit(&file);
}

static struct perf_file file_of_coresight(void)
{
    struct perf_file file = trace_file(true);
    perf_file_put(&file, TYPE_AUXTRACE_INFO, 0,
                  WORDS(3, 2, PAIR(2, PMU), 0, ETM4, 0, 9, 0x40, 0x10, 10, 11, 12, 18, 0xcc, 1,
                        999, /* a word from the future */
                        ETE, 1, 9, 0x41, 1U << 31, 20, 21, 22, 28, 0xcd, 0x47705a13, 0));
    perf_file_chunk(&file, 0, 12345, "abcde", 5);
    perf_file_sideband(&file, 21, 0, 10, WORDS(0x22 | 7 << 8), NULL);
    note(&file, 2000, 0, 2, PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW);
    note(&file, 3000, 2, 3, PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW | PERF_AUX_FLAG_TRUNCATED);
    return file;
}

static void coresight(void)
{
    struct perf_file file = file_of_coresight();
    struct read_back read = perf_file_read(&file, false);
    const struct rec_etm_unit *unit = NTH(read, etm_unit, REC_ETM_UNIT, 0);
    CHECK(unit->protocol == ETM_V4 && unit->trace_id == 0x10 && unit->idr8 == 18 &&
          unit->flags == ETM_TIME_IS_KERNEL);
    unit = NTH(read, etm_unit, REC_ETM_UNIT, 1);
    CHECK(unit->head.cpu == 1 && unit->protocol == ETM_ETE && unit->trace_id == 0x22 && !unit->flags);
    CHECK(unit->config == 0x41 && unit->idr0 == 20 && unit->devarch == 0x47705a13);
    check_piece(NTH(read, aux, REC_AUX, 0), "ab", 2000, AUX_UNFORMATTED);
    check_piece(NTH(read, aux, REC_AUX, 1), "cde", 3000, AUX_UNFORMATTED | AUX_LOST_AFTER);
    read_back_deinit(&read);

    /* The first header has no counts. And these AUX records announce bytes that the file lacks. */
    file = trace_file(true);
    perf_file_put(&file, TYPE_AUXTRACE_INFO, 0,
                  WORDS(3, 0, PAIR(2, PMU), 0, ETM3, 0, 5, 0x11, 6, 0x411cf312, ETM4, 1, 0x40, 0x12, 10, 11,
                        12, 18, 0xcc));
    note(&file, 2000, 0, 2, 0);
    read = perf_file_read(&file, false);
    unit = NTH(read, etm_unit, REC_ETM_UNIT, 0);
    CHECK(unit->protocol == ETM_PTM && unit->config == 5 && unit->trace_id == 0x11 && unit->idr1 == 6);
    CHECK_EQUAL(NTH(read, etm_unit, REC_ETM_UNIT, 1)->authstatus, 0xcc);
    CHECK_EQUAL(NTH(read, lost, REC_LOST, 0)->count, 1);
    read_back_deinit(&read);
}

static void mutations(void)
{
    uint64_t seed = 1;
    for (uint32_t round = 0; round < 3000; round++) {
        struct perf_file file = round % 2 ? file_of_pieces() : file_of_coresight();
        perf_file_check_mutation(&file, round & 2, &seed);
    }
}

int main(int argc, char **argv)
{
    static const struct check_case cases[] = {{"pieces", pieces},
                                              {"untimed_sideband", untimed_sideband},
                                              {"long_snapshot", long_snapshot},
                                              {"cut_chunk", cut_chunk},
                                              {"coresight", coresight},
                                              {"mutations", mutations}};
    if (argc != 3 || strcmp(argv[1], "write") != 0)
        return check_run(cases, COUNT_OF(cases), argc, argv);
    struct perf_file file = strcmp(argv[2], "pt") == 0 ? file_of_pieces() : file_of_coresight();
    return !perf_file_print(&file, false);
}
