/* --latency: how long the calls of each function took. */
#include "base/parse.h"
#include "heading.h"
#include "latency_times.h"
#include "table.h"

#include <inttypes.h>

enum {
    BAR_WIDTH = 40,
    BUCKETS = 65, /* no time, then by the highest bit */
};

static const char *const unit_names[] = {
    [LATENCY_NANOSECONDS] = "ns",
    [LATENCY_INSTRUCTIONS] = "instructions",
    [LATENCY_BRANCHES] = "branches",
};

static void write_duration(struct sheet *sheet, enum latency_unit unit, uint64_t value)
{
    sheet_amount(sheet, value, unit == LATENCY_NANOSECONDS);
}

/* The call's thread, and its period as --time takes it. */
static void write_when(struct sheet *sheet, const struct slow_call *call)
{
    sheet_id(sheet, (uint64_t)(int64_t)call->tid, true);
    sheet_format(sheet, "%" PRIu64 ".%09" PRIu64 ",%" PRIu64 ".%09" PRIu64, call->from / NS_PER_SECOND,
                 call->from % NS_PER_SECOND, call->to / NS_PER_SECOND, call->to % NS_PER_SECOND);
}

static void write_columns(struct sheet *sheet)
{
    static const struct sheet_column columns[] = {
        {"calls", "Calls", ALIGN_RIGHT, SPARE_NEVER, 0},
        {"total", "Total", ALIGN_RIGHT, SPARE_NEVER, 0},
        {"self", "Self", ALIGN_RIGHT, SPARE_NEVER, 0},
        {"min", "Min", ALIGN_RIGHT, SPARE_IF_CRAMPED, 0},
        {"median", "Median", ALIGN_RIGHT, SPARE_NEVER, 0},
        {"p99", "p99", ALIGN_RIGHT, SPARE_NEVER, 0},
        {"max", "Max", ALIGN_RIGHT, SPARE_NEVER, 0},
        {"cut", "Cut", ALIGN_RIGHT, SPARE_NEVER, 0},
        {"longest_cut", "Longest cut", ALIGN_RIGHT, SPARE_IF_CRAMPED, 0},
        {"dso", "Object", ALIGN_LEFT, SPARE_IF_CRAMPED, 0},
        {"sym", "Symbol", ALIGN_LEFT, SPARE_NEVER, 0},
        {"unit", NULL, ALIGN_LEFT, SPARE_NEVER, 0},
        {"resolution", NULL, ALIGN_RIGHT, SPARE_NEVER, 0},
        {"slowest_tid", NULL, ALIGN_RIGHT, SPARE_NEVER, 0},
        {"slowest_time", NULL, ALIGN_LEFT, SPARE_NEVER, 0},
    };
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        sheet_column(sheet, columns[i].name, columns[i].title, columns[i].align);
        sheet_spare(sheet, columns[i].spare);
    }
}

static void write_row(struct sheet *sheet, const struct latency_result *result,
                      const struct function_times *row)
{
    static const uint32_t percents[] = {0, 50, 99, 100};
    sheet_count(sheet, row->calls);
    write_duration(sheet, result->unit, row->total);
    write_duration(sheet, result->unit, row->self);
    for (size_t i = 0; i < COUNT_OF(percents); i++) {
        if (row->calls)
            write_duration(sheet, result->unit, latency_percentile(row, percents[i]));
        else
            sheet_empty(sheet);
    }
    if (row->cut || sheet->format != FORMAT_TEXT) {
        sheet_count(sheet, row->cut);
        write_duration(sheet, result->unit, row->cut_time);
    } else {
        sheet_empty(sheet);
        sheet_empty(sheet);
    }
    sheet_text(sheet, row->function->dso);
    sheet_text(sheet, row->function->name);
    sheet_text(sheet, unit_names[result->unit]);
    sheet_count(sheet, result->resolution);
    if (row->calls) {
        write_when(sheet, row->slowest.at);
    } else {
        sheet_empty(sheet);
        sheet_empty(sheet);
    }
}

static size_t bucket_of(uint64_t duration)
{
    return duration ? BUCKETS - 1 - (size_t)__builtin_clzll(duration) : 0;
}

