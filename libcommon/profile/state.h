/* What the files of the profile share. */
#pragma once

#include "flow/order.h"
#include "profile/profile.h"

/* What was met in one image, for the summary of unresolved code. */
struct image_use {
    struct image *image;
    const char *dso;
    uint64_t unnamed_places, unnamed_samples;
};

/* An address space as it was at one time. */
struct view {
    struct space *space;
    uint64_t version;
};

struct cached_place {
    uint64_t address;
    struct view view;
    const struct place *place;
};

struct block_places {
    const struct place **at;
    size_t count, capacity;
};

struct places {
    struct arena arena;
    struct interner names;
    struct table by_offset;          /* (image or kernel flag, offset) to place */
    struct table functions;          /* (dso, name and flags) to function */
    struct table symbol_functions;   /* (symbol, image) to function */
    struct table uses;               /* image to struct image_use */
    struct cached_place *by_address; /* direct-mapped */
    VEC(struct block_places) by_slot;
    uint32_t function_count;
    bool without_names;
    uint64_t unmapped_samples;

    struct view user, kernel; /* of the current item; `space` is NULL until it is needed */
    struct stack stack;
    VEC(const struct place *) stack_places;
};

struct profile_state {
    const struct profile_options *options;
    VEC(struct input *) inputs;
    struct order *order; /* NULL unless in time order */
    struct dictionaries dictionaries;
    struct places places;
    bool has_selection; /* by thread, CPU or event */

    const struct rec *closing; /* a REC_RETIRE or REC_END whose dictionaries are being announced */
    struct recording *closing_recording;
    size_t closing_slot;

    struct item leader; /* the sample whose counters are being expanded, if `rec` is set */
    size_t next_value;
    struct bytes scratch; /* a counter's sample, or the items of a cut batch */

    uint64_t offered, selected; /* samples and batches */
    uint64_t addressless_samples;
    struct interner gap_causes;
    VEC(uint64_t) gap_counts; /* by cause */

    bool ended, failed, is_incomplete;
    struct err err; /* if `failed` or `is_incomplete` */
};

void places_init(struct places *places, const struct profile_options *options);
void places_deinit(struct places *places);
void places_retire(struct places *places, const struct dictionary *dictionary);
/* Counts a sample whose address has no name. */
void places_count_unnamed(struct places *places, const struct place *place);

/* Narrows the batch to the period, perhaps as a copy in `scratch`. False if nothing of it is left. */
bool batch_cut(struct batch *batch, uint64_t from, uint64_t to, struct bytes *scratch);

/* tool_warn(), with the profile's label. */
PRINTF_LIKE(2, 3) void notes_say(const struct profile *profile, const char *format, ...);
void notes_count_gap(struct profile *profile, const struct rec_gap *gap);
/* Says on standard error what a reader of the result should know. */
void notes_print(struct profile *profile);
