/*
 * Writes the stream that standard input describes, a record to a line. Numbers are decimal or 0xHEX, lists
 * are separated by commas, and %HH in a name is any byte.
 *
 *   recording [arm] [emulated] [jit-injected] [shard K,N]
 *   event NUMBER NAME [trace | FORMAT_FILE]
 *   at TIME PID TID CPU           the head of the records that follow; the kernel is pid -1
 *   info KEY VALUE | comm NAME | map START SIZE PATH
 *   symbol ADDRESS SIZE NAME      in the last mapping
 *   sample EVENT IP PERIOD [kernel] [chain CALLER,...] [branch FROM,TO,FLAGS] [raw WORD,...] [addr ADDRESS]
 *          [counter EVENT,VALUE] [weight VALUE]
 *   block ADDRESS COUNT KIND      of 4-byte instructions in the last mapping; block N is paths 2N and 2N+1
 *   flow EVENT [bts] PATH... +NANOSECONDS...
 *   retire | gap REASON [TEXT] | lost COUNT | aux EVENT | end [exit STATUS | signal NUMBER]
 */
#include "base/parse.h"
#include "stream/writer.h"
#include "support/check.h"

#include <elf.h>
#include <linux/perf_event.h>

struct maker {
    struct writer writer;
    struct rec origin;
    struct rec_map map;
    uint32_t dictionary, regions, paths;
    char *rest; /* of the line */
};

static char *word(struct maker *maker)
{
    char *text = strtok_r(NULL, " \n", &maker->rest), *to = text;
    for (const char *at = text; at && *at; to++) {
        bool is_coded = at[0] == '%' && at[1] && at[2];
        *to = (char)(is_coded ? strtol((char[]){at[1], at[2], 0}, NULL, 16) : *at);
        at += is_coded ? 3 : 1;
    }
    if (to)
        *to = 0;
    return text;
}

static bool is(const char *text, const char *wanted)
{
    return text && strcmp(text, wanted) == 0;
}

static uint64_t number_of(const char *text)
{
    uint64_t value;
    CHECK(text && parse_number(text + (*text == '-'), &value));
    return *text == '-' ? -value : value;
}

static uint64_t number(struct maker *maker)
{
    return number_of(word(maker));
}

/* Appends a list as little-endian numbers of `size` bytes. */
static void numbers(struct maker *maker, struct bytes *into, size_t size)
{
    for (char *list = word(maker); list;)
        bytes_append(into, &(uint64_t){number_of(strsep(&list, ","))}, size);
}

static struct rec head(const struct maker *maker, enum rec_type type)
{
    struct rec result = rec_head(type, 0, 0);
    if (!(result.flags & REC_UNTIMED))
        result.time = maker->origin.time;
    result.pid = maker->origin.pid;
    result.tid = maker->origin.tid;
    result.cpu = maker->origin.cpu;
    return result;
}

#define PUT(record, ...) REC_APPEND(writer_buffer(&maker->writer), record, __VA_ARGS__)
#define PUT_FIXED(record) REC_APPEND_FIXED(writer_buffer(&maker->writer), record)

static void put_recording(struct maker *maker)
{
    struct rec_header header = header_create(0);
    header.machine = EM_X86_64;
    for (const char *option; (option = word(maker));) {
        if (is(option, "arm")) {
            header.machine = EM_ARM;
            header.word_size = 4;
        } else if (is(option, "emulated")) {
            header.clock = STREAM_CLOCK_INSTRUCTIONS;
        } else if (is(option, "jit-injected")) {
            header.stages = STAGE_JIT_INJECT;
        } else {
            char *list = word(maker);
            memset(header.id, 1, sizeof header.id);
            header.shard = (uint32_t)number_of(strsep(&list, ","));
            header.shards = (uint32_t)number_of(list);
        }
    }
    PUT_FIXED(header);
    maker->regions = maker->paths = 0;
}

