/*
 * Spins in `leaf` for CPU time, below a known stack: main, outer, middle, leaf. An argument changes that:
 *
 *   signal   leaf runs in `handler`, which interrupts `middle`
 *   deep     middle calls itself 200 times, with frames larger than a stack copy can hold
 *   short    ends at once, for tracing
 */
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <time.h>

#define KEPT __attribute__((noinline))

static volatile uint64_t sum;
static uint64_t rounds = 1000000;
static clock_t duration = CLOCKS_PER_SEC / 8;

__attribute__((always_inline)) static inline void stir(uint64_t value)
{
    sum = sum * 31 + value; /* the hot line */
}

KEPT static void leaf(void)
{
    const clock_t end = clock() + duration;
    do {
        for (uint64_t i = 0; i < rounds; i++)
            stir(i);
    } while (duration && clock() < end);
}

KEPT static void handler(int number)
{
    leaf();
    sum += (uint64_t)number;
}

/* An array of variable size and a large alignment make the compiler describe the frame with expressions. */
KEPT static void middle(const char *mode, size_t depth)
{
    _Alignas(64) volatile char aligned[256];
    volatile char varying[strlen(mode) + 1];
    aligned[0] = varying[0] = *mode;
    if (depth)
        middle(mode, depth - 1);
    else if (strcmp(mode, "signal") == 0)
        raise(SIGUSR1);
    else
        leaf();
    sum += (uint64_t)(aligned[0] + varying[0]);
}

KEPT static void outer(const char *mode)
{
    middle(mode, strcmp(mode, "deep") == 0 ? 200 : 0);
    sum++;
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    if (strcmp(mode, "short") == 0) {
        rounds = 1000;
        duration = 0;
    }
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler}, NULL);
    outer(mode);
    return 0;
}
