/* The reading half of ordering: takes records from the inputs, and knows up to which time it has them all. */
#pragma once

#include "base/hash.h"
#include "perfdata/input.h"
#include "stream/sorter.h"

enum sort_rank {
    RANK_SIDEBAND,
    RANK_OTHER
};

struct intake_source {
    uint32_t number; /* in the output */
    uint32_t dictionary_count;
    uint64_t watermark;
    uint64_t latest, latest_flow; /* of the keys so far, and of the ends of batches */
    bool came_late;               /* opened when records had been given out */
    struct table dictionaries;    /* the input's number to the output's + 2; 1 once it is retired */
    struct table floors;          /* a thread or a trace buffer to the time that it has reached */
};

struct lane {
    struct input *input;
    VEC(struct intake_source *) sources; /* by the input's number; NULL if closed */
    uint64_t bound;                      /* nothing older is to come */
    uint64_t patient_until; /* a pipe may bring another recording; until this time, expect it to */
    bool is_impatient, ended;
};

struct intake {
    /* A timed record's tag is the number of untimed ones that came before it. */
    struct sorter *timed, *untimed;
    uint64_t untimed_count;
    uint64_t urgent_count; /* the same, as of the latest copy of a file */
    uint64_t bound;        /* nothing older is to come */
    uint64_t given;        /* the caller's: the latest time that it has given out */
    bool ended, missed_merge;
    VEC(struct lane) lanes;
    VEC(bool) numbers_in_use;
    uint32_t next_number;
    size_t patience; /* in bytes held */
};

void intake_init(struct intake *intake, struct input *const *inputs, size_t count, size_t memory);
/* Reads on until the bound may have moved. */
bool intake_read(struct intake *intake, struct err *err);
/* The end record of a source has been given out. */
void intake_free_number(struct intake *intake, uint32_t number);
void intake_deinit(struct intake *intake);
