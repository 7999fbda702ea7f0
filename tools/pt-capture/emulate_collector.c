#include "emulate_collector.h"

#include "base/parse.h"
#include "base/tool.h"

#include <elf.h>

#define DEFAULT_SNAPSHOT_SIZE (4 * MIB)
#define LOCK_PATIENCE (NS_PER_SECOND / 10) /* a process may be stopped while it holds the log */

void collector_init(struct collector *collector, const struct emulate_request *request, struct shared *shared,
                    struct writer *writer)
{
    *collector = (struct collector){.shared = shared, .writer = writer};
    /* The newest chunk may have just begun. */
    if (request->snapshot)
        collector->snapshot_size =
            request->snapshot_size ? MAX(request->snapshot_size, 2 * CHUNK_SIZE) : DEFAULT_SNAPSHOT_SIZE;
    sideband_init(&collector->sideband, request, shared, writer);
}

void collector_deinit(struct collector *collector)
{
    VEC_EACH (reading, collector->readings)
        backlog_destroy(reading->backlog);
    VEC_EACH (backlog, collector->ended)
        backlog_destroy(*backlog);
    VEC_FREE(collector->readings);
    VEC_FREE(collector->ended);
    sideband_deinit(&collector->sideband);
}

/* Ends the trace of a dead thread before the last instruction that it is known to have begun. */
static void finish_trace(const struct protocol *protocol, struct encoder *encoder)
{
    uint64_t place = encoder->reached;
    if (!place || !encoder->enabled || encoder->muted || encoder->used > (CHUNK_FULL + CHUNK_SIZE) / 2)
        return;
    encoder_set_time(encoder, encoder_time(encoder) + place_index(place));
    encoder_commit(encoder, protocol->interrupt(encoder, encoder_at(encoder), place_address(place)));
}

/* Notes how far the slot may be read. Returns a time that its later trace is not older than. */
static uint64_t look_at(struct collector *collector, struct slot *slot, struct reading *reading)
{
    enum slot_state state = slot->state;
    if (state != SLOT_RUNNING && state != SLOT_IN_KERNEL)
        return UINT64_MAX;
    if (!reading->backlog) {
        reading->backlog = NEW(struct backlog);
        *reading->backlog = (struct backlog){
            .number = collector->queue_count++,
            .pid = slot->pid,
            .tid = slot->tid,
            .format = collector->shared->emulator.machine == EM_X86_64 ? AUX_INTEL_PT : AUX_CORESIGHT};
    }
    if (!reading->has_died && shared_has_died(&slot->life)) {
        reading->has_died = true;
        finish_trace(shared_protocol(collector->shared), &slot->encoder);
    }
    uint64_t settled = slot->encoder.settled;
    reading->position = slot->encoder.position;
    reading->backlog->time = slot->encoder.time;
    shared_raise_clock(collector->shared, reading->backlog->time);
    return state == SLOT_RUNNING && !reading->has_died ? settled : UINT64_MAX;
}

static uint64_t look_at_slots(struct collector *collector)
{
    uint64_t watermark = collector->shared->clock;
    uint32_t count = collector->shared->slot_count;
    VEC_EXTEND(collector->readings, MIN(count, SLOT_LIMIT));
    for (size_t i = 0; i < collector->readings.count; i++) {
        uint64_t settled = look_at(collector, &collector->shared->slots[i], &collector->readings.at[i]);
        watermark = MIN(watermark, settled);
    }
    return watermark;
}

static bool read_log(struct collector *collector, uint64_t head, uint64_t *tail, bool *has_trigger)
{
    char data[MESSAGE_DATA_MAX + 1];
    if (head - *tail > LOG_SIZE)
        return false;
    for (struct message message; *tail < head; *tail += sizeof message + message.size) {
        shared_log_read(collector->shared, *tail, &message, sizeof message);
        if (message.size > MESSAGE_DATA_MAX)
            return false;
        shared_log_read(collector->shared, *tail + sizeof message, data, message.size);
        data[message.size] = 0;
        collector->has_started = true;
        *has_trigger |= message.kind == MESSAGE_TRIGGER;
        sideband_take(&collector->sideband, &message, data);
    }
    return true;
}

