#include "base/mem.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    ARENA_FIRST_CHUNK = 1024,
    ARENA_LARGEST_CHUNK = 1024 * 1024,
    VEC_FIRST_BYTES = 64
};

struct arena_chunk {
    struct arena_chunk *previous;
    uint8_t data[];
};

static void *checked(void *memory)
{
    if (memory)
        return memory;
    fprintf(stderr, "%s: cannot go on: out of memory\n", program_invocation_short_name);
    _exit(EXIT_FAILURE);
}

void *mem_zeroed(size_t count, size_t size)
{
    return checked(calloc(MAX(count, 1), MAX(size, 1)));
}

void *mem_resize(void *old, size_t count, size_t size)
{
    return checked(reallocarray(old, MAX(count, 1), MAX(size, 1)));
}

void *mem_aligned(size_t size)
{
    const size_t cache_line = 64, huge_page = 2 * MIB;
    if (size % huge_page)
        return checked(aligned_alloc(cache_line, size));
    void *memory = checked(aligned_alloc(huge_page, size));
    madvise(memory, size, MADV_HUGEPAGE);
    return memory;
}

char *mem_string(const char *text)
{
    return checked(strdup(text));
}

char *mem_format(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0)
        text = NULL;
    va_end(arguments);
    return checked(text);
}

void *vec_enlarge(void *at, size_t *capacity, size_t needed, size_t size)
{
    *capacity = MAX(MAX(needed, *capacity * 2), VEC_FIRST_BYTES / size);
    return mem_resize(at, *capacity, size);
}

void *arena_alloc(struct arena *arena, size_t size)
{
    size = align8(MAX(size, 1));
    if (UNLIKELY(size > arena->left)) {
        size_t usual = MIN(MAX(arena->total, ARENA_FIRST_CHUNK), ARENA_LARGEST_CHUNK);
        bool alone = size > usual / 4;
        size_t room = alone ? size : usual;
        struct arena_chunk *chunk = mem_zeroed(1, sizeof *chunk + room);
        chunk->previous = arena->chunks;
        arena->chunks = chunk;
        arena->total += room;
        if (alone)
            return chunk->data;
        arena->next = chunk->data;
        arena->left = room;
    }
    arena->next += size;
    arena->left -= size;
    return arena->next - size;
}

void *arena_copy(struct arena *arena, const void *data, size_t size)
{
    uint8_t *copy = arena_alloc(arena, size + 1);
    return size ? memcpy(copy, data, size) : copy;
}

void arena_deinit(struct arena *arena)
{
    for (struct arena_chunk *chunk = arena->chunks, *previous; chunk; chunk = previous) {
        previous = chunk->previous;
        free(chunk);
    }
    *arena = (struct arena){0};
}
