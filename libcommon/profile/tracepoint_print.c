/* The conversions of a print format, as the kernel's printk has them. */
#include "tracepoint_format.h"

#include <ctype.h>

enum {
    WIDTH_LIMIT = 1024,
    NO_PRECISION = -1,
    MAX_DIGITS = 22, /* 64 bits in octal */
    MAX_POINTER_LETTERS = 7,
};

/* Literal text, then at most one conversion. */
struct print_format {
    const char *before;
    size_t before_size;
    char letter; /* 0 for no conversion */
    char pointer_letters[MAX_POINTER_LETTERS + 1];
    char sign; /* '+', ' ' or 0 */
    bool is_left, is_zero_filled, is_alternate;
    uint8_t size; /* of an integer argument */
    int32_t width, precision;
    const struct expression *value, *width_value, *precision_value;
    struct print_format *next;
};

struct parser {
    struct tracepoint *tracepoint;
    const char *at;
    const struct tep_print_arg *argument;
    uint8_t word_size;
    bool failed;
};

static const struct expression *next_argument(struct parser *parser)
{
    const struct expression *expression = NULL;
    if (parser->argument) {
        expression = expression_compile(parser->tracepoint, parser->argument, parser->word_size);
        parser->argument = parser->argument->next;
    }
    parser->failed |= !expression;
    return expression;
}

static void parse_literal(struct parser *parser, struct print_format *piece)
{
    struct bytes text = {0};
    for (const char *at; *(at = parser->at) && (at[0] != '%' || at[1] == '%'); parser->at++) {
        char letter = *at;
        if (letter == '%' || (letter == '\\' && at[1])) {
            letter = *++parser->at;
            /* An event stays on one line. */
            if (letter == 'n' && !at[2])
                continue;
            if (letter == 'n' || letter == 't' || letter == 'r')
                letter = ' ';
        }
        VEC_PUSH(text, (uint8_t)letter);
    }
    piece->before = arena_copy(&parser->tracepoint->arena, text.count ? (char *)text.at : "", text.count);
    piece->before_size = text.count;
    VEC_FREE(text);
}

static int32_t parse_amount(struct parser *parser, const struct expression **argument)
{
    int32_t amount = 0;
    if (*parser->at == '*') {
        parser->at++;
        *argument = next_argument(parser);
    }
    for (; isdigit((uint8_t)*parser->at); parser->at++)
        amount = MIN(amount * 10 + (*parser->at - '0'), WIDTH_LIMIT);
    return amount;
}

static bool names_code(const struct print_format *piece)
{
    return *piece->pointer_letters && strchr("SsFfB", *piece->pointer_letters);
}

static void parse_pointer(struct parser *parser, struct print_format *piece)
{
    for (size_t count = 0; isalnum((uint8_t)*parser->at); parser->at++)
        if (count < MAX_POINTER_LETTERS)
            piece->pointer_letters[count++] = *parser->at;
    piece->size = parser->word_size;

    const struct expression *value = piece->value;
    while (value->kind == EXPRESSION_CAST)
        value = value->a;
    if (value->kind == EXPRESSION_FIELD && value->field->kind == TRACEPOINT_NUMBER) {
        struct tracepoint_field *field = (struct tracepoint_field *)value->field;
        field->is_pointer = true;
        field->is_code |= names_code(piece);
    } else if (*piece->pointer_letters && !names_code(piece)) {
        parser->failed |= value->kind != EXPRESSION_FIELD || !pointee_is_known(piece->pointer_letters);
    }
}

static void parse_conversion(struct parser *parser, struct print_format *piece)
{
    for (; *parser->at && strchr("-0#+ ", *parser->at); parser->at++) {
        piece->is_left |= *parser->at == '-';
        piece->is_zero_filled |= *parser->at == '0';
        piece->is_alternate |= *parser->at == '#';
        if (*parser->at == '+' || *parser->at == ' ')
            piece->sign = *parser->at;
    }
    piece->width = parse_amount(parser, &piece->width_value);
    piece->precision = NO_PRECISION;
    if (*parser->at == '.') {
        parser->at++;
        piece->precision = parse_amount(parser, &piece->precision_value);
    }
    piece->size = sizeof(int32_t);
    for (; *parser->at && strchr("hlLzZt", *parser->at); parser->at++) {
        bool is_doubled = parser->at[-1] == *parser->at;
        piece->size = *parser->at == 'h'                 ? (is_doubled ? 1 : 2)
                      : *parser->at == 'L' || is_doubled ? 8
                                                         : parser->word_size;
    }
    piece->letter = *parser->at;
    piece->value = next_argument(parser);
    parser->failed |= !piece->letter || !strchr("diuoxXcsp", piece->letter);
    if (parser->failed)
        return;
    parser->at++;
    if (piece->letter == 'p')
        parse_pointer(parser, piece);
}

