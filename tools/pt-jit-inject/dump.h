/* One jitdump that is being read, and the code from it that is not placed yet. */
#pragma once

#include "jitdump.h"
#include "source.h"

struct dump {
    struct source *source;
    char *path;
    int fd; /* -1 once no more is read */
    dev_t device;
    ino_t inode;
    struct process *owner;
    uint64_t users;       /* the running processes that may write to it */
    uint64_t mapped_time; /* when the owner mapped it, or 0 */
    uint64_t epoch;       /* of the source, when it was last read */

    struct jitdump parser;
    struct bytes unparsed;
    size_t leftover;       /* the bytes of a last record that is not whole */
    struct table images;   /* (address, 0) and (code index, 1) to the image that was loaded last */
    struct table children; /* a forked writer's pid in its namespace to its struct process */

    /* Their times and pids are still the runtime's. */
    VEC(struct placement) pending;
    size_t next;
    bool is_active, is_rejected;
    uint64_t placed, strays;
};

/* Reads what has been added to the file, describes its code in the stream, and queues the placements. */
void dump_read(struct dump *dump);
/* At the end: fails the source if all the code was loaded too late to be of this run. */
void dump_check_times(struct dump *dump);
