#include "support/decoding.h"

#include "flow/dictionary.h"
#include "pt-aux-decode/decode.h"
#include "support/check.h"

#include <sys/mman.h>
#include <unistd.h>

void recorded_put(struct recorded *recorded, struct rec *rec, size_t size)
{
    rec_append(&recorded->records, rec, size, NULL, 0);
}

void recorded_init(struct recorded *recorded, uint16_t machine)
{
    *recorded = (struct recorded){0};
    struct rec_header header = header_create(0);
    header.machine = machine;
    REC_APPEND_FIXED(&recorded->records, header);
    struct rec_event event = {.head = rec_head(REC_EVENT, 0, 0), .kind = EVENT_TRACE};
    REC_APPEND(&recorded->records, event, rec_string_part(&event.name, "trace"));
    struct rec_tsc tsc = {.head = rec_head(REC_TSC, 0, 0), .mult = 1};
    REC_APPEND_FIXED(&recorded->records, tsc);
}

void recorded_deinit(struct recorded *recorded)
{
    VEC_FREE(recorded->records);
}

void recorded_info(struct recorded *recorded, const char *key, const char *value)
{
    struct rec_info info = {.head = rec_head(REC_INFO, 0, 0)};
    REC_APPEND(&recorded->records, info, rec_string_part(&info.key, key),
               rec_string_part(&info.value, value));
}

void recorded_map(struct recorded *recorded, int32_t pid, uint64_t time, uint64_t address,
                  const uint8_t *code, size_t size, const char *name)
{
    bool is_kernel = pid == ID_NONE;
    struct rec_map map = {
        .head = rec_head(REC_MAP, 0, time),
        .start = address,
        .size = size,
        .offset = is_kernel ? address : 0,
        .image = image_key(name, NULL, 0, 0),
        .kind = !code       ? IMAGE_FILE
                : is_kernel ? IMAGE_KERNEL
                            : IMAGE_JIT,
    };
    map.head.pid = map.head.tid = pid;
    REC_APPEND(&recorded->records, map, rec_string_part(&map.name, name));
    struct rec_code carried = {.head = rec_head(REC_CODE, 0, 0), .image = map.image, .offset = map.offset};
    if (code)
        REC_APPEND(&recorded->records, carried, {&carried.bytes, code, size});
}

struct rec_aux recorded_piece(enum aux_format format, uint64_t time)
{
    struct rec_aux aux = {.head = rec_head(REC_AUX, 0, time), .format = (uint8_t)format};
    aux.head.pid = aux.head.tid = TEST_PID;
    return aux;
}

void recorded_aux(struct recorded *recorded, struct rec_aux aux, const uint8_t *data, size_t size)
{
    REC_APPEND(&recorded->records, aux, {&aux.data, data, size});
}

/* A writer into a file in memory. */
struct capture {
    int fd;
    char path[32];
};

static void capture_start(struct capture *capture, struct writer *writer, bool compress)
{
    struct err err;
    capture->fd = memfd_create("stream", 0);
    CHECK(capture->fd >= 0);
    snprintf(capture->path, sizeof capture->path, "/proc/self/fd/%d", capture->fd);
    CHECK(writer_init(writer, &(struct writer_options){capture->path, compress}, &err));
}

static struct bytes capture_finish(struct capture *capture, struct writer *writer)
{
    struct err err;
    struct bytes stream = {0};
    CHECK(writer_finish(writer, &err));
    CHECK(file_slurp(capture->path, SIZE_MAX, &stream, &err));
    close(capture->fd);
    return stream;
}

struct bytes records_to_stream(const struct bytes *records, bool add_end, bool compress)
{
    struct capture capture;
    struct writer writer;
    capture_start(&capture, &writer, compress);
    writer_put_all(&writer, records->at, records->count);
    struct rec_end end = {.head = rec_head(REC_END, 0, 0)};
    if (add_end)
        REC_APPEND_FIXED(writer_buffer(&writer), end);
    return capture_finish(&capture, &writer);
}

static void expand_path(struct decoded *decoded, const struct batch *batch, const struct flow_path *path)
{
    const struct dictionary *dictionary = batch->dictionary;
    for (uint32_t i = 0; i < path->count; i++) {
        uint32_t step = dictionary->steps.at[path->first + i];
        const struct block_entry *block = &dictionary->blocks.at[STEP_BLOCK(step)];
        uint64_t address = block_address(dictionary, block);
        for (uint32_t k = 0; k < block->count; address += block_length(block, k++))
            VEC_PUSH(decoded->instructions, (struct ran){address, batch->time, batch->rec->head.tid});
        decoded->branches += step_is_branch(block, step);
    }
}

