/* Arm SPE: each record describes one sampled operation, and becomes a sample with fields like a tracepoint's.
 */
#include "spe_packet.h"
#include "walker.h"

#include <inttypes.h>

enum spe_event {
    EVENT_L1_ACCESS = 1 << 2,
    EVENT_L1_MISS = 1 << 3,
    EVENT_TLB_ACCESS = 1 << 4,
    EVENT_TLB_MISS = 1 << 5,
    EVENT_NOT_TAKEN = 1 << 6,
    EVENT_MISPREDICTED = 1 << 7,
    EVENT_LLC_ACCESS = 1 << 8,
    EVENT_LLC_MISS = 1 << 9,
    EVENT_REMOTE = 1 << 10,
    EVENT_L2_ACCESS = 1 << 19,
    EVENT_L2_MISS = 1 << 20,
};

enum {
    CLASS_MEMORY = 1,
    CLASS_BRANCH = 2,
    MEMORY_IS_STORE = 1,
    MEMORY_ATOMIC_MASK = 0xe6,
    MEMORY_ATOMIC = 0x06,
    BRANCH_IS_CONDITIONAL = 1,
    ADDRESS_BITS = 56, /* above are a tag, or the exception level */
    LEVEL_SHIFT = 61,
};

struct record {
    uint64_t addresses[SPE_ADDRESSES];
    uint16_t counters[SPE_COUNTERS];
    uint64_t events, data_source, timestamp;
    uint32_t context, class, operation;
    uint32_t has_address; /* a bit for each */
};

/* The `raw` part of a sample. */
struct fields {
    uint64_t data_address, target, events, data_source;
    char op[8], cache[8], tlb[5];
    uint8_t l1_miss, llc_miss, tlb_miss, branch_miss, remote;
    uint16_t latency, issue_latency, translation_latency;
};

#define FIELD(declaration, name)                                                                             \
    {                                                                                                        \
        declaration, offsetof(struct fields, name), sizeof((struct fields){0}.name)                          \
    }
static const struct {
    const char *declaration;
    size_t offset, size;
} field_list[] = {
    FIELD("char op[8]", op),
    FIELD("u16 latency", latency),
    FIELD("u16 issue_latency", issue_latency),
    FIELD("u16 translation_latency", translation_latency),
    FIELD("char cache[8]", cache),
    FIELD("char tlb[5]", tlb),
    FIELD("u8 l1_miss", l1_miss),
    FIELD("u8 llc_miss", llc_miss),
    FIELD("u8 tlb_miss", tlb_miss),
    FIELD("u8 branch_miss", branch_miss),
    FIELD("u8 remote", remote),
    FIELD("void * data_address", data_address),
    FIELD("void * target", target),
    FIELD("u64 events", events),
    FIELD("u64 data_source", data_source),
};

static void announce(const struct setup *setup, const struct rec_aux *aux, struct bytes *records)
{
    char *format = mem_string("name: arm_spe\nID: 0\nformat:\n\n");
    for (size_t i = 0; i < COUNT_OF(field_list); i++) {
        char *longer = mem_format("%s\tfield:%s;\toffset:%zu;\tsize:%zu;\tsigned:0;\n", format,
                                  field_list[i].declaration, field_list[i].offset, field_list[i].size);
        free(format);
        format = longer;
    }
    char *whole = mem_format("%s\nprint fmt: \"op=%%s latency=%%u cache=%%s tlb=%%s data_address=0x%%llx "
                             "target=0x%%llx events=0x%%llx\", REC->op, REC->latency, REC->cache, REC->tlb, "
                             "REC->data_address, REC->target, REC->events\n",
                             format);
    struct rec_event event = {.head = rec_head(REC_EVENT, aux->head.source, 0),
                              .event = setup->spare_event,
                              .kind = EVENT_SYNTHESIZED};
    REC_APPEND(records, event, rec_string_part(&event.name, "arm_spe"),
               rec_string_part(&event.format, whole));
    free(format);
    free(whole);
}

