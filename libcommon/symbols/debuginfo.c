#include "debuginfo.h"

#include "base/hash.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <elfutils/libdwelf.h>
#include <limits.h>
#include <sys/stat.h>

enum {
    DEPTH_LIMIT = 256, /* of nested entries */
};

/* One range of one inlined call. A call comes before those within it. */
struct inlined_range {
    uint64_t start, end;
    Dwarf_Die die;
    uint32_t depth; /* 0 directly in the function */
};

struct subprogram {
    Dwarf_Die die;
    VEC(struct inlined_range) inlined;
    bool is_read;
};

struct unit {
    Dwarf_Die die;
    struct ranges rows;   /* `name` is the file, and `tag` the line */
    struct ranges bodies; /* `number` indexes `subprograms` */
    VEC(struct subprogram) subprograms;
    bool has_rows, has_bodies;
};

struct debug_info {
    Dwarf *dwarf, *shared;
    const struct binary *binary;
    VEC(struct unit) units;
    struct ranges covered; /* `number` indexes `units` */
    struct table paths;    /* a name from libdw, to the whole path */
    struct interner strings;
};

/* Linkers leave the debug entries of discarded functions, at address 0 or so. */
static bool is_code(const struct debug_info *info, uint64_t address)
{
    VEC_EACH (section, info->binary->sections)
        if ((section->header.sh_flags & SHF_EXECINSTR) &&
            address - section->header.sh_addr < section->header.sh_size)
            return true;
    return false;
}

static bool add_ranges(const struct debug_info *info, Dwarf_Die *die, uint64_t number, struct ranges *into)
{
    size_t before = into->count;
    Dwarf_Addr base, start, end;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
        if (end > start && is_code(info, start))
            VEC_PUSH(*into, (struct range){start, range_size(end - start), .number = number});
    return into->count > before;
}

/* libdw would open the file that the link names unchecked, even if it is a FIFO or has another build ID. */
static bool attach_shared(struct debug_info *info, shared_file_finder *find_shared, void *context)
{
    const char *name;
    const void *id_bytes;
    ssize_t size = dwelf_dwarf_gnu_debugaltlink(info->dwarf, &name, &id_bytes);
    if (size <= 0)
        return true;
    struct build_id id = build_id_from(id_bytes, (size_t)size);
    const struct binary *shared = find_shared(context, name, &id);
    info->shared = shared ? dwarf_begin_elf(shared->elf, DWARF_C_READ, NULL) : NULL;
    dwarf_setalt(info->dwarf, info->shared);
    struct stat status;
    return info->shared || stat(name, &status) < 0;
}