static void expand_batch(struct decoded *decoded, struct batch *batch)
{
    while (batch->at < batch->end) {
        if (*batch->at < FLOW_TICK) {
            expand_path(decoded, batch, &batch->dictionary->paths.at[*batch->at++]);
            continue;
        }
        struct mark mark = batch_mark(batch);
        CHECK(mark.kind < COUNT_OF(decoded->marks));
        decoded->marks[mark.kind]++;
    }
    CHECK_EQUAL(batch->time, batch->rec->end_time);
}

static struct decoded expand(const struct bytes *stream)
{
    struct err err;
    struct decoded decoded = {0};
    struct recordings recordings = {0};
    struct dictionaries dictionaries = {0};
    struct input *input = input_open_memory(stream->at, stream->count, &err);
    CHECK(input);
    for (const struct rec *rec; (rec = input_next(input));) {
        struct recording *recording = recordings_apply(&recordings, rec);
        struct batch batch;
        CHECK(dictionaries_apply(&dictionaries, recording, rec, &err));
        decoded.samples += rec->type == REC_SAMPLE;
        if (rec->type == REC_FLOW) {
            CHECK(batch_open(&batch, &dictionaries, recording, REC_AS(flow, rec), &err));
            expand_batch(&decoded, &batch);
        } else if (rec->type == REC_GAP) {
            CHECK(REC_AS(gap, rec)->reason < COUNT_OF(decoded.gaps));
            decoded.gaps[REC_AS(gap, rec)->reason]++;
            decoded.gap_count++;
            err_set(&decoded.last_gap, "%s", REC_STRING(REC_AS(gap, rec), text));
        }
    }
    CHECK_EQUAL(input_close(input), TOOL_DONE);
    dictionaries_deinit(&dictionaries);
    recordings_deinit(&recordings);
    return decoded;
}

/* The filter's output: a stream, or with `is_dump` text. */
static struct bytes filter(const struct recorded *recorded, uint32_t thread_count, bool is_dump)
{
    struct err err;
    struct bytes stream = records_to_stream(&recorded->records, true, false);
    struct input *input = input_open_memory(stream.at, stream.count, &err);
    CHECK(input);
    struct capture capture;
    struct output output = {.is_text = is_dump};
    capture_start(&capture, &output.writer, false);
    CHECK(decode_all(&(struct decode_options){.shard = {1, 1}, .thread_count = thread_count}, input, &output,
                     &err));
    CHECK_EQUAL(input_close(input), TOOL_DONE);
    VEC_FREE(stream);
    return capture_finish(&capture, &output.writer);
}

struct decoded recorded_decode(const struct recorded *recorded, uint32_t thread_count)
{
    struct bytes result = filter(recorded, thread_count, false);
    struct decoded decoded = expand(&result);
    VEC_FREE(result);
    return decoded;
}

void decoded_deinit(struct decoded *decoded)
{
    VEC_FREE(decoded->instructions);
}

void decoded_check_addresses(const struct decoded *actual, const struct decoded *truth)
{
    if (actual->gap_count)
        fprintf(stderr, "%s\n", actual->last_gap.text);
    for (size_t i = 0; i < MIN(actual->instructions.count, truth->instructions.count); i++)
        CHECK_EQUAL(actual->instructions.at[i].address, truth->instructions.at[i].address);
    CHECK_EQUAL(actual->gap_count, 0);
    CHECK_EQUAL(actual->instructions.count, truth->instructions.count);
}

void recorded_decode_noise(struct recorded *recorded, struct rec_aux aux, uint8_t choice, const uint8_t *data,
                           size_t size)
{
    struct rec watermark = rec_head(REC_WATERMARK, 0, aux.head.time);
    aux.flags |= choice >> 4 & (AUX_LOST_AFTER | AUX_SNAPSHOT);
    aux.head.cpu = choice & 0x40 ? 0 : ID_NONE;
    recorded_aux(recorded, aux, data, size / 2);
    if (choice & 0x80)
        recorded_put(recorded, &watermark, sizeof watermark);
    aux.flags |= aux.flags & (AUX_LOST_AFTER | AUX_SNAPSHOT) ? 0 : AUX_CONTINUED;
    recorded_aux(recorded, aux, data + size / 2, size - size / 2);
    struct decoded decoded = recorded_decode(recorded, 1);
    struct bytes dump = size % 4 ? (struct bytes){0} : filter(recorded, 1, true);
    VEC_FREE(dump);
    decoded_deinit(&decoded);
    recorded_deinit(recorded);
}