/* Returns SPE_END, SPE_BAD or SPE_CUT. */
static enum spe_type read_record(struct cursor *cursor, struct record *record)
{
    *record = (struct record){0};
    while (cursor_left(cursor)) {
        struct spe_packet packet = spe_parse(cursor);
        switch (packet.type) {
        case SPE_TIMESTAMP:
            record->timestamp = packet.value;
            return SPE_END;
        case SPE_BAD:
        case SPE_CUT:
        case SPE_END:
            return packet.type;
        case SPE_ADDRESS:
            if (packet.index >= SPE_ADDRESSES)
                break;
            /* The end of the record before was lost. */
            if (record->has_address & 1U << packet.index)
                return SPE_BAD;
            record->addresses[packet.index] = packet.value;
            record->has_address |= 1U << packet.index;
            break;
        case SPE_COUNTER:
            if (packet.index < SPE_COUNTERS)
                record->counters[packet.index] = (uint16_t)packet.value;
            break;
        case SPE_CONTEXT:
            record->context = packet.value ? (uint32_t)packet.value : record->context;
            break;
        case SPE_OPERATION:
            record->class = packet.index;
            record->operation = (uint32_t)packet.value;
            break;
        case SPE_EVENTS:
            record->events = packet.value;
            break;
        case SPE_DATA_SOURCE:
            record->data_source = packet.value;
            break;
        default:
            break;
        }
    }
    return SPE_CUT;
}

/* Skips to a PC packet that starts a good record. */
static void find_record(struct cursor *cursor)
{
    enum {
        RECORD_MAX = 2048
    };
    for (const uint8_t *at = cursor->at; (at = memchr(at, SPE_HEADER_PC, (size_t)(cursor->end - at))); at++) {
        struct cursor trial = cursor_over(at, MIN((size_t)(cursor->end - at), RECORD_MAX));
        struct record record;
        if (read_record(&trial, &record) == SPE_END) {
            cursor->at = at;
            return;
        }
    }
    cursor->at = cursor->end;
}

static uint64_t virtual_address(const struct record *record, enum spe_address which)
{
    return (uint64_t)((int64_t)(record->addresses[which] << (64 - ADDRESS_BITS)) >> (64 - ADDRESS_BITS));
}

static const char *operation_name(const struct record *record)
{
    if (record->class != CLASS_MEMORY)
        return record->class == CLASS_BRANCH ? "branch" : "other";
    if ((record->operation & MEMORY_ATOMIC_MASK) == MEMORY_ATOMIC)
        return "atomic";
    return record->operation & MEMORY_IS_STORE ? "store" : "load";
}

/* The farthest level that the events name. */
static const char *cache_name(uint64_t events)
{
    static const struct {
        uint64_t event;
        const char *name;
    } levels[] = {{EVENT_REMOTE, "remote"},   {EVENT_LLC_MISS, "memory"}, {EVENT_LLC_ACCESS, "LLC"},
                  {EVENT_L2_MISS, "L2-miss"}, {EVENT_L2_ACCESS, "L2"},    {EVENT_L1_MISS, "L1-miss"},
                  {EVENT_L1_ACCESS, "L1"}};
    for (size_t i = 0; i < COUNT_OF(levels); i++)
        if (events & levels[i].event)
            return levels[i].name;
    return "-";
}

static struct fields fields_of(const struct record *record)
{
    uint64_t events = record->events;
    struct fields fields = {
        .data_address = virtual_address(record, SPE_DATA),
        .target = virtual_address(record, SPE_TARGET),
        .events = events,
        .data_source = record->data_source,
        .l1_miss = (events & EVENT_L1_MISS) != 0,
        .llc_miss = (events & EVENT_LLC_MISS) != 0,
        .tlb_miss = (events & EVENT_TLB_MISS) != 0,
        .branch_miss = (events & EVENT_MISPREDICTED) != 0,
        .remote = (events & EVENT_REMOTE) != 0,
        .latency = record->counters[SPE_TOTAL],
        .issue_latency = record->counters[SPE_ISSUE],
        .translation_latency = record->counters[SPE_TRANSLATION],
    };
    strcpy(fields.op, operation_name(record));
    strcpy(fields.cache, cache_name(events));
    strcpy(fields.tlb, events & EVENT_TLB_MISS ? "miss" : events & EVENT_TLB_ACCESS ? "hit" : "-");
    return fields;
}

