/* The conversions of a print format, as the kernel's printk has them. */
#include "tracepoint_format.h"

#include <ctype.h>

enum {
    WIDTH_LIMIT = 1024,
    NO_PRECISION = -1,
    MAX_POINTER_LETTERS = 7,
};

/* Literal text, then at most one conversion. */
struct piece {
    const char *before;
    size_t before_size;
    char letter; /* 0 for no conversion */
    char pointer_letters[MAX_POINTER_LETTERS + 1];
    char sign; /* '+', ' ' or 0 */
    bool is_left, is_zero_filled, is_alternate;
    uint8_t size; /* of an integer argument */
    int32_t width, precision;
    const struct expression *value; /* NULL if only the kernel could tell */
    const struct expression *width_value, *precision_value;
    struct piece *next;
};

struct print_format {
    struct piece *first;
    uint64_t shown; /* the fields that its known values read */
    bool has_unknown;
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
    const struct tep_print_arg *argument = parser->argument;
    if (!argument) {
        parser->failed = true;
        return NULL;
    }
    parser->argument = argument->next;
    return expression_compile(parser->tracepoint, argument, parser->word_size);
}

static void parse_literal(struct parser *parser, struct piece *piece)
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
        parser->failed |= !*argument;
    }
    for (; isdigit((uint8_t)*parser->at); parser->at++)
        amount = MIN(amount * 10 + (*parser->at - '0'), WIDTH_LIMIT);
    return amount;
}

static bool names_code(const struct piece *piece)
{
    return *piece->pointer_letters && strchr("SsFfB", *piece->pointer_letters);
}

static void parse_pointer(struct parser *parser, struct piece *piece)
{
    for (size_t count = 0; isalnum((uint8_t)*parser->at); parser->at++)
        if (count < MAX_POINTER_LETTERS)
            piece->pointer_letters[count++] = *parser->at;
    piece->size = parser->word_size;

    const struct expression *value = piece->value;
    if (!value)
        return;
    while (value->kind == EXPRESSION_CAST)
        value = value->a;
    if (value->kind == EXPRESSION_FIELD && value->field->kind == TRACEPOINT_NUMBER) {
        struct tracepoint_field *field = (struct tracepoint_field *)value->field;
        field->is_pointer = true;
        field->is_code |= names_code(piece);
    } else if (*piece->pointer_letters && !names_code(piece) &&
               (value->kind != EXPRESSION_FIELD || !pointee_is_known(piece->pointer_letters))) {
        piece->value = NULL;
    }
}

static void parse_conversion(struct parser *parser, struct piece *piece)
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
    if (piece->value && piece->value->is_name && piece->letter != 's' && piece->letter != 'c')
        piece->value = NULL;
    if (piece->letter == 'p')
        parse_pointer(parser, piece);
}

struct print_format *print_format_compile(struct tracepoint *tracepoint, const struct tep_print_fmt *source,
                                          uint8_t word_size)
{
    struct parser parser = {tracepoint, source->format, source->args, word_size, false};
    struct print_format *format = ARENA_NEW(&tracepoint->arena, struct print_format);
    for (struct piece **link = &format->first; *parser.at && !parser.failed; link = &(*link)->next) {
        struct piece *piece = *link = ARENA_NEW(&tracepoint->arena, struct piece);
        parse_literal(&parser, piece);
        if (*parser.at) {
            parser.at++;
            parse_conversion(&parser, piece);
            format->shown |= expression_fields(tracepoint, piece->value);
            format->has_unknown |= !piece->value;
        }
    }
    return parser.failed ? NULL : format;
}

static void append_octal(struct bytes *into, uint64_t value)
{
    if (value >= 8)
        append_octal(into, value / 8);
    VEC_PUSH(*into, (uint8_t)('0' + value % 8));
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

static void print_integer(const struct piece *piece, uint64_t value, int32_t width, int32_t precision,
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
    if (base == 8)
        append_octal(into, value);
    else
        (base == 16 ? hex_append : decimal_append)(into, value, 0, 0);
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
        append_hex(into, name ? "+0x" : "0x", name ? distance : address);
}

static void print_pointer(const struct piece *piece, const struct rec_sample *sample, int32_t width,
                          const struct code_namer *namer, struct bytes *into)
{
    const struct expression *value = piece->value;
    if (value->kind == EXPRESSION_FIELD && value->field->kind != TRACEPOINT_NUMBER &&
        pointee_is_known(piece->pointer_letters)) {
        struct cursor bytes = field_bytes(value->field, sample);
        size_t size = cursor_left(&bytes);
        /* The width of %ph counts bytes. */
        pointee_print(piece->pointer_letters, bytes.at,
                      *piece->pointer_letters == 'h' ? MIN(size, (size_t)MAX(width, 0)) : size, into);
        return;
    }
    uint64_t address = number_narrow(expression_number(value, sample), piece->size, false);
    if (!address)
        append_text(into, "(nil)");
    else if (names_code(piece))
        print_code(address, isupper((uint8_t)*piece->pointer_letters), namer, into);
    else
        append_hex(into, "0x", address);
}

static int32_t amount_of(const struct expression *argument, int32_t fixed, const struct rec_sample *sample)
{
    return argument ? (int32_t)expression_number(argument, sample) : fixed;
}

static void print_conversion(const struct piece *piece, const struct rec_sample *sample,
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
        append_decimal(into, "-", -value);
    else
        append_decimal(into, "", value);
}

void tracepoint_print_field(const struct tracepoint_field *field, const struct rec_sample *sample,
                            const struct code_namer *namer, struct bytes *into)
{
    if (field->kind == TRACEPOINT_NUMBER) {
        print_element(field, tracepoint_number(field, sample), namer, into);
        return;
    }
    size_t size;
    const uint8_t *bytes = tracepoint_bytes(field, sample, &size);
    if (field->kind == TRACEPOINT_STRING) {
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

static void print_pairs(const struct tracepoint *tracepoint, uint64_t left_out, const char *separator,
                        const struct rec_sample *sample, const struct code_namer *namer, struct bytes *into)
{
    VEC_EACH (field, tracepoint->fields) {
        if (field->is_common || (field_bit(tracepoint, field) & left_out))
            continue;
        append_text(into, separator);
        append_text(into, field->name);
        append_text(into, "=");
        tracepoint_print_field(field, sample, namer, into);
        separator = " ";
    }
}

void tracepoint_print_fields(const struct tracepoint *tracepoint, const struct rec_sample *sample,
                             const struct code_namer *namer, struct bytes *into)
{
    print_pairs(tracepoint, 0, "", sample, namer, into);
}

void tracepoint_print(const struct tracepoint *tracepoint, const struct rec_sample *sample,
                      const struct code_namer *namer, struct bytes *into)
{
    const struct print_format *format = tracepoint->print;
    if (!format) {
        tracepoint_print_fields(tracepoint, sample, namer, into);
        return;
    }
    for (const struct piece *piece = format->first; piece; piece = piece->next) {
        bytes_append(into, piece->before, piece->before_size);
        if (piece->value)
            print_conversion(piece, sample, namer, into);
        else if (piece->letter)
            append_text(into, "?");
    }
    if (format->has_unknown)
        print_pairs(tracepoint, format->shown, " ", sample, namer, into);
}
