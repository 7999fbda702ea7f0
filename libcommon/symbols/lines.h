/* Source lines by image offset. */
#pragma once

#include "debuginfo.h"
#include "state.h"

/* As debug_info_lines(), by image offset. False if this machine has no DWARF for the image. */
bool local_lines(struct symbols *symbols, struct image *image, uint64_t offset, bool inlines,
                 struct line_span *span);
/* Likewise for symbols_each_line(). */
bool local_rows(struct symbols *symbols, struct image *image,
                void (*visit)(void *context, const struct line_row *row), void *context);
