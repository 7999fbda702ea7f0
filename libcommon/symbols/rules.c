#include "rules.h"

#include <libunwind.h>

/* The one way to make libunwind read an .eh_frame of another process. It is exported, but in no header. */
#define search_unwind_table UNW_OBJ(dwarf_search_unwind_table)
extern int search_unwind_table(unw_addr_space_t space, unw_word_t ip, unw_dyn_info_t *table,
                               unw_proc_info_t *info, int needs_rules, void *context);

/*
 * A token has a value's number in bits 36 and up, and an offset around the middle of the bits below.
 * Tokens and the search table lie far from any address that a file gives to its code.
 */
#define TOKEN_BASE UINT64_C(0x0000600000000000)
#define TOKEN_SHIFT 36
#define TOKEN_MIDDLE (UINT64_C(1) << (TOKEN_SHIFT - 1))
#define TABLE_ADDRESS UINT64_C(0x0000500000000000)

enum {
    READ_LIMIT = 1 << 22, /* ends a DWARF expression that loops */
};

struct rule_finder {
    unw_addr_space_t space;
    const struct frames *frames;
    const struct range *entry;
    uint64_t address;
    uint32_t reads;
    uint8_t load_count;
    struct term loads[RULE_MAX_LOADS];
};

static uint64_t token(uint32_t value)
{
    return TOKEN_BASE + ((uint64_t)value << TOKEN_SHIFT) + TOKEN_MIDDLE;
}

static bool read_token(const struct rule_finder *finder, uint64_t word, struct term *term)
{
    uint64_t base = (word - TOKEN_BASE) >> TOKEN_SHIFT;
    if (base >= (uint64_t)REGISTER_COUNT + finder->load_count)
        return false;
    int64_t offset = (int64_t)(word - token((uint32_t)base));
    term->offset = (int32_t)offset;
    term->base = (uint8_t)base;
    return offset == term->offset;
}

static int load_token(struct rule_finder *finder, const struct term *from, unw_word_t *value)
{
    uint8_t index = 0;
    while (index < finder->load_count &&
           (finder->loads[index].base != from->base || finder->loads[index].offset != from->offset))
        index++;
    if (index == RULE_MAX_LOADS)
        return -UNW_EINVAL;
    if (index == finder->load_count)
        finder->loads[finder->load_count++] = *from;
    *value = token(REGISTER_COUNT + index);
    return 0;
}

static int access_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int is_write,
                         void *context)
{
    (void)space;
    struct rule_finder *finder = context;
    if (is_write || ++finder->reads > READ_LIMIT)
        return -UNW_EINVAL;
    const struct cursor *section = &finder->frames->section;
    uint64_t offset = address - finder->frames->address, size = cursor_left(section);
    struct term from = {0};
    if (LIKELY(offset < size && size - offset >= sizeof *value)) {
        *value = load_u64(section->at + offset);
    } else if (address == TABLE_ADDRESS) {
        /* One entry as in .eh_frame_hdr: where the function and its FDE are, from the start of the FDE. */
        *value = (uint32_t)(finder->entry->start - finder->frames->address - finder->entry->number);
    } else if (read_token(finder, address, &from)) {
        return load_token(finder, &from, value);
    } else {
        /* Words are read aligned, so one may reach over an edge. Personality routines also end up here. */
        *value = 0;
        for (uint32_t i = 0; i < sizeof *value; i++)
            if (offset + i < size)
                *value |= (uint64_t)section->at[offset + i] << (8 * i);
    }
    return 0;
}

static int access_register(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value, int is_write,
                           void *context)
{
    (void)space;
    const struct rule_finder *finder = context;
    if (is_write || number < 0 || number >= REGISTER_COUNT)
        return -UNW_EBADREG;
    *value = number == REGISTER_IP ? finder->address : token((uint32_t)number);
    return 0;
}

static int find_procedure(unw_addr_space_t space, unw_word_t ip, unw_proc_info_t *info, int needs_rules,
                          void *context)
{
    const struct rule_finder *finder = context;
    if (!range_holds(finder->entry, ip))
        return -UNW_EINVAL;
    unw_dyn_info_t table = {
        .start_ip = finder->entry->start,
        .end_ip = finder->entry->start + finder->entry->size,
        .format = UNW_INFO_FORMAT_REMOTE_TABLE,
        .u.rti = {.segbase = finder->frames->address + finder->entry->number,
                  .table_data = TABLE_ADDRESS,
                  .table_len = 1},
    };
    int result = search_unwind_table(space, ip, &table, info, needs_rules, context);
    /* Told that there is no information, libunwind would guess. */
    return result == -UNW_ENOINFO ? -UNW_EINVAL : result;
}

static void release_procedure(unw_addr_space_t space, unw_proc_info_t *info, void *context)
{
    (void)space, (void)info, (void)context;
}

static int find_dynamic_list(unw_addr_space_t space, unw_word_t *address, void *context)
{
    (void)space, (void)address, (void)context;
    return -UNW_ENOINFO;
}

struct rule_finder *rule_finder_create(void)
{
    unw_accessors_t accessors = {.find_proc_info = find_procedure,
                                 .put_unwind_info = release_procedure,
                                 .get_dyn_info_list_addr = find_dynamic_list,
                                 .access_mem = access_memory,
                                 .access_reg = access_register};
    struct rule_finder *finder = NEW(struct rule_finder);
    finder->space = unw_create_addr_space(&accessors, 0);
    if (finder->space)
        unw_set_caching_policy(finder->space, UNW_CACHE_NONE);
    return finder;
}

void rule_finder_destroy(struct rule_finder *finder)
{
    if (finder && finder->space)
        unw_destroy_addr_space(finder->space);
    free(finder);
}

void rule_find(struct rule_finder *finder, struct frames *frames, uint64_t address, struct rule *rule)
{
    rule_init(rule);
    *finder = (struct rule_finder){finder->space, frames, ranges_find(&frames->entries, address),
                                   .address = address};
    unw_cursor_t cursor;
    /* libunwind uses some register numbers as indexes without a check. */
    if (!finder->space || !finder->entry || !frames_entry_is_within(frames, finder->entry, REGISTER_COUNT) ||
        unw_init_remote(&cursor, finder->space, finder) < 0)
        return;
    int result = unw_step(&cursor);
    if (result == 0)
        rule->kind = RULE_OUTERMOST;
    if (result <= 0)
        return;

    struct term moves[REGISTER_COUNT];
    memset(moves, 0, sizeof moves);
    uint8_t move_count = 0;
    for (uint8_t number = 0; number < (uint8_t)REGISTER_COUNT; number++) {
        unw_word_t value;
        bool is_known =
            unw_get_reg(&cursor, number, &value) == 0 && read_token(finder, value, &moves[move_count]);
        if (!is_known && (number == REGISTER_IP || number == REGISTER_SP))
            return;
        if (is_known && value != token(number))
            moves[move_count++].target = number;
    }
    rule->kind = RULE_STEP;
    rule->is_signal = finder->entry->tag & FRAME_IS_SIGNAL;
    rule->load_count = finder->load_count;
    rule->move_count = move_count;
    for (uint8_t i = 0; i < finder->load_count; i++) {
        rule->terms[i].base = finder->loads[i].base;
        rule->terms[i].offset = finder->loads[i].offset;
    }
    memcpy(rule->terms + finder->load_count, moves, move_count * sizeof *moves);
}
