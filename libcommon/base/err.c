#include "base/err.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool err_set(struct err *err, const char *format, ...)
{
    /* An argument may be the old text. */
    struct err fresh;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fresh.text, sizeof fresh.text, format, arguments);
    va_end(arguments);
    memcpy(err->text, fresh.text, strlen(fresh.text) + 1);
    return false;
}

bool err_prefix(struct err *err, const char *format, ...)
{
    struct err context;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context.text, sizeof context.text, format, arguments);
    va_end(arguments);
    return err_set(err, "%s: %s", context.text, err->text);
}
