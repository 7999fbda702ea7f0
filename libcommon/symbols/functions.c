#include "functions.h"

#include "frames.h"
#include "golang.h"
#include "names.h"

struct symbol_table symbol_table_open(const struct binary *binary, const struct section *section)
{
    if (!section || section->header.sh_link >= binary->sections.count)
        return (struct symbol_table){0};
    Elf_Data *symbols = elf_getdata(section->scn, NULL);
    struct cursor strings = binary_contents(binary, &binary->sections.at[section->header.sh_link]);
    if (!symbols || !symbols->d_buf || !cursor_left(&strings) || strings.end[-1])
        return (struct symbol_table){0};
    size_t count = symbols->d_size / gelf_fsize(binary->elf, ELF_T_SYM, 1, EV_CURRENT);
    return (struct symbol_table){symbols, (const char *)strings.at, MIN(count, SYMBOL_LIMIT),
                                 cursor_left(&strings)};
}

const char *symbol_table_get(const struct symbol_table *table, size_t index, GElf_Sym *symbol)
{
    if (index >= table->count || !gelf_getsym(table->symbols, (int)index, symbol) || !symbol->st_name ||
        symbol->st_name >= table->strings_size)
        return NULL;
    return table->strings + symbol->st_name;
}

uint64_t binary_symbol_address(const struct binary *binary, const char *name)
{
    struct symbol_table table = symbol_table_open(binary, binary_section_of_type(binary, SHT_SYMTAB));
    GElf_Sym symbol;
    for (size_t i = 0; i < table.count; i++)
        if (strcmp(symbol_table_get(&table, i, &symbol) ?: "", name) == 0)
            return symbol.st_value;
    return 0;
}

static bool names_code(const GElf_Sym *symbol, const char *name)
{
    uint8_t type = GELF_ST_TYPE(symbol->st_info), visibility = GELF_ST_VISIBILITY(symbol->st_other);
    if (type != STT_NOTYPE)
        return type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_OBJECT;
    /* Annotations are hidden labels, and Arm and RISC-V mark kinds of code with "$x" and the like. */
    return visibility != STV_HIDDEN && visibility != STV_INTERNAL && *name != '$';
}