struct print_format *print_format_compile(struct tracepoint *tracepoint, const struct tep_print_fmt *source,
                                          uint8_t word_size)
{
    struct parser parser = {tracepoint, source->format, source->args, word_size, false};
    struct print_format *first = NULL;
    for (struct print_format **link = &first; *parser.at && !parser.failed; link = &(*link)->next) {
        *link = ARENA_NEW(&tracepoint->arena, struct print_format);
        parse_literal(&parser, *link);
        if (*parser.at) {
            parser.at++;
            parse_conversion(&parser, *link);
        }
    }
    return parser.failed ? NULL : first;
}

void append_number(struct bytes *into, const char *prefix, uint64_t value, uint32_t base)
{
    /* The copy has a fixed size, which is faster than an exact one. */
    char digits[2 * MAX_DIGITS] = {0};
    char *end = digits + MAX_DIGITS, *at = end;
    for (; base == 10 && value >= 10; value /= 10)
        *--at = (char)('0' + value % 10);
    for (uint32_t bits = base == 8 ? 3 : 4; value >= base; value >>= bits)
        *--at = "0123456789abcdef"[value & (base - 1)];
    *--at = "0123456789abcdef"[value];
    for (; *prefix; prefix++)
        VEC_PUSH(*into, (uint8_t)*prefix);
    memcpy(bytes_add(into, MAX_DIGITS), at, MAX_DIGITS);
    into->count -= (size_t)(at - digits);
}

/* Makes the text from `start` on at least `width` long, by putting `fill` at `position`. */
static void pad(struct bytes *into, size_t start, size_t position, int32_t width, char fill)
{
    if (width <= 0 || into->count - start >= (size_t)width)
        return;
    size_t missing = (size_t)width - (into->count - start), moved = into->count - position;
    bytes_add(into, missing);
    memmove(into->at + position + missing, into->at + position, moved);
    memset(into->at + position, fill, missing);
}

static void print_integer(const struct print_format *piece, uint64_t value, int32_t width, int32_t precision,
                          struct bytes *into)
{
    bool is_signed = piece->letter == 'd' || piece->letter == 'i';
    uint32_t base = piece->letter == 'o' ? 8 : piece->letter == 'x' || piece->letter == 'X' ? 16 : 10;
    size_t start = into->count;
    value = number_narrow(value, piece->size, is_signed);
    if (is_signed && (int64_t)value < 0) {
        VEC_PUSH(*into, '-');
        value = -value;
    } else if (is_signed && piece->sign) {
        VEC_PUSH(*into, (uint8_t)piece->sign);
    } else if (piece->is_alternate && value) {
        append_text(into, base == 16 ? "0x" : base == 8 ? "0" : "");
    }
    size_t digits = into->count;
    append_number(into, "", value, base);
    pad(into, digits, digits, precision, '0');
    if (piece->is_zero_filled && !piece->is_left)
        pad(into, start, digits, width, '0');
    for (size_t i = start; piece->letter == 'X' && i < into->count; i++)
        into->at[i] = (uint8_t)toupper(into->at[i]);
}

static void print_code(uint64_t address, bool with_distance, const struct code_namer *namer,
                       struct bytes *into)
{
    uint64_t distance = 0;
    const char *name = namer && address ? namer->name(namer->context, address, &distance) : NULL;
    if (name)
        append_text(into, name);
    if (!name || with_distance)
        append_number(into, name ? "+0x" : "0x", name ? distance : address, 16);
}

