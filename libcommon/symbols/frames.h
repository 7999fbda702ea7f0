/* An index of the entries (FDEs) of an .eh_frame section, as the Linux Standard Base describes it. */
#pragma once

#include "binary.h"

enum {
    FRAME_IS_SIGNAL = 1 /* its caller was interrupted, and did not call it */
};

struct frames {
    struct cursor section;
    uint64_t address;      /* of the section */
    struct ranges entries; /* sorted; `number` is the entry's offset in the section */
    bool is_64;
    struct bytes owned; /* the section, if it had to be rewritten */
};

struct frames *frames_create(struct cursor section, uint64_t address, bool is_64);
/* Rewrites the .debug_frame section of a 64-bit file as an .eh_frame at `address`. */
struct frames *frames_from_debug(struct cursor section, uint64_t address);
void frames_destroy(struct frames *frames);

/* Whether the entry's return address, and every register that it copies, is a register below `limit`. */
bool frames_entry_is_within(const struct frames *frames, const struct range *entry, uint64_t limit);

/* Those of a file's .eh_frame, and of its .debug_frame; never NULL. */
struct frames *binary_frames(struct binary *binary);
struct frames *binary_debug_frames(struct binary *binary);
