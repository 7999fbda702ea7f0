/* Events as users write them, in the syntax of perf-list(1). */
#pragma once

#include "options.h"

#include <linux/perf_event.h>

enum {
    MAX_EVENTS = 4096
};

/* What the kernel takes as the length of a breakpoint on an instruction. */
#ifdef __x86_64__
#define CODE_BREAKPOINT_LENGTH sizeof(long)
#else
#define CODE_BREAKPOINT_LENGTH 4
#endif

enum privilege {
    PRIVILEGE_USER = 1 << 0,
    PRIVILEGE_KERNEL = 1 << 1,
    PRIVILEGE_HYPERVISOR = 1 << 2,
};

enum event_role {
    ROLE_ASKED,    /* the user's */
    ROLE_TRACKING, /* names, mappings, forks and exits; it has rings of its own, which samples cannot fill */
    ROLE_SWITCHES,
    ROLE_KERNEL_CODE, /* changes to the kernel's code, whoever makes them */
};

struct event_spec {
    char *name;
    char *pmu;               /* NULL unless sysfs describes it */
    char *tracepoint_format; /* NULL for other kinds */
    char *filter;            /* as the kernel takes it; may be NULL */
    struct perf_event_attr attr;
    enum event_kind kind;
    enum event_role role;
    enum aux_format format; /* of an EVENT_TRACE */
    struct id_list cpus;    /* the only ones that have the event; empty for all */
    uint32_t group;         /* 0 outside braces */
    uint32_t privileges;    /* enum privilege; 0 if no modifier chose */
    bool has_modifiers, chose_guest, most_precise, samples_group, is_weak;
    bool chose_chain;
    struct chain_choice chain;
};

struct event_specs {
    struct event_spec *at;
    size_t count, capacity;
};

/* Adds the events of a list such as "cycles:u,{a,b},kmem:*". */
bool events_parse(struct event_specs *events, const char *text, bool per_thread, struct err *err);
void events_deinit(struct event_specs *events);

/* Applies "a=1,b", the text between slashes. */
bool event_apply_terms(struct event_spec *event, const char *terms, struct err *err);
/* Applies letters such as "upp". */
bool event_apply_modifiers(struct event_spec *event, const char *letters, struct err *err);

bool event_is_cycles(const struct event_spec *event);
/* Whether both are in one group, and not on different kinds of core. */
bool events_share_group(const struct event_spec *a, const struct event_spec *b);
