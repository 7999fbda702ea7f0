/* --stats: the totals of a recording. */
#include "profile/tally.h"
#include "report.h"

struct totals {
    struct profile *profile;
    bool selects_code;
    uint64_t samples, instructions, branches;
    uint64_t count; /* of the step that is being added */
};

static void add_selected(void *context, const struct place *place, uint32_t instructions)
{
    struct totals *totals = context;
    if (place->function->is_selected)
        totals->instructions += totals->count * instructions;
}

static void add_step(void *context, const struct tally_step *step)
{
    struct totals *totals = context;
    bool is_branch = step_is_branch(step->block, step->step);
    if (totals->selects_code) {
        uint32_t block = STEP_BLOCK(step->step);
        const struct place *start = profile_block_place(totals->profile, step->dictionary, block);
        totals->count = step->count;
        profile_block_functions(totals->profile, step->dictionary, block, add_selected, totals);
        is_branch =
            is_branch &&
            profile_place_after(totals->profile, start, block_last(step->block))->function->is_selected;
    } else {
        totals->instructions += step->count * step->block->count;
    }
    totals->branches += is_branch ? step->count : 0;
}

static void write_totals(struct report *report, const struct totals *totals)
{
    const struct profile *profile = report->profile;
    struct err how;
    const struct {
        const char *name;
        uint64_t value;
    } lines[] = {
        {"samples", totals->samples},
        {"instructions", totals->instructions},
        {"branches", totals->branches},
        {"gaps", profile->gaps},
        {"lost", profile->lost},
        {"throttles", profile->throttles},
        {"undecoded_bytes", profile->undecoded_bytes},
        {"command_failed", profile_command_failed(profile, &how)},
    };
    struct out *out = &report->sheet->out;
    bool is_json = report->options->format == FORMAT_JSON;
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        if (is_json)
            out_format(out, "%s\"%s\": ", i ? ", " : "{", lines[i].name);
        else
            out_format(out, "%s%s\t", i ? "\n" : "", lines[i].name);
        out_decimal(out, lines[i].value, 0, 0);
    }
    out_text(out, is_json ? "}\n" : "\n");
}

bool report_stats(struct report *report)
{
    struct totals totals = {report->profile, .selects_code = selects_code(report->options)};
    struct tally tally = {.visit = add_step, .context = &totals};
    for (struct item item; profile_next(report->profile, &item);) {
        if (item.kind == ITEM_SAMPLE)
            totals.samples++;
        else if (item.kind == ITEM_FLOW)
            tally_add(&tally, &item.batch, 0);
        else if (item.kind == ITEM_RETIRE)
            tally_retire(&tally, item.dictionary);
    }
    tally_deinit(&tally);
    if (profile_failed(report->profile))
        return false;
    write_totals(report, &totals);
    return true;
}
