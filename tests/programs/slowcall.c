/* main calls handle 1,000 times, which calls step 3 times. Call 617 of handle takes far longer. */
#include <stdint.h>

#define KEPT __attribute__((noinline))

static volatile uint64_t sink;

KEPT static void step(uint32_t rounds)
{
    for (uint32_t i = 0; i < rounds; i++)
        sink += i;
}

KEPT static void stall(void)
{
    for (uint32_t i = 0; i < 200000; i++)
        sink ^= i;
}

KEPT static void handle(uint32_t request)
{
    for (uint32_t i = 0; i < 3; i++)
        step(50);
    if (request == 617)
        stall();
    sink++;
}

/* Makes 177 calls for 10. */
KEPT static uint32_t fibonacci(uint32_t n)
{
    uint32_t value = n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
    sink = value;
    return value;
}

int main(void)
{
    for (uint32_t request = 0; request < 1000; request++)
        handle(request);
    return fibonacci(10) != 55;
}
