#include "emulate_sideband.h"

#include "base/tool.h"
#include "carry.h"
#include "machine.h"

#include <elf.h>
#include <sys/stat.h>
#include <unistd.h>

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
    *sideband = (struct sideband){.writer = writer,
                                  .shared = shared,
                                  .point_names = {[POINT_TRIGGER] = request->trigger,
                                                  [POINT_START] = request->start_at,
                                                  [POINT_STOP] = request->stop_at}};
    clock_gettime(CLOCK_REALTIME_COARSE, &sideband->start);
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
    table_deinit(&sideband->images);
    table_deinit(&sideband->point_offsets);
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

static void put_map(struct sideband *sideband, struct rec_map *map, const char *name)
{
    REC_APPEND(writer_buffer(sideband->writer), *map, rec_string_part(&map->name, name));
}

static void take_code(struct sideband *sideband, const struct message *message, const char *data)
{
    struct rec_map map = map_of(message, IMAGE_MEMORY);
    map.size = message->size;
    map.flags = MAP_IS_CODE_ONLY;
    map.image = hash_bytes(data, message->size, map.start) | 1;
    struct rec_code code = {.head = rec_head(REC_CODE, 0, 0), .image = map.image, .offset = map.start};
    if (is_first(&sideband->images, map.image))
        REC_APPEND(writer_buffer(sideband->writer), code, {&code.bytes, data, message->size});
    /* A jitdump's record for this code is older, and must convert to an earlier time. */
    sideband_clock(sideband, message->time, message->monotonic);
    put_map(sideband, &map, "//anon");
}

/* -1 unless `path` is the file that the message means. */
static int open_same(const char *path, const struct map_message *wanted, struct stat *status)
{
    struct err ignored;
    int fd = file_open_regular(path, &ignored);
    if (fd < 0 ||
        (fstat(fd, status) == 0 && status->st_dev == wanted->device && status->st_ino == wanted->inode))
        return fd;
    close(fd);
    return -1;
}

static bool is_before(struct timespec a, struct timespec b)
{
    return a.tv_sec < b.tv_sec || (a.tv_sec == b.tv_sec && a.tv_nsec < b.tv_nsec);
}

static void take_file(struct sideband *sideband, const struct message *message, const char *path)
{
    struct rec_map map = map_of(message, IMAGE_FILE);
    struct stat status;
    char *link = mem_format("/proc/%d/fd/%d", message->tid, message->map.fd);
    int by_path = open_same(path, &message->map, &status);
    int fd = by_path >= 0 ? by_path : open_same(link, &message->map, &status);
    struct file_answer answer = {.is_readable = fd >= 0 && read_build_id(fd, &map)};
    map.inode = message->map.inode;
    map.image = image_key(path, map.build_id, map.build_id_size, map.inode);

    /* A file that the command has made is likely to be gone or replaced by the time it is decoded. */
    if (answer.is_readable && (by_path < 0 || is_before(sideband->start, status.st_ctim))) {
        struct err err;
        uint64_t version = hash_bytes(&status.st_mtim, sizeof status.st_mtim, map.inode);
        if (!map.build_id_size)
            map.image = image_key(path, NULL, 0, version);
        answer.is_readable = (uint64_t)status.st_size <= CARRY_LIMIT &&
                             (!is_first(&sideband->images, map.image) ||
                              carry_file(writer_outlet(sideband->writer), map.image, fd, &err));
    }
    put_map(sideband, &map, path);
    if (message->map.slot < SLOT_LIMIT)
        sideband->shared->slots[message->map.slot].answer = answer;
    if (fd >= 0)
        close(fd);
    free(link);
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
        take_file(sideband, message, data);
    } else if (message->kind == MESSAGE_ANONYMOUS) {
        struct rec_map map = map_of(message, IMAGE_ANON);
        map.image = image_key("//anon", NULL, 0, (uint64_t)message->pid);
        put_map(sideband, &map, "//anon");
    } else if (message->kind == MESSAGE_CODE) {
        take_code(sideband, message, data);
    } else if (message->kind == MESSAGE_NO_SLOT) {
        char *why = mem_format("the limit is %d threads at one time", SLOT_LIMIT);
        sideband_untraced(sideband, message->pid, message->tid, message->time, why);
        free(why);
    }
}
