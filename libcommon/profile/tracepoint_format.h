/*
 * A tracepoint's print format. libtraceevent parses it, and its syntax tree is compiled here, because the
 * library's own printer takes four to twelve times as long on common events, which is most of a listing's
 * time. That printer also reads outside a sample whose lengths are wrong, and misprints `%c` with a constant.
 */
#pragma once

#include "base/cursor.h"
#include "base/out.h"
#include "profile/tracepoint.h"

#include <traceevent/event-parse.h>

enum expression_kind {
    EXPRESSION_LITERAL,
    EXPRESSION_FIELD,
    EXPRESSION_ELEMENT, /* field[a] */
    EXPRESSION_LENGTH,  /* of the field, in bytes */
    EXPRESSION_CAST,    /* of a */
    EXPRESSION_BINARY,  /* a `operation` b; a unary operator has 0 for a */
    EXPRESSION_CHOICE,  /* a ? b : c */
    /* The rest give only text. */
    EXPRESSION_FLAGS,      /* the labels of a's bits, joined by `text` */
    EXPRESSION_SYMBOLIC,   /* the label of a */
    EXPRESSION_HEX,        /* b bytes of the field, joined by `text` */
    EXPRESSION_ARRAY,      /* b elements of the field, each of c bytes */
    EXPRESSION_BIT_RANGES, /* the set bits of the field */
};

/* An integer type of C. */
struct number_type {
    uint8_t size;
    bool is_signed;
};

struct label {
    uint64_t value;
    const char *text;
};

struct expression {
    enum expression_kind kind;
    uint16_t operation; /* its one or two letters, the first lowest */
    struct number_type type;
    struct number_type operand_type; /* what a binary operation converts both sides to */
    bool is_name;                    /* a literal that is no number */
    uint64_t number;
    const char *text;
    const struct tracepoint_field *field;
    const struct expression *a, *b, *c;
    const struct label *labels; /* ends with a NULL text */
};

/* These allocate in the tracepoint's arena, and give NULL for what they cannot handle. */
const struct expression *expression_compile(struct tracepoint *tracepoint, const struct tep_print_arg *source,
                                            uint8_t word_size);
struct print_format *print_format_compile(struct tracepoint *tracepoint, const struct tep_print_fmt *source,
                                          uint8_t word_size);

/* All the bytes of a field, also those after the end of a string. */
struct cursor field_bytes(const struct tracepoint_field *field, const struct rec_sample *sample);

/* The fields that it reads, as a set of field_bit(). */
uint64_t expression_fields(const struct tracepoint *tracepoint, const struct expression *expression);
uint64_t expression_number(const struct expression *expression, const struct rec_sample *sample);
void expression_text(const struct expression *expression, const struct rec_sample *sample,
                     struct bytes *into);

/* Fields past the 64th are in no set. */
static inline uint64_t field_bit(const struct tracepoint *tracepoint, const struct tracepoint_field *field)
{
    return field && field - tracepoint->fields.at < 64 ? UINT64_C(1) << (field - tracepoint->fields.at) : 0;
}

/* Keeps the low `size` bytes, as a C conversion does. */
static inline uint64_t number_narrow(uint64_t value, uint8_t size, bool is_signed)
{
    uint32_t unused = (64 - 8U * size) % 64;
    return is_signed ? (uint64_t)((int64_t)(value << unused) >> unused) : value << unused >> unused;
}

static inline void append_text(struct bytes *into, const char *text)
{
    bytes_append(into, text, strlen(text));
}

static inline void append_decimal(struct bytes *into, const char *prefix, uint64_t value)
{
    append_text(into, prefix);
    decimal_append(into, value, 0, 0);
}

static inline void append_hex(struct bytes *into, const char *prefix, uint64_t value)
{
    append_text(into, prefix);
    hex_append(into, value, 0, 0);
}

void append_hex_bytes(struct bytes *into, const uint8_t *bytes, size_t size, const char *separator);

/* Whether the kernel's %p with these letters after it shows the memory pointed to, in a way that we know. */
bool pointee_is_known(const char *letters);
void pointee_print(const char *letters, const uint8_t *bytes, size_t size, struct bytes *into);
