/* --itrace on the marks that no generated trace has. */
#include "pt-aux-decode/itrace.h"
#include "base/hash.h"
#include "support/check.h"

#include <elf.h>

#define MARK(kind, a, b) FLOW_MARK | (kind) << 8 | 4, a, 0, b, 0

static void put(struct itrace *itrace, struct writer *writer, const struct rec *rec)
{
    struct err err;
    CHECK(itrace_put(itrace, rec, writer, &err));
}

static void put_flow(struct itrace *itrace, struct writer *writer)
{
    static const uint32_t items[] = {
        MARK(MARK_POWER, POWER_CBR, 36),     MARK(MARK_BEGIN, 0x1000, 0),
        MARK(MARK_TRANSACTION, 0x1000, 1),   FLOW_TICK | 5,
        MARK(MARK_PTWRITE, 0x1004, 0xcafe),  MARK(MARK_TX_ABORT, 0x1008, 0x2000),
        MARK(MARK_POWER, POWER_EXIT + 1, 0), MARK(MARK_POWER, POWER_MWAIT, 0x20),
    };
    struct bytes scratch = {0};
    struct rec_header header = {rec_head(REC_HEADER, 0, 0), .shard = 1, .shards = 1, .machine = EM_X86_64,
                                .word_size = 8};
    put(itrace, writer, REC_APPEND_FIXED(&scratch, header));
    struct rec_region region = {rec_head(REC_REGION, 0, 0), .mode = MODE_USER};
    put(itrace, writer, REC_APPEND_FIXED(&scratch, region));
    struct rec_flow flow = {rec_head(REC_FLOW, 0, 100), .end_time = 105};
    put(itrace, writer, REC_APPEND(&scratch, flow, {&flow.items, items, sizeof items}));
    VEC_FREE(scratch);
}

/* A line for each sample: event, time, address and payload. */
static void check(const char *spec, const char *expected)
{
    struct err err;
    struct itrace *itrace = itrace_create(spec, &err);
    struct writer writer = {0};
    CHECK(itrace);
    put_flow(itrace, &writer);

    struct table names = {0};
    char lines[1024] = "";
    for (size_t at = 0, used = 0; at < writer.frame.count;) {
        const struct rec *rec = (const struct rec *)(writer.frame.at + at);
        at += rec->size;
        CHECK(rec->type != REC_FLOW && rec->type != REC_REGION);
        if (rec->type == REC_EVENT)
            table_put(&names, REC_AS(event, rec)->event, 0)->pointer =
                (void *)REC_STRING(REC_AS(event, rec), name);
        if (rec->type != REC_SAMPLE)
            continue;
        const struct rec_sample *sample = REC_AS(sample, rec);
        used +=
            (size_t)snprintf(lines + used, sizeof lines - used, "%s %" PRIu64 " %" PRIx64 " %" PRIx64 "\n",
                             (const char *)table_get(&names, sample->event, 0).pointer, rec->time, sample->ip,
                             sample->raw.size ? *REC_ARRAY(uint64_t, sample, raw) : sample->addr);
    }
    fputs(lines, stdout);
    CHECK(strcmp(lines, expected) == 0);
    table_deinit(&names);
    VEC_FREE(writer.frame);
    itrace_destroy(itrace);
}

int main(void)
{
    check("x", "transactions 100 1000 0\ntransactions 105 1008 0\n");
    check("wgl", "ptwrite 105 1004 cafe\n");
    check("p", "cbr 100 0 24\nmwait 105 0 20\n");
    check("b", "branches 100 0 1000\nbranches 105 1008 2000\n");
    check("e", "");
    return 0;
}
