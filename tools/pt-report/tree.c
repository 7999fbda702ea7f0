/*
 * -g: call trees, from the outermost functions down to their callees or from the hot ones up to their
 * callers. A line stands for a set of frames, and only the lines that are shown are ever worked out.
 */
#include "heading.h"
#include "stacks.h"
#include "table.h"

#define DEFAULT_PERCENT_LIMIT 0.5
#define NO_STRAND UINT32_MAX

/* A frame of a line. Its weights are those of `origin`: the frame itself, or going up, where that began. */
struct strand {
    uint32_t node, origin;
    uint32_t next; /* in the same line */
};

struct line {
    const struct row *row;
    uint32_t first, last; /* strands */
    uint32_t covered;     /* the end of the last subtree that is in `total` */
    uint64_t self, total, samples, total_samples;
};

struct printer {
    const struct report *report;
    const struct stacks *stacks;
    const struct section *section;
    bool upward, by_total;
    bool has_roots, has_hidden;
    double limit;
    VEC(struct strand) strands; /* these two hold every level that is open */
    VEC(struct line) lines;
    uint32_t *line_by_row; /* 1 + an index in `lines` while a level is being gathered, otherwise 0 */
    struct bytes margin, label;
};

static uint64_t measure(const struct printer *printer, const struct line *line)
{
    return printer->by_total ? line->total : line->self;
}

/* A line's strands come in the preorder of their origins, so one inside another is easily told. */
static void join_line(struct printer *printer, uint32_t strand)
{
    const struct stacks *stacks = printer->stacks;
    const struct stack_node *frame = &stacks->at[printer->strands.at[strand].node];
    uint32_t origin = printer->strands.at[strand].origin;
    printer->strands.at[strand].next = NO_STRAND;
    uint32_t *known = &printer->line_by_row[frame->row];
    if (!*known) {
        const struct rows *rows = frame->is_root ? &stacks->roots : stacks->rows;
        VEC_PUSH(printer->lines, (struct line){.row = &rows->all.at[frame->row], .first = strand});
        *known = (uint32_t)printer->lines.count;
    } else {
        printer->strands.at[printer->lines.at[*known - 1].last].next = strand;
    }
    struct line *line = &printer->lines.at[*known - 1];
    line->last = strand;
    line->self += stacks->at[origin].self;
    line->samples += stacks->at[origin].samples;
    if (origin >= line->covered) {
        line->covered = stacks->nodes.at[origin].end;
        line->total += stacks->nodes.at[origin].total;
        line->total_samples += stacks->at[origin].total_samples;
    }
}

static void add_strand(struct printer *printer, uint32_t node)
{
    VEC_PUSH(printer->strands, (struct strand){.node = node, .origin = node});
    join_line(printer, (uint32_t)printer->strands.count - 1);
}

/* What follows one frame of a line. From a root, that is the selected code. */
static void add_successors(struct printer *printer, uint32_t strand)
{
    uint32_t node = printer->strands.at[strand].node;
    const struct stack_node *frames = printer->stacks->at, *frame = &frames[node];
    const struct calltree_node *nodes = printer->stacks->nodes.at;
    if (printer->upward && !frame->is_root) {
        /* The strand itself moves up, so that memory does not grow with the depth. */
        printer->strands.at[strand].node = frame->caller;
        if (frames[frame->caller].is_frame)
            join_line(printer, strand);
        return;
    }
    for (uint32_t below = node + 1; below < nodes[node].end;) {
        bool is_taken = !frames[below].is_folded && (frames[below].is_selected || !frame->is_root);
        if (is_taken)
            add_strand(printer, below);
        below = is_taken && !printer->upward ? nodes[below].end : below + 1;
    }
}

static int compare_lines(const void *left, const void *right, void *context)
{
    const struct printer *printer = context;
    const struct line *a = left, *b = right;
    if (measure(printer, a) != measure(printer, b))
        return COMPARE(measure(printer, b), measure(printer, a));
    return cells_compare(a->row->cells, b->row->cells, printer->stacks->rows->key_count);
}

/* Ends the gathering of the lines from `first` on: keeps those that are shown, in their order. */
static void close_level(struct printer *printer, size_t first)
{
    size_t kept = first;
    for (size_t i = first; i < printer->lines.count; i++) {
        const struct line *line = &printer->lines.at[i];
        const struct stack_node *frame = &printer->stacks->at[printer->strands.at[line->first].node];
        uint64_t weight = frame->is_root ? line->total : measure(printer, line);
        printer->line_by_row[frame->row] = 0;
        if (!weight && !(printer->by_total ? line->total_samples : line->samples))
            continue;
        if (percent_of(weight, printer->section->weight) >= printer->limit)
            printer->lines.at[kept++] = *line;
        else
            printer->has_hidden = true;
    }
    printer->lines.count = kept;
    if (kept > first)
        qsort_r(printer->lines.at + first, kept - first, sizeof *printer->lines.at, compare_lines, printer);
}