static void write_histogram(struct sheet *sheet, enum latency_unit unit, const struct function_times *row)
{
    uint64_t counts[BUCKETS] = {0}, most = 1;
    VEC_EACH (entry, row->durations) {
        uint64_t count = counts[bucket_of(entry->duration)] += entry->count;
        most = MAX(most, count);
    }
    sheet_column(sheet, NULL, "At least", ALIGN_RIGHT);
    sheet_column(sheet, NULL, "Calls", ALIGN_RIGHT);
    sheet_column(sheet, NULL, "", ALIGN_LEFT);
    const char *block = sheet->has_unicode ? "\u2588" : "#";
    struct bytes bar = {0};
    for (size_t bucket = bucket_of(row->durations.at[0].duration);
         bucket <= bucket_of(VEC_LAST(row->durations).duration); bucket++) {
        /* Under a coarse clock, no call can fall between none and one step of it. */
        if (!counts[bucket] && counts[0] && bucket < bucket_of(row->durations.at[1].duration))
            continue;
        write_duration(sheet, unit, bucket ? UINT64_C(1) << (bucket - 1) : 0);
        sheet_count(sheet, counts[bucket]);
        bar.count = 0;
        for (uint64_t drawn = 0; drawn * most < counts[bucket] * BAR_WIDTH; drawn++)
            bytes_append(&bar, block, strlen(block));
        bytes_append(&bar, "", 1);
        sheet_text(sheet, (const char *)bar.at);
    }
    sheet_end(sheet);
    VEC_FREE(bar);
}

static void write_details(struct sheet *sheet, enum latency_unit unit, const struct function_times *row)
{
    sheet_blank_line(sheet);
    sheet_line(sheet, STYLE_BOLD, "Calls of %s in %s", row->function->name, row->function->dso);
    write_histogram(sheet, unit, row);
    sheet_blank_line(sheet);
    sheet_column(sheet, NULL, "Slowest", ALIGN_RIGHT);
    sheet_column(sheet, NULL, "--tid", ALIGN_RIGHT);
    sheet_column(sheet, NULL, "--time", ALIGN_RIGHT);
    VEC_EACH (call, row->slowest) {
        write_duration(sheet, unit, call->duration);
        write_when(sheet, call);
    }
    sheet_end(sheet);
}

static void write_clock(struct sheet *sheet, const struct latency_result *result)
{
    sheet_blank_line(sheet);
    if (result->unit != LATENCY_NANOSECONDS)
        sheet_line(sheet, STYLE_BOLD, "Latency in %s, for lack of a real clock; the resolution is 1",
                   unit_names[result->unit]);
    else if (result->resolution)
        sheet_line(sheet, STYLE_BOLD,
                   "Latency in elapsed time; the resolution of the trace's clock is about %s",
                   readable(result->resolution, true).text);
    else
        sheet_line(sheet, STYLE_BOLD,
                   "Latency in elapsed time; the trace is shorter than the resolution of its clock");
}

static uint64_t measure(const struct function_times *row)
{
    return MAX(row->total, row->cut_time);
}

static void write_latency(const struct report *report, const struct latency_result *result)
{
    struct sheet *sheet = report->sheet;
    uint64_t longest = 0;
    struct table_part part = {.count = result->count};
    size_t most = table_most_rows(report, result->count);
    for (size_t i = 0; i < result->count; i++)
        longest = MAX(longest, measure(result->functions[i]));
    heading_write(sheet, report->profile, "Recorded");
    write_clock(sheet, result);
    write_columns(sheet);
    for (size_t i = 0; i < result->count && part.shown < most; i++) {
        if (percent_of(measure(result->functions[i]), longest) < report->options->percent_limit)
            continue;
        write_row(sheet, result, result->functions[i]);
        part.shown++;
    }
    table_end(report, &part);
    if (sheet->format == FORMAT_TEXT && report->options->profile.selection.symbols.count)
        for (size_t i = 0; i < result->count; i++)
            if (result->functions[i]->calls)
                write_details(sheet, result->unit, result->functions[i]);
    if (!result->count)
        tool_warn("nothing to show: none of the selected code ran");
}

static bool measure_and_write(struct report *report, struct latency_times *times)
{
    struct err err;
    for (struct item item; profile_next(report->profile, &item);)
        if (!latency_times_put(times, &item, &err))
            return report_refuse(report, TOOL_FAILED, &err);
    if (profile_failed(report->profile))
        return false;
    struct latency_result result = latency_times_finish(times);
    if (!result.has_flow) {
        err_set(&err,
                "cannot measure latency: no flow was read or selected, and samples show no calls; record a "
                "hardware trace or use pt-capture --emulate, and decode it without --itrace");
        return report_refuse(report, TOOL_FAILED, &err);
    }
    write_latency(report, &result);
    return true;
}

bool report_latency(struct report *report)
{
    struct latency_times *times = latency_times_create(report->profile);
    bool is_written = measure_and_write(report, times);
    latency_times_destroy(times);
    return is_written;
}