/* Threads that have ended share the room of one, so that many short ones need no more memory. */
static void keep_ended(struct collector *collector, struct backlog *backlog)
{
    backlog_trim(backlog, collector->snapshot_size);
    VEC_PUSH(collector->ended, backlog);
    collector->ended_size += backlog->kept.count + sizeof *backlog;
}

static void forget_ended(struct collector *collector, size_t room)
{
    size_t count = 0;
    for (; collector->ended_size > room; count++) {
        collector->ended_size -= collector->ended.at[count]->kept.count + sizeof(struct backlog);
        backlog_destroy(collector->ended.at[count]);
    }
    collector->ended.count -= count;
    if (count)
        memmove(collector->ended.at, collector->ended.at + count,
                collector->ended.count * sizeof *collector->ended.at);
}

static void retire(struct collector *collector, struct slot *slot, struct reading *reading)
{
    struct backlog *backlog = reading->backlog;
    enum ending ending = slot->ending;
    if (ending == ENDING_NATIVE_EXEC) {
        char *why =
            mem_format("%.*s runs by itself, as it needs another QEMU, other rights or another IPC namespace",
                       (int)sizeof slot->native_program, slot->native_program);
        sideband_untraced(&collector->sideband, backlog->pid, backlog->tid, collector->time, why);
        free(why);
    } else if (ending != ENDING_EXEC) {
        struct rec exit = thread_head(REC_EXIT, backlog->pid, backlog->tid, collector->time);
        writer_put(collector->writer, &exit);
    }
    collector->snapshot_wanted |= ending == ENDING_SIGNAL;
    if (collector->snapshot_size)
        keep_ended(collector, backlog);
    else
        backlog_destroy(backlog);
    *reading = (struct reading){0};
    slot->state = SLOT_FREE;
}

static bool read_slots(struct collector *collector)
{
    for (size_t i = 0; i < collector->readings.count; i++) {
        struct reading *reading = &collector->readings.at[i];
        struct slot *slot = &collector->shared->slots[i];
        if (!reading->backlog)
            continue;
        if (!backlog_read(reading->backlog, &slot->encoder, reading->position))
            return false;
        slot->read_chunk = reading->backlog->chunk;
        if (!collector->snapshot_size)
            backlog_write(reading->backlog, collector->writer);
        else if (reading->backlog->kept.count / 2 > collector->snapshot_size)
            backlog_trim(reading->backlog, collector->snapshot_size);
        if (reading->has_died)
            retire(collector, slot, reading);
    }
    return true;
}

static void write_snapshot(struct collector *collector)
{
    VEC_EACH (backlog, collector->ended) {
        backlog_write(*backlog, collector->writer);
        backlog_destroy(*backlog);
    }
    collector->ended.count = collector->ended_size = 0;
    VEC_EACH (reading, collector->readings) {
        if (reading->backlog) {
            backlog_trim(reading->backlog, collector->snapshot_size);
            backlog_write(reading->backlog, collector->writer);
        }
    }
    collector->snapshot_count++;
}

bool collector_round(struct collector *collector, struct err *err)
{
    struct shared *shared = collector->shared;
    uint64_t watermark = 0, tail = shared->log_tail;
    if (collector->snapshot_size)
        forget_ended(collector, 2 * collector->snapshot_size);
    /* The trace before a trigger may have come after the look at its slot. */
    for (bool again = true; again;) {
        uint64_t promise = look_at_slots(collector);
        if (!shared_lock(&shared->log_lock, LOCK_PATIENCE))
            break;
        uint64_t head = shared->log_head, monotonic = monotonic_now();
        collector->time = shared->clock;
        pthread_mutex_unlock(&shared->log_lock);
        again = false;
        if (!read_log(collector, head, &tail, &again) || !read_slots(collector))
            return err_set(err, "cannot go on: the program has overwritten the memory that holds its trace");
        sideband_clock(&collector->sideband, collector->time, monotonic);
        collector->snapshot_wanted |= again;
        watermark = promise;
    }
    bool is_written = !collector->snapshot_size || collector->snapshot_wanted;
    if (collector->snapshot_size && collector->snapshot_wanted)
        write_snapshot(collector);
    collector->snapshot_wanted = false;
    if (is_written && watermark > collector->watermark) {
        struct rec mark = rec_head(REC_WATERMARK, 0, collector->watermark = watermark);
        writer_put(collector->writer, &mark);
    }
    shared->log_tail = tail;
    shared_signal(&shared->rounds);
    return true;
}
