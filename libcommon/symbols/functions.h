/* The functions of an ELF file: those of its symbol tables, its PLT stubs, and the rest of its unwind table.
 */
#pragma once

#include "binary.h"

struct functions {
    struct ranges names; /* sorted; aliases have one size, and a tag of enum name_rank */
    struct ranges stubs;
    struct binary *mini; /* MiniDebugInfo */
    struct arena arena;
    bool is_stripped, has_stubs;
};

/* `debug` is the file's separate debug file, or NULL; only the first call looks at it. */
struct functions *binary_functions(struct binary *binary, const struct binary *debug);
void functions_destroy(struct functions *functions);

/* For an address without a symbol: a stub, or else a function named "". Comes after binary_functions(). */
bool binary_unlisted_function(struct binary *binary, uint64_t address, struct range *function);

/* The PLT stubs, sorted, named "NAME@plt". Comes after binary_functions(). */
struct ranges *binary_stubs(struct binary *binary);
/* Whether `address` is in a section of stubs; this reads no relocations. */
bool binary_may_have_stubs(const struct binary *binary, uint64_t address);

/* A symbol table with its strings. */
struct symbol_table {
    Elf_Data *symbols;
    const char *strings;
    size_t count, strings_size;
};

/* Empty if the section is NULL or damaged. */
struct symbol_table symbol_table_open(const struct binary *binary, const struct section *section);
/* The name of the symbol at `index`, or NULL. */
const char *symbol_table_get(const struct symbol_table *table, size_t index, GElf_Sym *symbol);

/* The address of any symbol, or 0. */
uint64_t binary_symbol_address(const struct binary *binary, const char *name);
