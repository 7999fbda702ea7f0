/* The kernel's records, as perf_event_open(2) lays them out. */
#include "perf_file.h"

#include <sys/mman.h>

#define ALWAYS_SAMPLED                                                                                       \
    (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD)
/* What a sample has if its event does, even where it is empty or zero. */
#define KEPT_IF_ASKED_FOR                                                                                    \
    (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW | PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_ADDR)

enum {
    FIXED_SAMPLE_ROOM = 256, /* more than a sample takes beside its variable parts */
    CPU_LIMIT = 1 << 16,
};

void perf_append_name(struct bytes *into, const char *name)
{
    size_t length = strnlen(name, PERF_NAME_MAX_SIZE - 1), size = align8(length + 1);
    memcpy(memset(bytes_add(into, size), 0, size), name, length);
}

static struct bytes *start_record(struct perf_file *file, uint32_t type, uint32_t misc)
{
    file->record.count = 0;
    struct perf_event_header header = {.type = type, .misc = (uint16_t)misc};
    bytes_append(&file->record, &header, sizeof header);
    return &file->record;
}

static void finish_record(struct perf_file *file)
{
    ((struct perf_event_header *)file->record.at)->size = (uint16_t)file->record.count;
    out_bytes(&file->spool, file->record.at, file->record.count);
    file->size += file->record.count;
}

void perf_put_round(struct perf_file *file)
{
    start_record(file, PERFDATA_FINISHED_ROUND, 0);
    finish_record(file);
}

static void append_id(struct perf_file *file, const struct recording *recording, int32_t id)
{
    perf_append_u32(&file->record, (uint32_t)ids_get(&file->ids, recording, id));
}

static void append_thread(struct perf_file *file, const struct recording *recording, int32_t pid, int32_t tid)
{
    append_id(file, recording, pid);
    append_id(file, recording, tid);
}

/* Only what says which event it is. The first five versions of the structure are what every reader knows. */
static struct perf_event describe(const struct event *event, const struct perf_event_attr *from,
                                  uint64_t layout, uint64_t registers, bool is_call_stack)
{
    struct perf_event_attr attr = {
        .type = from->type,
        .size = PERF_ATTR_SIZE_VER5,
        .config = from->config,
        .config1 = from->config1,
        .config2 = from->config2,
        .sample_period = from->sample_period,
        .freq = from->freq,
        .sample_type = layout,
        .sample_id_all = 1,
        .exclude_user = from->exclude_user,
        .exclude_kernel = from->exclude_kernel,
        .exclude_hv = from->exclude_hv,
        .precise_ip = from->precise_ip,
        .use_clockid = from->use_clockid,
        .clockid = from->clockid,
        .sample_regs_user = registers,
        .sample_max_stack = from->sample_type & PERF_SAMPLE_STACK_USER ? UINT16_MAX : from->sample_max_stack,
    };
    /* perf refuses a tracepoint unless the file has a format with its number. */
    const char *id = event->kind == EVENT_TRACEPOINT ? strstr(event->format, "\nID:") : NULL;
    if (id) {
        attr.type = PERF_TYPE_TRACEPOINT;
        attr.config = strtoull(id + strlen("\nID:"), NULL, 10);
    } else if (attr.type == PERF_TYPE_TRACEPOINT) {
        attr.type = PERF_TYPE_RAW;
    }
    if (layout & PERF_SAMPLE_BRANCH_STACK)
        attr.branch_sample_type =
            ((from->branch_sample_type & (PERF_SAMPLE_BRANCH_HW_INDEX - 1)) ?: PERF_SAMPLE_BRANCH_ANY) |
            (is_call_stack ? PERF_SAMPLE_BRANCH_CALL_STACK : 0);
    return (struct perf_event){attr, event->name, id ? event->format : NULL};
}

static uint64_t event_id(struct perf_file *file, const struct event *event,
                         const struct perf_event_attr *attr, const struct rec_sample *sample, uint64_t layout)
{
    const bool is_call_stack = sample->flags & SAMPLE_BRANCH_CALL_STACK;
    const uint64_t registers = layout & PERF_SAMPLE_REGS_USER ? attr->sample_regs_user : 0;
    union table_value *cached =
        table_put(&file->event_cache, (uintptr_t)event->name,
                  layout | (uint64_t)is_call_stack << 47 | (uint64_t)event->number << 48);
    /* An event can be defined anew. */
    if (cached->number && file->events.at[cached->number - 1].attr.sample_regs_user == registers)
        return cached->number;

    uint64_t key[] = {hash_bytes(event->name, strlen(event->name), 0), layout, registers, is_call_stack};
    uint32_t index = intern(&file->event_keys, key, sizeof key);
    if (index == file->events.count)
        VEC_PUSH(file->events, describe(event, attr, layout, registers, is_call_stack));
    return cached->number = index + UINT64_C(1);
}

