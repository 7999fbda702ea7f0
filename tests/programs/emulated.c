/* emulated ACTION [ARGUMENT]...: what a tracer under emulation must follow. Each is for x86-64 and AArch64.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __clang__
#define KEPT __attribute__((noinline))
#else
#define KEPT __attribute__((noipa))
#endif
enum {
    PAGE = 4096
};

#ifdef __x86_64__
static const uint8_t no_op[] = {0x0f, 0x1f, 0x00}, return_code[] = {0xc3};
#else
static const uint8_t no_op[] = {0x1f, 0x20, 0x03, 0xd5}, return_code[] = {0xc0, 0x03, 0x5f, 0xd6};
#endif

static volatile uint64_t sink;
static volatile sig_atomic_t handled;
static volatile uint8_t *volatile guarded;
static sigjmp_buf escape;
static pthread_barrier_t barrier;

KEPT static void step(uint32_t number)
{
    sink += number & 1 ? number : 3;
}

static void (*volatile step_pointer)(uint32_t) = step;

KEPT static void work(uint32_t rounds)
{
    for (uint32_t i = 0; i < rounds; i++) {
        step(i);
        step_pointer(i / 3);
    }
}

KEPT static void first(void)
{
    work(100);
    sink++;
}

KEPT static void second(void)
{
    work(100);
    sink += 2;
}

KEPT static void third(void)
{
    work(100);
    sink += 3;
}

KEPT static void doomed(void)
{
    sink = *guarded;
}

static void descend_further(volatile uint64_t *at);

/* Goes down through a page, and faults below it. */
KEPT static void descend(volatile uint64_t *at)
{
    *at = 1;
    descend_further(at - 1);
    sink++;
}

KEPT static void descend_further(volatile uint64_t *at)
{
    descend(at);
    sink++;
}

KEPT static void on_signal(int number)
{
    handled += number > 0;
}

KEPT static void on_fault(int number)
{
    (void)number;
    mprotect((void *)guarded, PAGE, PROT_READ); /* NOLINT(bugprone-signal-handler): a plain system call */
}

KEPT static void on_escape(int number)
{
    siglongjmp(escape, number); /* NOLINT(bugprone-signal-handler): the signal is synchronous */
}

static void *map(int protection)
{
    return mmap(NULL, (size_t)2 * PAGE, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* Prints how often it called work(1000) and on_signal(). */
static void take_timer_signals(void)
{
    uint32_t rounds = 0;
    signal(SIGALRM, on_signal);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 300}, {0, 300}}, NULL);
    for (; handled < 50; rounds++)
        work(1000);
    signal(SIGALRM, SIG_IGN);
    printf("%u %d\n", rounds, handled);
}

static void take_faults(void)
{
    guarded = map(PROT_NONE);
    signal(SIGSEGV, on_fault);
    for (uint32_t i = 0; i < 10; i++) {
        doomed();
        mprotect((void *)guarded, PAGE, PROT_NONE);
    }
    signal(SIGUSR1, on_signal);
    for (uint32_t i = 0; i < 10; i++)
        raise(SIGUSR1);
    void (*volatile handler)(int) = on_signal;
    handler(1);
    signal(SIGSEGV, on_escape);
    if (!sigsetjmp(escape, 1))
        sink = *guarded;
    first();
}

static void *run_thread(void *rounds)
{
    pthread_barrier_wait(&barrier);
    work((uint32_t)(uintptr_t)rounds);
    return NULL;
}

