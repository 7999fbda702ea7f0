/* Line and function coverage from flow, as the tracefile of geninfo(1). */
#include "binaries.h"
#include "executions.h"
#include "export.h"

#include "profile/calls.h"

#include <inttypes.h>

/* A line in one function, or with a `name` a function. */
struct fact {
    const char *file; /* equal names are equal pointers */
    const char *name;
    uint32_t line;
    uint64_t count;
};

struct lcov {
    struct exporter *exporter;
    struct binaries binaries;
    VEC(struct executions) executions; /* as binaries.all */
    struct interner files;
    VEC(struct fact) facts;

    /* Of the image at hand. */
    struct image *image;
    const struct executions *counts;
    struct table lines; /* (file and line, function) to 1 + the index of a fact */
};

/* The sources of the system's libraries are seldom at hand, and genhtml stops at the first that is missing.
 */
static bool is_not_system_library(const struct image *image)
{
    static const char *const folders[] = {"/lib/", "/lib32/", "/lib64/"};
    const char *path =
        image->name + (strncmp(image->name, "/usr/", strlen("/usr/")) == 0 ? strlen("/usr") : 0);
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (strncmp(path, folders[i], strlen(folders[i])) == 0)
            return false;
    return true;
}

static void count_step(void *context, const struct tally_step *step)
{
    struct lcov *lcov = context;
    uint32_t number =
        binaries_number(&lcov->binaries, step->dictionary->regions.at[step->block->region].image);
    VEC_EXTEND(lcov->executions, number);
    if (number)
        executions_add(&lcov->executions.at[number - 1], step);
}

static void count_flow(struct lcov *lcov)
{
    struct tally tally = {.visit = count_step, .context = lcov};
    bool has_flow = false, has_samples = false;
    for (struct item item; profile_next(lcov->exporter->profile, &item);) {
        if (item.kind == ITEM_FLOW)
            tally_add(&tally, &item.batch, 0);
        else if (item.kind == ITEM_RETIRE)
            tally_retire(&tally, item.dictionary);
        has_flow |= item.kind == ITEM_FLOW;
        has_samples |= item.kind == ITEM_SAMPLE;
    }
    tally_deinit(&tally);
    if (has_samples && !has_flow)
        export_refuse(lcov->exporter,
                      "samples cannot tell that a line never ran; record a hardware trace, or use "
                      "pt-capture --emulate, and decode it without --itrace");
}

static bool is_selected(const struct lcov *lcov, const struct symbol *function)
{
    return selection_accepts_code(lcov->binaries.selection, lcov->image, function ? function->name : "");
}

/* Within a function, a line ran as often as the instruction of it that ran most. */
static void add_row(void *context, const struct line_row *row)
{
    struct lcov *lcov = context;
    const struct symbol *function = symbols_find(lcov->exporter->profile->symbols, lcov->image, row->offset);
    if (!row->line || !*row->file || !is_selected(lcov, function))
        return;
    uint32_t file = intern(&lcov->files, row->file, strlen(row->file));
    union table_value *value = table_put(&lcov->lines, (uint64_t)file << 32 | row->line, (uintptr_t)function);
    if (!value->number) {
        VEC_PUSH(lcov->facts, (struct fact){.file = lcov->files.keys.at[file].data, .line = row->line});
        value->number = lcov->facts.count;
    }
    struct fact *fact = &lcov->facts.at[value->number - 1];
    uint64_t count = executions_most(lcov->counts, row->offset, row->size);
    fact->count = MAX(fact->count, count);
}

static void add_function(void *context, const struct symbol *function)
{
    struct lcov *lcov = context;
    const struct source_line *line;
    if (!is_cold_part(function->name) && is_selected(lcov, function) &&
        symbols_lines(lcov->exporter->profile->symbols, lcov->image, function->offset, false, &line) &&
        line->line && *line->file)
        VEC_PUSH(lcov->facts, (struct fact){intern_string(&lcov->files, line->file), function->name,
                                            line->line, executions_calls(lcov->counts, function)});
}

static void add_image(struct lcov *lcov, struct image *image, struct executions *counts)
{
    struct symbols *symbols = lcov->exporter->profile->symbols;
    const size_t before = lcov->facts.count;
    lcov->image = image;
    lcov->counts = counts;
    executions_finish(counts, symbols, image);
    symbols_each_line(symbols, image, add_row, lcov);
    table_deinit(&lcov->lines);
    if (lcov->facts.count > before)
        symbols_each_function(symbols, image, add_function, lcov);
    else if (!lcov->binaries.selection->symbols.count && !symbols_lacking(symbols))
        tool_warn("no coverage of %s: %s", image->name,
                  symbols_problem(symbols, image) ?: "it has no line table; build it with -g");
}

