#include "perfmap.h"

#include <ctype.h>
#include <errno.h>

#define BLANKS " \t\r"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* With or without 0x, and followed by blanks. */
static bool take_hex(char **at, uint64_t *value)
{
    if (!isxdigit((uint8_t) * *at))
        return false;
    errno = 0;
    *value = strtoull(*at, at, 16);
    size_t blanks = strspn(*at, BLANKS);
    *at += blanks;
    return blanks && !errno;
}

static bool parse_line(char *line, char *end, const struct perf_map_visitor *visitor)
{
    while (end > line && end[-1] && strchr(BLANKS, end[-1]))
        end--;
    *end = 0;
    /* Files that were joined have a mark at the start of each part. */
    if (!strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
        line += strlen(BYTE_ORDER_MARK);
    line += strspn(line, BLANKS);
    if (line == end || *line == '#')
        return true;
    uint64_t address, size;
    if (!take_hex(&line, &address) || !take_hex(&line, &size) || size > UINT64_MAX - address)
        return false;
    if (size)
        visitor->visit(visitor->context, address, size, line);
    return true;
}

struct perf_map_damage perf_map_parse(char *text, size_t size, const struct perf_map_visitor *visitor)
{
    struct perf_map_damage damage = {
        .is_utf16 = size >= 2 &&
                    (!memcmp(text, "\xff\xfe", 2) || !memcmp(text, "\xfe\xff", 2) || !text[0] != !text[1])};
    int separator = memchr(text, '\n', size) ? '\n' : '\r';
    uint64_t number = 1;
    for (char *line = text, *end; line < text + size; line = end + 1, number++) {
        end = memchr(line, separator, (size_t)(text + size - line));
        end = end ? end : text + size;
        if (!parse_line(line, end, visitor) && !damage.count++)
            damage.first = number;
    }
    return damage;
}
