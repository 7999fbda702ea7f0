#include "jitdump.h"

#include "base/cursor.h"

#include <inttypes.h>

#define JITDUMP_MAGIC UINT32_C(0x4a695444)
#define V8_PADDING UINT32_C(0xdeadbeef)

enum {
    HEADER_SIZE = 40,
    RECORD_HEAD_SIZE = 16,
    LATEST_VERSION = 2,
    FLAG_ARCH_TIMESTAMP = 1,
    EH_FRAME_HDR_VERSION = 1,
    /* Where the code starts in the ELF files of perf inject, older and newer. */
    OLD_PERF_TEXT_OFFSET = 0x40,
    NEW_PERF_TEXT_OFFSET = 0x80,
};

enum record_id {
    CODE_LOAD = 0,
    CODE_MOVE = 1,
    CODE_DEBUG_INFO = 2,
    CODE_CLOSE = 3,
    CODE_UNWINDING_INFO = 4,
};

struct record {
    uint32_t id, size;
    uint64_t timestamp;
    struct cursor body;
};

struct debug_entry {
    uint64_t address;
    uint32_t line;
    const char *file;
};

static void note_damage(struct jitdump *dump, const char *what)
{
    if (!dump->is_damaged)
        err_set(&dump->damage, "%s at byte %" PRIu64, what, dump->position);
    dump->is_damaged = true;
}

static void lose(struct jitdump *dump, const char *why)
{
    note_damage(dump, why);
    dump->is_lost = true;
}

static void parse_header(struct jitdump *dump, struct cursor *file)
{
    struct cursor header = *file;
    uint32_t magic = cursor_u32(&header);
    header.swap = magic == __builtin_bswap32(JITDUMP_MAGIC);
    uint32_t version = cursor_u32(&header), size = cursor_u32(&header);
    cursor_u32(&header); /* the architecture */
    dump->is_from_v8 = cursor_u32(&header) == V8_PADDING;
    dump->pid = (int32_t)cursor_u32(&header);
    cursor_u64(&header); /* a timestamp, which V8 takes from another clock than those of its records */
    uint64_t flags = cursor_u64(&header);
    if (header.overrun)
        return;
    if (magic != JITDUMP_MAGIC && !header.swap) {
        lose(dump, "it is no jitdump: the magic number is missing");
    } else if (version > LATEST_VERSION || (flags & ~(uint64_t)FLAG_ARCH_TIMESTAMP)) {
        lose(dump, "the header has an unknown version or flag");
    } else if (size < HEADER_SIZE || size > JITDUMP_RECORD_LIMIT) {
        lose(dump, "the header has an impossible size");
    } else if (size <= cursor_left(file)) {
        cursor_take(file, size);
        dump->has_header = true;
        dump->is_swapped = header.swap;
        dump->uses_counter = flags & FLAG_ARCH_TIMESTAMP;
        dump->position = size;
    }
}

static bool has_good_size(const struct record *record)
{
    return record->size >= RECORD_HEAD_SIZE && record->size <= JITDUMP_RECORD_LIMIT;
}

/* False unless a whole record is there. */
static bool next_record(struct cursor *file, struct record *record)
{
    struct cursor rest = *file;
    record->id = cursor_u32(&rest);
    record->size = cursor_u32(&rest);
    record->timestamp = cursor_u64(&rest);
    if (rest.overrun)
        record->size = RECORD_HEAD_SIZE;
    if (!has_good_size(record))
        return false;
    record->body = cursor_part(&rest, record->size - RECORD_HEAD_SIZE);
    if (!rest.overrun)
        *file = rest;
    return !rest.overrun;
}

static bool next_debug_entry(struct cursor *body, struct debug_entry *entry)
{
    entry->address = cursor_u64(body);
    entry->line = cursor_u32(body);
    cursor_u32(body); /* the column */
    const char *file = cursor_string(body);
    /* perf's JVMTI agent has a short form for the file of the entry before. */
    if (strcmp(file, "\xff") != 0)
        entry->file = file;
    return !body->overrun;
}