struct sample_extras {
    uint64_t layout;
    uint64_t weight, data_source, physical_address;
};

static struct sample_extras read_extras(const struct rec_sample *sample)
{
    struct sample_extras extras = {0};
    const struct sample_value *values = REC_ARRAY(struct sample_value, sample, values);
    for (size_t i = 0; i < REC_COUNT(struct sample_value, sample, values); i++) {
        if (values[i].kind == VALUE_WEIGHT) {
            extras.layout |= PERF_SAMPLE_WEIGHT;
            extras.weight = values[i].value;
        } else if (values[i].kind == VALUE_DATA_SOURCE) {
            extras.layout |= PERF_SAMPLE_DATA_SRC;
            extras.data_source = values[i].value;
        } else if (values[i].kind == VALUE_PHYSICAL_ADDRESS) {
            extras.layout |= PERF_SAMPLE_PHYS_ADDR;
            extras.physical_address = values[i].value;
        }
    }
    return extras;
}

static uint64_t layout_of(const struct perf_event_attr *attr, const struct rec_sample *sample,
                          size_t chain_size)
{
    uint64_t layout = ALWAYS_SAMPLED | (attr->sample_type & KEPT_IF_ASKED_FOR);
    layout |= sample->head.cpu != ID_NONE ? PERF_SAMPLE_CPU : 0;
    layout |= sample->flags & SAMPLE_HAS_ADDR ? PERF_SAMPLE_ADDR : 0;
    layout |= sample->raw.size ? PERF_SAMPLE_RAW : 0;
    layout |= sample->branches.size ? PERF_SAMPLE_BRANCH_STACK : 0;
    /* Where there was a stack copy, the chain is unwound and the registers have served. */
    if (chain_size || (attr->sample_type & PERF_SAMPLE_STACK_USER))
        layout |= PERF_SAMPLE_CALLCHAIN;
    if (!(attr->sample_type & PERF_SAMPLE_STACK_USER))
        layout |= attr->sample_type & PERF_SAMPLE_REGS_USER;
    return layout;
}

/* The size counts the padding that aligns what follows. */
static void append_raw(struct bytes *record, const struct rec_sample *sample)
{
    size_t size = align8(sizeof(uint32_t) + sample->raw.size) - sizeof(uint32_t);
    perf_append_u32(record, (uint32_t)size);
    memcpy(memset(bytes_add(record, size), 0, size), REC_ARRAY(uint8_t, sample, raw), sample->raw.size);
}

static void append_array(struct bytes *record, const void *elements, size_t count, size_t size)
{
    perf_append_u64(record, count);
    bytes_append(record, elements, count * size);
}

static void append_registers(struct bytes *record, const struct rec_sample *sample, uint64_t mask)
{
    const uint64_t *words = REC_ARRAY(uint64_t, sample, regs);
    size_t count = (size_t)__builtin_popcountll(mask);
    if (REC_COUNT(uint64_t, sample, regs) != count + 1 || words[0] != mask) {
        perf_append_u64(record, PERF_SAMPLE_REGS_ABI_NONE);
        return;
    }
    perf_append_u64(record,
                    sample->flags & SAMPLE_REGS_32 ? PERF_SAMPLE_REGS_ABI_32 : PERF_SAMPLE_REGS_ABI_64);
    bytes_append(record, words + 1, count * sizeof *words);
}

