/* hot ROUNDS [STATUS]: main calls work, which spins in leaf. A quarter of leaf's rounds take the rare branch.
 */
#include <stdint.h>
#include <stdlib.h>

static volatile uint64_t sink;

__attribute__((noinline)) static void leaf(uint64_t rounds)
{
    for (uint64_t i = 0; i < rounds; i++) {
        if (i % 4 == 0)
            sink += 3; /* rare */
        sink ^= i;     /* common */
    }
}

__attribute__((noinline)) static void work(uint64_t rounds)
{
    leaf(rounds);
    sink++;
}

int main(int argc, char **argv)
{
    work(argc > 1 ? strtoull(argv[1], NULL, 10) : 0);
    return argc > 2 ? (int)strtol(argv[2], NULL, 10) : 0;
}
