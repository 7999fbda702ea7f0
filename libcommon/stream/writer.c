#include "stream/writer.h"

#include "frame.h"

#include <elf.h>
#include <sys/random.h>
#include <zlib.h>

#if defined(__x86_64__)
#define HOST_MACHINE EM_X86_64
#elif defined(__aarch64__)
#define HOST_MACHINE EM_AARCH64
#else
#define HOST_MACHINE EM_NONE
#endif

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct writer_options *options = state->input;
    if (key == 'o')
        options->path = argument;
    else if (key == 'z')
        options->compress = true;
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp_option option_list[] = {
    {"output", 'o', "FILE", 0, "Write the stream to FILE, not to standard output", 0},
    {"compress", 'z', NULL, 0, "Compress the stream", 0},
    {0},
};

const struct argp writer_argp = {.options = option_list, .parser = parse_option};

bool writer_init(struct writer *writer, const struct writer_options *options, struct err *err)
{
    *writer = (struct writer){.compress = options->compress};
    return sink_init(&writer->sink, options->path, SINK_BINARY | SINK_PRIVATE, err);
}

static void write_frame(struct writer *writer, const uint8_t *records, size_t size)
{
    if (writer->sink.failed)
        return;
    if (size > FRAME_MAX_SIZE) {
        writer->sink.failed = true;
        err_set(&writer->sink.err, "cannot write a record of %zu bytes: the limit is %u", size,
                FRAME_MAX_SIZE);
        return;
    }
    struct frame frame = {.version = STREAM_VERSION,
                          .stored_size = (uint32_t)size,
                          .size = (uint32_t)size,
                          .sequence = writer->sequence++};
    memcpy(frame.magic, FRAME_MAGIC, sizeof frame.magic);
    const uint8_t *stored = records;
    if (writer->compress) {
        /* Records that would not shrink do not fit, and stay plain. */
        uLongf packed_size = size;
        VEC_RESERVE(writer->packed, size + 8);
        if (compress2(writer->packed.at, &packed_size, records, size, Z_BEST_SPEED) == Z_OK) {
            memset(writer->packed.at + packed_size, 0, 8);
            stored = writer->packed.at;
            frame.encoding = FRAME_ZLIB;
            frame.stored_size = (uint32_t)packed_size;
        }
    }
    frame.payload_check = hash_bytes(stored, frame.stored_size, 0);
    frame.header_check = frame_header_check(&frame);
    sink_write_two(&writer->sink, &frame, sizeof frame, stored, align8(frame.stored_size));
}

/* A record near the limit of a frame cannot share one with those before it. */
static void write_records(struct writer *writer, const uint8_t *records, size_t size)
{
    while (size > FRAME_MAX_SIZE) {
        size_t run = ((const struct rec *)records)->size;
        while (run < size && run + ((const struct rec *)(records + run))->size <= FRAME_MAX_SIZE)
            run += ((const struct rec *)(records + run))->size;
        write_frame(writer, records, run);
        records += run;
        size -= run;
    }
    if (size)
        write_frame(writer, records, size);
}

void writer_flush(struct writer *writer)
{
    write_records(writer, writer->frame.at, writer->frame.count);
    writer->frame.count = 0;
}

bool writer_finish(struct writer *writer, struct err *err)
{
    writer_flush(writer);
    bool written = sink_finish(&writer->sink, err);
    writer_abandon(writer);
    return written;
}

void writer_abandon(struct writer *writer)
{
    VEC_FREE(writer->frame);
    VEC_FREE(writer->packed);
    sink_abandon(&writer->sink);
}

void writer_pass(struct writer *writer, const struct rec *rec, enum stream_stage stage)
{
    struct rec *copy = writer_put(writer, rec);
    if (rec->type == REC_HEADER)
        ((struct rec_header *)copy)->stages |= stage;
}

void writer_put_all(struct writer *writer, const uint8_t *records, size_t size)
{
    while (size) {
        size_t run = 0;
        while (run < size && run < FRAME_TARGET_SIZE)
            run += ((const struct rec *)(records + run))->size;
        /* A long run is a frame of its own, which spares the copy. */
        if (run >= FRAME_TARGET_SIZE / 4) {
            writer_flush(writer);
            write_records(writer, records, run);
        } else {
            bytes_append(writer_buffer(writer), records, run);
        }
        records += run;
        size -= run;
    }
}

struct rec_header header_create(uint32_t source)
{
    struct rec_header header = {.head = rec_head(REC_HEADER, source, 0),
                                .shard = 1,
                                .shards = 1,
                                .machine = HOST_MACHINE,
                                .word_size = sizeof(long)};
    header.head.size = sizeof header;
    /* A request this small cannot fail or come short. */
    (void)!getrandom(header.id, sizeof header.id, 0);
    return header;
}
