/* Perf maps: text with a line of START SIZE NAME for each piece of code, the numbers in hex. */
#pragma once

#include "base/mem.h"

#define PERF_MAP_LIMIT GIB

struct perf_map_visitor {
    void (*visit)(void *context, uint64_t address, uint64_t size, const char *name);
    void *context;
};

/* The lines that could not be read. */
struct perf_map_damage {
    uint64_t count, first; /* lines count from 1 */
    bool is_utf16;
};

/* Changes the text, which has a zero byte after its `size` bytes. */
struct perf_map_damage perf_map_parse(char *text, size_t size, const struct perf_map_visitor *visitor);
