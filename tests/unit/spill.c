/* The queue in front of a reader that takes nothing until the producer is done. */
#include "pt-capture/spill.h"
#include "perfdata/input.h"
#include "support/check.h"

#include <unistd.h>

enum {
    RECORDS = 6000,
    QUEUES = 3,
};

static void append_numbered(struct bytes *into, uint64_t number, uint64_t *seed)
{
    uint8_t bytes[4000];
    memset(bytes, (uint8_t)number, sizeof bytes);
    struct rec_sample sample = {.head = rec_head(REC_SAMPLE, 0, number)};
    struct rec_aux piece = {
        .head = rec_head(REC_AUX, 0, number), .queue = random_below(seed, QUEUES), .format = AUX_INTEL_PT};
    struct rec_comm comm = {.head = rec_head(REC_COMM, 0, number)};
    if (number % 3 == 0)
        REC_APPEND(into, comm, rec_string_part(&comm.name, "name"));
    else if (number % 3 == 1)
        REC_APPEND(into, sample, {&sample.stack, bytes, 1 + random_below(seed, sizeof bytes)});
    else
        REC_APPEND(into, piece, {&piece.data, bytes, 1 + random_below(seed, sizeof bytes)});
}

static void produce(char *path, const struct spill_options *options, uint64_t seed)
{
    struct err err;
    struct writer writer;
    unlink(path);
    CHECK(writer_init(&writer, &(struct writer_options){.path = path}, &err));
    struct spill *spill = spill_create(&writer, options, &err);
    struct rec_header header = header_create(0);
    REC_APPEND_FIXED(spill_buffer(spill), header);
    for (uint64_t number = 0; number < RECORDS; number++) {
        append_numbered(spill_buffer(spill), number, &seed);
        if (!random_below(&seed, 100))
            spill_flush(spill);
    }
    struct rec_end end = {.head = rec_head(REC_END, 0, RECORDS)};
    REC_APPEND_FIXED(spill_buffer(spill), end);
    CHECK(!options->hold || access(path, F_OK) != 0);
    CHECK(spill_finish(spill, &err) && writer_finish(&writer, &err));
}

/* Returns how many records are said to be lost. */
static uint64_t consume(char *path)
{
    struct err err;
    struct input *input = input_open(&path, 1, NULL, &err);
    uint64_t next = 0, kept = 0, names = 0, lost = 0, marked_queues = 0;
    for (const struct rec *rec; (rec = input_next(input));) {
        if (rec->type == REC_LOST) {
            CHECK_EQUAL(REC_AS(lost, rec)->kind, LOST_SPILL);
            lost += REC_AS(lost, rec)->count;
        } else if (rec->type == REC_AUX && (REC_AS(aux, rec)->flags & AUX_LOST_AFTER)) {
            marked_queues |= 1U << REC_AS(aux, rec)->queue;
        } else if (rec->type != REC_HEADER && rec->type != REC_END) {
            CHECK(rec->time >= next);
            next = rec->time + 1;
            kept++;
            names += rec->type == REC_COMM;
            if (rec->type == REC_AUX)
                CHECK_EQUAL(*rec_bulk(rec, REC_AS(aux, rec)->data), (uint8_t)rec->time);
        }
    }
    CHECK_EQUAL(input_close(input), TOOL_DONE);
    CHECK_EQUAL(kept + lost, RECORDS);
    CHECK_EQUAL(names, RECORDS / 3);
    CHECK_EQUAL(marked_queues, lost ? (1U << QUEUES) - 1 : 0);
    return lost;
}

int main(void)
{
    char path[] = "spill.pt";
    for (uint64_t seed = 1; seed <= 4; seed++) {
        struct spill_options options = {.disk_limit = GIB, .memory = 64 * KIB, .hold = seed % 2};
        produce(path, &options, seed);
        CHECK_EQUAL(consume(path), 0);
        options = (struct spill_options){.disk_limit = seed * MIB, .memory = 64 * KIB, .hold = true};
        produce(path, &options, seed);
        uint64_t lost = consume(path);
        CHECK(lost > RECORDS / 10 && lost < RECORDS * 2 / 3 - RECORDS / 20);
    }
    return 0;
}
