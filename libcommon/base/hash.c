#include "base/hash.h"

#include <xxhash.h>

enum {
    TABLE_FIRST_CAPACITY = 8
};

uint64_t hash_bytes(const void *data, size_t size, uint64_t seed)
{
    /* XXH3 only adds its seed to a short input, so related seeds and inputs would cancel out. */
    return XXH3_64bits_withSeed(data, size, seed ? XXH3_64bits(&seed, sizeof seed) : 0);
}

void table_grow(struct table *table)
{
    struct table old = *table;
    table->capacity = MAX(old.capacity * 2, TABLE_FIRST_CAPACITY);
    /* Fresh pages of calloc() would be read before they are written, and so fault twice. */
    const size_t size = table->capacity * sizeof *table->slots;
    table->slots = memset(mem_aligned(size), 0, size);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].value.number)
            *table_probe(table, old.slots[i].a, old.slots[i].b) = old.slots[i];
    free(old.slots);
}

void table_deinit(struct table *table)
{
    free(table->slots);
    *table = (struct table){0};
}

uint32_t intern(struct interner *interner, const void *data, size_t size)
{
    uint64_t hash = hash_bytes(data, size, 0);
    for (uint64_t collisions = 0;; collisions++) {
        union table_value *value = table_put(&interner->table, hash, collisions);
        if (!value->number) {
            VEC_PUSH(interner->keys, (struct interned){arena_copy(&interner->arena, data, size), size});
            value->number = interner->keys.count;
        }
        const struct interned *key = &interner->keys.at[value->number - 1];
        if (key->size == size && (!size || memcmp(key->data, data, size) == 0))
            return (uint32_t)(value->number - 1);
    }
}

const char *intern_string(struct interner *interner, const char *text)
{
    uint32_t number = intern(interner, text, strlen(text));
    return interner->keys.at[number].data;
}

void interner_deinit(struct interner *interner)
{
    VEC_FREE(interner->keys);
    table_deinit(&interner->table);
    arena_deinit(&interner->arena);
}