/* By file; in each, functions by name, then lines. */
static int compare_facts(const void *left, const void *right)
{
    const struct fact *a = left, *b = right;
    if (a->file != b->file)
        return strcmp(a->file, b->file);
    if (!a->name != !b->name)
        return a->name ? -1 : 1;
    return (a->name ? strcmp(a->name, b->name) : 0) ?: COMPARE(a->line, b->line);
}

/* Adds up the copies of a line or function: template instances, and code that is in several images. */
static void merge_facts(struct lcov *lcov)
{
    VEC_SORT(lcov->facts, compare_facts);
    size_t kept = 0;
    VEC_EACH (fact, lcov->facts) {
        struct fact *last = kept ? &lcov->facts.at[kept - 1] : NULL;
        if (last && last->file == fact->file &&
            (last->name && fact->name ? strcmp(last->name, fact->name) == 0 : compare_facts(last, fact) == 0))
            last->count += fact->count;
        else
            lcov->facts.at[kept++] = *fact;
    }
    lcov->facts.count = kept;
}

/* lcov would end a name at a comma. */
static void put_function(struct out *out, const char *tag, uint64_t number, const char *name)
{
    out_format(out, "%s:%" PRIu64 ",", tag, number);
    for (size_t length; *name; name += length) {
        length = *name == ',' ? 1 : strcspn(name, ",");
        if (*name == ',')
            out_text(out, "\\x2c");
        else
            escape_append(&out->buffer, name, length, ESCAPE_TERMINAL);
    }
    out_char(out, '\n');
}

static void put_file(struct out *out, const struct fact *first, const struct fact *end)
{
    const struct fact *lines = first;
    size_t functions_hit = 0, lines_hit = 0;
    out_text(out, "TN:\nSF:");
    out_escaped(out, first->file, ESCAPE_TERMINAL);
    out_char(out, '\n');
    for (; lines < end && lines->name; lines++)
        put_function(out, "FN", lines->line, lines->name);
    for (const struct fact *function = first; function < lines; function++) {
        put_function(out, "FNDA", function->count, function->name);
        functions_hit += function->count != 0;
    }
    out_format(out, "FNF:%td\nFNH:%zu\n", lines - first, functions_hit);
    for (const struct fact *line = lines; line < end; line++) {
        out_text(out, "DA:");
        out_decimal(out, line->line, 0, 0);
        out_char(out, ',');
        out_decimal(out, line->count, 0, 0);
        out_char(out, '\n');
        lines_hit += line->count != 0;
    }
    out_format(out, "LF:%td\nLH:%zu\nend_of_record\n", end - lines, lines_hit);
}

static void put_files(struct lcov *lcov)
{
    merge_facts(lcov);
    for (size_t first = 0, end = 0; first < lcov->facts.count; first = end) {
        while (end < lcov->facts.count && lcov->facts.at[end].file == lcov->facts.at[first].file)
            end++;
        put_file(&lcov->exporter->out, lcov->facts.at + first, lcov->facts.at + end);
    }
    if (!lcov->facts.count)
        tool_warn(
            "nothing to show: no selected code with source lines ran; the kernel and the system's libraries "
            "count only if --dso names them");
    else if (lcov->exporter->profile->gaps)
        tool_warn("the trace has gaps: counts may be too low, and a line that shows 0 may have run");
}

static void write_lcov(struct exporter *exporter)
{
    struct lcov lcov = {.exporter = exporter,
                        .binaries = {.selection = &exporter->options->profile.selection,
                                     .is_default = is_not_system_library}};
    count_flow(&lcov);
    for (size_t i = 0; i < lcov.executions.count && !profile_failed(exporter->profile); i++)
        add_image(&lcov, lcov.binaries.all.at[i], &lcov.executions.at[i]);
    if (!profile_failed(exporter->profile))
        put_files(&lcov);
    VEC_EACH (counts, lcov.executions)
        executions_deinit(counts);
    VEC_FREE(lcov.executions);
    VEC_FREE(lcov.facts);
    binaries_deinit(&lcov.binaries);
    interner_deinit(&lcov.files);
}

const struct export_format lcov_format = {"lcov", FORMAT_SELECTS_CODE | FORMAT_MANGLED_NAMES, 0, write_lcov};
