/* --annotate: the source lines and instructions of a function, with their weights. */
#include "base/cursor.h"
#include "disassemble.h"
#include "heading.h"
#include "hits.h"
#include "labels.h"
#include "sources.h"

#include <elf.h>
#include <inttypes.h>

enum {
    HOTTEST_LINES = 8,
    LONGEST_SOURCE_LINE = 200,
};

struct listing {
    const struct report *report;
    struct symbols *symbols;
    struct sources sources;
    const struct function_hits *function;
    struct image *image; /* or NULL */
    struct source_line last_line;
};

/* `file` is NULL if the line is unknown. */
static struct source_line line_at(const struct listing *listing, uint64_t offset)
{
    const struct source_line *line;
    return listing->image && symbols_lines(listing->symbols, listing->image, offset, false, &line)
               ? *line
               : (struct source_line){0};
}

static int compare_source_lines(const struct source_line *a, const struct source_line *b)
{
    int order = strcmp(a->file ? a->file : "", b->file ? b->file : "");
    return order ? order : COMPARE(a->line, b->line);
}

static const char *file_name(const struct listing *listing, const struct source_line *line)
{
    return source_name(line->file, listing->report->options->full_source_path);
}

struct weighed_line {
    struct source_line line;
    uint64_t weight;
};

static int compare_by_line(const void *left, const void *right)
{
    return compare_source_lines(&((const struct weighed_line *)left)->line,
                                &((const struct weighed_line *)right)->line);
}

static int compare_by_weight(const void *left, const void *right)
{
    const struct weighed_line *a = left, *b = right;
    return a->weight != b->weight ? COMPARE(b->weight, a->weight) : compare_by_line(left, right);
}

/* The compiler scatters a line's instructions, so the listing alone does not show what the line costs. */
static void write_hottest_lines(struct listing *listing)
{
    struct sheet *sheet = listing->report->sheet;
    VEC(struct weighed_line) lines = {0};
    VEC_EACH (hit, listing->function->hits) {
        struct source_line line = line_at(listing, hit->offset);
        if (line.file && hit->self)
            VEC_PUSH(lines, (struct weighed_line){line, hit->self});
    }
    if (!lines.count)
        return;
    VEC_SORT(lines, compare_by_line);
    size_t last = 0;
    for (size_t i = 1; i < lines.count; i++) {
        if (compare_by_line(&lines.at[last], &lines.at[i]) == 0)
            weight_add(&lines.at[last].weight, lines.at[i].weight);
        else
            lines.at[++last] = lines.at[i];
    }
    lines.count = last + 1;
    VEC_SORT(lines, compare_by_weight);

    sheet_column(sheet, NULL, "Self", ALIGN_RIGHT);
    sheet_column(sheet, NULL, "Hottest lines", ALIGN_LEFT);
    sheet_column(sheet, NULL, "", ALIGN_LEFT);
    for (size_t i = 0; i < MIN(lines.count, HOTTEST_LINES); i++) {
        const struct source_line *line = &lines.at[i].line;
        sheet_percent(sheet, lines.at[i].weight, listing->function->weight);
        sheet_format(sheet, "%s:%" PRIu32, file_name(listing, line), line->line);
        sheet_format(sheet, "%.*s", LONGEST_SOURCE_LINE,
                     sources_line(&listing->sources, line->file, line->line));
    }
    sheet_end(sheet);
    sheet_blank_line(sheet);
    VEC_FREE(lines);
}

static void declare_columns(const struct listing *listing)
{
    struct sheet *sheet = listing->report->sheet;
    sheet_column(sheet, "event", NULL, ALIGN_LEFT);
    sheet_column(sheet, "self", NULL, ALIGN_RIGHT);
    sheet_column(sheet, "sym", NULL, ALIGN_LEFT);
    sheet_column(sheet, "dso", NULL, ALIGN_LEFT);
    sheet_column(sheet, "srcline", NULL, ALIGN_LEFT);
    sheet_column(sheet, NULL, "Self", ALIGN_RIGHT);
    sheet_column(sheet, "count", listing->function->is_flow ? "Runs" : "Samples", ALIGN_RIGHT);
    sheet_column(sheet, "taken", NULL, ALIGN_RIGHT);
    sheet_column(sheet, NULL, "Taken", ALIGN_RIGHT);
    sheet_column(sheet, "address", "Address", ALIGN_RIGHT);
    sheet_column(sheet, "instruction", "Instruction", ALIGN_LEFT);
}

