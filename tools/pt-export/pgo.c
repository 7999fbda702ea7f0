/* The profile of one binary for an optimizer: BOLT's pre-aggregated text, and llvm-profgen's unsymbolized
 * one. */
#include "edges.h"
#include "export.h"

#include <inttypes.h>

#define OUTSIDE UINT64_MAX /* in place of an address that is not in the binary */

enum {
    PROFGEN_PAGE_SIZE = 4096, /* its offsets count from the first executable segment, rounded down to this */
    PROFGEN_OUTSIDE = 1,      /* its address for a caller in other code */
    LISTED_BINARIES = 5,
};

struct row {
    uint64_t from, to; /* as the binary's own ELF file has them */
    uint64_t count, mispredicted;
    bool is_from_elsewhere;
};

struct rows {
    struct row *at;
    size_t count, capacity;
};

struct pgo {
    struct exporter *exporter;
    struct edges edges;
    struct image *image;
    uint64_t base; /* the address of the lowest segment whose code ran */
    struct rows branches, ranges;
};

static bool is_program(const struct image *image)
{
    return is_program_name(image->short_name);
}

static void refuse_several(struct pgo *pgo)
{
    const struct binaries *binaries = &pgo->edges.binaries;
    struct out list = {.is_memory = true};
    for (size_t i = 0; i < MIN(binaries->all.count, LISTED_BINARIES); i++)
        out_format(&list, "%s%s", i ? ", " : "", binaries->all.at[i]->name);
    out_format(&list, "%s%c", binaries->all.count > LISTED_BINARIES ? ", ..." : "", 0);
    export_refuse(pgo->exporter,
                  "the profile is for one binary, and %zu ran; choose with --dso or --pid among %s",
                  binaries->all.count, (const char *)list.buffer.at);
    VEC_FREE(list.buffer);
}

static bool count_edges(struct pgo *pgo)
{
    bool has_samples = false;
    for (struct item item; profile_next(pgo->exporter->profile, &item);) {
        edges_put(&pgo->edges, &item);
        has_samples |= item.kind == ITEM_SAMPLE;
    }
    edges_finish(&pgo->edges);
    const struct binaries *binaries = &pgo->edges.binaries;
    if (has_samples && !pgo->edges.has_source)
        export_refuse(pgo->exporter,
                      "the samples have no branch stacks; record with pt-capture -b, or give it a "
                      "trace that was decoded without --itrace");
    else if (!binaries->all.count)
        export_refuse(pgo->exporter, "no branches were recorded in %s",
                      binaries->selection->dsos.count ? "the file that --dso names"
                                                      : "a program; name a library with --dso");
    else if (binaries->all.count > 1)
        refuse_several(pgo);
    else
        pgo->image = binaries->all.at[0];
    return !profile_failed(pgo->exporter->profile);
}

static uint64_t address_of(struct pgo *pgo, uint64_t site)
{
    struct symbols *symbols = pgo->exporter->profile->symbols;
    if (!site)
        return OUTSIDE;
    const struct segment_entry *segment = symbols_segment(symbols, pgo->image, SITE_OFFSET(site));
    if (!segment)
        return OUTSIDE;
    pgo->base = MIN(pgo->base, segment->address);
    return symbols_file_address(symbols, pgo->image, SITE_OFFSET(site));
}

static bool is_selected(const struct pgo *pgo, uint64_t site)
{
    return site && (!pgo->edges.binaries.selection->symbols.count ||
                    profile_image_place(pgo->exporter->profile, pgo->image, SITE_OFFSET(site), false)
                        ->function->is_selected);
}

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    return COMPARE(a->from, b->from) ?: COMPARE(a->to, b->to) ?: COMPARE(a->is_from_elsewhere, b->is_from_elsewhere);
}

