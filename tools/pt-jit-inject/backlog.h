/* A queue of records in bounded memory: what lies between its two ends waits in a scratch file. */
#pragma once

#include "stream/record.h"

/* All zeros is empty. */
struct backlog {
    struct bytes oldest, newest;
    size_t next; /* in `oldest` */
    bool has_file;
    int fd;
    uint64_t read_offset, write_offset;
    bool failed; /* the file could not be written, so that memory is no longer bounded; or read */
    struct err err;
};

static inline bool backlog_is_empty(const struct backlog *backlog)
{
    return backlog->next == backlog->oldest.count && !backlog->newest.count &&
           backlog->read_offset == backlog->write_offset;
}

void backlog_push(struct backlog *backlog, const struct rec *rec);
/* The oldest record, valid until it is popped; or NULL. */
const struct rec *backlog_peek(struct backlog *backlog);
void backlog_pop(struct backlog *backlog);
void backlog_deinit(struct backlog *backlog);