static uint64_t address_of(const struct listing *listing, uint64_t offset)
{
    return listing->image ? symbols_file_address(listing->symbols, listing->image, offset) : offset;
}

static void write_weights(const struct listing *listing, const struct hit *hit)
{
    struct sheet *sheet = listing->report->sheet;
    if (hit->self)
        sheet_percent(sheet, hit->self, listing->function->weight);
    else
        sheet_empty(sheet);
    if (hit->count || sheet->format != FORMAT_TEXT)
        sheet_count(sheet, hit->count);
    else
        sheet_empty(sheet);
    if (listing->function->is_flow)
        sheet_count(sheet, hit->taken);
    else
        sheet_empty(sheet);
    if (hit->is_conditional)
        sheet_format(sheet, "%.1f%%", percent_of(hit->taken, hit->count));
    else
        sheet_empty(sheet);
}

/* `text` is NULL if the instruction is unknown. */
static void write_instruction(struct listing *listing, const struct hit *hit, const char *text)
{
    struct sheet *sheet = listing->report->sheet;
    const struct function *function = listing->function->place->function;
    if (percent_of(hit->self, listing->function->weight) < listing->report->options->percent_limit)
        return;
    struct source_line line = line_at(listing, hit->offset);
    if (line.file && compare_source_lines(&line, &listing->last_line) != 0) {
        const char *source =
            sheet->format == FORMAT_TEXT ? sources_line(&listing->sources, line.file, line.line) : "";
        sheet_line(sheet, STYLE_BOLD, "%s:%" PRIu32 "%s%.*s", file_name(listing, &line), line.line,
                   *source ? "  " : "", LONGEST_SOURCE_LINE, source);
    }
    listing->last_line = line;

    sheet_text(sheet, listing->function->section->name);
    sheet_count(sheet, hit->self);
    sheet_text(sheet, function->name);
    sheet_text(sheet, function->dso);
    if (line.file)
        sheet_format(sheet, "%s:%" PRIu32, file_name(listing, &line), line.line);
    else
        sheet_empty(sheet);
    write_weights(listing, hit);
    sheet_format(sheet, "%" PRIx64, address_of(listing, hit->offset));
    sheet_style(sheet, STYLE_FAINT);
    sheet_text(sheet, text);
    sheet_style(sheet, hit->count ? STYLE_PLAIN : STYLE_FAINT);
}

/* The instruction, with the name of the other function that it goes to. */
static char *describe_instruction(const struct listing *listing, const struct instruction *instruction,
                                  uint64_t offset)
{
    uint64_t target = offset + (uint64_t)instruction->distance;
    const struct symbol *symbol =
        instruction->has_target ? symbols_find(listing->symbols, listing->image, target) : NULL;
    if (!symbol || (symbol == listing->function->place->symbol && target != symbol->offset))
        return mem_string(instruction->text);
    if (target == symbol->offset)
        return mem_format("%s <%s>", instruction->text, symbol->name);
    return mem_format("%s <%s+0x%" PRIx64 ">", instruction->text, symbol->name, target - symbol->offset);
}

/* Samples do not say which instructions they are in, but the file and the machine do. False unless x86. */
static bool find_x86_isa(const struct listing *listing, enum isa *isa)
{
    *isa = listing->function->isa;
    if (listing->function->is_flow)
        return isa_is_x86(*isa);
    uint16_t machine = listing->image->recording->header.machine;
    if (machine && machine != EM_386 && machine != EM_X86_64)
        return false;
    size_t size;
    struct err unused;
    const uint8_t *header = listing->image->kind == IMAGE_FILE || listing->image->kind == IMAGE_VDSO
                                ? symbols_code(listing->symbols, listing->image, 0, &size, &unused)
                                : NULL;
    if (header && size >= sizeof(Elf32_Ehdr) && memcmp(header, ELFMAG, SELFMAG) == 0)
        machine = load_u16(header + offsetof(Elf32_Ehdr, e_machine));
    *isa = machine == EM_386 ? ISA_X86_32 : ISA_X86_64;
    return machine == EM_386 || machine == EM_X86_64;
}