static void put_event(struct maker *maker)
{
    struct rec_event event = {head(maker, REC_EVENT), .event = (uint32_t)number(maker)};
    const char *name = word(maker), *kind = word(maker);
    struct bytes format = {0};
    struct err err;
    event.kind = !kind ? EVENT_SAMPLED : is(kind, "trace") ? EVENT_TRACE : EVENT_TRACEPOINT;
    CHECK(event.kind != EVENT_TRACEPOINT || file_slurp(kind, MIB, &format, &err));
    PUT(event, rec_string_part(&event.name, name), rec_string_part(&event.format, (const char *)format.at));
    VEC_FREE(format);
}

static void put_at(struct maker *maker)
{
    maker->origin.time = number(maker);
    maker->origin.pid = (int32_t)number(maker);
    maker->origin.tid = (int32_t)number(maker);
    maker->origin.cpu = (int32_t)number(maker);
}

static void put_info(struct maker *maker)
{
    struct rec_info info = {.head = head(maker, REC_INFO)};
    const char *key = word(maker), *value = word(maker);
    PUT(info, rec_string_part(&info.key, key), rec_string_part(&info.value, value));
}

static void put_comm(struct maker *maker)
{
    struct rec_comm comm = {.head = head(maker, REC_COMM)};
    PUT(comm, rec_string_part(&comm.name, word(maker)));
}

static void put_map(struct maker *maker)
{
    struct rec_map map = {head(maker, REC_MAP), .start = number(maker)};
    map.size = number(maker);
    const char *name = word(maker);
    map.kind = is(name, "//anon") ? IMAGE_ANON : map.head.pid == ID_NONE ? IMAGE_KERNEL : IMAGE_FILE;
    map.offset = map.kind == IMAGE_FILE ? 0 : map.start;
    map.image = image_key(name, NULL, 0, 0);
    PUT(map, rec_string_part(&map.name, name));
    maker->map = map;
}

static void put_symbol(struct maker *maker)
{
    struct rec_symbols symbols = {head(maker, REC_SYMBOLS), .image = maker->map.image};
    struct symbol_entry entry = {.offset = number(maker) - maker->map.start + maker->map.offset};
    entry.size = (uint32_t)number(maker);
    PUT(symbols, {&symbols.entries, &entry, sizeof entry}, rec_string_part(&symbols.strings, word(maker)));
}

static void put_sample(struct maker *maker)
{
    struct rec_sample sample = {head(maker, REC_SAMPLE), .event = (uint16_t)number(maker), .mode = MODE_USER};
    sample.ip = number(maker);
    sample.period = number(maker);
    struct bytes chain = {0}, branches = {0}, raw = {0}, values = {0};
    for (const char *option; (option = word(maker));) {
        if (is(option, "kernel")) {
            sample.mode = MODE_KERNEL;
        } else if (is(option, "chain")) {
            uint64_t start[] = {sample.mode == MODE_USER ? PERF_CONTEXT_USER : PERF_CONTEXT_KERNEL,
                                sample.ip};
            bytes_append(&chain, start, sizeof start);
            numbers(maker, &chain, sizeof(uint64_t));
        } else if (is(option, "branch")) {
            numbers(maker, &branches, sizeof(uint64_t));
        } else if (is(option, "raw")) {
            numbers(maker, &raw, sizeof(uint32_t));
        } else if (is(option, "addr")) {
            sample.flags |= SAMPLE_HAS_ADDR;
            sample.addr = number(maker);
        } else {
            char *list = word(maker);
            struct sample_value value = {.kind = is(option, "counter") ? VALUE_COUNTER : VALUE_WEIGHT};
            value.event = value.kind == VALUE_COUNTER ? (uint32_t)number_of(strsep(&list, ",")) : 0;
            value.value = number_of(list);
            bytes_append(&values, &value, sizeof value);
        }
    }
    PUT(sample, {&sample.chain, chain.at, chain.count}, {&sample.branches, branches.at, branches.count},
        {&sample.raw, raw.at, raw.count}, {&sample.values, values.at, values.count});
    VEC_FREE(chain);
    VEC_FREE(branches);
    VEC_FREE(raw);
    VEC_FREE(values);
}

