/* The fields of each known record type, for checking records and for listing them. */
#pragma once

#include "stream/record.h"

enum field_kind {
    FIELD_UNSIGNED,
    FIELD_SIGNED,
    FIELD_HEX,
    FIELD_BYTES,  /* a fixed array of bytes */
    FIELD_STRING, /* a span that ends with a zero byte */
    FIELD_ARRAY,  /* a span of elements */
    FIELD_BULK,   /* a span of bytes to read with rec_bulk() */
};

struct field {
    const char *name;
    uint16_t offset;
    uint8_t size; /* of the field; for FIELD_ARRAY, of an element */
    uint8_t kind; /* enum field_kind */
};

struct schema {
    const char *name;
    uint32_t size; /* of the fixed part */
    uint16_t flags;
    const struct field *fields; /* after the head, with the spans first; ends with a NULL name */
};

/* NULL for an unknown type. */
const struct schema *rec_schema(uint16_t type);

/* Checks a record from outside, whose own size is known to be readable. */
bool rec_check(const struct rec *rec, struct err *err);
