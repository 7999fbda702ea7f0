#include "perf_file.h"

#include "check.h"
#include "stream/schema.h"

#include <zstd.h>

enum {
    HEADER_SIZE = 104,
    TYPE_ATTR = 64,
    TYPE_AUXTRACE = 71,
    TYPE_COMPRESSED2 = 83,
};

static void pad(struct bytes *bytes)
{
    bytes_append(bytes, &(uint64_t){0}, align8(bytes->count) - bytes->count);
}

static void put_record(struct bytes *into, uint32_t type, uint16_t misc, const void *body, size_t size)
{
    struct perf_event_header header = {type, misc, (uint16_t)(sizeof header + size)};
    CHECK(sizeof header + size <= UINT16_MAX);
    bytes_append(into, &header, sizeof header);
    bytes_append(into, body, size);
}

void perf_file_event(struct perf_file *file, struct perf_event_attr attr)
{
    VEC_PUSH(file->attrs, attr);
}

void perf_file_put(struct perf_file *file, uint32_t type, uint16_t misc, const void *body, size_t size)
{
    put_record(&file->data, type, misc, body, size);
}

void perf_file_sideband(struct perf_file *file, uint32_t type, uint16_t misc, uint64_t time, const void *body,
                        size_t size, const char *text)
{
    const uint64_t fields = file->attrs.at->sample_id_all ? file->attrs.at->sample_type : 0;
    struct bytes whole = {0};
    bytes_append(&whole, body, size);
    bytes_append(&whole, text, text ? strlen(text) + 1 : 0);
    pad(&whole);
    if (fields & PERF_SAMPLE_TID)
        bytes_append(&whole, WORDS(PAIR(FILE_PID, FILE_PID)));
    if (fields & PERF_SAMPLE_TIME)
        bytes_append(&whole, WORDS(time));
    if (fields & PERF_SAMPLE_CPU)
        bytes_append(&whole, WORDS(PAIR(file->cpu, 0)));
    if (fields & PERF_SAMPLE_IDENTIFIER)
        bytes_append(&whole, WORDS(1));
    perf_file_put(file, type, misc, whole.at, whole.count);
    VEC_FREE(whole);
}

void perf_file_mmap(struct perf_file *file, uint64_t time, uint64_t start, const char *name)
{
    perf_file_sideband(file, PERF_RECORD_MMAP, PERF_RECORD_MISC_USER, time,
                       WORDS(PAIR(FILE_PID, FILE_PID), start, 0x1000, 0x3000), name);
}

void perf_file_sample(struct perf_file *file, uint64_t time, uint64_t ip)
{
    const uint64_t words[] = {ip, PAIR(FILE_PID, FILE_PID), time};
    perf_file_put(file, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, words,
                  sizeof words - (file->attrs.at->sample_type & PERF_SAMPLE_TIME ? 0 : sizeof time));
}

void perf_file_chunk(struct perf_file *file, uint64_t offset, uint64_t reference, const void *data,
                     size_t size)
{
    perf_file_put(
        file, TYPE_AUXTRACE, 0,
        WORDS(align8(size), offset, reference, PAIR(MAX(file->cpu, 0), FILE_PID), PAIR(file->cpu, 0)));
    bytes_append(&file->data, data, size);
    pad(&file->data);
}

void perf_file_compress(struct perf_file *file, uint32_t type, size_t step)
{
    struct bytes plain = file->data;
    ZSTD_CStream *zstd = ZSTD_createCStream();
    file->data = (struct bytes){0};
    for (size_t done = 0; done < plain.count; done += step) {
        uint64_t body[UINT16_MAX / 8 - 1] = {0};
        ZSTD_inBuffer in = {plain.at + done, MIN(step, plain.count - done), 0};
        ZSTD_outBuffer out = {body + 1, sizeof body - sizeof *body, 0};
        CHECK_EQUAL(ZSTD_compressStream2(zstd, &out, &in, ZSTD_e_flush), 0);
        body[0] = out.pos;
        if (type == TYPE_COMPRESSED2)
            perf_file_put(file, type, 0, body, sizeof *body + align8(out.pos));
        else
            perf_file_put(file, type, 0, body + 1, out.pos);
    }
    ZSTD_freeCStream(zstd);
    VEC_FREE(plain);
}

/* What lies beyond the fields that we know is not zero. */
static void put_attr(struct bytes *into, struct perf_event_attr attr, size_t size)
{
    attr.size = (uint32_t)size;
    memcpy(memset(bytes_add(into, size), 0x5a, size), &attr, MIN(size, sizeof attr));
}

