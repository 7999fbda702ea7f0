#include "sysfile.h"

#include "base/file.h"

#include <dirent.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

#define TEXT_LIMIT (256 * MIB)

#define FORMAT_PATH(path, format)                                                                            \
    char path[PATH_MAX]; /* NOLINT(bugprone-macro-parentheses) */                                            \
    va_list arguments;                                                                                       \
    va_start(arguments, format);                                                                             \
    vsnprintf(path, sizeof(path), format, arguments);                                                        \
    va_end(arguments)

char *sysfile_text(const char *format, ...)
{
    FORMAT_PATH(path, format);
    struct bytes text = {0};
    struct err err;
    if (!file_slurp(path, TEXT_LIMIT, &text, &err)) {
        VEC_FREE(text);
        return NULL;
    }
    if (text.count && VEC_LAST(text) == '\n')
        VEC_LAST(text) = 0;
    return mem_resize(text.at, text.count + 1, 1);
}

int64_t sysfile_number(int64_t absent, int32_t base, const char *format, ...)
{
    FORMAT_PATH(path, format);
    char *text = sysfile_text("%s", path), *end = NULL;
    int64_t number = text ? strtoll(text, &end, base) : 0;
    bool found = end != text;
    free(text);
    return found ? number : absent;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

struct names sysfile_list(const char *format, ...)
{
    FORMAT_PATH(path, format);
    struct names names = {0};
    DIR *folder = opendir(path);
    if (!folder)
        return names;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_name[0] != '.')
            VEC_PUSH(names, mem_string(entry->d_name));
    closedir(folder);
    VEC_SORT(names, compare_names);
    return names;
}

void names_deinit(struct names *names)
{
    VEC_EACH (name, *names)
        free(*name);
    VEC_FREE(*names);
}

const char *sysfs_root(void)
{
    const char *root = getenv("SYSFS_PATH");
    return root && *root ? root : "/sys";
}

int64_t perf_setting(const char *name, int64_t absent)
{
    return sysfile_number(absent, 10, "/proc/sys/kernel/perf_event_%s", name);
}
