/* The packings of kernel modules and of MiniDebugInfo. */
#include "binary.h"

#define ZLIB_CONST
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

enum {
    STEP = 256 * 1024,
    GZIP_WINDOW = 16 + MAX_WBITS,
};

/* Room for one more step, or NULL at the limit. */
static uint8_t *room(struct bytes *into)
{
    return into->count < UNPACKED_LIMIT ? bytes_add(into, STEP) : NULL;
}

static bool unpack_xz(const uint8_t *data, size_t size, struct bytes *into)
{
    lzma_stream stream = {.next_in = data, .avail_in = size};
    lzma_ret result = lzma_stream_decoder(&stream, UNPACKED_LIMIT, 0);
    while (result == LZMA_OK && (stream.next_out = room(into))) {
        stream.avail_out = STEP;
        result = lzma_code(&stream, LZMA_FINISH);
        into->count -= stream.avail_out;
    }
    lzma_end(&stream);
    return result == LZMA_STREAM_END;
}

static bool unpack_zstd(const uint8_t *data, size_t size, struct bytes *into)
{
    ZSTD_DStream *stream = ZSTD_createDStream();
    ZSTD_inBuffer in = {data, size, 0};
    ZSTD_outBuffer out = {.size = STEP, .pos = STEP};
    size_t wanted = 1;
    while (stream && wanted && !ZSTD_isError(wanted) && out.pos == STEP && (out.dst = room(into))) {
        out.pos = 0;
        wanted = ZSTD_decompressStream(stream, &out, &in);
        into->count -= STEP - out.pos;
    }
    ZSTD_freeDStream(stream);
    return !wanted;
}

static bool unpack_gzip(const uint8_t *data, size_t size, struct bytes *into)
{
    z_stream stream = {.next_in = data, .avail_in = range_size(size)};
    int result = inflateInit2(&stream, GZIP_WINDOW);
    while (result == Z_OK && (stream.next_out = room(into))) {
        stream.avail_out = STEP;
        result = inflate(&stream, Z_NO_FLUSH);
        into->count -= stream.avail_out;
    }
    inflateEnd(&stream);
    return result == Z_STREAM_END;
}

struct packing {
    const char *magic;
    bool (*unpack)(const uint8_t *data, size_t size, struct bytes *into);
};

static const struct packing *packing_of(const uint8_t *data, size_t size)
{
    static const struct packing packings[] = {
        {"\3757zXZ", unpack_xz}, {"\x28\xb5\x2f\xfd", unpack_zstd}, {"\x1f\x8b", unpack_gzip}};
    for (size_t i = 0; i < COUNT_OF(packings); i++) {
        size_t length = strlen(packings[i].magic);
        if (size >= length && memcmp(data, packings[i].magic, length) == 0)
            return &packings[i];
    }
    return NULL;
}

bool file_is_packed(const uint8_t *data, size_t size)
{
    return packing_of(data, size);
}

bool file_unpack(const uint8_t *data, size_t size, struct bytes *into)
{
    const struct packing *packing = packing_of(data, size);
    return packing && packing->unpack(data, size, into);
}