static void survey_lines(struct jitdump *dump, struct cursor file)
{
    for (struct record record; dump->least_line_distance != 1 && next_record(&file, &record);) {
        if (record.id != CODE_DEBUG_INFO)
            continue;
        uint64_t start = cursor_u64(&record.body), count = cursor_u64(&record.body);
        for (struct debug_entry entry; count-- && next_debug_entry(&record.body, &entry);)
            if (entry.address >= start && entry.address - start < dump->least_line_distance - 1)
                dump->least_line_distance = entry.address - start + 1;
    }
}

/*
 * V8 and LLVM add the text offset of perf's ELF files to the address of each line, to suit perf; others
 * follow the specification. Some function's first line is at its first byte, which gives the amount away.
 */
static uint64_t line_bias(const struct jitdump *dump)
{
    uint64_t least = dump->least_line_distance - 1;
    if (least == OLD_PERF_TEXT_OFFSET || least == NEW_PERF_TEXT_OFFSET)
        return least;
    return dump->is_from_v8 && least > OLD_PERF_TEXT_OFFSET ? OLD_PERF_TEXT_OFFSET : 0;
}

static int compare_lines(const void *a, const void *b)
{
    const struct line_entry *first = a, *second = b;
    return first->offset != second->offset ? COMPARE(first->offset, second->offset)
                                           : COMPARE(first->size, second->size);
}

/* Each line reaches to the next, or to the end of the code. Of several at one address, the last counts. */
static void size_lines(struct code_lines *lines, uint64_t code_size)
{
    size_t kept = 0;
    for (size_t i = 0; i < lines->entries.count; i++) {
        struct line_entry entry = lines->entries.at[i];
        entry.size = (uint32_t)((i + 1 < lines->entries.count ? lines->entries.at[i + 1].offset : code_size) -
                                entry.offset);
        struct line_entry *before = kept ? &lines->entries.at[kept - 1] : NULL;
        if (before && before->line == entry.line && before->file == entry.file &&
            before->offset + before->size == entry.offset)
            before->size += entry.size;
        else if (entry.size && entry.line)
            lines->entries.at[kept++] = entry;
    }
    lines->entries.count = kept;
}

static void read_lines(struct jitdump *dump, const struct bytes *debug, uint64_t code_size)
{
    struct code_lines *lines = &dump->lines;
    struct cursor body = cursor_over(debug->at, debug->count);
    body.swap = dump->is_swapped;
    uint64_t start = cursor_u64(&body) + line_bias(dump), count = cursor_u64(&body);
    lines->entries.count = lines->strings.count = 0;
    VEC_PUSH(lines->strings, 0);

    struct debug_entry entry = {.file = ""};
    const char *previous_file = "";
    uint32_t file = 0;
    bool is_sorted = true;
    for (uint32_t i = 0; i < count && next_debug_entry(&body, &entry); i++) {
        uint64_t offset = entry.address - start;
        if (offset >= code_size)
            continue;
        if (entry.file != previous_file && strcmp(entry.file, previous_file) != 0) {
            file = (uint32_t)lines->strings.count;
            bytes_append(&lines->strings, entry.file, strlen(entry.file) + 1);
        }
        previous_file = entry.file;
        is_sorted &= !lines->entries.count || VEC_LAST(lines->entries).offset <= offset;
        /* Until the entries are in order, `size` keeps the order that they came in. */
        VEC_PUSH(lines->entries,
                 (struct line_entry){.offset = offset, .size = i, .line = entry.line, .file = file});
    }
    if (!is_sorted)
        VEC_SORT(lines->entries, compare_lines);
    size_lines(lines, code_size);
}

/*
 * The tables are laid out as if they followed the code, aligned to 8. The specification puts the header
 * first, but perf and V8 put it last; an .eh_frame starts with a length, which is never the header's odd
 * version.
 */
static void read_unwinding(const struct jitdump *dump, struct code *code)
{
    struct cursor body = cursor_over(dump->unwinding.at, dump->unwinding.count);
    body.swap = dump->is_swapped;
    uint64_t size = cursor_u64(&body), header_size = cursor_u64(&body), mapped_size = cursor_u64(&body);
    const uint8_t *tables = cursor_take(&body, size);
    if (!tables || header_size >= size)
        return;
    bool header_is_first = header_size && tables[0] == EH_FRAME_HDR_VERSION;
    /* LLVM's linker describes a whole object in one unmapped record, whose addresses fit no one function. */
    if (header_is_first && !mapped_size)
        return;
    code->eh_frame_size = size - header_size;
    code->eh_frame_hdr_size = header_is_first ? 0 : header_size;
    code->eh_frame = header_is_first ? tables + header_size : tables;
    code->eh_frame_hdr = tables + code->eh_frame_size;
    code->eh_frame_offset = align8(code->size) + (header_is_first ? header_size : 0);
}