static void put_sample(struct walker *walker, const struct record *record)
{
    const struct setup *setup = walker->job->setup;
    bool is_timed = record->timestamp && setup->tsc.mult && !walker->blocks.shared->timeless;
    walker_estimate_time(walker, !is_timed);
    if (is_timed)
        walker_set_time(walker, tsc_to_time(&setup->tsc, record->timestamp));
    walker_set_thread(walker, record->context && record->context <= INT32_MAX ? (int32_t)record->context
                              : is_timed                                      ? ID_NONE
                                                                              : walker->piece->head.tid);

    struct fields fields = fields_of(record);
    struct rec_sample sample = {
        .head = walker_head(walker, REC_SAMPLE),
        .event = setup->spare_event,
        .mode = record->addresses[SPE_PC] >> LEVEL_SHIFT & 3 ? MODE_KERNEL : MODE_USER,
        .ip = virtual_address(record, SPE_PC),
        .period = setup->period,
    };
    if (record->has_address & 1U << SPE_DATA) {
        sample.flags = SAMPLE_HAS_ADDR;
        sample.addr = fields.data_address;
    } else if ((record->has_address & 1U << SPE_TARGET) && !(record->events & EVENT_NOT_TAKEN)) {
        sample.flags = SAMPLE_HAS_ADDR | SAMPLE_IS_BRANCH;
        sample.addr = fields.target;
        sample.branch = record->operation & BRANCH_IS_CONDITIONAL ? BRANCH_CONDITIONAL : 0;
    }
    const struct sample_value values[] = {
        {VALUE_WEIGHT, 0, fields.latency},
        {VALUE_PHYSICAL_ADDRESS, 0, record->addresses[SPE_PHYSICAL] & ((UINT64_C(1) << ADDRESS_BITS) - 1)}};
    size_t value_count = record->has_address & 1U << SPE_PHYSICAL ? 2 : 1;
    REC_APPEND(&walker->job->output, sample, {&sample.raw, &fields, sizeof fields},
               {&sample.values, values, value_count * sizeof *values});
    walker->in_gap = false;
}

/* The hardware starts each buffer with a record, and may cut the last one short. */
static void decode(struct walker *walker, struct job *job)
{
    for (struct job_run run = {0}; job_next_run(job, &run);) {
        struct cursor cursor = cursor_over(job->data.at + run.start, run.end - run.start);
        walker_set_piece(walker, run.last, false);
        if (job->pieces.at[run.first].aux.flags & AUX_SNAPSHOT)
            find_record(&cursor);
        while (cursor_left(&cursor)) {
            const uint8_t *start = cursor.at;
            struct record record;
            enum spe_type end = read_record(&cursor, &record);
            if (end == SPE_END && (record.has_address & 1U << SPE_PC)) {
                put_sample(walker, &record);
            } else if (end != SPE_CUT) {
                walker_estimate_time(walker, !walker->time || walker->time_is_estimated);
                walker_gap(walker, GAP_BAD_PACKET, "the trace has a damaged record");
                const uint8_t *pc = memchr(start, SPE_HEADER_PC, (size_t)(cursor.at - start));
                cursor.at = pc ? pc + 1 : cursor.at;
                find_record(&cursor);
            }
        }
    }
}

static void dump(struct job *job)
{
    for (struct job_run run = {0}; job_next_run(job, &run);) {
        for (struct cursor cursor = cursor_over(job->data.at + run.start, run.end - run.start);
             cursor_left(&cursor);) {
            const uint8_t *at = cursor.at;
            struct spe_packet packet = spe_parse(&cursor);
            size_t start = (size_t)(at - job->data.at), size = (size_t)(cursor.at - at);
            if (packet.type <= SPE_END)
                job_dump_line(job, start, size, "%s", spe_name(packet.type));
            else if (packet.type >= SPE_ADDRESS && packet.type <= SPE_OPERATION)
                job_dump_line(job, start, size, "%s %u %#" PRIx64, spe_name(packet.type), packet.index,
                              packet.value);
            else
                job_dump_line(job, start, size, "%s %#" PRIx64, spe_name(packet.type), packet.value);
        }
    }
}

const struct trace_format arm_spe_format = {
    .decode = decode, .dump = dump, .announce = announce, .names_threads = true};
