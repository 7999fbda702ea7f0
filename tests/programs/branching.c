/* branching [ROUNDS]: loops, choices and calls with known counts, and code that never runs. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define KEPT __attribute__((noinline, used))

KEPT static unsigned never(unsigned value)
{
    value *= 7;
    return value + 1;
}

KEPT static unsigned rare(unsigned value)
{
    /* A system call in the middle of straight code. */
    return value + (getppid() < 0);
}

KEPT static unsigned choose(unsigned value)
{
    unsigned result = 0;
    switch (value % 5) {
    case 0:
        result = 3;
        break;
    case 1:
        result = value / 3;
        break;
    default:
        result = value * value;
    }
    if (value % 100 == 7)
        result += rare(value);
    else if (value > 1000000000)
        result += never(value);
    return result;
}

KEPT static unsigned descend(unsigned depth)
{
    if (depth < 2)
        return depth;
    return descend(depth - 1) ^ (descend(depth - 2) + depth);
}

KEPT static int compare(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

/* When optimized, its loop goes back to its first instruction. */
KEPT static void count_down(volatile unsigned *left)
{
    do
        --*left;
    while (*left);
}

int main(int argc, char **argv)
{
    unsigned rounds = argc > 1 ? (unsigned)strtoul(argv[1], NULL, 10) : 1000, sum = 0;
    int pair[] = {2, 1};
    for (unsigned i = 0; i < rounds; i++)
        sum += choose(i);
    for (unsigned i = 0; i < 3; i++) {
        volatile unsigned left = 50;
        count_down(&left);
    }
    qsort(pair, 2, sizeof *pair, compare);
    printf("%u\n", sum + descend(10));
    return 0;
}