/* Thread N, from 1, is named worker-N and calls work(100 * N). */
static void run_threads(uint32_t count)
{
    pthread_t *threads = calloc(count + 1, sizeof *threads);
    pthread_barrier_init(&barrier, NULL, count + 1);
    for (uint32_t i = 0; i < count; i++) {
        char name[32];
        snprintf(name, sizeof name, "worker-%u", i + 1);
        pthread_create(&threads[i], NULL, run_thread, (void *)(uintptr_t)(100 * (i + 1)));
        pthread_setname_np(threads[i], name);
    }
    pthread_barrier_wait(&barrier);
    for (uint32_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    free(threads);
}

/* Writes and calls a function of `count` no-ops and a return, which starts shortly before a page ends. */
static void run_generated(uint8_t *pages, uint32_t count)
{
    uint8_t *start = pages + PAGE - 32, *at = start;
    for (uint32_t i = 0; i < count; i++)
        at = mempcpy(at, no_op, sizeof no_op);
    at = mempcpy(at, return_code, sizeof return_code);
    __builtin___clear_cache((char *)start, (char *)at);
    ((void (*)(void))start)();
}

/* 1 + 2 + ... + 100 generated instructions run in the parent, and then 7 in a child. */
static void generate(void)
{
    uint8_t *pages = map(PROT_READ | PROT_WRITE | PROT_EXEC);
    for (uint32_t i = 0; i < 100; i++)
        run_generated(pages, i * 37 % 100);
    if (fork() == 0) {
        run_generated(pages, 6);
        _exit(0);
    }
    wait(NULL);
}

/* Runs 511 jumps to one return, whose bytes differ just as their addresses do. */
static void run_stubs(void)
{
    uint8_t *pages = map(PROT_READ | PROT_WRITE | PROT_EXEC);
    memcpy(pages, return_code, sizeof return_code);
    for (int32_t at = 16; at < 2 * PAGE; at += 16) {
#ifdef __x86_64__
        pages[at] = 0xe9;
        memcpy(pages + at + 1, &(int32_t){-at - 5}, sizeof(int32_t));
#else
        memcpy(pages + at, &(uint32_t){0x18000000 - (uint32_t)at / 4}, sizeof(uint32_t));
#endif
    }
    __builtin___clear_cache((char *)pages, (char *)pages + (size_t)2 * PAGE);
    for (int32_t at = 16; at < 2 * PAGE; at += 16)
        ((void (*)(void))(pages + at))();
}

/* Makes second() return at once. */
static void patch(void)
{
    second();
    mprotect((void *)((uintptr_t)second / PAGE * PAGE), PAGE, PROT_READ | PROT_WRITE | PROT_EXEC);
    memcpy((void *)second, return_code, sizeof return_code);
    __builtin___clear_cache((char *)second, (char *)second + sizeof return_code);
    second();
}

/* Calls `entry` in each library, and prints its address. */
static void load_in_turn(char **paths)
{
    for (; *paths; paths++) {
        void *library = dlopen(*paths, RTLD_NOW), *entry = dlsym(library, "entry");
        printf("%p\n", entry);
        ((void (*)(void))entry)();
        dlclose(library);
    }
}

int main(int argc, char **argv)
{
    const char *action = argc > 1 ? argv[1] : "";
    uint32_t number = argc > 2 ? (uint32_t)strtoul(argv[2], NULL, 10) : 0;
    if (!strcmp(action, "timer")) {
        take_timer_signals();
    } else if (!strcmp(action, "faults")) {
        take_faults();
    } else if (!strcmp(action, "threads")) {
        run_threads(number);
    } else if (!strcmp(action, "generate")) {
        generate();
    } else if (!strcmp(action, "stubs")) {
        run_stubs();
    } else if (!strcmp(action, "patch")) {
        patch();
    } else if (!strcmp(action, "load")) {
        load_in_turn(argv + 2);
    } else if (!strcmp(action, "descend")) {
        uint8_t *pages = map(PROT_NONE);
        mprotect(pages + PAGE, PAGE, PROT_READ | PROT_WRITE);
        descend((uint64_t *)(pages + (size_t)2 * PAGE) - 1);
    } else if (!strcmp(action, "again")) {
        first();
        execl("/proc/self/exe", "again", "phases", NULL);
    } else if (!strcmp(action, "spin")) {
        close(creat("spinning", 0600));
        while (access("enough", F_OK) < 0)
            work(10000);
    } else {
        work(number);
        first();
        second();
        if (!strcmp(action, "crash"))
            doomed();
        if (!strcmp(action, "kill"))
            raise(SIGKILL);
        third();
        second();
    }
    return 0;
}
