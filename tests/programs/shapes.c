/* shapes SHAPE COUNT WORK: many processes, threads or mappings, or a deep stack, with WORK sorts in each. */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    WORDS = 32,
    THREAD_STACK = 256 * 1024,
    DESCENTS = 50
};

static volatile uint32_t sink;

static int by_text(const void *a, const void *b)
{
    return strcmp(a, b);
}

static void work(uint32_t sorts)
{
    char words[WORDS][16];
    for (uint32_t round = 0; round < sorts; round++) {
        for (uint32_t i = 0; i < WORDS; i++)
            snprintf(words[i], sizeof words[i], "%u", (round + i) * 2654435761U);
        qsort(words, WORDS, sizeof words[0], by_text);
    }
}

static void *thread_main(void *sorts)
{
    work(*(const uint32_t *)sorts);
    return NULL;
}

static int run_threads(uint32_t count, uint32_t sorts)
{
    pthread_t threads[count];
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK);
    for (uint32_t i = 0; i < count; i++)
        if (pthread_create(&threads[i], &attributes, thread_main, &sorts) != 0)
            return 1;
    for (uint32_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}

/* Without `program` the children only fork, which an emulator can follow. */
static int run_processes(uint32_t count, const char *program, const char *sorts)
{
    for (uint32_t i = 0; i < count; i++) {
        int status;
        if (fork() == 0) {
            if (program)
                execl(program, program, "deep", "0", sorts, NULL);
            else
                work((uint32_t)strtoul(sorts, NULL, 10));
            _exit(program != NULL);
        }
        if (wait(&status) < 0 || status)
            return 1;
    }
    return 0;
}

/* It refers to nothing outside itself, so it runs wherever its page is mapped. */
__attribute__((aligned(256))) static uint32_t portable(uint32_t rounds)
{
    uint32_t state = 1;
    while (rounds--)
        state = state * 1664525 + (state >> 7);
    return state;
}

/* With `is_reused`, each mapping but the first is gone before the next comes, as with dlopen and dlclose. */
static int run_mappings(uint32_t count, const char *program, uint32_t sorts, bool is_reused)
{
    Dl_info own;
    int fd = open(program, O_RDONLY);
    if (fd < 0 || !dladdr(portable, &own))
        return 1;
    size_t page = (size_t)getpagesize(), offset = (uintptr_t)portable - (uintptr_t)own.dli_fbase;
    char *first = NULL;
    for (uint32_t i = 0; i < count; i++) {
        char *copy = mmap(NULL, page, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, (off_t)(offset & -page));
        if (copy == MAP_FAILED)
            return 1;
        first = first ? first : copy;
        sink = ((__typeof__(portable) *)(first + offset % page))(sorts * 500);
        sink = ((__typeof__(portable) *)(copy + offset % page))(sorts * 500);
        work(sorts);
        if (is_reused && copy != first)
            munmap(copy, page);
    }
    return 0;
}

static void descend(uint32_t depth, uint32_t route, uint32_t sorts);

__attribute__((noinline)) static void turn_left(uint32_t depth, uint32_t route, uint32_t sorts)
{
    descend(depth, route, sorts);
    sink = 0;
}

__attribute__((noinline)) static void turn_right(uint32_t depth, uint32_t route, uint32_t sorts)
{
    descend(depth, route, sorts);
    sink = 1;
}

/* Two frames a level. Each route is a stack of its own. */
__attribute__((noinline)) static void descend(uint32_t depth, uint32_t route, uint32_t sorts)
{
    if (depth < 2)
        work(sorts);
    else
        (route >> 31 ? turn_left : turn_right)(depth - 2, route * 1664525 + 1013904223, sorts);
    sink = depth;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    uint32_t count = (uint32_t)strtoul(argv[2], NULL, 10), sorts = (uint32_t)strtoul(argv[3], NULL, 10);
    if (strcmp(argv[1], "threads") == 0)
        return run_threads(count, sorts);
    if (strcmp(argv[1], "processes") == 0)
        return run_processes(count, argv[0], argv[3]);
    if (strcmp(argv[1], "forks") == 0)
        return run_processes(count, NULL, argv[3]);
    if (strcmp(argv[1], "mappings") == 0 || strcmp(argv[1], "remappings") == 0)
        return run_mappings(count, argv[0], sorts, argv[1][0] == 'r');
    for (uint32_t route = 0; route < (count ? DESCENTS : 1); route++)
        descend(count, route, sorts);
    return 0;
}