/* Returns how many hits it has written. */
static size_t write_code(struct listing *listing, enum isa isa, const uint8_t *code, size_t size)
{
    const struct function_hits *function = listing->function;
    size_t next = 0;
    for (uint64_t at = 0; at < size && !listing->report->sheet->out.sink.failed;) {
        uint64_t offset = function->start + at;
        struct instruction instruction = disassemble(isa, listing->report->options->intel_syntax, code + at,
                                                     size - at, address_of(listing, offset));
        bool is_hit = next < function->hits.count && function->hits.at[next].offset == offset;
        char *text = describe_instruction(listing, &instruction, offset);
        write_instruction(listing, is_hit ? &function->hits.at[next++] : &(struct hit){.offset = offset},
                          text);
        free(text);
        at += instruction.length;
        /* What ran knows better where instructions start than a sweep through data or prefixes does. */
        if (next < function->hits.count)
            at = MIN(at, function->hits.at[next].offset - function->start);
    }
    return next;
}

static void write_function(struct listing *listing)
{
    const struct function_hits *function = listing->function;
    const struct place *place = function->place;
    struct sheet *sheet = listing->report->sheet;
    sheet_blank_line(sheet);
    sheet_line(sheet, STYLE_BOLD, "%s in %s: %.2f%% of %s", place->function->name, place->function->dso,
               percent_of(function->weight, function->section->weight), function->section->name);
    if (sheet->format == FORMAT_TEXT)
        write_hottest_lines(listing);

    declare_columns(listing);
    enum isa isa;
    size_t written = 0, size;
    struct err err;
    if (place->symbol && find_x86_isa(listing, &isa)) {
        const uint8_t *code = symbols_code(listing->symbols, listing->image, function->start, &size, &err);
        if (code)
            written = write_code(listing, isa, code, MIN(size, place->symbol->size));
        else
            tool_warn("cannot show the instructions of %s: %s", place->function->name, err.text);
    }
    for (; written < function->hits.count; written++)
        write_instruction(listing, &function->hits.at[written], NULL);
    sheet_end(sheet);
}

/* Asks for each kind of thing that the listings need, to learn in time if pt-symbolize left one out. */
static bool has_what_it_needs(const struct report *report, const struct hits *hits)
{
    VEC_EACH (function, hits->functions) {
        struct listing listing = {
            .symbols = report->profile->symbols, .function = function, .image = function->place->image};
        enum isa isa;

        if (function->place->symbol && find_x86_isa(&listing, &isa))
            symbols_code(listing.symbols, listing.image, function->start, &(size_t){0}, &(struct err){0});
        line_at(&listing, function->hits.at[0].offset);
    }
    return !profile_failed(report->profile);
}

bool report_annotate(struct report *report)
{
    struct hits hits;
    struct err err;
    bool good = hits_collect(&hits, report) && has_what_it_needs(report, &hits);
    if (good && !hits.functions.count) {
        err_set(&err, "cannot annotate %s: no function of that name is in the profile; --sort sym lists them",
                report->options->annotated);
        good = report_refuse(report, TOOL_FAILED, &err);
    }
    struct listing listing = {.report = report, .symbols = report->profile->symbols};
    if (good)
        heading_write(report->sheet, report->profile, "Recorded");
    for (size_t i = 0; good && i < hits.functions.count; i++) {
        const struct function_hits *function = &hits.functions.at[i];
        if (!i || function[-1].section != function->section)
            heading_write_section(report, function->section);
        listing.function = function;
        listing.image = function->place->image;
        listing.last_line = (struct source_line){0};
        write_function(&listing);
    }
    sources_deinit(&listing.sources);
    hits_deinit(&hits);
    return good;
}
