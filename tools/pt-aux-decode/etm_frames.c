#include "etm_frames.h"

/*
 * An odd byte of a frame is data. An even one is a new ID if its low bit is set, and otherwise data whose low
 * bit is in the last byte.
 */
enum {
    FRAME_SIZE = 16,
    FRAME_FLAGS = 15,
    NO_SOURCE = 0,
    HALF_SYNC = 0x7fff,
    FULL_SYNC = 0x7fffffff,
};
#define EVEN_LOW_BITS UINT64_C(0x0001000100010001)
#define TWO_FULL_SYNCS UINT64_C(0x7fffffff7fffffff)

/* Moves four bits to the low bits of the even bytes. */
static uint64_t spread(uint64_t bits)
{
    return bits * UINT64_C(0x0000200040008001) & EVEN_LOW_BITS;
}

/* Copies frames up to one that holds an ID. */
static void copy_plain_frames(struct bytes *into, struct cursor *frames)
{
    enum {
        RUN_MAX = 256 * FRAME_SIZE
    };
    VEC_RESERVE(*into, RUN_MAX);
    uint8_t *out = into->at + into->count;
    const uint8_t *at = frames->at;
    for (const uint8_t *end = at + MIN(cursor_left(frames), RUN_MAX); end - at >= FRAME_SIZE;
         at += FRAME_SIZE, out += FRAME_FLAGS) {
        uint64_t low = load_u64(at), high = load_u64(at + 8);
        if ((low | high) & EVEN_LOW_BITS)
            break;
        low |= spread(at[FRAME_FLAGS] & 15);
        high |= spread(at[FRAME_FLAGS] >> 4);
        memcpy(out, &low, sizeof low);
        memcpy(out + 8, &high, sizeof high);
    }
    frames->at = at;
    into->count = (size_t)(out - into->at);
}

static void put(struct trace_sources *sources, uint8_t id, uint8_t byte)
{
    if (id != NO_SOURCE && id < TRACE_ID_LIMIT)
        VEC_PUSH(sources->by_id[id], byte);
}

/* Returns the ID in force after the frame. */
static uint8_t unpack(struct trace_sources *sources, uint8_t id, const uint8_t frame[static FRAME_SIZE])
{
    for (uint32_t at = 0; at < FRAME_SIZE; at += 2) {
        uint8_t flag = frame[FRAME_FLAGS] >> at / 2 & 1, before = id;
        if (frame[at] & 1)
            id = frame[at] >> 1;
        else
            put(sources, id, frame[at] | flag);
        /* With an ID, the flag delays the change by a byte. */
        if (at + 1 < FRAME_FLAGS)
            put(sources, flag ? before : id, frame[at + 1]);
    }
    return id;
}

/* Collects the next frame, without the sync packets of a trace port. False if it is not whole. */
static bool gather(struct trace_sources *sources, struct cursor *frames, uint8_t frame[static FRAME_SIZE])
{
    size_t size = 0;
    while (size < FRAME_SIZE && cursor_left(frames) >= 2) {
        bool is_full_sync = cursor_left(frames) >= 4 && load_u32(frames->at) == FULL_SYNC;
        const uint8_t *pair = cursor_take(frames, is_full_sync ? 4 : 2);
        if (is_full_sync || load_u16(pair) == HALF_SYNC) {
            sources->is_from_port = true;
            size = is_full_sync ? 0 : size;
        } else {
            memcpy(frame + size, pair, 2);
            size += 2;
        }
    }
    return size == FRAME_SIZE;
}

void trace_sources_read(struct trace_sources *sources, struct cursor *frames)
{
    for (size_t id = 0; id < TRACE_ID_LIMIT; id++)
        sources->by_id[id].count = 0;
    uint8_t frame[FRAME_SIZE];
    for (uint8_t id = NO_SOURCE;; id = unpack(sources, id, frame)) {
        if (id != NO_SOURCE && id < TRACE_ID_LIMIT)
            copy_plain_frames(&sources->by_id[id], frames);
        if (!sources->is_from_port && cursor_left(frames) >= FRAME_SIZE &&
            load_u64(frames->at) == TWO_FULL_SYNCS && load_u64(frames->at + 8) == TWO_FULL_SYNCS) {
            frames->at += FRAME_SIZE;
            return;
        }
        if (!gather(sources, frames, frame)) {
            frames->at = frames->end;
            return;
        }
    }
}

void trace_sources_deinit(struct trace_sources *sources)
{
    for (size_t id = 0; id < TRACE_ID_LIMIT; id++)
        VEC_FREE(sources->by_id[id]);
}
