/* The command line of pt-capture. */
#pragma once

#include "raw.h"

enum chain_kind {
    CHAIN_NONE,
    CHAIN_FRAME_POINTER,
    CHAIN_DWARF,
    CHAIN_LBR,
};

struct chain_choice {
    enum chain_kind kind;
    uint32_t stack_size; /* CHAIN_DWARF: bytes to copy */
    uint16_t depth;      /* 0 for the kernel's limit */
};

/* One -e, and the --filter that follows it. */
struct event_option {
    const char *text;
    char *filter;
};

struct id_list {
    int32_t *at;
    size_t count, capacity;
};

struct options {
    char **command; /* NULL if none */
    char *input;
    bool emulate, list, quiet;

    struct id_list pids, tids, cpus;
    bool all_cpus, per_thread, no_inherit;
    uint64_t duration; /* 0 for no limit */

    VEC(struct event_option) events;
    uint64_t frequency, period; /* 0 if not given */
    bool all_user, all_kernel, data_addresses, switch_events;

    struct chain_choice chain;
    bool user_chains, kernel_chains; /* both are set unless one alone was asked for */
    uint64_t branch_filter;          /* PERF_SAMPLE_BRANCH_* */

    bool snapshot;
    uint64_t snapshot_size;
    const char *trigger, *start_at, *stop_at;

    uint64_t ring_size, aux_size; /* 0 for a default, which may shrink */
    uint64_t spill_limit;

    struct writer_options output;
    struct raw_options raw;
};

#define FREQUENCY_MAX UINT64_MAX

/* Ends the tool on a mistake. */
void options_parse(struct options *options, int argc, char **argv);
void options_deinit(struct options *options);

/* Also under another name, such as /dev/stdout. */
bool options_write_to_stdout(const struct options *options);
/* Whether events follow CPUs, not tasks. */
bool options_cpu_wide(const struct options *options);
/* Whether an option that only samples can honour was given. */
bool options_ask_for_samples(const struct options *options);
/* Whether one that only a trace can honour was. */
bool options_need_trace(const struct options *options);
