#include "emulate_qemu.h"

#include "base/file.h"
#include "command.h"
#include "stream/writer.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define RELEASE(major, minor) ((major)*100 + (minor))
enum {
    OLDEST_RELEASE = RELEASE(7, 2),
    KEEPS_ENVIRONMENT_ORDER = RELEASE(8, 1),
    NEEDS_API_2 = RELEASE(9, 0),
    NEEDS_API_7 = RELEASE(11, 1),
};

static const struct target {
    uint16_t machine;
    const char *qemu, *cpu, *cross_prefix;
} targets[] = {
    {EM_X86_64, "qemu-x86_64", "max", "/usr/x86_64-linux-gnu"},
    /* "max" adds pointer authentication and scalable vectors, which are very slow to emulate. */
    {EM_AARCH64, "qemu-aarch64", "neoverse-n1", "/usr/aarch64-linux-gnu"},
};

/* The first executable file of that name in PATH, to be freed; or NULL, with errno. */
static char *search_path(const char *name)
{
    if (strchr(name, '/'))
        return mem_string(name);
    int cause = ENOENT;
    const char *folders = getenv("PATH");
    for (const char *at = folders ? folders : "/bin:/usr/bin"; *name; at++) {
        int length = (int)strcspn(at, ":");
        char *path = mem_format("%.*s%s%s", length, at, length ? "/" : "", name);
        struct stat status;
        if (stat(path, &status) == 0) {
            if (S_ISREG(status.st_mode) && eaccess(path, X_OK) == 0)
                return path;
            cause = EACCES;
        }
        free(path);
        if (!*(at += length))
            break;
    }
    errno = cause;
    return NULL;
}

/* As execvp(3), gives a file of no known format to the shell. */
static bool resolve(struct launch *launch, char *path, char *const *command)
{
    if (launch_resolve(launch, path, command))
        return true;
    if (errno != ENOEXEC)
        return false;
    launch_deinit(launch);
    struct words words = {0};
    VEC_PUSH(words, "/bin/sh");
    VEC_PUSH(words, path);
    do
        VEC_PUSH(words, *++command);
    while (*command);
    bool resolved = launch_resolve(launch, words.at[0], words.at);
    VEC_FREE(words);
    return resolved;
}

bool qemu_resolve_command(struct launch *launch, char *const *command, int *wait_status, struct err *err)
{
    char *path = search_path(command[0]);
    bool resolved = path && resolve(launch, path, command);
    if (!resolved) {
        *wait_status = W_EXITCODE(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, 0);
        err_set(err, "cannot run %s: %m", command[0]);
    }
    free(path);
    return resolved;
}

/* QEMU only notes the plugin before it prints its version, but one without plugins rejects the option. */
static bool ask_version(const char *qemu, char *text, size_t size)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return false;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    pid_t pid;
    char *const arguments[] = {(char *)qemu, "-plugin", "none", "-version", NULL}, *const environment[] = {
                                                                                       NULL};
    int cause = posix_spawn(&pid, qemu, &actions, NULL, arguments, environment);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    size_t used = 0;
    for (ssize_t got; (got = file_read_some(ends[0], text + used, size - 1 - used)) > 0;)
        used += (size_t)got;
    text[used] = 0;
    close(ends[0]);
    if (!cause)
        TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    errno = cause;
    return !cause;
}

static bool read_release(const char *qemu, uint32_t *release, struct err *err)
{
    char text[512];
    uint32_t major, minor;
    if (!ask_version(qemu, text, sizeof text))
        return err_set(err, "cannot run %s: %m", qemu);
    if (strstr(text, "unknown option"))
        return err_set(err,
                       "%s was built without plugins, as static builds are: run `make qemu` in the source of "
                       "the pt tools, or put one that was configured with --enable-plugins first in PATH",
                       qemu);
    const char *version = strstr(text, " version ");
    if (!version || sscanf(version, " version %u.%u", &major, &minor) != 2)
        return err_set(err, "%s does not tell its version: %.*s", qemu, (int)strcspn(text, "\n"), text);
    *release = RELEASE(major, minor);
    return *release >= OLDEST_RELEASE ||
           err_set(err, "%s is QEMU %u.%u, and 7.2 or later is needed", qemu, major, minor);
}

/* Resolves `name` in the folder of our plugins, wherever the tools were installed. */
static bool find_installed(const char *name, char found[static PATH_MAX])
{
    char own[PATH_MAX];
    if (!realpath("/proc/self/exe", own))
        return false;
    *strrchr(own, '/') = 0;
    char *path = mem_format("%s/../lib/pt-tools/%s", own, name);
    bool exists = realpath(path, found);
    free(path);
    return exists;
}

static bool find_plugin(struct emulator *emulator, uint32_t release, struct err *err)
{
    const char *name = release >= NEEDS_API_7   ? "qemu-api7.so"
                       : release >= NEEDS_API_2 ? "qemu-api2.so"
                                                : "qemu-api1.so";
    return find_installed(name, emulator->plugin) ||
           err_set(err, "cannot find the plugin %s in ../lib/pt-tools from pt-capture's folder: %m", name);
}

static bool find_for(struct emulator *emulator, const struct target *target, struct err *err)
{
    char *qemu = search_path(target->qemu);
    bool found = find_installed(target->qemu, emulator->qemu) || (qemu && realpath(qemu, emulator->qemu));
    free(qemu);
    if (!found)
        return err_set(err, "%s is not in PATH: install the package qemu-user", target->qemu);
    uint32_t release = 0;
    if (!read_release(emulator->qemu, &release, err) || !find_plugin(emulator, release, err))
        return false;
    emulator->machine = target->machine;
    emulator->reverses_environment = release < KEEPS_ENVIRONMENT_ORDER;
    snprintf(emulator->cpu, sizeof emulator->cpu, "%s", target->cpu);
    if (header_create(0).machine != target->machine)
        snprintf(emulator->prefix, sizeof emulator->prefix, "%s", target->cross_prefix);
    return true;
}

bool qemu_find(struct emulator *emulator, const struct launch *launch, struct err *err)
{
    const struct target *target = targets;
    while (target < targets + COUNT_OF(targets) && target->machine != launch->machine)
        target++;
    if (target == targets + COUNT_OF(targets))
        err_set(err, "it is not a program for x86-64 or AArch64");
    else if (launch->is_privileged)
        err_set(err, "it is set-user-ID or set-group-ID, and would lose its rights");
    else if (find_for(emulator, target, err))
        return true;
    return err_prefix(err, "cannot emulate %s", launch->program);
}