static void collect_rows(struct pgo *pgo, const struct table *counts, struct rows *rows)
{
    for (size_t i = 0; i < counts->capacity; i++) {
        const struct table_slot *slot = &counts->slots[i];
        if (!slot->value.number || !(is_selected(pgo, slot->a) || is_selected(pgo, slot->b)))
            continue;
        struct row row = {address_of(pgo, slot->a), address_of(pgo, slot->b), slot->value.number,
                          table_get(&pgo->edges.mispredicted, slot->a, slot->b).number,
                          (slot->a & SITE_FROM_ELSEWHERE) != 0};
        if (rows == &pgo->ranges ? row.from != OUTSIDE && row.to != OUTSIDE
                                 : row.from != OUTSIDE || row.to != OUTSIDE)
            VEC_PUSH(*rows, row);
    }
    VEC_SORT(*rows, compare_rows);
}

static void export_edges(struct exporter *exporter, void (*put)(struct out *out, struct pgo *pgo))
{
    struct pgo pgo = {
        .exporter = exporter,
        .edges = {.profile = exporter->profile,
                  .binaries = {.selection = &exporter->options->profile.selection, .is_default = is_program}},
        .base = OUTSIDE};
    if (count_edges(&pgo)) {
        collect_rows(&pgo, &pgo.edges.branches, &pgo.branches);
        collect_rows(&pgo, &pgo.edges.ranges, &pgo.ranges);
        if (pgo.base == OUTSIDE)
            export_refuse(exporter, "%s: %s", pgo.image->name,
                          symbols_problem(exporter->profile->symbols, pgo.image)
                              ?: "no selected code of its ELF file ran");
        else
            put(&exporter->out, &pgo);
    }
    edges_deinit(&pgo.edges);
    VEC_FREE(pgo.branches);
    VEC_FREE(pgo.ranges);
}

static void put_bolt_address(struct out *out, uint64_t address)
{
    if (address == OUTSIDE)
        out_text(out, " X:0");
    else
        out_format(out, " %" PRIx64, address);
}

/* By "f", BOLT knows that a range which starts a block may follow the return from a call that ends the one
 * before. */
static void put_bolt(struct out *out, struct pgo *pgo)
{
    VEC_EACH (branch, pgo->branches) {
        out_char(out, 'B');
        put_bolt_address(out, branch->from);
        put_bolt_address(out, branch->to);
        out_format(out, " %" PRIu64 " %" PRIu64 "\n", branch->count, branch->mispredicted);
    }
    VEC_EACH (range, pgo->ranges)
        out_format(out, "%c %" PRIx64 " %" PRIx64 " %" PRIu64 "\n", range->is_from_elsewhere ? 'f' : 'F',
                   range->from, range->to, range->count);
}

/* The number of rows, then the rows. Branches to other code have no use. */
static void put_counters(struct out *out, struct rows *rows, const char *separator, uint64_t base)
{
    size_t kept = 0;
    VEC_EACH (row, *rows) {
        if (kept && rows->at[kept - 1].from == row->from && rows->at[kept - 1].to == row->to)
            rows->at[kept - 1].count += row->count;
        else if (row->to != OUTSIDE)
            rows->at[kept++] = *row;
    }
    rows->count = kept;
    out_format(out, "%zu\n", kept);
    VEC_EACH (row, *rows)
        out_format(out, "%" PRIx64 "%s%" PRIx64 ":%" PRIu64 "\n",
                   (row->from == OUTSIDE ? PROFGEN_OUTSIDE : row->from) - base, separator, row->to - base,
                   row->count);
}

static void put_autofdo(struct out *out, struct pgo *pgo)
{
    const uint64_t base = pgo->base - pgo->base % PROFGEN_PAGE_SIZE;
    put_counters(out, &pgo->ranges, "-", base);
    put_counters(out, &pgo->branches, "->", base);
}

static void write_bolt(struct exporter *exporter)
{
    export_edges(exporter, put_bolt);
}

static void write_autofdo(struct exporter *exporter)
{
    export_edges(exporter, put_autofdo);
}

const struct export_format bolt_format = {"bolt", FORMAT_SELECTS_CODE, 0, write_bolt};
const struct export_format autofdo_format = {"autofdo", FORMAT_SELECTS_CODE, 0, write_autofdo};
