#include "base/parse.h"

#include <ctype.h>
#include <errno.h>
#include <strings.h>

struct unit {
    const char *suffix;
    uint64_t scale;
};

bool parse_number(const char *text, uint64_t *value)
{
    char *end;
    errno = 0;
    *value = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    return isdigit((unsigned char)*text) && !*end && !errno;
}

/* A decimal fraction times one of the units, rounded down. */
static bool parse_scaled(const char *text, const struct unit *units, size_t unit_count, uint64_t *value)
{
    enum {
        MAX_DIGITS = 24
    };
    __uint128_t digits = 0, divisor = 1;
    size_t count = 0;
    for (bool in_fraction = false; isdigit((unsigned char)*text) || (*text == '.' && !in_fraction); text++) {
        if (*text == '.') {
            in_fraction = true;
            continue;
        }
        digits = digits * 10 + (uint32_t)(*text - '0');
        divisor *= in_fraction ? 10 : 1;
        count++;
    }
    for (size_t i = 0; i < unit_count && count && count <= MAX_DIGITS; i++) {
        if (strcasecmp(text, units[i].suffix) == 0) {
            __uint128_t scaled = digits * units[i].scale / divisor;
            *value = (uint64_t)scaled;
            return scaled <= UINT64_MAX;
        }
    }
    return false;
}

bool parse_size(const char *text, uint64_t *bytes)
{
    static const struct unit units[] = {{"", 1},      {"B", 1},    {"K", KIB},  {"KB", KIB},
                                        {"KiB", KIB}, {"M", MIB},  {"MB", MIB}, {"MiB", MIB},
                                        {"G", GIB},   {"GB", GIB}, {"GiB", GIB}};
    return parse_scaled(text, units, COUNT_OF(units), bytes);
}

bool parse_duration(const char *text, uint64_t *nanoseconds)
{
    static const struct unit units[] = {{"", NS_PER_SECOND},
                                        {"ns", 1},
                                        {"us", 1000},
                                        {"ms", 1000000},
                                        {"s", NS_PER_SECOND},
                                        {"m", 60 * NS_PER_SECOND},
                                        {"h", 3600 * NS_PER_SECOND}};
    return parse_scaled(text, units, COUNT_OF(units), nanoseconds);
}