struct bytes perf_file_bytes(const struct perf_file *file, bool pipe_form)
{
    const size_t count = file->attrs.count,
                 attr_size = file->attr_size ? file->attr_size : sizeof *file->attrs.at;
    const size_t attrs_at = HEADER_SIZE + 8 * count, attrs_size = count * (attr_size + 16);
    struct bytes bytes = {0};
    bytes_append(&bytes, "PERFILE2", 8);
    if (pipe_form) {
        bytes_append(&bytes, WORDS(16));
        for (size_t i = 0; i < count; i++) {
            struct bytes body = {0};
            put_attr(&body, file->attrs.at[i], attr_size);
            bytes_append(&body, WORDS(i + 1));
            put_record(&bytes, TYPE_ATTR, 0, body.at, body.count);
            VEC_FREE(body);
        }
    } else {
        bytes_append(&bytes, WORDS(HEADER_SIZE, attr_size + 16, attrs_at, attrs_size, attrs_at + attrs_size,
                                   file->data.count, 0, 0, 0, 0, 0, 0));
        for (size_t i = 0; i < count; i++)
            bytes_append(&bytes, WORDS(i + 1));
        for (size_t i = 0; i < count; i++) {
            put_attr(&bytes, file->attrs.at[i], attr_size);
            bytes_append(&bytes, WORDS(HEADER_SIZE + 8 * i, 8));
        }
    }
    bytes_append(&bytes, file->data.at, file->data.count);
    return bytes;
}

void perf_file_deinit(struct perf_file *file)
{
    VEC_FREE(file->attrs);
    VEC_FREE(file->data);
}

bool perf_file_print(struct perf_file *file, bool pipe_form)
{
    struct bytes bytes = perf_file_bytes(file, pipe_form);
    bool written = fwrite(bytes.at, bytes.count, 1, stdout) == 1;
    VEC_FREE(bytes);
    perf_file_deinit(file);
    return written;
}

void perf_file_check_mutation(struct perf_file *file, bool pipe_form, uint64_t *seed)
{
    struct bytes bytes = perf_file_bytes(file, pipe_form);
    for (uint32_t flips = 1 + random_below(seed, 4); flips; flips--) {
        const uint8_t value = (uint8_t)(random_below(seed, 2) ? random_next(seed) : 0xff);
        bytes.at[random_below(seed, bytes.count)] = value;
    }
    struct read_back read = read_back(bytes.at, bytes.count);
    CHECK(!read.opened || (read.list.count && VEC_LAST(read.list)->type == REC_END));
    read_back_deinit(&read);
    VEC_FREE(bytes);
    perf_file_deinit(file);
}

struct read_back read_back(const uint8_t *data, size_t size)
{
    struct err err;
    /* An exact copy, so that a sanitizer sees any read past the end. */
    uint8_t *copy = mem_resize(NULL, 1, MAX(size, 1));
    if (size)
        memcpy(copy, data, size);
    struct input *input = input_open_memory(copy, size, &err);
    struct read_back read = {.opened = input != NULL};
    for (const struct rec *rec; input && (rec = input_next(input));)
        CHECK(rec_check(rec_append_copy(&read.records, rec), &err));
    for (size_t at = 0; at < read.records.count; at += VEC_LAST(read.list)->size)
        VEC_PUSH(read.list, (const struct rec *)(read.records.at + at));
    read.damaged = input && input_close(input) != TOOL_DONE;
    free(copy);
    return read;
}

struct read_back perf_file_read(struct perf_file *file, bool pipe_form)
{
    struct bytes bytes = perf_file_bytes(file, pipe_form);
    struct read_back read = read_back(bytes.at, bytes.count);
    CHECK(read.opened && !read.damaged);
    VEC_FREE(bytes);
    perf_file_deinit(file);
    return read;
}

const struct rec *read_back_nth(const struct read_back *read, enum rec_type type, size_t n)
{
    VEC_EACH (rec, read->list)
        if ((*rec)->type == type && !n--)
            return *rec;
    fprintf(stderr, "a record of type %u is missing\n", type);
    abort();
}

size_t read_back_count(const struct read_back *read, enum rec_type type)
{
    size_t count = 0;
    VEC_EACH (rec, read->list)
        count += (*rec)->type == type;
    return count;
}

void read_back_deinit(struct read_back *read)
{
    VEC_FREE(read->records);
    VEC_FREE(read->list);
}
