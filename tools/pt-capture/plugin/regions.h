/* The process's executable mappings, as the stream has them. The caller holds process.lock. */
#pragma once

#include "thread.h"

/* The region of `address`, announced now if it is new. Valid until the next call of any of these. */
const struct region *regions_find(struct thread *thread, uint64_t address);
/* Announces a mapping of the program's open file. */
void regions_add_file(struct thread *thread, uint64_t start, uint64_t size, uint64_t offset, int fd);
void regions_forget(uint64_t start, uint64_t size);
