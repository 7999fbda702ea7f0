#include "golang.h"

#include "leb.h"
#include "names.h"

#define MAGIC_1_18 UINT32_C(0xfffffff0)
#define MAGIC_1_20 UINT32_C(0xfffffff1)

enum {
    INDEX_ENTRY_SIZE = 8, /* where the code starts, and where it is described */
    FLAG_TOP_FRAME = 1 << 0,
    FLAG_WRITES_SP = 1 << 1, /* it switches stacks, so the size of its frame does not lead to its caller */
    RETURN_ADDRESS_SIZE = 8,
    SEARCH_LIMIT = 1 << 30,
};

struct go_function {
    uint32_t name, frame_sizes; /* offsets in `names` and `values` */
    uint8_t flags;
};

static struct cursor from(struct cursor cursor, uint64_t offset)
{
    cursor_take(&cursor, offset);
    return cursor;
}

static bool is_magic(uint32_t word)
{
    return word == MAGIC_1_18 || word == MAGIC_1_20;
}

/* `text` stands in where the table leaves that address to a relocation; 0 if it is not known. */
static struct go_table open_table(struct cursor section, uint64_t text)
{
    enum {
        FUNCTION_COUNT,
        FILE_COUNT,
        TEXT,
        NAMES,
        UNITS,
        FILES,
        VALUES,
        FUNCTIONS,
        WORD_COUNT
    };
    struct cursor header = section;
    uint32_t magic = cursor_u32(&header);
    uint16_t padding = cursor_u16(&header);
    cursor_u8(&header); /* the size of the shortest instruction */
    uint8_t word_size = cursor_u8(&header);
    bool is_64 = word_size == sizeof(uint64_t);
    uint64_t words[WORD_COUNT];
    for (size_t i = 0; i < WORD_COUNT; i++)
        words[i] = is_64 ? cursor_u64(&header) : cursor_u32(&header);
    struct go_table table = {from(section, words[NAMES]), from(section, words[VALUES]),
                             from(section, words[FUNCTIONS]), words[TEXT] ?: text,
                             .has_start_lines = magic == MAGIC_1_20};
    /* The index ends with the end of the last function. */
    if (!header.overrun && is_magic(magic) && !padding && (is_64 || word_size == sizeof(uint32_t)) &&
        table.text &&
        words[FUNCTION_COUNT] < MIN(cursor_left(&table.functions) / INDEX_ENTRY_SIZE, SYMBOL_LIMIT))
        table.count = (uint32_t)words[FUNCTION_COUNT];
    return table;
}

/* An outside linker makes the table of a position-independent program part of a larger section. */
static struct go_table search_table(struct cursor data)
{
    struct go_table table = {0};
    for (data = cursor_part(&data, MIN(cursor_left(&data), SEARCH_LIMIT)); !table.count && cursor_left(&data);
         cursor_take(&data, sizeof(uint32_t)))
        if (is_magic(cursor_u32(&(struct cursor){data.at, data.end, .swap = data.swap})))
            table = open_table(data, 0);
    return table;
}

static struct go_table find_table(const struct binary *binary)
{
    const struct section *section =
        binary_section(binary, ".gopclntab") ?: binary_section(binary, ".data.rel.ro.gopclntab");
    /* With C's start-up code comes .init, and then Go's functions are not the first. */
    const struct section *text = binary_section(binary, ".init") ? NULL : binary_section(binary, ".text");
    if (section)
        return open_table(binary_contents(binary, section), text ? text->header.sh_addr : 0);
    if (binary_section(binary, ".go.buildinfo"))
        return search_table(binary_contents(binary, binary_section(binary, ".data.rel.ro")));
    return (struct go_table){0};
}

const struct go_table *binary_go_table(struct binary *binary)
{
    if (!binary->go_table)
        *(binary->go_table = NEW(struct go_table)) = find_table(binary);
    return binary->go_table;
}

static uint64_t start_of(const struct go_table *table, uint32_t index)
{
    struct cursor entry = from(table->functions, (uint64_t)index * INDEX_ENTRY_SIZE);
    return table->text + cursor_u32(&entry);
}

static struct go_function function_of(const struct go_table *table, uint32_t index)
{
    struct cursor entry = from(table->functions, (uint64_t)index * INDEX_ENTRY_SIZE + sizeof(uint32_t));
    struct cursor cursor = from(table->functions, cursor_u32(&entry));
    struct go_function function;
    cursor_u32(&cursor); /* its start */
    function.name = cursor_u32(&cursor);
    cursor_take_array(&cursor, 2, sizeof(uint32_t)); /* arguments and deferred calls */
    function.frame_sizes = cursor_u32(&cursor);
    cursor_take_array(&cursor, table->has_start_lines ? 5 : 4, sizeof(uint32_t)); /* lines and other tables */
    cursor_u8(&cursor); /* its role in the runtime */
    function.flags = cursor_u8(&cursor);
    return function;
}

void go_add_functions(const struct go_table *table, struct ranges *names)
{
    /* A name that starts before the last zero byte has an end. */
    size_t size = cursor_left(&table->names);
    const uint8_t *last = size ? memrchr(table->names.at, 0, size) : NULL;
    for (uint32_t i = 0; last && i < table->count; i++) {
        uint64_t start = start_of(table, i), end = start_of(table, i + 1);
        uint32_t name = function_of(table, i).name;
        if (start < end && name < (size_t)(last - table->names.at))
            VEC_PUSH(*names, (struct range){start, range_size(end - start), RANK_SIZED,
                                            .name = (const char *)table->names.at + name});
    }
}

/* The table has pairs: a zigzag-coded change of the value, and for how many bytes it then holds. */
static bool value_at(struct cursor pairs, uint64_t offset, uint32_t *value)
{
    *value = UINT32_MAX;
    for (uint64_t end = 0; end <= offset;) {
        uint32_t change = (uint32_t)cursor_leb(&pairs, false), length = (uint32_t)cursor_leb(&pairs, false);
        if ((!change && end) || !length || pairs.overrun)
            return false;
        *value += (change >> 1) ^ -(change & 1);
        end += length;
    }
    return true;
}

void go_find_rule(const struct go_table *table, uint64_t address, struct rule *rule)
{
    rule_init(rule);
    if (!table->count || address < start_of(table, 0) || address >= start_of(table, table->count))
        return;
    uint32_t low = 0;
    for (uint32_t high = table->count; high - low > 1;) {
        uint32_t middle = low + (high - low) / 2;
        *(start_of(table, middle) <= address ? &low : &high) = middle;
    }
    struct go_function function = function_of(table, low);
    uint32_t size;
    if (function.flags & FLAG_TOP_FRAME)
        rule->kind = RULE_OUTERMOST;
    if ((function.flags & (FLAG_TOP_FRAME | FLAG_WRITES_SP)) || !function.frame_sizes ||
        !value_at(from(table->values, function.frame_sizes), address - start_of(table, low), &size) ||
        size > INT32_MAX - RETURN_ADDRESS_SIZE)
        return;
    rule->kind = RULE_STEP;
    rule->load_count = 1;
    rule->move_count = 2;
    /* Field by field, as rules are compared with their padding. */
    rule->terms[0].base = rule->terms[1].base = rule->terms[1].target = REGISTER_SP;
    rule->terms[0].offset = (int32_t)size;
    rule->terms[1].offset = (int32_t)size + RETURN_ADDRESS_SIZE;
    rule->terms[2].base = REGISTER_COUNT;
    rule->terms[2].target = REGISTER_IP;
}
