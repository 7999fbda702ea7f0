#include "emulate_sideband.h"

#include "base/tool.h"
#include "machine.h"
#include "perfdata/convert.h"
#include "tasks.h"

#include <elf.h>

/* An ETMv4.0 unit for AArch64 with 64-bit timestamps, which does not speculate. */
enum {
    ETM_TRACE_ID = 0x10,
    ETM_CONFIG_TIMESTAMPS = 1 << 11,
    ETM_IDR0 = 0x28000ea1,
    ETM_IDR1 = 0x4100f403,
    ETM_IDR2 = 0x488,
};

struct rec thread_head(enum rec_type type, int32_t pid, int32_t tid, uint64_t time)
{
    struct rec head = rec_head(type, 0, time);
    head.pid = pid;
    head.tid = tid;
    return head;
}

static void describe_unit(struct bytes *into, uint16_t machine)
{
    struct rec_event event = {.head = rec_head(REC_EVENT, 0, 0), .kind = EVENT_TRACE};
    REC_APPEND(into, event, rec_string_part(&event.name, machine == EM_X86_64 ? "intel_pt//u" : "cs_etm//u"));
    struct rec_tsc tsc = {.head = rec_head(REC_TSC, 0, 0), .mult = 1};
    REC_APPEND_FIXED(into, tsc);
    if (machine == EM_X86_64) {
        struct rec_pt_info info = {.head = rec_head(REC_PT_INFO, 0, 0),
                                   .flags = PT_HAS_TSC | PT_HAS_CYC | PT_TRACES_USER,
                                   .max_nonturbo_ratio = CORE_TO_BUS_RATIO};
        REC_APPEND_FIXED(into, info);
        return;
    }
    struct rec_etm_unit unit = {.head = rec_head(REC_ETM_UNIT, 0, 0),
                                .protocol = ETM_V4,
                                .trace_id = ETM_TRACE_ID,
                                .flags = ETM_TIME_IS_KERNEL,
                                .config = ETM_CONFIG_TIMESTAMPS,
                                .idr0 = ETM_IDR0,
                                .idr1 = ETM_IDR1,
                                .idr2 = ETM_IDR2};
    unit.head.cpu = 0;
    REC_APPEND_FIXED(into, unit);
}

void sideband_init(struct sideband *sideband, const struct emulate_request *request, struct shared *shared,
                   struct writer *writer)
{
    *sideband = (struct sideband){.writer = writer, .shared = shared};
    mapped_files_init(&sideband->files, request, writer);
    struct rec_header header = header_create(0);
    header.machine = shared->emulator.machine;
    header.word_size = sizeof(uint64_t);
    header.clock = STREAM_CLOCK_INSTRUCTIONS;
    writer_put(writer, &header.head);
    machine_describe(writer_buffer(writer), request->command);
    describe_unit(writer_buffer(writer), header.machine);
    sideband_clock(sideband, 0, monotonic_now());
}

void sideband_deinit(struct sideband *sideband)
{
    table_deinit(&sideband->tickets);
    table_deinit(&sideband->copies);
    mapped_files_deinit(&sideband->files);
}

void sideband_clock(struct sideband *sideband, uint64_t time, uint64_t monotonic)
{
    struct rec_clock *clock = &sideband->clock;
    if (monotonic <= clock->monotonic || (clock->monotonic && time <= clock->head.time))
        return;
    *clock = (struct rec_clock){.head = rec_head(REC_CLOCK, 0, time), .monotonic = monotonic};
    REC_APPEND_FIXED(writer_buffer(sideband->writer), *clock);
}

void sideband_untraced(struct sideband *sideband, int32_t pid, int32_t tid, uint64_t time, const char *why)
{
    struct rec_gap gap = {.head = thread_head(REC_GAP, pid, tid, time), .reason = GAP_UNSUPPORTED};
    REC_APPEND(writer_buffer(sideband->writer), gap, rec_string_part(&gap.text, why));
    tool_warn("thread %d is not traced: %s", tid, why);
}

static bool is_first(struct table *table, uint64_t key)
{
    return !table_put(table, key, 0)->number++;
}

static struct rec_map map_of(const struct message *message, enum image_kind kind)
{
    return (struct rec_map){.head = thread_head(REC_MAP, message->pid, message->tid, message->time),
                            .start = message->map.start,
                            .size = message->map.size,
                            .offset = kind == IMAGE_FILE ? message->map.offset : message->map.start,
                            .kind = (uint8_t)kind};
}

static void take_code(struct sideband *sideband, const struct message *message, const char *data)
{
    struct rec_map map = map_of(message, IMAGE_MEMORY);
    map.size = message->size;
    map.flags = MAP_IS_CODE_ONLY;
    map.image = hash_bytes(data, message->size, map.start) | 1;
    struct rec_code code = {.head = rec_head(REC_CODE, 0, 0), .image = map.image, .offset = map.start};
    if (is_first(&sideband->copies, map.image))
        REC_APPEND(writer_buffer(sideband->writer), code, {&code.bytes, data, message->size});
    /* A jitdump's record for this code is older, and must convert to an earlier time. */
    sideband_clock(sideband, message->time, message->monotonic);
    REC_APPEND(writer_buffer(sideband->writer), map, rec_string_part(&map.name, "//anon"));
}

void sideband_take(struct sideband *sideband, const struct message *message, const char *data)
{
    if (message->kind == MESSAGE_EXEC || message->kind == MESSAGE_NAME) {
        struct rec_comm comm = {.head = thread_head(REC_COMM, message->pid, message->tid, message->time),
                                .flags = message->kind == MESSAGE_EXEC ? COMM_EXEC : 0};
        REC_APPEND(writer_buffer(sideband->writer), comm, rec_string_part(&comm.name, data));
    } else if (message->kind == MESSAGE_FORK) {
        struct rec_fork fork = {.head = thread_head(REC_FORK, message->pid, message->tid, message->time),
                                .parent_pid = message->fork.parent_pid,
                                .parent_tid = message->fork.parent_tid};
        if (!message->fork.ticket || is_first(&sideband->tickets, message->fork.ticket))
            REC_APPEND_FIXED(writer_buffer(sideband->writer), fork);
    } else if (message->kind == MESSAGE_FILE) {
        struct file_answer answer =
            mapped_files_add(&sideband->files, map_of(message, IMAGE_FILE), &message->map, data);
        if (message->map.slot < SLOT_LIMIT)
            sideband->shared->slots[message->map.slot].answer = answer;
    } else if (message->kind == MESSAGE_ANONYMOUS) {
        struct rec_map map = map_of(message, IMAGE_ANON);
        map_append(writer_buffer(sideband->writer), &map, "//anon");
    } else if (message->kind == MESSAGE_CODE) {
        take_code(sideband, message, data);
    } else if (message->kind == MESSAGE_WHO) {
        sideband->shared->real_id = task_in_namespace(message->namespace_inode, message->tid);
    } else if (message->kind == MESSAGE_NO_SLOT) {
        char *why = mem_format("the limit is %d threads at one time", SLOT_LIMIT);
        sideband_untraced(sideband, message->pid, message->tid, message->time, why);
        free(why);
    }
}
