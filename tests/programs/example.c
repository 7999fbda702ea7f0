/* example [ROUNDS]: the `./program` of the man pages. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

__attribute__((noinline)) static uint32_t mix(uint32_t value)
{
    return value % 2 ? value * 3 + 1 : value / 2;
}

__attribute__((noinline)) static uint32_t work(uint32_t value)
{
    for (uint32_t i = 0; i < 5000; i++)
        value = mix(value + i);
    return value;
}

int main(int argc, char **argv)
{
    uint32_t value = 1;
    for (uint64_t rounds = argc > 1 ? strtoull(argv[1], NULL, 10) : 40; rounds; rounds--)
        value = work(value);
    printf("%u\n", value);
    return 0;
}
