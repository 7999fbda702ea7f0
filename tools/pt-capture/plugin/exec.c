#include "exec.h"

#include "signals.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/shm.h>
#include <unistd.h>

static bool read_words(struct launch *launch, uint64_t address, struct words *words)
{
    for (uint64_t pointer; address; address += sizeof pointer) {
        if (!guest_read(address, &pointer, sizeof pointer))
            return false;
        if (!pointer)
            break;
        char *word = guest_string(pointer);
        if (!word)
            return false;
        VEC_PUSH(*words, arena_copy(&launch->arena, word, strlen(word)));
        free(word);
    }
    VEC_PUSH(*words, NULL);
    return true;
}

static bool is_own_program(const char *path)
{
    char by_number[32];
    snprintf(by_number, sizeof by_number, "/proc/%d/exe", getpid());
    return !strcmp(path, "/proc/self/exe") || !strcmp(path, by_number);
}

static char *read_path(int folder, uint64_t address)
{
    char *path = guest_string(address);
    if (!path || *path == '/' || folder == AT_FDCWD)
        return path;
    char *whole = mem_format("/proc/self/fd/%d%s%s", folder, *path ? "/" : "", path);
    free(path);
    return whole;
}

/* After a change of user or of root folder, the new process may have no way back to us. */
static bool can_rejoin(const struct emulator *emulator)
{
    struct shmid_ds status;
    return process.shared->phase != PHASE_CLOSED && shmctl(emulator->segment, IPC_STAT, &status) == 0 &&
           eaccess(emulator->qemu, X_OK) == 0 && eaccess(emulator->plugin, R_OK) == 0;
}

static void run(struct thread *thread, struct launch *launch, char *const *environment)
{
    const struct emulator *emulator = &process.shared->emulator;
    uint64_t blocked;
    if (launch->machine != emulator->machine || launch->is_privileged || !can_rejoin(emulator) ||
        !signals_prepare_exec(&blocked))
        return;
    launch_wrap(launch, emulator, environment, blocked);
    thread->slot->ending = ENDING_EXEC;
    execve(emulator->qemu, launch->arguments.at, launch->environment.at);
    signals_block_only(blocked);
}

void exec_attempt(struct thread *thread, int folder, uint64_t path, uint64_t arguments, uint64_t environment)
{
    struct launch launch = {0};
    struct words argument_words = {0}, environment_words = {0};
    char *text = read_path(folder, path);
    process_set_ending(ENDING_EXIT);
    /* A search of PATH ends here for all folders but one. */
    if (text && eaccess(text, X_OK) == 0 && read_words(&launch, arguments, &argument_words) &&
        read_words(&launch, environment, &environment_words) &&
        launch_resolve(&launch, is_own_program(text) ? process.program : text, argument_words.at))
        run(thread, &launch, environment_words.at);

    snprintf(thread->slot->native_program, sizeof thread->slot->native_program, "%s", text ? text : "");
    thread->slot->ending = ENDING_NATIVE_EXEC;
    free(text);
    VEC_FREE(argument_words);
    VEC_FREE(environment_words);
    launch_deinit(&launch);
}

void exec_failed(struct thread *thread)
{
    thread->slot->ending = ENDING_SIGNAL;
    process_set_ending(ENDING_SIGNAL);
}
