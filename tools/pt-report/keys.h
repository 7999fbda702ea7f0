/* The keys of --sort: what tells one row from another. */
#pragma once

#include "base/mem.h"

enum key_kind {
    /* Of the thread */
    KEY_HOST,
    KEY_COMM,
    KEY_PID,
    KEY_TID,
    KEY_CPU,
    /* Of the function */
    KEY_DSO,
    KEY_SYM,
    /* Of the instruction */
    KEY_SYMOFF,
    KEY_SRCLINE,
    KEY_SRCFILE,
    /* Of a branch */
    KEY_MISPREDICT,
    KEY_CYCLES,
    /* Of the sample */
    KEY_ADDR,
    KEY_WEIGHT,
    KEY_TRACE,
    KEY_FIELD,
};

/* The instruction that a key of the function or instruction describes. */
enum key_end {
    END_OWN,
    END_FROM,
    END_TO,
};

struct key {
    const char *name; /* as it was typed */
    const char *title;
    enum key_kind kind;
    enum key_end end;
};

enum {
    KEYS_MAX = 16
};

struct keys {
    struct key at[KEYS_MAX];
    size_t count;
    struct arena arena;
};

#define KEY_BIT(kind) (UINT32_C(1) << (kind))
#define THREAD_KEYS (KEY_BIT(KEY_DSO) - 1)
#define FUNCTION_KEYS (KEY_BIT(KEY_DSO) | KEY_BIT(KEY_SYM))
#define LINE_KEYS (KEY_BIT(KEY_SRCLINE) | KEY_BIT(KEY_SRCFILE))
#define INSTRUCTION_KEYS (KEY_BIT(KEY_SYMOFF) | LINE_KEYS)
#define CODE_KEYS (FUNCTION_KEYS | INSTRUCTION_KEYS)
#define BRANCH_KEYS (KEY_BIT(KEY_MISPREDICT) | KEY_BIT(KEY_CYCLES))

/* Adds a comma-separated list. A name that is no key is taken for a field of the events. */
bool keys_add(struct keys *keys, const char *list, struct err *err);
void keys_deinit(struct keys *keys);

/* Whether any key is of one of the kinds, a set of KEY_BIT(). */
bool keys_have(const struct keys *keys, uint32_t kinds);
/* Whether rows count branches. */
bool keys_have_branches(const struct keys *keys);
/* Appends the names of the keys that every recording has. */
void keys_list(struct bytes *into);
