#include "heading.h"

#include "base/parse.h"

#include <stdio.h>

/* Shards of one recording count once. */
static size_t count_recordings(const struct profile *profile)
{
    struct interner ids = {0};
    VEC_EACH (recording, profile->recordings.all)
        intern(&ids, (*recording)->header.id, sizeof(*recording)->header.id);
    size_t count = ids.keys.count;
    interner_deinit(&ids);
    return count;
}

static void write_origin(struct sheet *sheet, const struct profile *profile, const char *label)
{
    size_t count = count_recordings(profile);
    if (count != 1) {
        sheet_line(sheet, STYLE_PLAIN, "%s: %zu recordings", label, count);
        return;
    }
    enum {
        LONGEST_COMMAND = 200
    };
    const struct recording *recording = profile->recordings.all.at[0];
    const char *command = recording_info(recording, INFO_COMMAND);
    const char *host = recording_info(recording, INFO_HOSTNAME);
    size_t size = MIN(strcspn(command, "\n"), LONGEST_COMMAND);
    while (size && ((uint8_t)command[size] & 0xc0) == 0x80)
        size--;
    if (*command || *host)
        sheet_line(sheet, STYLE_PLAIN, "%s%s%s%s%.*s%s", label, *host ? " on " : "", host,
                   *command ? ": " : "", (int)size, command, command[size] ? " ..." : "");
}

void heading_write(struct sheet *sheet, const struct profile *profile, const char *label)
{
    write_origin(sheet, profile, label);
    struct err how;
    if (profile_command_failed(profile, &how))
        sheet_line(sheet, STYLE_HOT, "Warning: %s", how.text);
    if (profile_damaged(profile))
        sheet_line(sheet, STYLE_HOT,
                   "Warning: the input was cut short or damaged; this is what was readable");
    if (profile->gaps)
        sheet_line(sheet, STYLE_HOT, "Incomplete: %s gap%s in the trace", grouped(profile->gaps).text,
                   profile->gaps == 1 ? "" : "s");
    if (profile->lost)
        sheet_line(sheet, STYLE_HOT, "Incomplete: %s lost event%s", grouped(profile->lost).text,
                   profile->lost == 1 ? "" : "s");
    if (profile->throttles)
        sheet_line(sheet, STYLE_PLAIN, "The kernel throttled sampling %s time%s",
                   grouped(profile->throttles).text, profile->throttles == 1 ? "" : "s");

    bool is_emulated = false;
    VEC_EACH (recording, profile->recordings.all)
        is_emulated |= (*recording)->header.clock == STREAM_CLOCK_INSTRUCTIONS;
    if (is_emulated)
        sheet_line(sheet, STYLE_PLAIN, "Emulated: the clock counts instructions, one to a nanosecond");
    if (profile->has_estimated_times)
        sheet_line(sheet, STYLE_PLAIN, "Times are estimated: the trace has no timestamps of its own");
}

void heading_write_section(const struct report *report, const struct section *section)
{
    struct sheet *sheet = report->sheet;
    char samples[64];
    snprintf(samples, sizeof samples, "%s sample%s", grouped(section->samples).text,
             section->samples == 1 ? "" : "s");
    struct grouped weight = grouped(section->weight);
    sheet_blank_line(sheet);
    if (section->unit == UNIT_INSTRUCTIONS || section->unit == UNIT_BRANCHES)
        sheet_line(sheet, STYLE_BOLD, "%s: %s %s", section->name, weight.text,
                   section->unit == UNIT_BRANCHES ? "branches" : "instructions");
    else if (section->unit == UNIT_NANOSECONDS)
        sheet_line(sheet, STYLE_BOLD, "%s: %s, %.3f s", section->name, samples,
                   (double)section->weight / (double)NS_PER_SECOND);
    else if (section->unit == UNIT_FIELD)
        sheet_line(sheet, STYLE_BOLD, "%s: %s, %s %s", section->name, samples, weight.text,
                   report->options->weight);
    else if (section->weight != section->samples)
        sheet_line(sheet, STYLE_BOLD, "%s: %s of %s events", section->name, samples, weight.text);
    else
        sheet_line(sheet, STYLE_BOLD, "%s: %s", section->name, samples);
}

const char *unit_title(const struct report_options *options, enum unit unit)
{
    static const char *const titles[] = {
        [UNIT_EVENTS] = "Events",     [UNIT_NANOSECONDS] = "Nanoseconds",
        [UNIT_SAMPLES] = "Samples",   [UNIT_INSTRUCTIONS] = "Instructions",
        [UNIT_BRANCHES] = "Branches",
    };
    return unit == UNIT_FIELD ? options->weight : titles[unit];
}
