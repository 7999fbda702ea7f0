/* Copies the running kernel's code out of /proc/kcore, an ELF core file of its memory. */
#pragma once

#include "carry.h"

struct kcore;

struct kcore *kcore_open(const char *proc, struct err *err);
void kcore_close(struct kcore *kcore);

/* Writes as much of [start, end) as can be read, as pieces of `image`. A decoder reports the rest as gaps. */
void kcore_carry(const struct kcore *kcore, uint64_t image, uint64_t start, uint64_t end,
                 struct record_outlet outlet);
