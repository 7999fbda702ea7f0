/* Source lines by image offset. */
#pragma once

#include "debuginfo.h"
#include "state.h"

/* The DWARF that this machine has for the image, or NULL. */
struct debug_info *image_debug_info(struct symbols *symbols, struct image *image);
/* As debug_info_lines(), by image offset. False if this machine has no DWARF for the image. */
bool local_lines(struct symbols *symbols, struct image *image, uint64_t offset, bool inlines,
                 struct line_span *span);
/* What the stream carries for `offset`, or NULL. With `inlines`, only if it includes them. */
const struct range *carried_lines(struct image_symbols *state, uint64_t offset, bool inlines);
