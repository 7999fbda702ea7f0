/* The kernel's records about tasks, mappings and loss. */
#include "converter.h"

#include "perfdata/format.h"

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

void converter_add_build_id(struct converter *converter, const char *name, const uint8_t *id, size_t size)
{
    struct known_build_id *known = ARENA_NEW(&converter->arena, struct known_build_id);
    known->size = (uint8_t)MIN(size, sizeof known->id);
    memcpy(known->id, id, known->size);
    size_t length = strlen(name);
    table_put(&converter->build_ids, hash_bytes(name, length, 0), length)->pointer = known;
}

static void find_build_id(const struct converter *converter, const char *name, struct rec_map *map)
{
    size_t length = starts_with(name, PERFDATA_KERNEL_NAME) ? strlen(PERFDATA_KERNEL_NAME) : strlen(name);
    const struct known_build_id *known =
        table_get(&converter->build_ids, hash_bytes(name, length, 0), length).pointer;
    if (!known)
        return;
    memcpy(map->build_id, known->id, sizeof map->build_id);
    map->build_id_size = known->size;
}

static enum image_kind user_kind(const char *name)
{
    static const char *const fileless[] = {"//", "[", "/dev/zero", "/anon_hugepage", "/SYSV", "/memfd:"};
    if (starts_with(name, "[vdso"))
        return IMAGE_VDSO;
    for (size_t i = 0; i < COUNT_OF(fileless); i++)
        if (starts_with(name, fileless[i]))
            return IMAGE_ANON;
    return *name ? IMAGE_FILE : IMAGE_ANON;
}

static enum image_kind kernel_kind(const char *name)
{
    if (starts_with(name, "[kernel.kallsyms"))
        return IMAGE_KERNEL;
    return *name == '/' || *name == '[' || strstr(name, ".ko") ? IMAGE_MODULE : IMAGE_KSYMBOL;
}

static void append_as(struct bytes *into, struct rec_map *map, const char *name, enum image_kind kind)
{
    uint64_t identity = map->inode;
    map->kind = (uint8_t)kind;
    if (kind == IMAGE_KERNEL) {
        map->anchor = map->offset;
        /* A recorder that may not see kernel addresses writes zeros. */
        if (!map->size)
            map->size = UINT64_MAX;
    } else if (kind == IMAGE_VDSO) {
        map->offset = 0;
    } else if (kind == IMAGE_ANON) {
        identity = (uint32_t)map->head.pid;
    } else if (kind == IMAGE_KSYMBOL) {
        identity = map->start;
    }
    if (kind != IMAGE_FILE && kind != IMAGE_VDSO)
        map->offset = map->start;
    map->size = MIN(map->size, UINT64_MAX - map->start);
    map->image = image_key(name, map->build_id, map->build_id_size, identity);
    REC_APPEND(into, *map, rec_string_part(&map->name, name));
}

void map_append(struct bytes *into, struct rec_map *map, const char *name)
{
    append_as(into, map, name, map->head.pid == ID_NONE ? kernel_kind(name) : user_kind(name));
}

static struct rec head_from(const struct converter *converter, enum rec_type type,
                            const struct record_origin *origin)
{
    struct rec head = rec_head(type, converter->source, origin->time);
    head.pid = origin->pid;
    head.tid = origin->tid;
    head.cpu = origin->cpu;
    return head;
}

static void read_task(struct cursor *body, struct rec *head)
{
    head->pid = (int32_t)cursor_u32(body);
    head->tid = (int32_t)cursor_u32(body);
}

/* What MMAP2 has and MMAP lacks. */
static void read_file_identity(uint16_t misc, struct cursor *body, struct rec_map *map)
{
    struct cursor identity = cursor_part(body, 3 * sizeof(uint64_t));
    if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
        uint8_t size = (uint8_t)cursor_u32(&identity);
        const uint8_t *id = cursor_take(&identity, BUILD_ID_MAX);
        if (id) {
            map->build_id_size = MIN(size, BUILD_ID_MAX);
            memcpy(map->build_id, id, map->build_id_size);
        }
    } else {
        cursor_u64(&identity); /* the device */
        map->inode = cursor_u64(&identity);
        map->inode_generation = cursor_u64(&identity);
    }
    cursor_u64(body); /* protection and flags, which early writers left at 0 */
}

static void convert_map(const struct converter *converter, struct perf_event_header header,
                        struct cursor *body, struct rec head, struct bytes *into)
{
    struct rec_map map = {.head = head, .flags = header.misc & PERF_RECORD_MISC_MMAP_DATA ? MAP_IS_DATA : 0};
    read_task(body, &map.head);
    map.start = cursor_u64(body);
    map.size = cursor_u64(body);
    map.offset = cursor_u64(body);
    if (header.type == PERF_RECORD_MMAP2)
        read_file_identity(header.misc, body, &map);
    const char *name = cursor_string(body);