void perf_put_sample(struct perf_file *file, const struct recording *recording, const struct event *event,
                     const struct perf_event_attr *attr, const struct rec_sample *sample,
                     const struct bytes *chain)
{
    size_t taken = (size_t)FIXED_SAMPLE_ROOM + sample->raw.size + sample->branches.size + sample->regs.size;
    if (taken > PERF_RECORD_MAX_SIZE) {
        export_refuse(file->exporter, "a sample of %s is larger than perf's limit of 64 KiB", event->name);
        return;
    }
    size_t chain_size = chain ? chain->count : sample->chain.size;
    file->cut_chains += chain_size > PERF_RECORD_MAX_SIZE - taken;
    chain_size = MIN(chain_size, PERF_RECORD_MAX_SIZE - taken);
    const struct sample_extras extras = read_extras(sample);
    const uint64_t layout = layout_of(attr, sample, chain_size) | extras.layout;

    struct bytes *record =
        start_record(file, PERF_RECORD_SAMPLE, sample->mode & PERF_RECORD_MISC_CPUMODE_MASK);
    perf_append_u64(record, event_id(file, event, attr, sample, layout));
    perf_append_u64(record, sample->ip);
    append_thread(file, recording, sample->head.pid, sample->head.tid);
    perf_append_u64(record, sample->head.time);
    if (layout & PERF_SAMPLE_ADDR)
        perf_append_u64(record, sample->addr);
    if (layout & PERF_SAMPLE_CPU)
        perf_append_u64(record, (uint32_t)sample->head.cpu);
    perf_append_u64(record, sample->period);
    if (layout & PERF_SAMPLE_CALLCHAIN)
        append_array(record, chain ? chain->at : REC_ARRAY(uint8_t, sample, chain),
                     chain_size / sizeof(uint64_t), sizeof(uint64_t));
    if (layout & PERF_SAMPLE_RAW)
        append_raw(record, sample);
    if (layout & PERF_SAMPLE_BRANCH_STACK)
        append_array(record, REC_ARRAY(uint8_t, sample, branches),
                     REC_COUNT(struct branch_entry, sample, branches), sizeof(struct branch_entry));
    if (layout & PERF_SAMPLE_REGS_USER)
        append_registers(record, sample, attr->sample_regs_user);
    if (layout & PERF_SAMPLE_WEIGHT)
        perf_append_u64(record, extras.weight);
    if (layout & PERF_SAMPLE_DATA_SRC)
        perf_append_u64(record, extras.data_source);
    if (layout & PERF_SAMPLE_PHYS_ADDR)
        perf_append_u64(record, extras.physical_address);
    finish_record(file);
    file->has_kernel |= sample->mode != MODE_USER;
    if (sample->head.cpu >= 0 && sample->head.cpu < CPU_LIMIT)
        file->cpu_count = MAX(file->cpu_count, (uint32_t)sample->head.cpu + 1);
}

/* Readers that know no build IDs in mappings, and perf's cache of files, go by this list. */
static void list_build_id(struct perf_file *file, const struct rec_map *map, const char *name, uint32_t mode)
{
    size_t known = file->build_id_names.keys.count, start = file->build_ids.count;
    name = map->kind == IMAGE_KERNEL ? PERFDATA_KERNEL_NAME : name;
    /* perf would look for a listed vDSO in its cache alone. */
    if (!map->build_id_size || map->kind == IMAGE_VDSO ||
        intern(&file->build_id_names, name, strlen(name)) < known)
        return;
    struct perfdata_build_id entry = {
        .header = {PERFDATA_BUILD_ID, (uint16_t)(mode | PERFDATA_MISC_BUILD_ID_SIZE), 0},
        .pid = ID_NONE,
        .size = map->build_id_size,
    };
    memcpy(entry.id, map->build_id, map->build_id_size);
    bytes_append(&file->build_ids, &entry, sizeof entry);
    perf_append_name(&file->build_ids, name);
    perf_append_u32(&file->build_ids, 0); /* aligns the next */
    entry.header.size = (uint16_t)(file->build_ids.count - start);
    memcpy(file->build_ids.at + start, &entry.header, sizeof entry.header);
}

static void encode_ksymbol(struct perf_file *file, const struct rec_map *map)
{
    struct bytes *record = start_record(file, PERF_RECORD_KSYMBOL, 0);
    uint16_t type_and_flags[] = {PERF_RECORD_KSYMBOL_TYPE_BPF,
                                 map->flags & MAP_IS_REMOVAL ? PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER : 0};
    perf_append_u64(record, map->start);
    perf_append_u32(record, (uint32_t)map->size);
    bytes_append(record, type_and_flags, sizeof type_and_flags);
    perf_append_name(record, REC_STRING(map, name));
}