struct debug_info *binary_debug_info(struct binary *binary, shared_file_finder *find_shared, void *context)
{
    if (binary->debug_info)
        return binary->debug_info->units.count ? binary->debug_info : NULL;
    struct debug_info *info = binary->debug_info = NEW(struct debug_info);
    info->binary = binary;
    if (!binary_has_lines(binary) || !(info->dwarf = dwarf_begin_elf(binary->elf, DWARF_C_READ, NULL)) ||
        !attach_shared(info, find_shared, context))
        return NULL;
    /* Not from .debug_aranges, which clang leaves out. */
    Dwarf_Die die;
    for (Dwarf_CU *unit = NULL; dwarf_get_units(info->dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;)
        if (die.addr && add_ranges(info, &die, info->units.count, &info->covered))
            VEC_PUSH(info->units, (struct unit){.die = die});
    ranges_sort(&info->covered);
    return info->units.count ? info : NULL;
}

void debug_info_destroy(struct debug_info *info)
{
    if (!info)
        return;
    VEC_EACH (unit, info->units) {
        VEC_EACH (subprogram, unit->subprograms)
            VEC_FREE(subprogram->inlined);
        VEC_FREE(unit->subprograms);
        VEC_FREE(unit->rows);
        VEC_FREE(unit->bodies);
    }
    VEC_FREE(info->units);
    VEC_FREE(info->covered);
    table_deinit(&info->paths);
    interner_deinit(&info->strings);
    dwarf_end(info->dwarf);
    dwarf_end(info->shared);
    free(info);
}

static const char *text_of(Dwarf_Die *die, uint32_t name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static uint64_t number_of(Dwarf_Die *die, uint32_t name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) == 0 ? value : 0;
}

static const char *whole_path(struct debug_info *info, struct unit *unit, const char *name)
{
    if (!name)
        return "";
    union table_value *value = table_put(&info->paths, (uintptr_t)name, 0);
    if (!value->pointer) {
        const char *folder = text_of(&unit->die, DW_AT_comp_dir);
        bool is_whole = *name == '/' || !folder || !*folder ||
                        (strncmp(name, folder, strlen(folder)) == 0 && name[strlen(folder)] == '/');
        char *path = is_whole ? mem_string(name) : mem_format("%s/%s", folder, name);
        value->pointer = (char *)intern_string(&info->strings, path);
        free(path);
    }
    return value->pointer;
}

static struct ranges *unit_rows(struct debug_info *info, struct unit *unit)
{
    Dwarf_Lines *lines;
    size_t count;
    bool is_wanted = !unit->has_rows;
    unit->has_rows = true;
    if (!is_wanted || dwarf_getsrclines(&unit->die, &lines, &count) != 0)
        return &unit->rows;
    for (size_t i = 0; i + 1 < count; i++) {
        Dwarf_Line *row = dwarf_onesrcline(lines, i);
        Dwarf_Addr start, end;
        bool ends_sequence;
        int line;
        if (dwarf_lineaddr(row, &start) != 0 || dwarf_lineaddr(dwarf_onesrcline(lines, i + 1), &end) != 0 ||
            end <= start || dwarf_lineendsequence(row, &ends_sequence) != 0 || ends_sequence ||
            dwarf_lineno(row, &line) != 0)
            continue;
        /* libdw sorts a sequence's end before rows at the same address, so an empty last row seems long. */
        const struct range *covered = ranges_find(&info->covered, start);
        if (covered && &info->units.at[covered->number] == unit)
            VEC_PUSH(unit->rows,
                     (struct range){start, range_size(MIN(end, covered->start + covered->size) - start),
                                    (uint32_t)line,
                                    .name = whole_path(info, unit, dwarf_linesrc(row, NULL, NULL))});
    }
    ranges_sort(&unit->rows);
    return &unit->rows;
}

static void read_bodies(struct debug_info *info, struct unit *unit, Dwarf_Die *parent, uint32_t nesting)
{
    Dwarf_Die die;
    if (nesting > DEPTH_LIMIT || dwarf_child(parent, &die) != 0)
        return;
    do {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram && add_ranges(info, &die, unit->subprograms.count, &unit->bodies))
            VEC_PUSH(unit->subprograms, (struct subprogram){.die = die});
        if (tag == DW_TAG_subprogram || tag == DW_TAG_namespace || tag == DW_TAG_module ||
            tag == DW_TAG_class_type || tag == DW_TAG_structure_type || tag == DW_TAG_union_type ||
            tag == DW_TAG_enumeration_type || tag == DW_TAG_lexical_block)
            read_bodies(info, unit, &die, nesting + 1);
    } while (dwarf_siblingof(&die, &die) == 0);
}

/* With -gsplit-dwarf, the entries are in a file of their own, which libdw opens. */
static Dwarf_Die full_unit(struct unit *unit)
{
    const char *name = text_of(&unit->die, DW_AT_dwo_name) ?: text_of(&unit->die, DW_AT_GNU_dwo_name);
    if (!name)
        return unit->die;
    char *path = mem_format("%s/%s", *name == '/' ? "" : text_of(&unit->die, DW_AT_comp_dir) ?: "", name);
    struct stat status;
    Dwarf_Die split;
    bool is_found = stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
                    dwarf_cu_info(unit->die.cu, NULL, NULL, NULL, &split, NULL, NULL, NULL) == 0 &&
                    split.addr;
    free(path);
    return is_found ? split : unit->die;
}

