/* Numbers against printf, and escapes of long text against those of its single bytes. */
#include "base/out.h"
#include "support/check.h"

#include <inttypes.h>

static void test_number(uint64_t value, int32_t width)
{
    struct bytes text = {0};
    decimal_append(&text, value, (size_t)width, ' ');
    hex_append(&text, value, (size_t)width, '0');
    VEC_PUSH(text, 0);
    char *expected = mem_format("%*" PRIu64 "%0*" PRIx64, width, value, width, value);
    CHECK(!strcmp((const char *)text.at, expected));
    free(expected);
    VEC_FREE(text);
}

static void test_escapes(uint64_t seed, enum escape escape)
{
    char text[80];
    size_t size = random_below(&seed, sizeof text);
    struct bytes whole = {0}, single = {0};
    for (size_t i = 0; i < size; i++) {
        text[i] = "a\n\x1f ~\x7f\xff\\\"<"[random_below(&seed, 40) ? 0 : random_below(&seed, 10)];
        escape_append(&single, &text[i], 1, escape);
    }
    escape_append(&whole, text, size, escape);
    CHECK_EQUAL(whole.count, single.count);
    CHECK(!size || !memcmp(whole.at, single.at, whole.count));
    VEC_FREE(whole);
    VEC_FREE(single);
}

int main(void)
{
    uint64_t seed = 1;
    for (uint64_t power = 1, i = 0; i < 20; i++, power *= 10) {
        test_number(power - 1, 0);
        test_number(power, 0);
    }
    test_number(UINT64_MAX, 0);
    for (uint64_t i = 0; i < 10000; i++) {
        test_number(i * 10001, 0);
        test_number(random_next(&seed) >> random_below(&seed, 64), (int32_t)random_below(&seed, 30));
        test_escapes(i, (enum escape)(i % 3));
    }
    return 0;
}
