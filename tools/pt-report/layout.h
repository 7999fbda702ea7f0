/* The text form of a sheet: columns that line up, fit a terminal, and take its colours. */
#pragma once

#include "sheet.h"

/* Learns the width, colours and character set of the output, if it is a terminal. */
void layout_init(struct sheet *sheet);
/* Adds a cell or line to the open table, and returns how many columns it takes. */
size_t layout_add(struct sheet *sheet, const char *text, enum style style, bool is_line);
/* Writes the open table, or without one the lines that were added. */
void layout_write(struct sheet *sheet);