static void add_text(struct bytes *into, const char *text)
{
    bytes_append(into, text, strlen(text));
}

/* Writes the name that the tree shows, and returns the object if that needs a column. */
static const char *make_label(struct printer *printer, const struct line *line, bool is_root)
{
    const struct keys *keys = &printer->report->options->keys;
    uint32_t shown = is_root ? THREAD_KEYS : KEY_BIT(keys_have(keys, KEY_BIT(KEY_SYM)) ? KEY_SYM : KEY_DSO);
    const char *object = NULL, *separator = "";
    for (size_t i = 0; i < keys->count; i++) {
        const struct key *key = &keys->at[i];
        if (KEY_BIT(key->kind) & shown) {
            add_text(&printer->label, separator);
            if (key->kind == KEY_PID || key->kind == KEY_TID)
                add_text(&printer->label, key->kind == KEY_PID ? "pid " : "tid ");
            cell_append(&line->row->cells[i], &printer->label);
            separator = ", ";
        } else if (key->kind == KEY_DSO && !is_root) {
            object = line->row->cells[i].text;
        }
    }
    VEC_PUSH(printer->label, 0);
    return object;
}

static void declare_columns(const struct printer *printer)
{
    const struct report_options *options = printer->report->options;
    struct sheet *sheet = printer->report->sheet;
    enum unit unit = printer->section->unit;
    const char *amount = unit_title(options, unit_is_shown(unit) ? unit : UNIT_SAMPLES);
    if (options->format != FORMAT_TEXT) {
        sheet_column(sheet, "event", NULL, ALIGN_LEFT);
        sheet_column(sheet, "self", NULL, ALIGN_RIGHT);
        table_key_columns(printer->report, UINT32_MAX, NULL);
        sheet_column(sheet, "total", NULL, ALIGN_RIGHT);
        sheet_column(sheet, "samples", NULL, ALIGN_RIGHT);
        sheet_column(sheet, "depth", NULL, ALIGN_RIGHT);
        return;
    }
    sheet_column(sheet, NULL, printer->by_total ? "Total" : "Self", ALIGN_RIGHT);
    sheet_column(sheet, NULL, amount, ALIGN_RIGHT);
    sheet_column(sheet, NULL, printer->by_total ? "Self" : "Total", ALIGN_RIGHT);
    sheet_column(sheet, NULL, "Object", ALIGN_LEFT);
    sheet_spare(sheet, options->has_sort ? SPARE_NEVER : SPARE_IF_CRAMPED);
    sheet_column(sheet, NULL, printer->upward ? "Function, then its callers" : "Function, then its callees",
                 ALIGN_LEFT);
}

static void write_line(struct printer *printer, const struct line *line, const char *branch, uint32_t depth,
                       bool is_root)
{
    struct sheet *sheet = printer->report->sheet;
    const struct section *section = printer->section;
    if (sheet->format != FORMAT_TEXT) {
        sheet_text(sheet, section->name);
        sheet_count(sheet, line->self);
        table_key_cells(printer->report, UINT32_MAX, line->row->cells);
        sheet_count(sheet, line->total);
        sheet_count(sheet, line->samples);
        sheet_count(sheet, depth);
        return;
    }
    uint64_t samples = printer->by_total ? line->total_samples : line->samples;
    sheet_percent(sheet, measure(printer, line), section->weight);
    sheet_count(sheet, unit_is_shown(section->unit) ? measure(printer, line) : samples);
    if (is_root)
        sheet_empty(sheet);
    else
        sheet_percent(sheet, printer->by_total ? line->self : line->total, section->weight);
    sheet_style(sheet, STYLE_PLAIN);

    printer->label.count = 0;
    bytes_append(&printer->label, printer->margin.at, printer->margin.count);
    add_text(&printer->label, branch);
    sheet_text(sheet, make_label(printer, line, is_root));
    sheet_style(sheet, STYLE_FAINT);
    sheet_text(sheet, (const char *)printer->label.at);
    sheet_style(sheet, is_root ? STYLE_BOLD : STYLE_PLAIN);
}

static void write_level(struct printer *printer, struct line parent, uint32_t depth, bool must_indent);

struct joint {
    const char *branch, *margin;
};

static void write_subtree(struct printer *printer, struct line line, struct joint joint, uint32_t depth)
{
    size_t margin = printer->margin.count;
    write_line(printer, &line, joint.branch, depth, false);
    add_text(&printer->margin, joint.margin);
    write_level(printer, line, depth + 1, !printer->margin.count);
    printer->margin.count = margin;
}