static void print_pointer(const struct print_format *piece, const struct rec_sample *sample, int32_t width,
                          const struct code_namer *namer, struct bytes *into)
{
    const struct expression *value = piece->value;
    if (value->kind == EXPRESSION_FIELD && value->field->kind != TRACEPOINT_NUMBER &&
        pointee_is_known(piece->pointer_letters)) {
        size_t size;
        const uint8_t *bytes = tracepoint_bytes(value->field, sample, &size);
        /* The width of %ph counts bytes. */
        pointee_print(piece->pointer_letters, bytes,
                      *piece->pointer_letters == 'h' ? MIN(size, (size_t)MAX(width, 0)) : size, into);
        return;
    }
    uint64_t address = number_narrow(expression_number(value, sample), piece->size, false);
    if (!address)
        append_text(into, "(nil)");
    else if (names_code(piece))
        print_code(address, isupper((uint8_t)*piece->pointer_letters), namer, into);
    else
        append_number(into, "0x", address, 16);
}

static int32_t amount_of(const struct expression *argument, int32_t fixed, const struct rec_sample *sample)
{
    return argument ? (int32_t)expression_number(argument, sample) : fixed;
}

static void print_conversion(const struct print_format *piece, const struct rec_sample *sample,
                             const struct code_namer *namer, struct bytes *into)
{
    int32_t width = amount_of(piece->width_value, piece->width, sample);
    int32_t precision = amount_of(piece->precision_value, piece->precision, sample);
    width = MIN(width, WIDTH_LIMIT);
    size_t start = into->count;
    if (piece->letter == 's') {
        expression_text(piece->value, sample, into);
        if (precision >= 0)
            into->count = MIN(into->count, start + (size_t)precision);
    } else if (piece->letter == 'c') {
        VEC_PUSH(*into, (uint8_t)expression_number(piece->value, sample));
    } else if (piece->letter == 'p') {
        print_pointer(piece, sample, width, namer, into);
    } else {
        print_integer(piece, expression_number(piece->value, sample), width, MIN(precision, WIDTH_LIMIT),
                      into);
    }
    pad(into, start, piece->is_left ? into->count : start, width, ' ');
}

static void print_element(const struct tracepoint_field *field, uint64_t value,
                          const struct code_namer *namer, struct bytes *into)
{
    if (field->is_code || field->is_pointer)
        print_code(number_narrow(value, field->element_size, false), true, field->is_code ? namer : NULL,
                   into);
    else if (field->is_signed && (int64_t)value < 0)
        append_number(into, "-", -value, 10);
    else
        append_number(into, "", value, 10);
}

void tracepoint_print_field(const struct tracepoint_field *field, const struct rec_sample *sample,
                            const struct code_namer *namer, struct bytes *into)
{
    size_t size;
    const uint8_t *bytes = tracepoint_bytes(field, sample, &size);
    if (field->kind == TRACEPOINT_NUMBER) {
        print_element(field, tracepoint_number(field, sample), namer, into);
    } else if (field->kind == TRACEPOINT_STRING) {
        bytes_append(into, bytes, size);
    } else {
        append_text(into, "{");
        for (size_t i = 0; i < size / field->element_size; i++) {
            append_text(into, i ? "," : "");
            print_element(field, tracepoint_element(field, sample, i), namer, into);
        }
        append_text(into, "}");
    }
}

void tracepoint_print(const struct tracepoint *tracepoint, const struct rec_sample *sample,
                      const struct code_namer *namer, struct bytes *into)
{
    for (const struct print_format *piece = tracepoint->print; piece; piece = piece->next) {
        bytes_append(into, piece->before, piece->before_size);
        if (piece->letter)
            print_conversion(piece, sample, namer, into);
    }
    if (!tracepoint->print)
        tracepoint_print_fields(tracepoint, sample, namer, into);
}

void tracepoint_print_fields(const struct tracepoint *tracepoint, const struct rec_sample *sample,
                             const struct code_namer *namer, struct bytes *into)
{
    const char *separator = "";
    VEC_EACH (field, tracepoint->fields) {
        if (field->is_common)
            continue;
        append_text(into, separator);
        append_text(into, field->name);
        append_text(into, "=");
        tracepoint_print_field(field, sample, namer, into);
        separator = " ";
    }
}
