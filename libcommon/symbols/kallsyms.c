#include "kallsyms.h"

#include "base/file.h"
#include "names.h"

#include <ctype.h>
#include <sys/stat.h>

enum {
    KALLSYMS_LIMIT = 256 * 1024 * 1024,
    USUAL_LINE_SIZE = 36,
    PAGE = 4096,
};

/* Parses "ADDRESS TYPE NAME[\t[MODULE]]", which ends at the zero byte `end`. */
static bool parse_line(char *line, char *end, struct range *symbol, const char **module)
{
    uint64_t address = 0;
    char *at = line;
    /* Half of the digits, in nearly every line. */
    if (end - at > 8 && memcmp(at, "ffffffff", 8) == 0) {
        address = UINT32_MAX;
        at += 8;
    }
    for (; isxdigit((uint8_t)*at); at++)
        address = address << 4 | (uint64_t)((*at & 15) + (*at > '9' ? 9 : 0));
    if (!address || end - at < 4 || at[0] != ' ' || at[2] != ' ' || at[3] == '$')
        return false;
    char type = (char)(at[1] | ' '), *name = at + 3;
    if (type != 't' && type != 'w' && type != 'd' && type != 'b')
        return false;

    while (end > name && isspace((uint8_t)end[-1]))
        *--end = 0;
    *module = "";
    if (end[-1] == ']') {
        char *gap = name + strcspn(name, " \t");
        *module = gap + strspn(gap, " \t");
        *gap = 0;
    }
    *symbol = (struct range){address, .name = name};
    return *name;
}

/* Of aliases, perf shows the last. Each symbol reaches to the next, and the last to the end of its page. */
static void finish_group(struct ranges *group)
{
    ranges_sort(group);
    uint64_t end = 0;
    for (size_t i = group->count; i--;) {
        struct range *symbol = &group->at[i];
        bool is_last = i + 1 == group->count;
        if (is_last || symbol[1].start != symbol->start) {
            end = is_last ? (symbol->start | (PAGE - 1)) + 1 + PAGE : symbol[1].start;
            symbol->tag = RANK_SIZED;
        }
        symbol->size = range_size(end - symbol->start);
    }
}

/* Faults on small pages would cost more than the parsing, so a whole kernel's list gets huge ones. */
static void *allocate(size_t *capacity, size_t count, size_t size)
{
    size_t step = count * size > MIB ? 2 * MIB : KIB, total = (count * size / step + 1) * step;
    *capacity = total / size;
    return mem_aligned(total);
}

static struct kallsyms *parse_text(struct kallsyms *kallsyms, struct err *err)
{
    VEC(struct ranges) groups = {0};
    struct ranges proper = {0};
    proper.at = allocate(&proper.capacity, kallsyms->text.count / USUAL_LINE_SIZE, sizeof *proper.at);
    VEC_PUSH(groups, proper);
    intern(&kallsyms->modules, "", 0);
    const char line_end =
        kallsyms->text.count && memchr(kallsyms->text.at, '\n', kallsyms->text.count) ? '\n' : '\r';
    bytes_append(&kallsyms->text, &line_end, 1);

    char *line = (char *)kallsyms->text.at, *text_end = line + kallsyms->text.count;
    if (text_end - line > 3 && memcmp(line, "\xef\xbb\xbf", 3) == 0)
        line += 3;
    size_t total = 0;
    for (char *end; (end = memchr(line, line_end, (size_t)(text_end - line))); line = end + 1) {
        *end = 0;
        struct range symbol;
        const char *module;
        if (!parse_line(line, end, &symbol, &module))
            continue;
        uint32_t number = *module ? intern(&kallsyms->modules, module, strlen(module)) : 0;
        VEC_EXTEND(groups, (size_t)number + 1);
        VEC_PUSH(groups.at[number], symbol);
        total++;
    }
    VEC_EACH (group, groups)
        finish_group(group);
    kallsyms->groups = groups.at;
    if (total)
        return kallsyms;
    kallsyms_destroy(kallsyms);
    err_set(err, "no symbol has an address: it is no kallsyms text, or kernel.kptr_restrict hid them");
    return NULL;
}

struct kallsyms *kallsyms_parse(const char *text, size_t size, struct err *err)
{
    struct kallsyms *kallsyms = NEW(struct kallsyms);
    bytes_append(&kallsyms->text, text, size);
    return parse_text(kallsyms, err);
}

struct kallsyms *kallsyms_read(const char *path, struct err *err)
{
    struct kallsyms *kallsyms = NEW(struct kallsyms);
    struct stat status;
    if (stat(path, &status) == 0 && status.st_size <= KALLSYMS_LIMIT)
        kallsyms->text.at = allocate(&kallsyms->text.capacity, (size_t)status.st_size + MIB / 4, 1);
    if (!file_slurp(path, KALLSYMS_LIMIT, &kallsyms->text, err)) {
        kallsyms_destroy(kallsyms);
        return NULL;
    }
    if (!(kallsyms = parse_text(kallsyms, err)))
        err_prefix(err, "%s", path);
    return kallsyms;
}

void kallsyms_destroy(struct kallsyms *kallsyms)
{
    if (!kallsyms)
        return;
    for (size_t i = 0; i < kallsyms->modules.keys.count; i++)
        VEC_FREE(kallsyms->groups[i]);
    free(kallsyms->groups);
    interner_deinit(&kallsyms->modules);
    VEC_FREE(kallsyms->text);
    free(kallsyms);
}

struct ranges *kallsyms_group(const struct kallsyms *kallsyms, const char *module)
{
    for (size_t i = 0; i < kallsyms->modules.keys.count; i++)
        if (strcmp(kallsyms->modules.keys.at[i].data, module) == 0)
            return kallsyms->groups[i].count ? &kallsyms->groups[i] : NULL;
    return NULL;
}

uint64_t kallsyms_address(const struct kallsyms *kallsyms, const char *name)
{
    VEC_EACH (symbol, kallsyms->groups[0])
        if (strcmp(symbol->name, name) == 0)
            return symbol->start;
    return 0;
}

void kallsyms_append(const struct kallsyms *kallsyms, uint64_t start, uint64_t end, uint32_t source,
                     uint64_t image, struct bytes *into)
{
    VEC(struct symbol_entry) entries = {0};
    struct bytes strings = {0};
    for (size_t number = 0; number < kallsyms->modules.keys.count; number++) {
        const struct ranges *group = &kallsyms->groups[number];
        size_t first = ranges_rank(group, start);
        /* The size of a module's last symbol is a guess, which may reach into the next module. */
        if (first && range_holds(&group->at[first - 1], start) &&
            (first < group->count || group->at[first - 1].start == start))
            first--;
        for (size_t i = first; i < group->count && group->at[i].start < end; i++) {
            const struct range *symbol = &group->at[i];
            if (!(symbol->tag & RANK_SIZED))
                continue;
            VEC_PUSH(entries, (struct symbol_entry){symbol->start, symbol->size, (uint32_t)strings.count});
            bytes_append(&strings, symbol->name, strlen(symbol->name) + 1);
        }
    }
    struct rec_symbols rec = {.head = rec_head(REC_SYMBOLS, source, 0), .image = image};
    if (entries.count)
        REC_APPEND(into, rec, {&rec.entries, entries.at, entries.count * sizeof *entries.at},
                   {&rec.strings, strings.at, strings.count});
    VEC_FREE(entries);
    VEC_FREE(strings);
}
