#include "syscalls.h"

#include "exec.h"
#include "regions.h"
#include "signals.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

enum call {
    CALL_OTHER,
    CALL_MMAP,
    CALL_MUNMAP,
    CALL_MREMAP,
    CALL_SIGACTION,
    CALL_SIGRETURN,
    CALL_EXECVE,
    CALL_EXECVEAT,
    CALL_EXIT,
    CALL_EXIT_GROUP,
    CALL_PRCTL,
    CALL_OPENAT,
    CALL_WRITE,
};

enum {
    NUMBER_LIMIT = 512,
    NAME_SIZE = 16,
    ERRNO_MAX = 4095,
    QEMU_RESTART = -512, /* the result of a call that QEMU will make again after a signal */
};

/* From the kernel's syscall_64.tbl and asm-generic/unistd.h. The flags used here are the same on both. */
static const uint8_t x86_calls[NUMBER_LIMIT] = {
    [1] = CALL_WRITE,      [9] = CALL_MMAP,         [11] = CALL_MUNMAP,  [13] = CALL_SIGACTION,
    [15] = CALL_SIGRETURN, [25] = CALL_MREMAP,      [59] = CALL_EXECVE,  [60] = CALL_EXIT,
    [157] = CALL_PRCTL,    [231] = CALL_EXIT_GROUP, [257] = CALL_OPENAT, [322] = CALL_EXECVEAT,
};
static const uint8_t a64_calls[NUMBER_LIMIT] = {
    [56] = CALL_OPENAT,     [64] = CALL_WRITE,      [93] = CALL_EXIT,   [94] = CALL_EXIT_GROUP,
    [134] = CALL_SIGACTION, [139] = CALL_SIGRETURN, [167] = CALL_PRCTL, [215] = CALL_MUNMAP,
    [216] = CALL_MREMAP,    [221] = CALL_EXECVE,    [222] = CALL_MMAP,  [281] = CALL_EXECVEAT,
};

static enum call call_of(int64_t number)
{
    const uint8_t *calls = process.shared->emulator.machine == EM_X86_64 ? x86_calls : a64_calls;
    return number >= 0 && number < NUMBER_LIMIT ? calls[number] : CALL_OTHER;
}

/* Parent and child both say so, because the record must come before whatever either does next. */
static void post_fork(struct thread *parent, int32_t parent_pid, int32_t child)
{
    struct message message = {.kind = MESSAGE_FORK,
                              .pid = child,
                              .tid = child,
                              .fork = {parent_pid, parent->tid, parent->fork_ticket}};
    process_post(&message, NULL, 0);
    parent->fork_ticket = 0;
}

static void before_fork(void)
{
    thread_current()->fork_ticket = ++process.shared->tickets;
    pthread_mutex_lock(&process.lock);
}

static void after_fork(void)
{
    pthread_mutex_unlock(&process.lock);
}

static void after_fork_in_child(void)
{
    after_fork();
    int32_t parent_pid = process.pid;
    process_identify();
    post_fork(thread_current(), parent_pid, process.pid);
    thread_forked(thread_current());
}

void syscalls_init(void)
{
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
}

/* `fd` is -1 unless the range now holds a file that may run. */
static void replace_range(struct thread *thread, uint64_t start, uint64_t size, int fd, uint64_t offset)
{
    size += -size % GUEST_PAGE_SIZE;
    pthread_mutex_lock(&process.lock);
    regions_forget(start, size);
    if (fd >= 0)
        regions_add_file(thread, start, size, offset, fd);
    pthread_mutex_unlock(&process.lock);
}

void syscalls_enter(int64_t number, const uint64_t arguments[SYSCALL_ARGUMENT_COUNT])
{
    struct thread *thread = thread_current();
    thread_enter_kernel(thread);
    memcpy(thread->arguments, arguments, sizeof thread->arguments);
    switch (call_of(number)) {
    case CALL_MUNMAP:
        replace_range(thread, arguments[0], arguments[1], -1, 0);
        break;
    case CALL_SIGACTION:
        /* The call may write the old action over the new. */
        if (arguments[1])
            guest_read(arguments[1], thread->new_action, sizeof thread->new_action);
        break;
    case CALL_EXECVE:
        exec_attempt(thread, AT_FDCWD, arguments[0], arguments[1], arguments[2]);
        break;
    case CALL_EXECVEAT:
        exec_attempt(thread, (int)arguments[0], arguments[1], arguments[2], arguments[3]);
        break;
    case CALL_EXIT:
        thread->slot->ending = ENDING_EXIT;
        break;
    case CALL_EXIT_GROUP:
        process_set_ending(ENDING_EXIT);
        break;
    default:
        break;
    }
}

/* pthread_setname_np() names another thread by writing to this file. */
static void watch_open(struct thread *thread, int32_t fd)
{
    char *path = (thread->arguments[2] & O_ACCMODE) == O_RDONLY ? NULL : guest_string(thread->arguments[1]);
    int32_t tid = 0, length = 0;
    if (path)
        sscanf(path, "/proc/self/task/%d/comm%n", &tid, &length);
    thread->renamed_tid = length ? process_real_id(tid, 0) : 0;
    thread->rename_fd = fd;
    free(path);
}

static void post_name(struct thread *thread, enum call call)
{
    char name[NAME_SIZE] = "";
    if (call == CALL_PRCTL)
        prctl(PR_GET_NAME, name);
    else
        guest_read(thread->arguments[1], name, MIN(thread->arguments[2], sizeof name - 1));
    process_post_name(MESSAGE_NAME, call == CALL_PRCTL ? thread->tid : thread->renamed_tid, name, 0);
    thread->renamed_tid = 0;
}

static void after_success(struct thread *thread, enum call call, uint64_t result)
{
    const uint64_t *arguments = thread->arguments;
    if (call == CALL_MMAP) {
        bool is_code = (arguments[2] & PROT_EXEC) && !(arguments[3] & MAP_ANONYMOUS);
        replace_range(thread, result, arguments[1], is_code ? (int)arguments[4] : -1, arguments[5]);
    } else if (call == CALL_MREMAP) {
        replace_range(thread, result, arguments[2], -1, 0);
    } else if (call == CALL_SIGACTION && arguments[1]) {
        signals_set_action(arguments[0], thread->new_action[0], thread->new_action[1]);
    } else if (call == CALL_OPENAT) {
        watch_open(thread, (int32_t)result);
    } else if ((call == CALL_PRCTL && arguments[0] == PR_SET_NAME) ||
               (call == CALL_WRITE && thread->renamed_tid && (int32_t)arguments[0] == thread->rename_fd)) {
        post_name(thread, call);
    } else if (thread->fork_ticket) {
        int32_t child = process_real_id((int32_t)result, 0);
        if (child)
            post_fork(thread, process.pid, child);
    }
}

void syscalls_leave(int64_t number, int64_t result)
{
    struct thread *thread = thread_current();
    enum call call = call_of(number);
    if (call == CALL_SIGRETURN)
        thread->is_returning = result != QEMU_RESTART;
    else if (call == CALL_EXECVE || call == CALL_EXECVEAT)
        exec_failed(thread);
    else if (result >= 0 || result < -ERRNO_MAX)
        after_success(thread, call, (uint64_t)result);
    thread->fork_ticket = 0;
    thread_leave_kernel(thread);
}
