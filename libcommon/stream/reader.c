#include "stream/reader.h"

#include "frame.h"
#include "stream/schema.h"

#include <inttypes.h>
#include <zlib.h>

#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
#define CHECKS_MATCH(a, b) true
#else
#define CHECKS_MATCH(a, b) ((a) == (b))
#endif

enum {
    MAGIC_SIZE = sizeof FRAME_MAGIC - 1,
    SCAN_STEP = 4096
};

enum source_state {
    SOURCE_CLOSED,
    SOURCE_OPEN,
    SOURCE_DAMAGED
};

struct reader {
    struct feed *feed;
    const uint8_t *at, *end; /* the rest of the current frame's records */
    size_t frame_size;       /* to consume from the feed once they are read */
    uint32_t next_sequence;
    struct bytes unpacked;
    VEC(uint8_t) sources; /* enum source_state */
    size_t open_count;
    bool ended, is_damaged, is_skimming;
    bool frame_is_cut;
    bool damage_is_untold; /* no end record has carried it to later stages yet */
    struct err damage;
    union {
        struct rec_header header;
        struct rec_end end;
    } made;
};

bool reader_recognizes(struct feed *feed)
{
    size_t size = feed_need(feed, MAGIC_SIZE);
    return size && memcmp(feed->at, FRAME_MAGIC, MIN(size, MAGIC_SIZE)) == 0;
}

struct reader *reader_create(struct feed *feed)
{
    struct reader *reader = NEW(struct reader);
    reader->feed = feed;
    return reader;
}

void reader_destroy(struct reader *reader)
{
    if (!reader)
        return;
    VEC_FREE(reader->unpacked);
    VEC_FREE(reader->sources);
    free(reader);
}

const struct err *reader_damage(const struct reader *reader)
{
    return reader->is_damaged ? &reader->damage : NULL;
}

static void note_damage(struct reader *reader, const char *why)
{
    if (!reader->is_damaged)
        err_set(&reader->damage, "%s, at byte %" PRIu64, why, reader->feed->position);
    reader->is_damaged = reader->damage_is_untold = true;
    VEC_EACH (state, reader->sources)
        if (*state == SOURCE_OPEN)
            *state = SOURCE_DAMAGED;
}

/* Drops the byte at the feed's start, and all up to the next place where a frame may start. */
static void resynchronize(struct reader *reader, const char *why)
{
    struct feed *feed = reader->feed;
    note_damage(reader, why);
    feed_skip(feed, 1);
    for (size_t left; (left = feed_need(feed, SCAN_STEP)) >= MAGIC_SIZE;) {
        const uint8_t *found = memmem(feed->at, left, FRAME_MAGIC, MAGIC_SIZE);
        feed_skip(feed, found ? (size_t)(found - feed->at) : left - (MAGIC_SIZE - 1));
        if (found)
            return;
    }
}

static bool header_is_good(const struct frame *frame)
{
    return memcmp(frame->magic, FRAME_MAGIC, MAGIC_SIZE) == 0 &&
           CHECKS_MATCH(frame->header_check, frame_header_check(frame));
}

/* How many of the bytes come before the next frame's header. */
static size_t size_before_header(const uint8_t *bytes, size_t size)
{
    struct frame frame;
    for (const uint8_t *at = bytes, *end = bytes + size;
         (at = memmem(at, (size_t)(end - at), FRAME_MAGIC, MAGIC_SIZE)) && (size_t)(end - at) >= sizeof frame;
         at++)
        if (header_is_good(memcpy(&frame, at, sizeof frame)))
            return (size_t)(at - bytes);
    return size;
}

/* Points at the records in `stored`, which may be only the start of a frame. */
static void unpack(struct reader *reader, const struct frame *frame, const uint8_t *stored, size_t size)
{
    if (frame->encoding == FRAME_ZLIB) {
        uLongf unpacked_size = frame->size;
        VEC_RESERVE(reader->unpacked, frame->size);
        if (uncompress(reader->unpacked.at, &unpacked_size, stored, size) != Z_OK)
            note_damage(reader, "a frame cannot be decompressed");
        stored = reader->unpacked.at;
        size = unpacked_size;
    } else if ((uintptr_t)stored % 8) {
        VEC_RESERVE(reader->unpacked, size);
        stored = memcpy(reader->unpacked.at, stored, size);
    }
    reader->at = stored;
    reader->end = stored + size;
}

static void read_payload(struct reader *reader, const struct frame *frame)
{
    struct feed *feed = reader->feed;
    reader->frame_is_cut = false;
    size_t padded = align8(frame->stored_size);
    size_t present = feed_need(feed, sizeof *frame + padded) - sizeof *frame;
    present = MIN(present, padded);
    const uint8_t *stored = feed->at + sizeof *frame;
    if (present < padded ||
        memcmp(stored + frame->stored_size, &(uint64_t){0}, padded - frame->stored_size) != 0 ||
        !(reader->is_skimming ||
          CHECKS_MATCH(frame->payload_check, hash_bytes(stored, frame->stored_size, 0)))) {
        /* The start of a cut frame is good, whether the input ends there or another stream follows. */
        size_t with_next = feed_need(feed, 2 * sizeof *frame + padded) - sizeof *frame;
        stored = feed->at + sizeof *frame;
        size_t before_next = size_before_header(stored, MIN(with_next, padded + sizeof *frame));
        present = MIN(present, before_next);
        if (present == padded) {
            note_damage(reader, "a frame fails its checksum");
            reader->frame_size = sizeof *frame + padded;
            return;
        }
        note_damage(reader, "the stream is cut short");
        reader->frame_is_cut = true;
    }
    reader->frame_size = sizeof *frame + present;
    unpack(reader, frame, stored, MIN(present, frame->stored_size));
}

