/* The jitdump and perf map parsers and the sweep over overlapping code, against what was put in. */
#include "pt-jit-inject/jitdump.h"
#include "pt-jit-inject/perfmap.h"
#include "pt-jit-inject/timeless.h"
#include "support/check.h"

enum {
    LOADS = 40,
    ADDRESSES = 64,
};

struct made_dump {
    struct bytes bytes;
    bool is_big_endian;
    uint64_t ends[LOADS], sizes[LOADS];
    size_t seen;
};

static void put(struct made_dump *dump, uint64_t value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        VEC_PUSH(dump->bytes, (uint8_t)(value >> 8 * (dump->is_big_endian ? size - 1 - i : i)));
}

static void put_head(struct made_dump *dump, uint32_t id, uint64_t body_size, uint64_t time)
{
    put(dump, id, 4);
    put(dump, 16 + body_size, 4);
    put(dump, time, 8);
}

static uint64_t address_of(uint64_t load)
{
    return 0x7f0000001000 + load * 0x1000;
}

/* Two lines, the later one first, and the second with the short form of the file's name. */
static void put_lines(struct made_dump *dump, uint64_t load, uint64_t bias)
{
    put_head(dump, 2, 16 + 2 * 18, load);
    put(dump, address_of(load), 8);
    put(dump, 2, 8);
    for (uint64_t i = 0; i < 2; i++) {
        put(dump, address_of(load) + bias + (i ? 0 : 3), 8);
        put(dump, i ? 7 : 8, 4);
        put(dump, 0, 4);
        bytes_append(&dump->bytes, i ? "\xff" : "f", 2);
    }
}

static void make_dump(struct made_dump *dump, uint64_t *seed)
{
    uint64_t bias = 0x40 * random_below(seed, 3), longer = random_below(seed, 9);
    const uint64_t header[] = {0x4a695444, 1, 40 + longer, 62, 0, 77, 0, 0, 0, 0};
    for (size_t i = 0; i < COUNT_OF(header); i++)
        put(dump, header[i], 4);
    put(dump, 0, longer);
    for (uint64_t load = 0; load < LOADS; load++) {
        uint64_t size = dump->sizes[load] = 4 + random_below(seed, 5), padding = random_below(seed, 8);
        put_lines(dump, load, bias);
        put_head(dump, 99, padding, load); /* of a later version */
        put(dump, 0, padding);
        put_head(dump, 0, 40 + 3 + size + padding, load);
        put(dump, 77, 4);
        put(dump, 78, 4);
        const uint64_t words[] = {0, address_of(load), size, load};
        for (size_t i = 0; i < COUNT_OF(words); i++)
            put(dump, words[i], 8);
        bytes_append(&dump->bytes, "ab", 3);
        memset(bytes_add(&dump->bytes, size + padding), (int)load, size + padding);
        dump->ends[load] = dump->bytes.count;
    }
}

static void check_load(void *context, const struct jitdump_event *event)
{
    struct made_dump *dump = context;
    uint64_t load = dump->seen++;
    const struct code *code = &event->code;
    CHECK(!event->is_move && event->pid == 77 && event->timestamp == load && !strcmp(code->name, "ab"));
    CHECK_EQUAL(event->address, address_of(load));
    CHECK_EQUAL(code->size, dump->sizes[load]);
    CHECK(code->bytes[0] == load && code->bytes[code->size - 1] == load);
    CHECK(code->lines && code->lines->entries.count == 2);
    const struct line_entry *lines = code->lines->entries.at;
    CHECK(lines[0].offset == 0 && lines[0].size == 3 && lines[0].line == 7);
    CHECK(lines[1].offset == 3 && lines[1].size == code->size - 3 && lines[1].line == 8);
    CHECK(!strcmp((const char *)code->lines->strings.at + lines[0].file, "f"));
}