    uint32_t mode = header.misc & PERF_RECORD_MISC_CPUMODE_MASK;
    /* A guest's kernel must not pass for the host's. */
    if (mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
        return;
    if (mode == PERF_RECORD_MISC_KERNEL || starts_with(name, PERFDATA_KERNEL_NAME))
        map.head.pid = map.head.tid = ID_NONE;
    if (!map.build_id_size)
        find_build_id(converter, name, &map);
    map_append(into, &map, name);
}

static void convert_ksymbol(struct cursor *body, struct rec head, struct bytes *into)
{
    struct rec_map map = {.head = head};
    map.head.pid = map.head.tid = ID_NONE;
    map.start = cursor_u64(body);
    map.size = cursor_u32(body);
    cursor_u16(body); /* the type */
    map.flags = cursor_u16(body) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER ? MAP_IS_REMOVAL : 0;
    append_as(into, &map, cursor_string(body), IMAGE_KSYMBOL);
}

static void convert_comm(uint16_t misc, struct cursor *body, struct rec head, struct bytes *into)
{
    struct rec_comm comm = {.head = head, .flags = misc & PERF_RECORD_MISC_COMM_EXEC ? COMM_EXEC : 0};
    read_task(body, &comm.head);
    REC_APPEND(into, comm, rec_string_part(&comm.name, cursor_string(body)));
}

/* FORK and EXIT have one layout. */
static void convert_task(uint16_t misc, struct cursor *body, struct rec head, struct bytes *into)
{
    struct rec_fork fork = {.head = head, .flags = misc & PERF_RECORD_MISC_FORK_EXEC ? FORK_EXISTING : 0};
    fork.head.pid = (int32_t)cursor_u32(body);
    fork.parent_pid = (int32_t)cursor_u32(body);
    fork.head.tid = (int32_t)cursor_u32(body);
    fork.parent_tid = (int32_t)cursor_u32(body);
    rec_append(into, &fork.head, head.type == REC_FORK ? sizeof fork : sizeof head, NULL, 0);
}

static void convert_switch(struct perf_event_header header, struct cursor *body, struct rec head,
                           struct bytes *into)
{
    struct rec_switch change = {.head = head, .other_pid = ID_NONE, .other_tid = ID_NONE};
    if (header.type == PERF_RECORD_ITRACE_START) {
        read_task(body, &change.head);
        change.flags = SWITCH_TRACE_START;
    } else {
        change.flags = (header.misc & PERF_RECORD_MISC_SWITCH_OUT ? SWITCH_OUT : 0) |
                       (header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? SWITCH_PREEMPTED : 0);
    }
    if (header.type == PERF_RECORD_SWITCH_CPU_WIDE) {
        change.other_pid = (int32_t)cursor_u32(body);
        change.other_tid = (int32_t)cursor_u32(body);
    }
    REC_APPEND_FIXED(into, change);
}

static void convert_poke(struct cursor *body, struct rec head, struct bytes *into)
{
    struct rec_poke poke = {.head = head, .address = cursor_u64(body)};
    uint16_t before_size = cursor_u16(body), after_size = cursor_u16(body);
    const uint8_t *before = cursor_take(body, before_size), *after = cursor_take(body, after_size);
    if (!body->overrun)
        REC_APPEND(into, poke, {&poke.before, before, before_size}, {&poke.after, after, after_size});
}

static void convert_loss(uint32_t type, struct cursor *body, struct rec head, struct bytes *into)
{
    struct rec_lost lost = {.head = head, .kind = LOST_THROTTLED};
    if (type == PERF_RECORD_LOST)
        cursor_u64(body); /* the event */
    if (type != PERF_RECORD_THROTTLE) {
        lost.kind = type == PERF_RECORD_LOST ? LOST_RECORDS : LOST_SAMPLES;
        lost.count = cursor_u64(body);
    }
    REC_APPEND_FIXED(into, lost);
}

void convert_sideband(struct converter *converter, struct perf_event_header header, struct cursor *body,
                      const struct record_origin *origin, struct bytes *into)
{
    switch (header.type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        convert_map(converter, header, body, head_from(converter, REC_MAP, origin), into);
        break;
    case PERF_RECORD_KSYMBOL:
        convert_ksymbol(body, head_from(converter, REC_MAP, origin), into);
        break;
    case PERF_RECORD_COMM:
        convert_comm(header.misc, body, head_from(converter, REC_COMM, origin), into);
        break;
    case PERF_RECORD_FORK:
        convert_task(header.misc, body, head_from(converter, REC_FORK, origin), into);
        break;
    case PERF_RECORD_EXIT:
        convert_task(header.misc, body, head_from(converter, REC_EXIT, origin), into);
        break;
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
    case PERF_RECORD_ITRACE_START:
        convert_switch(header, body, head_from(converter, REC_SWITCH, origin), into);
        break;
    case PERF_RECORD_TEXT_POKE:
        convert_poke(body, head_from(converter, REC_POKE, origin), into);
        break;
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
    case PERF_RECORD_THROTTLE:
        if (!(header.misc & PERFDATA_MISC_LOST_BY_FILTER))
            convert_loss(header.type, body, head_from(converter, REC_LOST, origin), into);
        break;
    default:
        break;
    }
}