/* A symbol without a size gets, for now, the rest of its section. Returns how many were added. */
static size_t add_symbols(struct ranges *names, const struct binary *binary, uint32_t section_type)
{
    struct symbol_table table = symbol_table_open(binary, binary_section_of_type(binary, section_type));
    size_t before = names->count;
    VEC_RESERVE(*names, table.count);
    for (size_t i = 0; i < table.count; i++) {
        GElf_Sym symbol;
        const char *name = symbol_table_get(&table, i, &symbol);
        if (!name || symbol.st_shndx >= MIN(binary->sections.count, SHN_LORESERVE))
            continue;
        const GElf_Shdr *section = &binary->sections.at[symbol.st_shndx].header;
        if (!(section->sh_flags & SHF_EXECINSTR) || !names_code(&symbol, name))
            continue;
        uint64_t start = symbol.st_value + (binary->header.e_type == ET_REL ? section->sh_addr : 0);
        if (binary->header.e_machine == EM_ARM && GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
            start &= ~UINT64_C(1); /* marks Thumb code */
        if (start - section->sh_addr >= section->sh_size)
            continue;
        uint8_t binding = GELF_ST_BIND(symbol.st_info);
        uint32_t rank = (symbol.st_size ? RANK_SIZED : 0U) | (binding != STB_WEAK ? RANK_NOT_WEAK : 0U) |
                        (binding == STB_GLOBAL ? RANK_GLOBAL : 0U);
        uint64_t size = symbol.st_size ?: section->sh_addr + section->sh_size - start;
        names->at[names->count++] = (struct range){start, range_size(size), rank, .name = name};
    }
    return names->count - before;
}

/* The size that a group of aliases states, or 0. */
static uint32_t stated_size(const struct range *group, size_t count)
{
    uint32_t size = 0;
    for (size_t i = 0; i < count; i++)
        if (group[i].tag & RANK_SIZED)
            size = MAX(size, group[i].size);
    return size;
}

/* In a stripped file, the next symbol may be many functions away; the unwind table says where they begin. */
static uint32_t label_size(struct binary *binary, const struct range *label)
{
    if (!binary->functions->is_stripped)
        return label->size;
    const struct ranges *entries = &binary_frames(binary)->entries;
    size_t next = ranges_rank(entries, label->start);
    return next < entries->count ? range_size(MIN(label->size, entries->at[next].start - label->start))
                                 : label->size;
}

/*
 * Makes the sorted symbols disjoint. A label within a function is dropped, and any other reaches to the next
 * symbol. A function within another takes its own bytes, and the outer one goes on after it.
 */
static void separate(struct binary *binary, struct ranges *names)
{
    struct ranges resumed = {0};
    struct range outer = {0};
    size_t kept = 0;
    for (size_t first = 0, next; first < names->count; first = next) {
        struct range *group = &names->at[first];
        for (next = first + 1; next < names->count && names->at[next].start == group->start;)
            next++;
        uint32_t stated = stated_size(group, next - first);
        if (!stated && range_holds(&outer, group->start))
            continue;
        if (range_holds(&outer, group->start)) {
            for (size_t i = kept; i && range_holds(&names->at[i - 1], group->start); i--)
                names->at[i - 1].size = (uint32_t)(group->start - names->at[i - 1].start);
            if (resumed.count && VEC_LAST(resumed).start >= group->start)
                resumed.count--;
            else if (resumed.count && range_holds(&VEC_LAST(resumed), group->start))
                VEC_LAST(resumed).size = (uint32_t)(group->start - VEC_LAST(resumed).start);
        }
        uint64_t end = group->start + stated;
        if (range_holds(&outer, group->start) && range_holds(&outer, end))
            VEC_PUSH(resumed, (struct range){end, (uint32_t)(outer.start + outer.size - end), outer.tag,
                                             .name = outer.name});
        else
            outer = (struct range){group->start, stated, group->tag, .name = group->name};

        uint32_t size = stated ?: label_size(binary, group);
        if (!stated && next < names->count)
            size = range_size(MIN(size, names->at[next].start - group->start));
        /* To perf, the last alias has a size in any case: the distance to the next symbol. */
        names->at[next - 1].tag |= RANK_SIZED;
        for (size_t i = first; i < next; i++) {
            names->at[kept] = names->at[i];
            names->at[kept++].size = size;
        }
    }
    names->count = names->ordered = names->settled = kept;
    VEC_EACH (range, resumed)
        VEC_PUSH(*names, *range);
    VEC_FREE(resumed);
    ranges_sort(names);
}

static struct binary *open_mini_debug_info(const struct binary *binary)
{
    struct cursor packed = binary_contents(binary, binary_section(binary, ".gnu_debugdata"));
    struct bytes bytes = {0};
    bytes_append(&bytes, packed.at, cursor_left(&packed));
    return binary_adopt(&bytes);
}

struct functions *binary_functions(struct binary *binary, const struct binary *debug)
{
    if (binary->functions)
        return binary->functions;
    struct functions *functions = binary->functions = NEW(struct functions);
    struct ranges *names = &functions->names;
    if (!(debug && add_symbols(names, debug, SHT_SYMTAB)) && !add_symbols(names, binary, SHT_SYMTAB)) {
        functions->mini = open_mini_debug_info(binary);
        functions->is_stripped = !functions->mini || !add_symbols(names, functions->mini, SHT_SYMTAB);
        add_symbols(names, binary, SHT_DYNSYM);
        go_add_functions(binary_go_table(binary), names);
    }
    ranges_sort(names);
    separate(binary, names);
    return functions;
}

void functions_destroy(struct functions *functions)
{
    if (!functions)
        return;
    VEC_FREE(functions->names);
    VEC_FREE(functions->stubs);
    binary_destroy(functions->mini);
    arena_deinit(&functions->arena);
    free(functions);
}

/* Narrows `function` to the gap between `others` that holds `address`. */
static void fit_between(struct range *function, const struct ranges *others, uint64_t address)
{
    uint64_t start = function->start, end = start + function->size;
    size_t next = ranges_rank(others, address);
    if (next)
        start = MAX(start, others->at[next - 1].start + others->at[next - 1].size);
    if (next < others->count)
        end = MIN(end, others->at[next].start);
    function->start = start;
    function->size = (uint32_t)(end - start);
}

bool binary_unlisted_function(struct binary *binary, uint64_t address, struct range *function)
{
    struct ranges none = {0}, *stubs = binary_may_have_stubs(binary, address) ? binary_stubs(binary) : &none;
    const struct range *found = ranges_find(stubs, address);
    if (found) {
        *function = *found;
    } else if ((found = ranges_find(&binary_frames(binary)->entries, address))) {
        *function = (struct range){found->start, found->size, .name = ""};
        fit_between(function, stubs, address);
    } else {
        return false;
    }
    fit_between(function, &binary->functions->names, address);
    return true;
}
