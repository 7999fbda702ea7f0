/*
 * The table of functions that Go 1.18 and later keep for their runtime, even in a stripped program. It is
 * the only unwind table that such a program has. Its layout is in Go's src/runtime/symtab.go.
 */
#pragma once

#include "rules.h"

struct go_table {
    struct cursor names, values, functions; /* each reaches to the end of the table */
    uint64_t text;                          /* functions are placed from here */
    uint32_t count;                         /* 0 if there is no table */
    bool has_start_lines;
};

/* Never NULL. */
const struct go_table *binary_go_table(struct binary *binary);

/* Adds the functions to `names`, unsorted. */
void go_add_functions(const struct go_table *table, struct ranges *names);
/* As rule_find(), for x86-64 code. */
void go_find_rule(const struct go_table *table, uint64_t address, struct rule *rule);
