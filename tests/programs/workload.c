/* workload MODE [ARGUMENT]...: known work for pt-capture to record. Durations are CPU time in milliseconds.
 */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, used))

static long milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

#define SPIN(duration, rounds)                                                                               \
    for (long end = milliseconds() + (duration); milliseconds() < end;)                                      \
        for (volatile long round = 0; round < (rounds); round++)

KEEP static void hot(long duration)
{
    SPIN(duration, 100000) continue;
}

KEEP static void warm(long duration)
{
    SPIN(duration, 100001) continue;
}

KEEP static void in_kernel(long duration)
{
    static char buffer[1 << 20];
    int fd = open("/dev/zero", O_RDONLY);
    SPIN(duration, 1)
    if (read(fd, buffer, sizeof buffer) < 0)
        abort();
}

KEEP static void in_vdso(long duration)
{
    struct timespec now;
    SPIN(duration, 10000) clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

static void touch(const char *path)
{
    close(open(path, O_WRONLY | O_CREAT, 0600));
}

static void await(const char *path)
{
    while (access(path, F_OK) != 0)
        usleep(2000);
}

static void *second_thread(void *duration)
{
    pthread_setname_np(pthread_self(), "second");
    touch("ready");
    await("go");
    warm(*(long *)duration);
    return NULL;
}

/* Makes the file `ready`, and starts work once there is a file `go`. */
static void threads(long duration)
{
    pthread_t thread;
    pthread_create(&thread, NULL, second_thread, &duration);
    await("go");
    hot(duration);
    pthread_join(thread, NULL);
}

static void run_from_memory(char **command)
{
    int memory = memfd_create("copy", 0), file = open(command[0], O_RDONLY);
    while (sendfile(memory, file, NULL, 1 << 20) > 0)
        continue;
    fexecve(memory, command, environ);
    abort();
}

/* The stand-in PMU takes what is appended to this file for trace. */
KEEP static void leave_trace(const char *text)
{
    int fd = open("trace", O_WRONLY | O_CREAT | O_APPEND, 0600);
    if (write(fd, text, strlen(text)) < 0)
        abort();
    close(fd);
}

#define STAGE(name)                                                                                          \
    KEEP static void name(void)                                                                              \
    {                                                                                                        \
        leave_trace("<" #name ">");                                                                          \
    }
STAGE(first)
STAGE(second)
STAGE(third)
STAGE(unused)

static void stages(const char *how)
{
    if (strcmp(how, "wait") == 0) {
        touch("ready");
        await("go");
    }
    for (int pass = 0; pass < 2; pass++) {
        first();
        second();
        getppid();
        third();
    }
    if (strcmp(how, "crash") == 0)
        raise(SIGKILL);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    const char *mode = argv[1];
    long amount = strtol(argv[2], NULL, 10);
    if (strcmp(mode, "spin") == 0) {
        hot(amount * 3 / 4);
        touch("ready");
        warm(amount / 4);
    } else if (strcmp(mode, "forever") == 0) {
        hot(amount);
        touch("ready");
        pause();
    } else if (strcmp(mode, "kernel") == 0) {
        in_kernel(amount);
    } else if (strcmp(mode, "vdso") == 0) {
        in_vdso(amount);
    } else if (strcmp(mode, "threads") == 0) {
        threads(amount);
    } else if (strcmp(mode, "calls") == 0) {
        for (long call = 0; call < amount; call++)
            syscall(SYS_lseek, -1, call, SEEK_SET);
        touch("ready");
    } else if (strcmp(mode, "memfd") == 0) {
        run_from_memory(argv + 2);
    } else {
        stages(argv[2]);
    }
    return 0;
}