/* A line without siblings goes straight below its parent, so that long chains do not drift off the page. */
static void write_level(struct printer *printer, struct line parent, uint32_t depth, bool must_indent)
{
    static const struct joint joints[2][2] = {
        {{"|- ", "|  "}, {"`- ", "   "}},
        {{"\u251c\u2500 ", "\u2502  "}, {"\u2514\u2500 ", "   "}},
    };
    const struct sheet *sheet = printer->report->sheet;
    size_t strands = printer->strands.count, first = printer->lines.count;
    for (uint32_t at = parent.first, next; at != NO_STRAND; at = next) {
        next = printer->strands.at[at].next;
        add_successors(printer, at);
    }
    close_level(printer, first);

    size_t end = printer->lines.count;
    bool is_straight = depth || printer->has_roots ? end - first == 1 && !must_indent : true;
    for (size_t i = first; i < end && !sheet->out.sink.failed; i++)
        write_subtree(printer, printer->lines.at[i],
                      is_straight ? (struct joint){"", ""} : joints[sheet->has_unicode][i + 1 == end], depth);
    printer->strands.count = strands;
    printer->lines.count = first;
}

/* A root weighs what the selected code under it does. */
static void weigh_root(struct printer *printer, struct line *line)
{
    const struct stacks *stacks = printer->stacks;
    *line = (struct line){.row = line->row, .first = line->first};
    for (uint32_t at = line->first; at != NO_STRAND; at = printer->strands.at[at].next) {
        uint32_t root = printer->strands.at[at].node;
        for (uint32_t below = root + 1; below < stacks->nodes.at[root].end;) {
            bool is_selected = stacks->at[below].is_selected;
            line->total += is_selected ? stacks->nodes.at[below].total : 0;
            line->total_samples += is_selected ? stacks->at[below].total_samples : 0;
            below = is_selected ? stacks->nodes.at[below].end : below + 1;
        }
    }
    line->self = line->total;
    line->samples = line->total_samples;
}

/* `event` is the section's node in the call tree. */
static void write_tree(struct printer *printer, uint32_t event, bool upward)
{
    const struct report_options *options = printer->report->options;
    const struct stacks *stacks = printer->stacks;
    struct sheet *sheet = printer->report->sheet;
    printer->upward = upward;
    printer->by_total = !upward || options->children || selects_code(options);
    printer->has_hidden = false;
    printer->strands.count = printer->lines.count = 0;
    if (stacks->at[event].is_root)
        add_strand(printer, event);
    else
        CALLTREE_EACH_CHILD (root, stacks->nodes, event)
            add_strand(printer, root);
    VEC_EACH (line, printer->lines)
        weigh_root(printer, line);
    close_level(printer, 0);

    declare_columns(printer);
    for (size_t i = 0, count = printer->lines.count; i < count; i++) {
        if (printer->has_roots && sheet->format == FORMAT_TEXT)
            write_line(printer, &printer->lines.at[i], "", 0, true);
        write_level(printer, printer->lines.at[i], 0, true);
    }
    sheet_end(sheet);
    if (printer->has_hidden)
        sheet_line(sheet, STYLE_FAINT, "Rows below %g%% are not shown; --percent-limit changes that",
                   printer->limit);
}

static void write_section(struct printer *printer)
{
    const struct report_options *options = printer->report->options;
    const struct calltree_nodes nodes = printer->stacks->nodes;
    heading_write_section(printer->report, printer->section);
    CALLTREE_EACH_CHILD (event, nodes, 0) {
        if (strcmp(nodes.at[event].name, printer->section->name) != 0)
            continue;
        if (options->tree_order == TREE_ANY && selects_code(options) && options->format == FORMAT_TEXT) {
            write_tree(printer, event, true);
            sheet_blank_line(printer->report->sheet);
        }
        write_tree(printer, event, options->tree_order == TREE_CALLEE);
    }
}

static void write_trees(const struct report *report, const struct stacks *stacks)
{
    const struct report_options *options = report->options;
    double usual_limit = options->format == FORMAT_TEXT ? DEFAULT_PERCENT_LIMIT : 0;
    struct printer printer = {
        .report = report,
        .stacks = stacks,
        .section = &(struct section){0},
        .has_roots = keys_have(&options->keys, THREAD_KEYS),
        .limit = options->percent_limit < 0 ? usual_limit : options->percent_limit,
        .line_by_row = NEW_ARRAY(uint32_t, MAX(stacks->rows->all.count, stacks->roots.all.count)),
    };
    heading_write(report->sheet, report->profile, "Recorded");
    declare_columns(&printer); /* an empty report has a header row too */
    sheet_end(report->sheet);
    rows_sort_sections(stacks->rows);
    VEC_EACH (section, stacks->rows->sections) {
        printer.section = *section;
        write_section(&printer);
    }
    table_explain_emptiness(report, stacks->rows);
    VEC_FREE(printer.strands);
    VEC_FREE(printer.lines);
    VEC_FREE(printer.margin);
    VEC_FREE(printer.label);
    free(printer.line_by_row);
}

bool report_tree(struct report *report)
{
    struct rows rows = {.key_count = report->options->keys.count};
    struct stacks stacks;
    bool good = stacks_collect(&stacks, report, &rows);
    if (good)
        write_trees(report, &stacks);
    stacks_deinit(&stacks);
    rows_deinit(&rows);
    return good;
}