static void put_block(struct maker *maker)
{
    struct rec_region region = {head(maker, REC_REGION), maker->dictionary, MODE_USER, maker->map.image,
                                maker->map.start - maker->map.offset};
    PUT_FIXED(region);
    struct {
        uint32_t no_steps;
        struct block_entry block;
    } entry = {0, {.address = number(maker), .region = maker->regions++, .isa = ISA_A64}};
    entry.block.count = (uint8_t)number(maker);
    entry.block.size = (uint8_t)(4 * entry.block.count);
    entry.block.kind = (uint8_t)number(maker);
    entry.block.flags = entry.block.kind == BLOCK_JUMP ? BLOCK_CONDITIONAL : 0;
    for (uint32_t i = 0; i < entry.block.count; i++)
        entry.block.lengths |= UINT64_C(4) << (4 * i);
    struct rec_paths paths = {head(maker, REC_PATHS), maker->dictionary, .first = maker->paths};
    PUT(paths, {&paths.entries, &entry, sizeof entry});
    maker->paths += 2;
}

static void put_flow(struct maker *maker)
{
    struct rec_flow flow = {head(maker, REC_FLOW), maker->dictionary, (uint16_t)number(maker),
                            .end_time = maker->origin.time};
    VEC(uint32_t) items = {0};
    for (const char *item; (item = word(maker));) {
        if (is(item, "bts")) {
            flow.flags = FLOW_WEIGHT_IS_BRANCHES;
        } else if (*item == '+') {
            flow.end_time += number_of(item + 1);
            VEC_PUSH(items, FLOW_TICK | (uint32_t)number_of(item + 1));
        } else {
            VEC_PUSH(items, (uint32_t)number_of(item));
        }
    }
    PUT(flow, {&flow.items, items.at, items.count * sizeof *items.at});
    VEC_FREE(items);
    maker->origin.time = flow.end_time;
}

static void put_retire(struct maker *maker)
{
    struct rec_retire retire = {head(maker, REC_RETIRE), .dictionary = maker->dictionary++};
    PUT_FIXED(retire);
    maker->regions = maker->paths = 0;
}

static void put_gap(struct maker *maker)
{
    struct rec_gap gap = {head(maker, REC_GAP), .reason = (uint32_t)number(maker)};
    PUT(gap, rec_string_part(&gap.text, word(maker)));
}

static void put_lost(struct maker *maker)
{
    struct rec_lost lost = {head(maker, REC_LOST), .count = number(maker)};
    PUT_FIXED(lost);
}

static void put_aux(struct maker *maker)
{
    struct rec_aux aux = {head(maker, REC_AUX), .event = (uint16_t)number(maker), .format = AUX_INTEL_PT};
    PUT(aux, {&aux.data, &(uint64_t){0}, sizeof(uint64_t)});
}

static void put_end(struct maker *maker)
{
    struct rec_end end = {.head = head(maker, REC_END)};
    const char *how = word(maker);
    if (how) {
        end.flags = is(how, "exit") ? END_EXITED : END_KILLED;
        end.status = (uint32_t)number(maker);
    }
    PUT_FIXED(end);
}

int main(void)
{
    static const struct {
        const char *name;
        void (*put)(struct maker *maker);
    } kinds[] = {
        {"recording", put_recording}, {"event", put_event}, {"at", put_at},         {"info", put_info},
        {"comm", put_comm},           {"map", put_map},     {"symbol", put_symbol}, {"sample", put_sample},
        {"block", put_block},         {"flow", put_flow},   {"retire", put_retire}, {"gap", put_gap},
        {"lost", put_lost},           {"aux", put_aux},     {"end", put_end},
    };
    struct maker maker = {.origin = rec_head(REC_HEADER, 0, 0)};
    struct err err;
    CHECK(writer_init(&maker.writer, &(struct writer_options){0}, &err));
    char *line = NULL;
    for (size_t room = 0; getline(&line, &room, stdin) > 0;) {
        maker.rest = line;
        const char *name = word(&maker);
        size_t kind = 0;
        while (name && kind < COUNT_OF(kinds) && !is(name, kinds[kind].name))
            kind++;
        CHECK(kind < COUNT_OF(kinds));
        if (name)
            kinds[kind].put(&maker);
    }
    free(line);
    CHECK(writer_finish(&maker.writer, &err));
    return 0;
}
