/*
 * The input of pt-report, pt-script and pt-export: selected samples, flow and gaps, with the means to name
 * their addresses. Undecoded trace ends it with an error that names pt-aux-decode.
 */
#pragma once

#include "base/tool.h"
#include "flow/dictionary.h"
#include "process/selection.h"
#include "symbols/stack.h"

struct profile_options {
    char **paths;
    size_t path_count;
    const char *output_path; /* -o */
    struct selection selection;
    struct symbols_options symbols;
    /* The rest is set by the tool. */
    const char *label;    /* starts each message, for a tool that reads two profiles; or NULL */
    size_t order_memory;  /* for `in_time_order`; 0 is the default of pt-sort */
    bool in_time_order;   /* otherwise only each thread's flow is in order */
    bool allow_undecoded; /* takes any recording as it is, and does not comment on what it holds */
    bool without_names;   /* no symbols are read, unless --symbol needs them: an image is one function, "" */
    bool without_stacks;  /* profile_stack() is not called */
    bool keep_all_code;   /* --dso and --symbol are left to the caller for samples too */
    bool expand_counters; /* each VALUE_COUNTER follows its sample as a sample of its own event */
};
/* FILE..., -o, and the selection and symbol options. Its input is a struct profile_options. */
extern const struct argp profile_argp;

/* A function, or an address that lies in none. Equal names in equally named images are one function. */
struct function {
    uint32_t index;   /* counts from 0 */
    const char *name; /* for an unknown one, "0xOFFSET"; equal names are equal pointers */
    const char *dso;  /* the image's short name, or "[unknown]"; equal names are equal pointers */
    bool is_kernel, is_unknown;
    bool is_selected; /* by --dso and --symbol */
};

/* One address of one image. It lives until the profile is closed. */
struct place {
    uint32_t index;      /* counts from 0 */
    struct image *image; /* NULL if nothing is mapped there; `offset` is then the address */
    uint64_t offset;
    const struct symbol *symbol; /* or NULL */
    const struct function *function;
};

enum item_kind {
    ITEM_SAMPLE,
    ITEM_FLOW,
    ITEM_GAP,
    ITEM_RETIRE, /* `dictionary` is about to be freed: settle what was counted in it */
    ITEM_OTHER,  /* any other record, selected or not */
};

/* Valid until the next call of profile_next(). */
struct item {
    enum item_kind kind;
    const struct rec *rec;
    struct recording *recording;
    const struct event *event;     /* sample, flow and gap */
    const char *comm;              /* sample, flow and gap */
    const struct place *place;     /* sample: of its `ip` */
    bool is_counter;               /* sample: made by `expand_counters` */
    bool lacks_address;            /* sample: a tracepoint whose `ip` the kernel did not fill in */
    struct batch batch;            /* flow: cut to --time; --dso and --symbol are left to the caller */
    struct dictionary *dictionary; /* flow and retire */
};

struct profile {
    struct recordings recordings;
    struct symbols *symbols;
    uint64_t gaps, lost, throttles, undecoded_bytes; /* so far */
    uint64_t cut_stacks;                             /* among those that profile_stack() gave */
    bool has_estimated_times;                        /* among the items so far */
    struct profile_state *state;
};

/* The options outlive the profile, and their selection is the caller's to free. */
struct profile *profile_open(const struct profile_options *options, struct err *err);
/* `idle` is called before waiting for a pipe: a tool that streams writes what it holds. */
void profile_on_idle(struct profile *profile, void (*idle)(void *context), void *context);
/* False at the end, or after a failure. */
bool profile_next(struct profile *profile, struct item *item);
/*
 * Whether there is no right answer, so that the tool should write none: reading stopped early, or something
 * was asked of the symbols that pt-symbolize left out.
 */
bool profile_failed(const struct profile *profile);
/* Stops reading, and makes `err` the reason that profile_close() gives. */
void profile_fail(struct profile *profile, const struct err *err);
/* Whether the input was cut short or damaged so far. */
bool profile_damaged(const struct profile *profile);
/* Whether a recorded command failed. If so, `how` gets a sentence that says it. */
bool profile_command_failed(const struct profile *profile, struct err *how);
/* Why the gap is there, in words. */
const char *profile_gap_cause(const struct rec_gap *gap);
/* Says on standard error what was wrong or unresolved, and returns the status to exit with. */
enum tool_status profile_close(struct profile *profile);

/* An address in the item's process at the item's time. */
const struct place *profile_place(struct profile *profile, const struct item *item, enum cpu_mode mode,
                                  uint64_t address);
const struct place *profile_image_place(struct profile *profile, struct image *image, uint64_t offset,
                                        bool is_kernel);
/* The start of a block, by its index. */
const struct place *profile_block_place(struct profile *profile, const struct dictionary *dictionary,
                                        uint32_t block);

struct profile_stack {
    const struct stack_frame *frames;  /* innermost first; the first is the sampled address */
    const struct place *const *places; /* of each frame; for a return address, of the byte before */
    size_t count;
    bool is_cut;
};

/* The stack of a sample, valid until the next call. */
struct profile_stack profile_stack(struct profile *profile, const struct item *item);
