/* sorter THREADS COUNT: each thread sorts COUNT numbers through a callback, and recurses. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    THREAD_LIMIT = 16
};

static int compare(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

__attribute__((noinline)) static uint64_t fold(const uint32_t *numbers, size_t count)
{
    return count == 1 ? numbers[0]
                      : fold(numbers, count / 2) * 3 + fold(numbers + count / 2, count - count / 2);
}

static void *work(void *argument)
{
    size_t count = *(const size_t *)argument;
    uint32_t *numbers = calloc(count, sizeof *numbers), state = 1;
    for (size_t i = 0; i < count; i++)
        numbers[i] = state = state * 1664525 + 1013904223;
    qsort(numbers, count, sizeof *numbers, compare);
    printf("%llx\n", (unsigned long long)fold(numbers, count));
    free(numbers);
    return NULL;
}

int main(int argc, char **argv)
{
    size_t threads = argc == 3 ? strtoul(argv[1], NULL, 10) : 0,
           count = argc == 3 ? strtoul(argv[2], NULL, 10) : 0;
    pthread_t others[THREAD_LIMIT];
    if (!threads || threads > THREAD_LIMIT || !count)
        return 2;
    for (size_t i = 1; i < threads; i++)
        pthread_create(&others[i], NULL, work, &count);
    work(&count);
    for (size_t i = 1; i < threads; i++)
        pthread_join(others[i], NULL);
    return 0;
}