static void read_inlined(struct subprogram *subprogram, Dwarf_Die *parent, uint32_t depth, uint32_t nesting)
{
    Dwarf_Die die;
    if (nesting > DEPTH_LIMIT || dwarf_child(parent, &die) != 0)
        return;
    do {
        int tag = dwarf_tag(&die);
        bool is_call = tag == DW_TAG_inlined_subroutine;
        Dwarf_Addr base, start, end;
        for (ptrdiff_t next = 0; is_call && (next = dwarf_ranges(&die, next, &base, &start, &end)) > 0;)
            if (end > start)
                VEC_PUSH(subprogram->inlined, (struct inlined_range){start, end, die, depth});
        if (is_call || tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block)
            read_inlined(subprogram, &die, depth + is_call, nesting + 1);
    } while (dwarf_siblingof(&die, &die) == 0);
}

static void narrow(struct line_span *span, uint64_t address, uint64_t boundary)
{
    if (boundary <= address)
        span->start = MAX(span->start, boundary);
    else
        span->end = MIN(span->end, boundary);
}

static struct subprogram *subprogram_at(struct debug_info *info, struct unit *unit, uint64_t address,
                                        struct line_span *span)
{
    if (!unit->has_bodies) {
        unit->has_bodies = true;
        Dwarf_Die die = full_unit(unit);
        read_bodies(info, unit, &die, 0);
        ranges_sort(&unit->bodies);
    }
    size_t next = ranges_rank(&unit->bodies, address);
    if (next < unit->bodies.count)
        narrow(span, address, unit->bodies.at[next].start);
    if (!next)
        return NULL;
    const struct range *body = &unit->bodies.at[next - 1];
    narrow(span, address, body->start);
    narrow(span, address, body->start + body->size);
    if (!range_holds(body, address))
        return NULL;
    struct subprogram *subprogram = &unit->subprograms.at[body->number];
    if (!subprogram->is_read)
        read_inlined(subprogram, &subprogram->die, 0, 0);
    subprogram->is_read = true;
    return subprogram;
}

static void add_call(struct debug_info *info, struct unit *unit, Dwarf_Die *call, struct line_span *span)
{
    const char *name = text_of(call, DW_AT_linkage_name) ?: text_of(call, DW_AT_MIPS_linkage_name);
    /* In C, a linkage name is an assembler alias such as __GI_strlen. */
    if (!name || *name != '_' || (name[1] != 'Z' && name[1] != 'R'))
        name = text_of(call, DW_AT_name) ?: name;
    VEC_LAST(span->lines).inlined = name && *name ? name : "[inlined]";
    Dwarf_Files *files;
    const char *file = dwarf_getsrcfiles(&unit->die, &files, NULL) == 0
                           ? dwarf_filesrc(files, number_of(call, DW_AT_call_file), NULL, NULL)
                           : NULL;
    VEC_PUSH(span->lines, (struct source_line){whole_path(info, unit, file), NULL,
                                               (uint32_t)number_of(call, DW_AT_call_line)});
}

static void add_calls(struct debug_info *info, struct unit *unit, uint64_t address, struct line_span *span)
{
    struct subprogram *subprogram = subprogram_at(info, unit, address, span);
    if (!subprogram)
        return;
    Dwarf_Die *calls[DEPTH_LIMIT + 1];
    uint32_t depth = 0;
    VEC_EACH (range, subprogram->inlined) {
        narrow(span, address, range->start);
        narrow(span, address, range->end);
        if (range->depth == depth && address >= range->start && address < range->end)
            calls[depth++] = &range->die;
    }
    while (depth)
        add_call(info, unit, calls[--depth], span);
}

void debug_info_lines(struct debug_info *info, uint64_t address, bool inlines, struct line_span *span)
{
    span->lines.count = 0;
    span->start = address;
    span->end = address + 1;
    const struct range *covered = ranges_find(&info->covered, address);
    struct unit *unit = covered ? &info->units.at[covered->number] : NULL;
    const struct range *row = unit ? ranges_find(unit_rows(info, unit), address) : NULL;
    if (!row)
        return;
    span->start = row->start;
    span->end = row->start + row->size;
    VEC_PUSH(span->lines, (struct source_line){row->name, NULL, row->tag});
    if (inlines)
        add_calls(info, unit, address, span);
}

void debug_info_each_row(struct debug_info *info, void (*visit)(void *context, const struct line_row *row),
                         void *context)
{
    VEC_EACH (unit, info->units) {
        const struct ranges *rows = unit_rows(info, unit);
        VEC_EACH (row, *rows)
            visit(context, &(struct line_row){row->start, row->size, row->name, row->tag});
    }
}