static void test_growing_dump(uint64_t seed)
{
    struct made_dump made = {.is_big_endian = seed & 1};
    make_dump(&made, &seed);
    struct jitdump parser = {.visit = check_load, .context = &made};
    for (size_t used = 0, size = 0, whole = 0; size < made.bytes.count;) {
        size += 1 + random_below(&seed, MIN(made.bytes.count - size, 300));
        used += jitdump_parse(&parser, made.bytes.at + used, size - used);
        while (whole < LOADS && made.ends[whole] <= size)
            whole++;
        CHECK_EQUAL(made.seen, whole);
    }
    CHECK(!parser.is_damaged && parser.position == made.bytes.count);
    jitdump_deinit(&parser);
    VEC_FREE(made.bytes);
}

static void add_line(void *code, uint64_t address, uint64_t size, const char *name)
{
    timeless_add(code, address, size, (uint8_t)*name, name);
}

/* The name that the records give each address: an image of one letter, or the name of a made one. */
static void read_names(const struct bytes *records, char names[ADDRESSES])
{
    struct table letters = {0};
    for (size_t at = 0; at < records->count; at += ((const struct rec *)(records->at + at))->size) {
        const struct rec_symbols *symbols = REC_AS(symbols, records->at + at);
        const struct rec_map *map = REC_AS(map, records->at + at);
        if (map->head.type == REC_SYMBOLS)
            table_put(&letters, symbols->image, 0)->number = (uint8_t)*REC_STRING(symbols, strings);
        for (uint64_t i = 0; map->head.type == REC_MAP && i < map->size; i++) {
            CHECK(!names[map->start + i]);
            names[map->start + i] =
                (char)(map->image < 128 ? map->image : table_get(&letters, map->image, 0).number);
        }
    }
    table_deinit(&letters);
}

static void test_overlapping_map(uint64_t seed)
{
    char text[1024] = "", expected[ADDRESSES] = {0}, actual[ADDRESSES] = {0};
    size_t size = 0;
    for (uint32_t lines = 1 + random_below(&seed, 12); lines--;) {
        uint32_t start = random_below(&seed, ADDRESSES - 12), length = random_below(&seed, 12);
        char name = (char)('a' + random_below(&seed, 3));
        size += (size_t)sprintf(text + size, random_below(&seed, 2) ? "%x %x %c\n" : "0x%016x 0x%x %c\r\n\n",
                                start, length, name);
        for (uint32_t i = start; i < start + length; i++)
            expected[i] = (char)(!expected[i] || expected[i] == name ? name : '[');
    }
    struct timeless code = {0};
    struct writer writer = {0};
    struct code_writer code_writer = {.writer = &writer};
    CHECK(!perf_map_parse(text, size, &(struct perf_map_visitor){add_line, &code}).count);
    uint64_t ambiguous = timeless_place(&code, &code_writer, 1, 0);
    read_names(&writer.frame, actual);
    CHECK(!memcmp(actual, expected, ADDRESSES));
    CHECK_EQUAL(ambiguous > 0, memchr(expected, '[', ADDRESSES) != NULL);
    timeless_deinit(&code);
    code_writer_deinit(&code_writer);
    VEC_FREE(writer.frame);
}

static void test_tiers(void)
{
    static const char *const cases[][2] = {
        {"LazyCompile:*f a.js:1", "JS:f a.js:1"},
        {"Function:^f a.js:1", "JS:f a.js:1"},
        {"JS:wasm-function[3]-3-liftoff", "JS:wasm-function[3]-3"},
        {"void [app] A::B()[QuickJitted]", "void [app] A::B()"},
        {"Ion: f (a.js:1:2)", "f (a.js:1:2)"},
        {"RegExp:^a*", "RegExp:^a*"},
        {"operator*", "operator*"},
    };
    struct code_writer writer = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        CHECK(!strcmp(code_name(&writer, cases[i][0]), cases[i][1]));
    code_writer_deinit(&writer);
}

int main(void)
{
    for (uint64_t seed = 0; seed < 500; seed++) {
        test_growing_dump(seed);
        test_overlapping_map(seed);
    }
    test_tiers();
    return 0;
}
