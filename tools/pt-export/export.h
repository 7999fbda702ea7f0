/* The command line of pt-export, and what a format needs to provide. */
#pragma once

#include "base/out.h"
#include "profile/calltree.h"

struct export_options {
    struct profile_options profile;
    const struct export_format *format;
    struct calltree_options tree;
    uint64_t min_duration;
    bool has_root, has_min_duration;
};

struct exporter {
    const struct export_options *options;
    struct profile *profile;
    struct out out;
};

enum format_traits {
    FORMAT_HAS_TREE = 1 << 0,      /* takes --root and --inline */
    FORMAT_HAS_DURATIONS = 1 << 1, /* takes --min-duration */
    FORMAT_IN_TIME_ORDER = 1 << 2,
    FORMAT_ALL_COUNTERS = 1 << 3, /* the other counters of a group are events of their own */
    FORMAT_SELECTS_CODE = 1 << 4, /* applies --dso and --symbol itself */
    FORMAT_MANGLED_NAMES = 1 << 5,
};

struct export_format {
    const char *name;
    uint32_t traits;     /* enum format_traits */
    uint32_t sink_flags; /* enum sink_flags */
    /* Reads the whole profile. If there is no right answer, it ends with profile_failed() true. */
    void (*write)(struct exporter *exporter);
};

extern const struct export_format folded_format, flamegraph_format, chrome_format, pprof_format, lcov_format,
    perf_data_format, bolt_format, autofdo_format;

/* Exits on a usage error. The caller frees the selection. */
void export_options_parse(struct export_options *options, int argc, char **argv);
enum tool_status export_run(const struct export_options *options);

/* profile_next(), until the output fails. */
static inline bool export_next(struct exporter *exporter, struct item *item)
{
    return !exporter->out.sink.failed && profile_next(exporter->profile, item);
}

/* Ends the export with the message "cannot write FORMAT: text". */
PRINTF_LIKE(2, 3) void export_refuse(struct exporter *exporter, const char *format, ...);
