/* Whose files the user has named. */
#include "source.h"

#include <ctype.h>

/* The pid that `text` starts with, or ID_NONE. */
static int32_t leading_pid(const char *text, char **end)
{
    uint64_t pid = strtoull(text, end, 10);
    return isdigit((uint8_t)*text) && pid <= INT32_MAX ? (int32_t)pid : ID_NONE;
}

struct named_file named_file_parse(const char *argument)
{
    char *end;
    int32_t pid = leading_pid(argument, &end);
    if (pid != ID_NONE && *end == ':')
        return (struct named_file){.path = end + 1, .pid = pid, .is_exact = true};
    return (struct named_file){.path = argument, .pid = ID_NONE};
}

int32_t pid_in_name(const char *path, const char *prefix, const char *suffix)
{
    const char *name = basename(path);
    if (strncmp(name, prefix, strlen(prefix)) != 0)
        return ID_NONE;
    char *end;
    int32_t pid = leading_pid(name + strlen(prefix), &end);
    /* Some runtimes put a unique part before the suffix, and the kernel may add " (deleted)" after it. */
    return strstr(end, suffix) && (*end == *suffix || *end == '-') ? pid : ID_NONE;
}

bool named_file_is_of(const struct named_file *file, const struct source *source,
                      const struct process *process, uint64_t time)
{
    return file->pid == process->pid ||
           (!file->is_exact && file->pid == process->facts.inner_pid && host_knows(source, process, time));
}
