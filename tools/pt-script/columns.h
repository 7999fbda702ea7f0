/* The fields that -F chooses among. */
#pragma once

#include "base/mem.h"

/* In the order of a table's columns when -F gives none. */
enum column {
    COLUMN_COMM,
    COLUMN_PID,
    COLUMN_TID,
    COLUMN_CPU,
    COLUMN_MISC,
    COLUMN_TIME,
    COLUMN_PERIOD,
    COLUMN_EVENT,
    COLUMN_FLAGS,
    COLUMN_DEPTH,
    COLUMN_IP,
    COLUMN_SYM,
    COLUMN_SYMOFF,
    COLUMN_DSO,
    COLUMN_SRCLINE,
    COLUMN_ADDR,
    COLUMN_ADDR_SYM,
    COLUMN_ADDR_SYMOFF,
    COLUMN_ADDR_DSO,
    COLUMN_TRACE,
    COLUMN_FIELDS,
    COLUMN_DATA_SRC,
    COLUMN_WEIGHT,
    COLUMN_PHYS_ADDR,
    COLUMN_COUNTERS,
    COLUMN_UREGS,
    COLUMN_BRSTACK,
    COLUMN_BRSTACKSYM,
    COLUMN_BRSTACKOFF,
    COLUMN_CALLCHAIN,
    COLUMN_COUNT
};

/* Sets of columns are bit masks. */
#define COLUMN(name) (UINT32_C(1) << COLUMN_##name)

/* Those that say who ran and when, and nothing of the code. */
#define HEAD_COLUMNS (COLUMN(FLAGS) - 1)

/* The kinds of event that `-F TYPE:...` tells apart. */
enum event_class {
    CLASS_HW,
    CLASS_SW,
    CLASS_TRACE,
    CLASS_RAW,
    CLASS_BREAK,
    CLASS_SYNTH,
    CLASS_COUNT
};

/* What the -F options said; all zeros leaves every default. */
struct column_choice {
    struct {
        uint32_t added, removed;
    } by_class[CLASS_COUNT];
    bool names_a_class;
    uint8_t order[COLUMN_COUNT]; /* enum column, as they were named */
    uint32_t named;
};

bool columns_parse(struct column_choice *choice, const char *argument, struct err *err);
const char *column_name(enum column column);

static inline uint32_t columns_chosen(const struct column_choice *choice, enum event_class class,
                                      uint32_t defaults)
{
    return (defaults & ~choice->by_class[class].removed) | choice->by_class[class].added;
}