static void encode_map(struct perf_file *file, const struct recording *recording, const struct rec_map *map)
{
    const uint32_t mode = map->head.pid == ID_NONE ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
    const bool is_data = map->flags & MAP_IS_DATA;
    struct bytes *record = start_record(file, PERF_RECORD_MMAP2,
                                        mode | (is_data ? PERF_RECORD_MISC_MMAP_DATA : 0U) |
                                            (map->build_id_size ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0U));
    append_thread(file, recording, map->head.pid, map->head.tid);
    perf_append_u64(record, map->start);
    perf_append_u64(record, map->size);
    perf_append_u64(record, map->kind == IMAGE_KERNEL   ? map->anchor
                            : map->kind == IMAGE_MODULE ? 0
                                                        : map->offset);
    if (map->build_id_size) {
        perf_append_u32(record, map->build_id_size);
        bytes_append(record, map->build_id, sizeof map->build_id);
    } else {
        perf_append_u64(record, 0); /* the device */
        perf_append_u64(record, map->inode);
        perf_append_u64(record, map->inode_generation);
    }
    perf_append_u32(record, PROT_READ | (is_data ? PROT_WRITE : PROT_EXEC));
    perf_append_u32(record, MAP_PRIVATE);
    perf_append_name(record, REC_STRING(map, name));
    file->has_kernel |= mode == PERF_RECORD_MISC_KERNEL;
    list_build_id(file, map, REC_STRING(map, name), mode);
}

static void encode_task(struct perf_file *file, const struct recording *recording, const struct rec *rec)
{
    const struct rec_fork *fork = rec->type == REC_FORK ? REC_AS(fork, rec) : NULL;
    start_record(file, fork ? PERF_RECORD_FORK : PERF_RECORD_EXIT,
                 fork && (fork->flags & FORK_EXISTING) ? PERF_RECORD_MISC_FORK_EXEC : 0);
    append_thread(file, recording, rec->pid, fork ? fork->parent_pid : rec->pid);
    append_thread(file, recording, rec->tid, fork ? fork->parent_tid : rec->tid);
    perf_append_u64(&file->record, rec->time);
}

static void encode_switch(struct perf_file *file, const struct recording *recording,
                          const struct rec_switch *change)
{
    const bool names_other = change->other_tid != ID_NONE;
    start_record(file, names_other ? PERF_RECORD_SWITCH_CPU_WIDE : PERF_RECORD_SWITCH,
                 (change->flags & SWITCH_OUT ? PERF_RECORD_MISC_SWITCH_OUT : 0U) |
                     (change->flags & SWITCH_PREEMPTED ? PERF_RECORD_MISC_SWITCH_OUT_PREEMPT : 0U));
    if (names_other)
        append_thread(file, recording, change->other_pid, change->other_tid);
}

static void encode_loss(struct perf_file *file, const struct rec_lost *lost)
{
    start_record(file, lost->kind == LOST_SAMPLES ? PERF_RECORD_LOST_SAMPLES : PERF_RECORD_LOST, 0);
    if (lost->kind != LOST_SAMPLES)
        perf_append_u64(&file->record, 1); /* the event */
    perf_append_u64(&file->record, lost->count);
}

/* False if perf has no form for the record. */
static bool encode_sideband(struct perf_file *file, const struct recording *recording, const struct rec *rec)
{
    switch (rec->type) {
    case REC_MAP:
        if (REC_AS(map, rec)->kind == IMAGE_KSYMBOL)
            encode_ksymbol(file, REC_AS(map, rec));
        else if (REC_AS(map, rec)->flags & (MAP_IS_OVERLAY | MAP_IS_REMOVAL | MAP_IS_CODE_ONLY))
            return false;
        else
            encode_map(file, recording, REC_AS(map, rec));
        return true;
    case REC_COMM:
        start_record(file, PERF_RECORD_COMM,
                     REC_AS(comm, rec)->flags & COMM_EXEC ? PERF_RECORD_MISC_COMM_EXEC : 0);
        append_thread(file, recording, rec->pid, rec->tid);
        perf_append_name(&file->record, REC_STRING(REC_AS(comm, rec), name));
        return true;
    case REC_FORK:
    case REC_EXIT:
        encode_task(file, recording, rec);
        return true;
    case REC_SWITCH:
        encode_switch(file, recording, REC_AS(switch, rec));
        return !(REC_AS(switch, rec)->flags & SWITCH_TRACE_START);
    case REC_LOST:
        encode_loss(file, REC_AS(lost, rec));
        return REC_AS(lost, rec)->count != 0;
    default:
        return false;
    }
}

void perf_put_sideband(struct perf_file *file, const struct recording *recording, const struct rec *rec)
{
    if (!encode_sideband(file, recording, rec))
        return;
    struct perf_sample_id id = {ids_get(&file->ids, recording, rec->pid),
                                ids_get(&file->ids, recording, rec->tid), rec->time, MAX(rec->cpu, 0),
                                .id = 1};
    bytes_append(&file->record, &id, sizeof id);
    finish_record(file);
    file->sideband_count++;
}
