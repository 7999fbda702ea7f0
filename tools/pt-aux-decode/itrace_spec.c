#include "itrace_spec.h"

#include "stream/sample.h"

#include <ctype.h>
#include <errno.h>

/* perf's defaults, from perf-inject(1). */
#define DEFAULT_LETTERS "ibxwpe"
enum {
    DEFAULT_PERIOD_NS = 100000,
    DEFAULT_CHAIN_SIZE = 16,
    DEFAULT_BRANCH_STACK_SIZE = 64,
};

#define SEPARATORS " ,"

/* Leaves `value` alone if no number follows. */
static bool take_number(const char **at, uint64_t *value, struct err *err)
{
    *at += strspn(*at, SEPARATORS);
    if (!isdigit((unsigned char)**at))
        return true;
    char *end;
    errno = 0;
    *value = strtoull(*at, &end, 10);
    *at = end;
    return !errno || err_set(err, "a number is too large");
}

static bool take_period(struct itrace_spec *spec, const char **at, struct err *err)
{
    static const struct {
        const char *suffix;
        enum period_unit unit;
        uint32_t scale;
    } units[] = {{"i", PERIOD_INSTRUCTIONS, 1},
                 {"t", PERIOD_TICKS, 1},
                 {"ms", PERIOD_NANOSECONDS, 1000000},
                 {"us", PERIOD_NANOSECONDS, 1000},
                 {"ns", PERIOD_NANOSECONDS, 1}};
    if (!isdigit((unsigned char)(*at)[strspn(*at, SEPARATORS)]))
        return true;
    if (!take_number(at, &spec->period, err))
        return false;
    spec->unit = PERIOD_NANOSECONDS;
    *at += strspn(*at, SEPARATORS);
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (strncmp(*at, units[i].suffix, strlen(units[i].suffix)) == 0) {
            *at += strlen(units[i].suffix);
            spec->unit = units[i].unit;
            return !__builtin_mul_overflow(spec->period, units[i].scale, &spec->period) ||
                   err_set(err, "the period is too large");
        }
    }
    return !**at || err_set(err, "the period's unit must be i, t, ms, us or ns");
}

static bool take_size(const char **at, char letter, uint64_t size, uint32_t *into, struct err *err)
{
    if (!take_number(at, &size, err))
        return false;
    *into = (uint32_t)size;
    return (size && size <= ITRACE_MAX_ENTRIES) ||
           err_set(err, "the size after '%c' must be from 1 to %d", letter, ITRACE_MAX_ENTRIES);
}

static bool take_letter(struct itrace_spec *spec, const char **at, struct err *err)
{
    char letter = *(*at)++;
    switch (letter) {
    case 'i':
        spec->instructions = true;
        return take_period(spec, at, err);
    case 'c':
        spec->branch_filter |= BRANCH_CALL | BRANCH_ASYNC | BRANCH_TRACE_END;
        return spec->branches = true;
    case 'r':
        spec->branch_filter |= BRANCH_RETURN | BRANCH_TRACE_BEGIN;
        return spec->branches = true;
    case 'b':
        return spec->branches = true;
    case 'x':
        return spec->transactions = true;
    case 'w':
        return spec->ptwrites = true;
    case 'p':
        return spec->power = true;
    case 'e':
        return spec->errors = true;
    case 'Z':
        return spec->is_timeless = true;
    case 'g':
        return take_size(at, letter, DEFAULT_CHAIN_SIZE, &spec->chain_size, err);
    case 'l':
        return take_size(at, letter, DEFAULT_BRANCH_STACK_SIZE, &spec->branch_stack_size, err);
    case 's':
        return take_number(at, &spec->skip, err);
    case ' ':
    case ',':
        return true;
    default:
        return err_set(err, "'%c' is not supported; the letters are i, b, c, r, x, w, p, e, g, l, s and Z",
                       letter);
    }
}

bool itrace_spec_parse(struct itrace_spec *spec, const char *text, struct err *err)
{
    *spec = (struct itrace_spec){.period = DEFAULT_PERIOD_NS};
    for (const char *at = text && *text ? text : DEFAULT_LETTERS; *at;)
        if (!take_letter(spec, &at, err))
            return err_prefix(err, "--itrace=%s", text);
    if (!itrace_spec_replaces_flow(spec) && (spec->chain_size || spec->branch_stack_size || spec->skip))
        return err_set(err, "--itrace=%s: no kind of sample is named; add one, such as i100us", text);
    return true;
}
