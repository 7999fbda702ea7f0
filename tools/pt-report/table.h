/* What the tables of rows share: their order, which rows are shown, and the columns of the keys. */
#pragma once

#include "report.h"

struct ranked_row {
    const struct row *row;
    uint64_t measure; /* the largest comes first */
};

struct ranking {
    struct ranked_row *at;
    size_t count, capacity;
};

/* Sorts the sections, and the rows by section and by falling measure. */
struct ranking table_rank(struct rows *rows, const struct report_options *options,
                          uint64_t (*measure)(const struct report_options *options, const struct row *row));

/* The rows of one section, and how many of them are shown. */
struct table_part {
    const struct ranked_row *rows;
    size_t count, shown;
};

/* Call it for each section in turn, with `part` all zeros at first. The limit is a share of `whole`. */
void table_next_part(const struct report *report, const struct ranking *ranking,
                     const struct section *section, uint64_t whole, struct table_part *part);
/* Ends the table, and says what was left out. */
void table_end(const struct report *report, const struct table_part *part);

/* Which keys are columns: a bit for each. */
uint32_t table_keys(const struct report_options *options, const struct rows *rows);
/* `example` is a row that shows which keys are numbers, or NULL. */
void table_key_columns(const struct report *report, uint32_t keys, const struct cell *example);
void table_key_cells(const struct report *report, uint32_t keys, const struct cell *cells);

/* Warns if there are items but no rows. */
void table_explain_emptiness(const struct report *report, const struct rows *rows);

/* How many of `count` rows to show. On a terminal, those that matter would scroll out of sight. */
size_t table_most_rows(const struct report *report, size_t count);
