/*
 * mkframes COUNT SIZE CLAIMED: writes a stream with COUNT compressed frames between its header and its end.
 * Each holds one record of an unknown type and of SIZE bytes, and says that it unpacks to CLAIMED bytes.
 */
#include "base/hash.h"
#include "base/parse.h"
#include "stream/writer.h"
#include "support/check.h"

#include <elf.h>
#include <zlib.h>

enum {
    UNKNOWN_TYPE = 0x7001
};

static struct bytes pack(const struct rec *rec)
{
    struct bytes packed = {0};
    uLongf size = compressBound(rec->size);
    VEC_EXTEND(packed, align8(size));
    CHECK(compress2(packed.at, &size, (const Bytef *)rec, rec->size, Z_BEST_SPEED) == Z_OK);
    packed.count = size;
    return packed;
}

/* Writes `count` equal frames, and counts them in `sequence`. */
static void put_frames(const struct rec *rec, uint64_t count, uint64_t claimed, uint32_t *sequence)
{
    struct bytes packed = pack(rec);
    struct frame frame = {.version = STREAM_VERSION,
                          .encoding = FRAME_ZLIB,
                          .stored_size = (uint32_t)packed.count,
                          .size = (uint32_t)claimed,
                          .payload_check = hash_bytes(packed.at, packed.count, 0)};
    memcpy(frame.magic, FRAME_MAGIC, sizeof frame.magic);
    for (; count; count--) {
        frame.sequence = (*sequence)++;
        frame.header_check = (uint32_t)hash_bytes(&frame, offsetof(struct frame, header_check), 0);
        CHECK(fwrite(&frame, sizeof frame, 1, stdout) && fwrite(packed.at, align8(packed.count), 1, stdout));
    }
    VEC_FREE(packed);
}

int main(int argc, char **argv)
{
    uint64_t count, size, claimed;
    CHECK(argc == 4 && parse_number(argv[1], &count) && parse_number(argv[2], &size) &&
          parse_number(argv[3], &claimed));
    struct rec_header header = header_create(0);
    struct rec_end end = {.head = rec_head(REC_END, 0, 0)};
    end.head.size = sizeof end;
    struct rec *large = mem_zeroed(1, size);
    *large = (struct rec){.type = UNKNOWN_TYPE, .size = (uint32_t)size};
    header.machine = EM_X86_64;
    header.word_size = sizeof(uint64_t);

    uint32_t sequence = 0;
    put_frames(&header.head, 1, header.head.size, &sequence);
    put_frames(large, count, claimed, &sequence);
    put_frames(&end.head, 1, end.head.size, &sequence);
    free(large);
    return 0;
}
