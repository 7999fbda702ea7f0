/* What the files of the profile share. */
#pragma once

#include "flow/order.h"
#include "profile/profile.h"

/* What was met in one image, for the summary of unresolved code. */
struct image_use {
    struct image *image;
    const char *dso;
    uint64_t unnamed_samples;
    bool has_unnamed, has_unknown; /* code without a name; and that in no function at all */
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

/* What holds for a thread from one time until another, as long as the recording learns nothing new. */
struct thread_state {
    const struct recording *recording;
    uint64_t generation;
    int32_t pid, tid;
    uint64_t from, until;
    const char *comm;
    struct view user, kernel;
};

/* A function that lately held code near some offset. */
struct recent_function {
    const struct image *image;
    uint64_t start, size;
    const struct place *place; /* of its start */
};

enum {
    THREAD_CACHE_SIZE = 256,
    ADDRESS_CACHE_BITS = 14,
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
    struct recent_function *recent;  /* likewise */
    VEC(struct block_places) by_slot;
    uint32_t function_count;
    bool without_names;
    uint64_t unmapped_samples;

    struct thread_state threads[THREAD_CACHE_SIZE]; /* direct-mapped */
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
void thread_state_load(struct thread_state *thread, struct recording *recording, const struct rec *rec);

/* Of the record's thread at the record's time. */
static inline const struct thread_state *places_thread(struct places *places, struct recording *recording,
                                                       const struct rec *rec)
{
    struct thread_state *thread = &places->threads[(uint32_t)rec->tid % THREAD_CACHE_SIZE];
    if (UNLIKELY(thread->tid != rec->tid || thread->pid != rec->pid || thread->recording != recording ||
                 thread->generation != recording->generation || rec->time < thread->from ||
                 rec->time >= thread->until))
        thread_state_load(thread, recording, rec);
    return thread;
}

const struct place *places_look_up(struct profile *profile, const struct item *item,
                                   const struct thread_state *thread, enum cpu_mode mode, uint64_t address);

static inline struct cached_place *places_slot(struct places *places, const struct view *view,
                                               uint64_t address)
{
    return &places->by_address[((address + (uintptr_t)view->space) * 0x9e3779b97f4a7c15) >>
                               (64 - ADDRESS_CACHE_BITS)];
}

/* profile_place(), for a thread that is at hand. */
static inline const struct place *places_find(struct profile *profile, const struct item *item,
                                              const struct thread_state *thread, enum cpu_mode mode,
                                              uint64_t address)
{
    const struct view *view = mode == MODE_USER ? &thread->user : &thread->kernel;
    const struct cached_place *cached = places_slot(&profile->state->places, view, address);
    if (LIKELY((mode == MODE_USER || mode == MODE_KERNEL) && cached->address == address &&
               cached->view.space == view->space && cached->view.version == view->version))
        return cached->place;
    return places_look_up(profile, item, thread, mode, address);
}

/* A place in the one function that holds the whole block, or NULL. Far fewer are made than blocks run. */
const struct place *places_block_function(struct profile *profile, const struct dictionary *dictionary,
                                          const struct block_entry *block);
/* Counts a sample whose address has no name. */
void places_count_unnamed(struct places *places, const struct place *place);

/* Narrows the batch to the period, perhaps as a copy in `scratch`. False if nothing of it is left. */
bool batch_cut(struct batch *batch, uint64_t from, uint64_t to, struct bytes *scratch);

/* tool_warn(), with the profile's label. */
PRINTF_LIKE(2, 3) void notes_say(const struct profile *profile, const char *format, ...);
void notes_count_gap(struct profile *profile, const struct rec_gap *gap);
/* Says on standard error what a reader of the result should know. */
void notes_print(struct profile *profile);
