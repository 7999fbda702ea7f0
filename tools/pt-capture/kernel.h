/* The running kernel in the stream: its mappings, its symbols, and for a trace of it, its code. */
#pragma once

#include "plan.h"
#include "spill.h"

struct kernel;

/* NULL if no event can see the kernel. The other functions take that too. */
struct kernel *kernel_create(const struct plan *plan);
void kernel_destroy(struct kernel *kernel);

/* Appends the mappings of the kernel and its modules. */
void kernel_describe(struct kernel *kernel, struct bytes *into);

/* For hardware trace, which may run through any of it: all symbols, and all code that kcore gives. */
void kernel_carry_all(struct kernel *kernel, struct record_outlet outlet);
/* Then also the code of each new IMAGE_KSYMBOL. `map` may be in the outlet's buffer. */
void kernel_carry_new(const struct kernel *kernel, const struct rec_map *map, struct record_outlet outlet);

/*
 * Writes the symbols that these records' samples need and that have not been written. The kernel is slow to
 * list them, so they are read on the first need. Runs on the queue's thread.
 */
void kernel_write_symbols(struct kernel *kernel, const uint8_t *records, size_t size, struct writer *writer);
