/* A stream that is cut or flipped anywhere never passes for whole, and loses only what it must. */
#include "stream/reader.h"
#include "support/check.h"
#include "support/decoding.h"

#include <elf.h>

enum {
    RECORD_COUNT = 40,
    UNKNOWN_TYPE = 0x7001
};

struct outcome {
    uint32_t clocks, unknown, headers, damaged_ends, whole_ends;
    bool is_damaged;
};

static struct outcome read_all(const uint8_t *data, size_t size)
{
    /* An exact copy lets the sanitizer see a read past the end. */
    uint8_t *copy = memcpy(mem_resize(NULL, size, 1), data, size);
    struct feed feed;
    feed_init_memory(&feed, copy, size);
    struct reader *reader = reader_create(&feed);
    struct outcome outcome = {0};
    for (const struct rec *rec; (rec = reader_next(reader));) {
        outcome.headers += rec->type == REC_HEADER;
        outcome.unknown += rec->type == UNKNOWN_TYPE;
        if (rec->type == REC_CLOCK)
            CHECK_EQUAL(REC_AS(clock, rec)->monotonic, rec->time * 3);
        outcome.clocks += rec->type == REC_CLOCK;
        if (rec->type == REC_END)
            *(REC_AS(end, rec)->flags & END_DAMAGED ? &outcome.damaged_ends : &outcome.whole_ends) += 1;
    }
    outcome.is_damaged = reader_damage(reader);
    CHECK_EQUAL(outcome.is_damaged, outcome.damaged_ends > 0);
    CHECK_EQUAL(outcome.headers, outcome.damaged_ends + outcome.whole_ends);
    reader_destroy(reader);
    feed_deinit(&feed);
    free(copy);
    return outcome;
}

static void add_clocks(struct recorded *recorded, uint32_t count)
{
    for (uint64_t i = 0; i < count; i++) {
        struct rec_clock clock = {.head = rec_head(REC_CLOCK, 0, i), .monotonic = i * 3};
        recorded_put(recorded, &clock.head, sizeof clock);
    }
}

static struct bytes make_stream(uint32_t count, bool compress)
{
    struct recorded recorded;
    recorded_init(&recorded, EM_X86_64);
    add_clocks(&recorded, count);
    struct bytes stream = records_to_stream(&recorded.records, true, compress);
    recorded_deinit(&recorded);
    return stream;
}

static void cuts(bool compress)
{
    struct bytes stream = make_stream(RECORD_COUNT, compress), joined = {0};
    struct outcome whole = read_all(stream.at, stream.count);
    CHECK(!whole.is_damaged && whole.whole_ends == 1 && whole.clocks == RECORD_COUNT);
    for (size_t size = 1; size < stream.count; size++) {
        struct outcome cut = read_all(stream.at, size);
        CHECK(cut.is_damaged && !cut.whole_ends);
        size_t missing = stream.count - size - MIN(stream.count - size, sizeof(struct rec_end));
        size_t lost = (missing + sizeof(struct rec_clock) - 1) / sizeof(struct rec_clock);
        if (!compress)
            CHECK_EQUAL(cut.clocks, RECORD_COUNT - MIN(lost, RECORD_COUNT));

        joined.count = 0;
        bytes_append(&joined, stream.at, size);
        bytes_append(&joined, stream.at, stream.count);
        struct outcome both = read_all(joined.at, joined.count);
        CHECK(both.is_damaged && both.whole_ends == 1);
        CHECK_EQUAL(both.clocks, cut.clocks + RECORD_COUNT);
    }
    VEC_FREE(stream);
    VEC_FREE(joined);
}

static void flips(bool compress)
{
    struct bytes stream = make_stream(RECORD_COUNT, compress);
    size_t checked = sizeof(struct frame) + ((const struct frame *)stream.at)->stored_size;
    for (size_t bit = 0; bit < checked * 8; bit++) {
        stream.at[bit / 8] ^= (uint8_t)(1 << bit % 8);
        struct outcome outcome = read_all(stream.at, stream.count);
        CHECK(outcome.is_damaged && !outcome.whole_ends);
        stream.at[bit / 8] ^= (uint8_t)(1 << bit % 8);
    }
    VEC_FREE(stream);
}

static void loses_one_frame(void)
{
    enum {
        PER_FRAME = FRAME_TARGET_SIZE / sizeof(struct rec_clock) + 1,
        COUNT = 4 * PER_FRAME
    };
    struct bytes stream = make_stream(COUNT, false);
    stream.at[sizeof(struct frame) + ((const struct frame *)stream.at)->stored_size + 9] ^= 1;
    struct outcome outcome = read_all(stream.at, stream.count);
    CHECK_EQUAL(outcome.damaged_ends, 1);
    CHECK_EQUAL(outcome.clocks, COUNT - PER_FRAME);
    VEC_FREE(stream);
}

/* Records of a later release: one of an unknown type, and one with a longer fixed part. */
static void later_records(uint16_t flags)
{
    struct recorded recorded;
    recorded_init(&recorded, EM_X86_64);
    struct rec unknown = {.type = UNKNOWN_TYPE, .flags = flags};
    struct {
        struct rec_clock clock;
        uint64_t addition;
    } longer = {{rec_head(REC_CLOCK, 0, 1), 3}, 7};
    longer.clock.head.flags |= flags;
    recorded_put(&recorded, &unknown, sizeof unknown);
    recorded_put(&recorded, &longer.clock.head, sizeof longer);
    struct bytes stream = records_to_stream(&recorded.records, true, false);
    struct outcome outcome = read_all(stream.at, stream.count);
    CHECK_EQUAL(outcome.is_damaged, flags != 0);
    CHECK_EQUAL(outcome.unknown + outcome.clocks, flags ? 0 : 2);
    VEC_FREE(stream);
    recorded_deinit(&recorded);
}

int main(void)
{
    for (uint32_t compress = 0; compress < 2; compress++) {
        cuts(compress);
        flips(compress);
    }
    loses_one_frame();
    later_records(0);
    later_records(REC_MUST_UNDERSTAND);
    return 0;
}
