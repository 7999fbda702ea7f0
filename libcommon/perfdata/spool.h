/* Bytes that are written once and then read in place: in memory while they are few, else in a scratch file.
 */
#pragma once

#include "base/file.h"

/* All zeros is empty. */
struct spool {
    struct bytes buffer;
    struct mapped_file file;
    uint64_t size;
    int fd;
    bool on_disk;
};

bool spool_append(struct spool *spool, const void *data, size_t size, struct err *err);
/* Ends the writing. `whole` gets the bytes, which stay the spool's. */
bool spool_finish(struct spool *spool, struct mapped_file *whole, struct err *err);
void spool_deinit(struct spool *spool);
