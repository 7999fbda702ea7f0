#include "base/out.h"

#include "base/parse.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

enum {
    USUAL_LINE = 256
};

bool out_init(struct out *out, const char *path, uint32_t sink_flags, struct err *err)
{
    *out = (struct out){0};
    return sink_init(&out->sink, path, sink_flags, err);
}

void out_flush(struct out *out)
{
    if (out->is_memory)
        return;
    if (out->buffer.count)
        sink_write(&out->sink, out->buffer.at, out->buffer.count);
    out->buffer.count = 0;
}

bool out_finish(struct out *out, struct err *err)
{
    out_flush(out);
    VEC_FREE(out->buffer);
    return sink_finish(&out->sink, err);
}

void out_abandon(struct out *out)
{
    VEC_FREE(out->buffer);
    sink_abandon(&out->sink);
}

bool out_is_terminal(const struct out *out)
{
    return !out->sink.path && isatty(STDOUT_FILENO);
}

void out_repeat(struct out *out, char letter, size_t count)
{
    memset(out_reserve(out, count), letter, count);
    out->buffer.count += count;
}

void out_signed(struct out *out, int64_t value)
{
    if (value < 0)
        out_char(out, '-');
    out_decimal(out, value < 0 ? -(uint64_t)value : (uint64_t)value, 0, 0);
}

void out_seconds(struct out *out, uint64_t nanoseconds)
{
    out_decimal(out, nanoseconds / NS_PER_SECOND, 0, 0);
    out_char(out, '.');
    out_decimal(out, nanoseconds % NS_PER_SECOND, 9, '0');
}

void out_escaped(struct out *out, const char *text, enum escape escape)
{
    size_t size = strlen(text);
    out_reserve(out, size);
    escape_append(&out->buffer, text, size, escape);
}

void out_json_string(struct out *out, const char *text)
{
    out_char(out, '"');
    out_escaped(out, text, ESCAPE_JSON);
    out_char(out, '"');
}

void out_format(struct out *out, const char *format, ...)
{
    for (size_t room = USUAL_LINE;;) {
        va_list arguments;
        va_start(arguments, format);
        int result = vsnprintf(out_reserve(out, room), room, format, arguments);
        va_end(arguments);
        size_t size = (size_t)MAX(result, 0);
        if (size < room) {
            out->buffer.count += size;
            return;
        }
        room = size + 1;
    }
}
