/* --emit-elf: an ELF file for each piece of JIT code that a stream shows to have run. */
#pragma once

#include "stream/record.h"

struct elf_files;

/* Makes the folder if it is missing. */
struct elf_files *elf_files_create(const char *folder, struct err *err);
/* Takes every record of the output. */
void elf_files_observe(struct elf_files *files, const struct rec *rec);
/* Frees. False if a file could not be written, which has been said on standard error. */
bool elf_files_finish(struct elf_files *files);
