/* Errors. A function that can fail returns false or NULL and leaves "what failed: why" in a struct err. */
#pragma once

#include <stdbool.h>

#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))

struct err {
    char text[1024];
};

/* Both return false. The format may use %m for errno. */
PRINTF_LIKE(2, 3) bool err_set(struct err *err, const char *format, ...);
/* Puts "CONTEXT: " before the text. */
PRINTF_LIKE(2, 3) bool err_prefix(struct err *err, const char *format, ...);
