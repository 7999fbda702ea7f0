#include "emulate_launch.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* The kernel's limits, from execve(2). */
enum {
    SCRIPT_LINE_SIZE = 256,
    SCRIPT_DEPTH = 5,
};

union file_start {
    Elf64_Ehdr elf;
    char line[SCRIPT_LINE_SIZE];
};

static char *keep(struct launch *launch, const char *text)
{
    return arena_copy(&launch->arena, text, strlen(text));
}

static void add_word(struct launch *launch, struct words *words, const char *text)
{
    VEC_PUSH(*words, text ? keep(launch, text) : NULL);
}

static bool starts_with(const char *text, const char *start)
{
    return !strncmp(text, start, strlen(start));
}

static bool read_start(struct launch *launch, const char *path, union file_start *start)
{
    struct stat status;
    if (stat(path, &status) < 0 || eaccess(path, X_OK) < 0)
        return false;
    errno = EACCES;
    int fd = S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return false;
    memset(start, 0, sizeof *start);
    ssize_t size = read(fd, start, sizeof *start - 1);
    close(fd);
    launch->is_privileged = ((status.st_mode & S_ISUID) && status.st_uid != geteuid()) ||
                            ((status.st_mode & S_ISGID) && status.st_gid != getegid());
    return size >= 0;
}

/* "#! INTERPRETER [ARGUMENT]": the two and the script's path take the place of the first argument. */
static bool take_interpreter(struct launch *launch, char *line)
{
    size_t size = strcspn(line, "\n");
    while (size && strchr(" \t", line[size - 1]))
        size--;
    line[size] = 0;
    char *interpreter = line + strspn(line, " \t"), *argument = interpreter + strcspn(interpreter, " \t");
    if (!*interpreter)
        return false;
    if (*argument)
        *argument++ = 0;
    argument += strspn(argument, " \t");

    struct words words = {0};
    add_word(launch, &words, interpreter);
    if (*argument)
        add_word(launch, &words, argument);
    add_word(launch, &words, launch->program);
    for (size_t i = 1; i < launch->arguments.count; i++)
        VEC_PUSH(words, launch->arguments.at[i]);
    VEC_FREE(launch->arguments);
    launch->arguments = words;
    launch->program = words.at[0];
    return true;
}

static bool take_program(struct launch *launch, const Elf64_Ehdr *header)
{
    if (header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_ident[EI_DATA] == ELFDATA2LSB)
        launch->machine = header->e_machine;
    /* Such a path may name a descriptor that the exec closes. */
    if (starts_with(launch->program, "/proc/") || starts_with(launch->program, "/dev/fd/")) {
        char real[PATH_MAX];
        if (!realpath(launch->program, real))
            return false;
        launch->program = keep(launch, real);
    }
    return true;
}

bool launch_resolve(struct launch *launch, const char *path, char *const *arguments)
{
    launch->program = keep(launch, path);
    launch->name = basename(launch->program);
    add_word(launch, &launch->arguments, arguments[0] ? arguments[0] : "");
    for (size_t i = 1; arguments[0] && arguments[i]; i++)
        add_word(launch, &launch->arguments, arguments[i]);
    add_word(launch, &launch->arguments, NULL);

    for (uint32_t depth = 0; depth <= SCRIPT_DEPTH; depth++) {
        union file_start start;
        if (!read_start(launch, launch->program, &start))
            return false;
        if (!memcmp(start.elf.e_ident, ELFMAG, SELFMAG))
            return take_program(launch, &start.elf);
        if (!starts_with(start.line, "#!") || !take_interpreter(launch, start.line + 2)) {
            errno = ENOEXEC;
            return false;
        }
    }
    errno = ELOOP;
    return false;
}

/* In QEMU's option syntax a comma in a value is doubled. */
static void append_setting(struct bytes *into, const char *key, const char *value)
{
    bytes_append(into, key, strlen(key));
    for (; *value; value++)
        bytes_append(into, *value == ',' ? ",," : value, *value == ',' ? 2 : 1);
}

static void add_plugin(struct launch *launch, struct words *words, const struct emulator *emulator,
                       uint64_t blocked)
{
    char real[PATH_MAX];
    char *numbers = mem_format(",segment=%" PRId32 ",blocked=%" PRIu64, emulator->segment, blocked);
    struct bytes text = {0};
    append_setting(&text, "file=", emulator->plugin);
    append_setting(&text, ",name=", launch->name);
    append_setting(&text, ",program=", realpath(launch->program, real) ? real : launch->program);
    bytes_append(&text, numbers, strlen(numbers) + 1);
    add_word(launch, words, "-plugin");
    add_word(launch, words, (const char *)text.at);
    VEC_FREE(text);
    free(numbers);
}

static void add_default(struct launch *launch, struct words *words, const char *option, const char *value,
                        char *const *environment, const char *variable)
{
    for (; *environment; environment++)
        if (starts_with(*environment, variable))
            return;
    if (!*value)
        return;
    add_word(launch, words, option);
    add_word(launch, words, value);
}

void launch_wrap(struct launch *launch, const struct emulator *emulator, char *const *environment,
                 uint64_t blocked)
{
    struct words words = {0};
    add_word(launch, &words, emulator->qemu);
    add_plugin(launch, &words, emulator, blocked);
    add_default(launch, &words, "-cpu", emulator->cpu, environment, "QEMU_CPU=");
    add_default(launch, &words, "-L", emulator->prefix, environment, "QEMU_LD_PREFIX=");

    size_t count = 0;
    while (environment[count])
        count++;
    for (size_t i = 0; i < count; i++) {
        const char *setting = environment[emulator->reverses_environment ? count - 1 - i : i];
        /* The dynamic linker's settings are meant for the program, not for QEMU. -E splits at commas. */
        bool as_option = starts_with(setting, "LD_") && strchr(setting, '=') && !strchr(setting, ',');
        if (as_option)
            add_word(launch, &words, "-E");
        add_word(launch, as_option ? &words : &launch->environment, setting);
    }
    add_word(launch, &launch->environment, NULL);

    const char *const last[] = {"-0", launch->arguments.at[0], "--", launch->program};
    for (size_t i = 0; i < COUNT_OF(last); i++)
        add_word(launch, &words, last[i]);
    for (size_t i = 1; i < launch->arguments.count; i++)
        VEC_PUSH(words, launch->arguments.at[i]);
    VEC_FREE(launch->arguments);
    launch->arguments = words;
}

void launch_deinit(struct launch *launch)
{
    VEC_FREE(launch->arguments);
    VEC_FREE(launch->environment);
    arena_deinit(&launch->arena);
    *launch = (struct launch){0};
}
