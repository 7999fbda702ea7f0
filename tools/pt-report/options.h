/* The command line of pt-report. */
#pragma once

#include "keys.h"
#include "profile/profile.h"
#include "sheet.h"

enum view {
    VIEW_TABLE,
    VIEW_STATS,
    VIEW_TREE,
    VIEW_ANNOTATE,
    VIEW_DIFF,
    VIEW_LATENCY,
};

enum tree_order {
    TREE_ANY, /* callers first; both trees for selected code */
    TREE_CALLER,
    TREE_CALLEE,
};

struct report_options {
    struct profile_options profile;
    enum view view;
    enum format format;
    struct keys keys;
    bool has_sort;      /* otherwise `keys` are the view's own */
    bool by_call_site;  /* the last key stands in for the others where an event has that field */
    const char *weight; /* NULL for the period */
    bool children, inlines, branch_stack, full_source_path;
    enum tree_order tree_order;
    double percent_limit; /* negative if not given */
    const char *annotated;
    bool intel_syntax;
    char *baseline;
    double fail_over; /* negative if not given */
};

static inline bool selects_code(const struct report_options *options)
{
    return options->profile.selection.dsos.count || options->profile.selection.symbols.count;
}

/* Ends the tool on a usage error. */
void report_options_parse(struct report_options *options, int argc, char **argv);
void report_options_deinit(struct report_options *options);
