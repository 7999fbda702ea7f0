/* The small files and the folders of /proc, sysfs and tracefs. A path is given as a printf format. */
#pragma once

#include "base/mem.h"

struct names {
    char **at;
    size_t count, capacity;
};

/* The text without its last newline, to be freed; NULL, with errno, if it cannot be read. */
PRINTF_LIKE(1, 2) char *sysfile_text(const char *format, ...);
/* The number that the file starts with, in strtol's `base`; `absent` if there is none. */
PRINTF_LIKE(3, 4) int64_t sysfile_number(int64_t absent, int32_t base, const char *format, ...);
/* The sorted names in a folder, but for those that start with a dot; none, with errno, on failure. */
PRINTF_LIKE(1, 2) struct names sysfile_list(const char *format, ...);
void names_deinit(struct names *names);

/* $SYSFS_PATH, or /sys. */
const char *sysfs_root(void);
/* kernel.perf_event_NAME. */
int64_t perf_setting(const char *name, int64_t absent);
