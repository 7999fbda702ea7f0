/* Assertions and seeded random numbers for the programs in tests/unit. */
#pragma once

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition)                                                                                     \
    do {                                                                                                     \
        if (!(condition)) {                                                                                  \
            fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition);                          \
            abort();                                                                                         \
        }                                                                                                    \
    } while (0)

#define CHECK_EQUAL(actual, expected)                                                                        \
    check_equal((uint64_t)(actual), (uint64_t)(expected), #actual, __FILE__, __LINE__)

static inline void check_equal(uint64_t actual, uint64_t expected, const char *text, const char *file,
                               uint32_t line)
{
    if (actual == expected)
        return;
    fprintf(stderr, "%s:%u: %s is %" PRIu64 " (%#" PRIx64 "), expected %" PRIu64 " (%#" PRIx64 ")\n", file,
            line, text, actual, actual, expected, expected);
    abort();
}

static inline void check_save(const char *path, const uint8_t *bytes, size_t size)
{
    FILE *file = fopen(path, "w");
    CHECK(file && fwrite(bytes, size, 1, file) == 1 && fclose(file) == 0);
}

/* SplitMix64. */
static inline uint64_t random_next(uint64_t *seed)
{
    uint64_t value = *seed += 0x9e3779b97f4a7c15;
    value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
    value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
    return value ^ (value >> 31);
}

static inline uint32_t random_below(uint64_t *seed, uint64_t limit)
{
    return (uint32_t)(random_next(seed) % limit);
}

struct check_case {
    const char *name;
    void (*run)(void);
};

/* The body of main(): runs the case that the only argument names. */
static inline int check_run(const struct check_case *cases, size_t count, int argc, char **argv)
{
    for (size_t i = 0; argc == 2 && i < count; i++) {
        if (strcmp(cases[i].name, argv[1]) == 0) {
            cases[i].run();
            return 0;
        }
    }
    fprintf(stderr, "%s: no such case\n", argv[0]);
    return 2;
}

struct check_property {
    const char *name;
    void (*run)(uint64_t seed);
    uint64_t seeds, stride;
};

/* The same for a property, with each of its seeds. A second argument is another number of them. */
static inline int check_properties(const struct check_property *properties, size_t count, int argc,
                                   char **argv)
{
    for (const struct check_property *property = properties; argc >= 2 && count--; property++) {
        if (strcmp(property->name, argv[1]) != 0)
            continue;
        for (uint64_t i = 0; i < (argc > 2 ? strtoull(argv[2], NULL, 10) : property->seeds); i++) {
            fprintf(stderr, "seed %" PRIu64 "\n", i * property->stride);
            property->run(i * property->stride);
        }
        return 0;
    }
    fprintf(stderr, "%s: no such property\n", argv[0]);
    return 2;
}
