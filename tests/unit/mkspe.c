/*
 * mkspe timed|timeless|raw|damaged: writes random SPE records to standard output, as a perf.data or bare.
 * What each says goes to standard error: address, data address or target, operation, latency and events.
 */
#include "support/check.h"
#include "support/perf_file.h"
#include "support/spe_model.h"

enum {
    PMU = 8,
    TYPE_AUXTRACE_INFO = 70,
    TYPE_TIME_CONV = 79,
    AUXTRACE_ARM_SPE = 4,
    RECORDS = 2000,
    START = 1000000,
};

static struct bytes make_trace(bool is_timed, bool is_damaged)
{
    static const char *const names[] = {"other", "load", "store", "branch"};
    struct bytes trace = {0};
    uint64_t seed = 1;
    for (uint32_t i = 0; i < RECORDS; i++) {
        size_t start = trace.count;
        struct spe_truth truth = spe_model_record(&trace, &seed, FILE_PID, is_timed ? START + 500 * i : 0);
        if (is_damaged && i % 500 == 100)
            trace.at[start + 9] = 0x1f; /* no header */
        else if (is_damaged && i == RECORDS - 1)
            trace.count -= 3;
        else
            fprintf(stderr, "%" PRIx64 "\t%" PRIx64 "\t%s\t%u\t%u\n", truth.ip, truth.address,
                    names[truth.operation], truth.latency, truth.events);
    }
    return trace;
}

/* Time is twice the counter. */
static bool print_file(const struct bytes *trace, bool is_timed)
{
    struct perf_file file = {.cpu = is_timed ? 0 : -1};
    perf_file_event(&file, (struct perf_event_attr){
                               .type = PMU,
                               .sample_period = 4096,
                               .sample_id_all = 1,
                               .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_IDENTIFIER |
                                              PERF_SAMPLE_ADDR | PERF_SAMPLE_WEIGHT |
                                              (is_timed ? PERF_SAMPLE_TIME | PERF_SAMPLE_CPU : 0)});
    perf_file_put(&file, TYPE_TIME_CONV, 0, WORDS(0, 2, 0, 0, 0, 1));
    perf_file_put(&file, TYPE_AUXTRACE_INFO, 0, WORDS(AUXTRACE_ARM_SPE, PMU, is_timed));
    perf_file_sideband(&file, PERF_RECORD_COMM, 0, 1, WORDS(PAIR(FILE_PID, FILE_PID)), "sampled");
    perf_file_mmap(&file, 2, SPE_MODEL_CODE, "/no/such/program");
    perf_file_sideband(&file, PERF_RECORD_AUX, 0, 5 * START, WORDS(0, trace->count, 0), NULL);
    perf_file_chunk(&file, 0, 0, trace->at, trace->count);
    return perf_file_print(&file, false);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    bool is_timed = strcmp(argv[1], "timeless") != 0;
    struct bytes trace = make_trace(is_timed, strcmp(argv[1], "damaged") == 0);
    bool written =
        strcmp(argv[1], "raw") == 0 ? fwrite(trace.at, trace.count, 1, stdout) : print_file(&trace, is_timed);
    VEC_FREE(trace);
    return !written;
}
