/* Numbers as users type them. Each parser takes the whole string or fails. */
#pragma once

#include "base/mem.h"

#define NS_PER_MICROSECOND UINT64_C(1000)
#define NS_PER_MILLISECOND UINT64_C(1000000)
#define NS_PER_SECOND UINT64_C(1000000000)

/* Decimal, or hexadecimal after 0x. */
bool parse_number(const char *text, uint64_t *value);
/* Bytes, with an optional B, K, M or G (powers of 1024). */
bool parse_size(const char *text, uint64_t *bytes);
/* A decimal fraction with an optional ns, us, ms, s, m or h; seconds by default. Exact to the nanosecond. */
bool parse_duration(const char *text, uint64_t *nanoseconds);
