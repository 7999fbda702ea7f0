/* Hash tables. All zeros is an empty table; entries are never removed one by one. */
#pragma once

#include "base/mem.h"

/* XXH3, 64 bits. */
uint64_t hash_bytes(const void *data, size_t size, uint64_t seed);

static inline uint64_t hash_pair(uint64_t a, uint64_t b)
{
    __uint128_t product =
        (__uint128_t)(a ^ (b * 0xd6e8feb86659fd93) ^ 0x2545f4914f6cdd1d) * 0x9e3779b97f4a7c15;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Maps a pair of numbers to a number or pointer. A zero value means that there is no entry. */
union table_value {
    uint64_t number;
    void *pointer;
};

struct table_slot {
    uint64_t a, b;
    union table_value value;
};

struct table {
    struct table_slot *slots; /* `capacity` of them, to iterate over; free ones have a zero value */
    size_t count, capacity;
};

static inline struct table_slot *table_probe(const struct table *table, uint64_t a, uint64_t b)
{
    for (size_t index = hash_pair(a, b);; index++) {
        struct table_slot *slot = &table->slots[index & (table->capacity - 1)];
        if (!slot->value.number || (slot->a == a && slot->b == b))
            return slot;
    }
}

static inline union table_value table_get(const struct table *table, uint64_t a, uint64_t b)
{
    return table->count ? table_probe(table, a, b)->value : (union table_value){0};
}

void table_grow(struct table *table);

/* The value's place, valid until the next call. If it holds zero, the caller stores something else. */
static inline union table_value *table_put(struct table *table, uint64_t a, uint64_t b)
{
    if (UNLIKELY(table->count * 2 >= table->capacity))
        table_grow(table);
    struct table_slot *slot = table_probe(table, a, b);
    if (!slot->value.number) {
        slot->a = a;
        slot->b = b;
        table->count++;
    }
    return &slot->value;
}

/* Frees the table and leaves it empty. */
void table_deinit(struct table *table);

/* Numbers distinct byte strings from 0, and keeps one aligned, zero-terminated copy of each. */
struct interned {
    const void *data;
    size_t size;
};

struct interner {
    VEC(struct interned) keys;
    struct table table;
    struct arena arena;
};

/* The key is new if its number equals keys.count before the call. */
uint32_t intern(struct interner *interner, const void *data, size_t size);
/* The one copy of `text`: equal strings give equal pointers. */
const char *intern_string(struct interner *interner, const char *text);
void interner_deinit(struct interner *interner);