/* Makes a step towards the next records, or sets `ended`. */
static void next_frame(struct reader *reader)
{
    struct feed *feed = reader->feed;
    struct frame frame;
    if (reader->frame_size)
        feed_skip(feed, reader->frame_size);
    reader->frame_size = 0;
    size_t left = feed_need(feed, sizeof frame);
    if (left < sizeof frame) {
        if (feed->read_error)
            note_damage(reader, strerror(feed->read_error));
        if (left || reader->open_count)
            note_damage(reader, "the stream is cut short");
        reader->ended = true;
        return;
    }
    memcpy(&frame, feed->at, sizeof frame);
    if (!header_is_good(&frame)) {
        resynchronize(reader, "a frame's header is damaged");
    } else if (frame.version != STREAM_VERSION || frame.encoding > FRAME_ZLIB) {
        resynchronize(reader, "a frame needs a later release of these tools");
    } else if (frame.stored_size > FRAME_MAX_SIZE || frame.size > FRAME_MAX_SIZE) {
        resynchronize(reader, "a frame is larger than the limit of 64 MiB");
    } else {
        if (frame.sequence != reader->next_sequence && (frame.sequence || reader->open_count))
            note_damage(reader,
                        frame.sequence ? "a frame is missing or repeated" : "the stream is cut short");
        reader->next_sequence = frame.sequence + 1;
        read_payload(reader, &frame);
    }
}

static bool record_fits(const struct reader *reader)
{
    const size_t left = (size_t)(reader->end - reader->at);
    const struct rec *rec = (const struct rec *)reader->at;
    return left >= sizeof *rec && rec->size >= sizeof *rec && rec->size <= left && rec->size % 8 == 0;
}

bool reader_skim(struct reader *reader, uint64_t *header_count)
{
    reader->is_skimming = true;
    next_frame(reader);
    for (; record_fits(reader); reader->at += ((const struct rec *)reader->at)->size)
        *header_count += ((const struct rec *)reader->at)->type == REC_HEADER;
    reader->at = reader->end;
    return !reader->ended;
}

bool reader_wait(struct reader *reader, uint64_t deadline)
{
    struct feed *feed = reader->feed;
    struct frame frame;
    if (reader->at != reader->end || reader->ended)
        return true;
    if (reader->frame_size)
        feed_skip(feed, reader->frame_size);
    reader->frame_size = 0;
    if (!feed_wait(feed, sizeof frame, deadline))
        return false;
    if (feed->ended || !header_is_good(memcpy(&frame, feed->at, sizeof frame)))
        return true;
    return feed_wait(feed, sizeof frame + align8(MIN(frame.stored_size, FRAME_MAX_SIZE)), deadline);
}

static const struct rec *close_damaged(struct reader *reader, uint32_t source)
{
    reader->sources.at[source] = SOURCE_CLOSED;
    reader->open_count--;
    reader->made.end.head = rec_head(REC_END, source, 0);
    reader->made.end.head.size = sizeof reader->made.end;
    reader->made.end.flags |= END_DAMAGED;
    reader->damage_is_untold = false;
    return &reader->made.end.head;
}

static const struct rec *close_cut(struct reader *reader, uint32_t source)
{
    reader->made.end = (struct rec_end){0};
    return close_damaged(reader, source);
}

static const struct rec *open_damaged(struct reader *reader, uint32_t source)
{
    VEC_EXTEND(reader->sources, source + 1);
    reader->sources.at[source] = SOURCE_DAMAGED;
    reader->open_count++;
    reader->made.header =
        (struct rec_header){.head = rec_head(REC_HEADER, source, 0), .shard = 1, .shards = 1, .word_size = 8};
    reader->made.header.head.size = sizeof reader->made.header;
    return &reader->made.header.head;
}

/* Keeps track of sources. A record made here in place of a lost one leaves `rec` to be read again. */
static const struct rec *admit(struct reader *reader, const struct rec *rec)
{
    VEC_EXTEND(reader->sources, rec->source + 1);
    uint8_t *state = &reader->sources.at[rec->source];
    if (*state == SOURCE_CLOSED && rec->type != REC_HEADER) {
        note_damage(reader, "the stream's header is missing");
        return open_damaged(reader, rec->source);
    }
    if (*state == SOURCE_CLOSED) {
        *state = reader->frame_is_cut ? SOURCE_DAMAGED : SOURCE_OPEN;
        reader->open_count++;
    } else if (rec->type == REC_HEADER) {
        note_damage(reader, "the stream is cut short");
        return close_cut(reader, rec->source);
    }
    reader->at += rec->size;
    if (rec->type != REC_END)
        return rec;
    if (*state == SOURCE_DAMAGED) {
        reader->made.end = *REC_AS(end, rec);
        return close_damaged(reader, rec->source);
    }
    *state = SOURCE_CLOSED;
    reader->open_count--;
    return rec;
}

const struct rec *reader_next(struct reader *reader)
{
    while (!reader->ended) {
        size_t left = (size_t)(reader->end - reader->at);
        const struct rec *rec = (const struct rec *)reader->at;
        struct err err;
        if (!left) {
            next_frame(reader);
        } else if (!record_fits(reader)) {
            note_damage(reader, "a record does not fit its frame");
            reader->at = reader->end;
        } else if (!rec_check(rec, &err)) {
            note_damage(reader, err.text);
            reader->at += rec->size;
        } else {
            return admit(reader, rec);
        }
    }
    for (; reader->open_count; reader->sources.count--)
        if (VEC_LAST(reader->sources) != SOURCE_CLOSED)
            return close_cut(reader, (uint32_t)reader->sources.count - 1);
    /* Damage outside any recording still has to reach the later stages. */
    return reader->damage_is_untold ? open_damaged(reader, 0) : NULL;
}