static struct jitdump_event start_event(struct record *record)
{
    struct jitdump_event event = {.timestamp = record->timestamp, .pid = (int32_t)cursor_u32(&record->body)};
    cursor_u32(&record->body); /* the thread */
    cursor_u64(&record->body); /* the `vma`, which repeats the address, or is 0 */
    return event;
}

static void take_load(struct jitdump *dump, struct record *record)
{
    struct jitdump_event event = start_event(record);
    event.address = cursor_u64(&record->body);
    event.code.size = cursor_u64(&record->body);
    event.index = cursor_u64(&record->body);
    event.code.name = cursor_string(&record->body);
    if (record->body.overrun)
        return;
    /* Some runtimes leave the bytes out. */
    struct cursor bytes = record->body;
    event.code.bytes = cursor_take(&bytes, event.code.size);
    dump->loads++;

    struct bytes *debug = table_get(&dump->debug_by_address, event.address, 0).pointer;
    if (debug && debug->count) {
        read_lines(dump, debug, MIN(event.code.size, UINT32_MAX));
        event.code.lines = &dump->lines;
        VEC_FREE(*debug);
    }
    read_unwinding(dump, &event.code);
    if (event.code.size)
        dump->visit(dump->context, &event);
    dump->unwinding.count = 0;
}

static void take_move(struct jitdump *dump, struct record *record)
{
    struct jitdump_event event = start_event(record);
    event.is_move = true;
    event.old_address = cursor_u64(&record->body);
    event.address = cursor_u64(&record->body);
    event.code.size = cursor_u64(&record->body);
    event.index = cursor_u64(&record->body);
    if (event.code.size && !record->body.overrun)
        dump->visit(dump->context, &event);
}

static void keep_body(struct bytes *into, const struct record *record)
{
    into->count = 0;
    bytes_append(into, record->body.at, cursor_left(&record->body));
}

static void take_debug_info(struct jitdump *dump, struct record *record)
{
    struct cursor body = record->body;
    union table_value *waiting = table_put(&dump->debug_by_address, cursor_u64(&body), 0);
    if (!waiting->pointer)
        waiting->pointer = NEW(struct bytes);
    keep_body(waiting->pointer, record);
    record->body.overrun = body.overrun;
}

size_t jitdump_parse(struct jitdump *dump, const uint8_t *data, size_t size)
{
    struct cursor file = cursor_over(data, size);
    if (!dump->has_header && !dump->is_lost)
        parse_header(dump, &file);
    if (!dump->has_header || dump->is_lost)
        return 0;
    file.swap = dump->is_swapped;
    survey_lines(dump, file);

    struct record record;
    for (; next_record(&file, &record); dump->position += record.size) {
        if (record.id == CODE_LOAD)
            take_load(dump, &record);
        else if (record.id == CODE_MOVE)
            take_move(dump, &record);
        else if (record.id == CODE_DEBUG_INFO)
            take_debug_info(dump, &record);
        else if (record.id == CODE_UNWINDING_INFO)
            keep_body(&dump->unwinding, &record);
        dump->is_closed = record.id == CODE_CLOSE;
        if (record.id <= CODE_MOVE)
            dump->latest = MAX(dump->latest, record.timestamp);
        if (record.body.overrun)
            note_damage(dump, "a record is too short");
    }
    if (!has_good_size(&record))
        lose(dump, record.size < RECORD_HEAD_SIZE ? "a record has an impossible size"
                                                  : "a record is over the limit of 32 MiB");
    return size - cursor_left(&file);
}

void jitdump_deinit(struct jitdump *dump)
{
    for (size_t i = 0; i < dump->debug_by_address.capacity; i++) {
        struct bytes *debug = dump->debug_by_address.slots[i].value.pointer;
        if (debug)
            VEC_FREE(*debug);
        free(debug);
    }
    table_deinit(&dump->debug_by_address);
    VEC_FREE(dump->unwinding);
    VEC_FREE(dump->lines.entries);
    VEC_FREE(dump->lines.strings);
}
