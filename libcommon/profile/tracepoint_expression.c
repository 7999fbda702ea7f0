/* The C expressions that are the arguments of a print format. */
#include "tracepoint_format.h"

#include <ctype.h>

#define OPERATION(first, second) ((first) | (second) << 8)

enum {
    MAX_DEPTH = 200
};

static const struct number_type int_type = {sizeof(int32_t), true};

struct compiler {
    struct tracepoint *tracepoint;
    uint8_t word_size;
    uint32_t depth;
    bool failed;
};

static const struct expression *compile(struct compiler *compiler, const struct tep_print_arg *source);

static const char *keep(struct compiler *compiler, const char *text)
{
    return text ? arena_copy(&compiler->tracepoint->arena, text, strlen(text)) : "";
}

static void use_field(struct compiler *compiler, struct expression *expression, const char *name)
{
    expression->field = name ? tracepoint_field(compiler->tracepoint, name) : NULL;
    if (!expression->field) {
        compiler->failed = true;
        return;
    }
    expression->type = (struct number_type){expression->field->element_size, expression->field->is_signed};
}

/* For an argument that points to a field's bytes. */
static void use_array(struct compiler *compiler, struct expression *expression,
                      const struct tep_print_arg *source)
{
    const struct expression *array = compile(compiler, source);
    use_field(compiler, expression,
              array->kind == EXPRESSION_FIELD && array->field ? array->field->name : NULL);
}

static const struct label *compile_labels(struct compiler *compiler, const struct tep_print_flag_sym *first)
{
    size_t count = 0;
    for (const struct tep_print_flag_sym *source = first; source; source = source->next)
        count++;
    struct label *labels = arena_alloc(&compiler->tracepoint->arena, (count + 1) * sizeof *labels);
    struct label *next = labels;
    /* A value that is still the name of an enumerator can match nothing. */
    for (const struct tep_print_flag_sym *source = first; source; source = source->next)
        if (source->value && source->str && (isdigit((uint8_t)*source->value) || *source->value == '-'))
            *next++ = (struct label){strtoull(source->value, NULL, 0), keep(compiler, source->str)};
    return labels;
}

static void set_type(struct expression *cast, const char *type, uint8_t word_size)
{
    const struct {
        const char *ending;
        uint8_t size;
    } sizes[] = {{"8", 1},  {"char", 1},         {"16", 2},       {"short", 2},
                 {"32", 4}, {"int", 4},          {"unsigned", 4}, {"long long", 8},
                 {"64", 8}, {"long", word_size}, {"*", word_size}};
    size_t length = strlen(type);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        size_t ending = strlen(sizes[i].ending);
        if (length >= ending && !strcmp(type + length - ending, sizes[i].ending)) {
            cast->type.size = strstr(type, "long long") && !strchr(type, '*') ? 8
                              : strstr(type, "long int")                      ? word_size
                                                                              : sizes[i].size;
            cast->type.is_signed =
                type[strspn(type, "_")] != 'u' && !strstr(type, "unsigned") && !strchr(type, '*');
            return;
        }
    }
}

/* The usual arithmetic conversions (C11 6.3.1.8). */
static struct number_type common_type(struct number_type a, struct number_type b)
{
    a = a.size < int_type.size ? int_type : a;
    b = b.size < int_type.size ? int_type : b;
    return a.size > b.size || (a.size == b.size && !a.is_signed) ? a : b;
}

/* The parser drops quotes, so a name looks like a string, and one letter is taken for a character constant.
 */
static void compile_literal(struct compiler *compiler, struct expression *literal, const char *source)
{
    const char *text = literal->text = keep(compiler, source);
    if (!isdigit((uint8_t)*text)) {
        literal->number = strlen(text) == 1 ? (uint8_t)*text : !strcmp(text, "true");
        literal->is_name = strlen(text) > 1 && strcmp(text, "true") != 0 && strcmp(text, "false") != 0;
        return;
    }
    char *suffix;
    literal->number = strtoull(text, &suffix, 0);
    bool is_unsigned = strpbrk(suffix, "uU");
    if (strcasestr(suffix, "ll") || literal->number > (is_unsigned || *text == '0' ? UINT32_MAX : INT32_MAX))
        literal->type.size = sizeof(uint64_t);
    else if (strpbrk(suffix, "lL"))
        literal->type.size = compiler->word_size;
    literal->type.is_signed = !is_unsigned && !(literal->number >> (8 * literal->type.size - 1));
}

/* An enumerator whose value stayed in the kernel cannot be computed with. */
static const struct expression *compile_number(struct compiler *compiler, const struct tep_print_arg *source)
{
    const struct expression *expression = compile(compiler, source);
    compiler->failed |= expression->is_name;
    return expression;
}

static void compile_operator(struct compiler *compiler, struct expression *expression,
                             const struct tep_print_arg_op *source)
{
    const char *letters = source->op ? source->op : "";
    if (!strcmp(letters, "[")) {
        expression->kind = EXPRESSION_ELEMENT;
        use_array(compiler, expression, source->left);
        expression->a = compile_number(compiler, source->right);
        return;
    }
    expression->a = compile_number(compiler, source->left);
    if (!strcmp(letters, "?") && source->right && source->right->type == TEP_PRINT_OP) {
        expression->kind = EXPRESSION_CHOICE;
        expression->b = compile(compiler, source->right->op.left);
        expression->c = compile(compiler, source->right->op.right);
        expression->type = common_type(expression->b->type, expression->c->type);
        expression->is_name = expression->b->is_name || expression->c->is_name;
        return;
    }
    expression->kind = EXPRESSION_BINARY;
    expression->b = compile_number(compiler, source->right);
    if (!*letters || !strchr("+-*/%&|^<>=!~", *letters) || !strcmp(letters, "->")) {
        compiler->failed = true;
        return;
    }
    expression->operation = (uint16_t)OPERATION(letters[0], letters[1]);
    bool is_shift = !strcmp(letters, "<<") || !strcmp(letters, ">>");
    bool gives_truth = !is_shift && (letters[1] || strchr("<>!", *letters));
    expression->operand_type = common_type(expression->a->type, is_shift ? int_type : expression->b->type);
    expression->type = gives_truth ? int_type : expression->operand_type;
}

static void compile_parts(struct compiler *compiler, struct expression *expression,
                          const struct tep_print_arg *source)
{
    switch (source->type) {
    case TEP_PRINT_NULL:
        break;
    case TEP_PRINT_ATOM:
        compile_literal(compiler, expression, source->atom.atom);
        break;
    case TEP_PRINT_FIELD:
    case TEP_PRINT_STRING:
        expression->kind = EXPRESSION_FIELD;
        use_field(compiler, expression,
                  source->type == TEP_PRINT_FIELD ? source->field.name : source->string.string);
        break;
    case TEP_PRINT_DYNAMIC_ARRAY:
    case TEP_PRINT_DYNAMIC_ARRAY_LEN:
        expression->kind = source->type == TEP_PRINT_DYNAMIC_ARRAY ? EXPRESSION_FIELD : EXPRESSION_LENGTH;
        use_field(compiler, expression, source->dynarray.field ? source->dynarray.field->name : NULL);
        if (expression->kind == EXPRESSION_LENGTH)
            expression->type = int_type;
        break;
    case TEP_PRINT_TYPE:
        expression->a = compile(compiler, source->typecast.item);
        if (expression->a->kind == EXPRESSION_FIELD && expression->a->field &&
            expression->a->field->kind != TRACEPOINT_NUMBER) {
            *expression = *expression->a;
            break;
        }
        expression->kind = EXPRESSION_CAST;
        expression->is_name = expression->a->is_name;
        /* A type that only the kernel knows leaves the value as it is. */
        expression->type = (struct number_type){
            sizeof(uint64_t), expression->a->type.is_signed || expression->a->type.size < sizeof(uint64_t)};
        set_type(expression, source->typecast.type ? source->typecast.type : "", compiler->word_size);
        break;
    case TEP_PRINT_OP:
        compile_operator(compiler, expression, &source->op);
        break;
    case TEP_PRINT_FLAGS:
        expression->kind = EXPRESSION_FLAGS;
        expression->a = compile_number(compiler, source->flags.field);
        expression->text = keep(compiler, source->flags.delim);
        expression->labels = compile_labels(compiler, source->flags.flags);
        break;
    case TEP_PRINT_SYMBOL:
        expression->kind = EXPRESSION_SYMBOLIC;
        expression->a = compile_number(compiler, source->symbol.field);
        expression->labels = compile_labels(compiler, source->symbol.symbols);
        break;
    case TEP_PRINT_HEX:
    case TEP_PRINT_HEX_STR:
        expression->kind = EXPRESSION_HEX;
        expression->text = source->type == TEP_PRINT_HEX ? " " : "";
        use_array(compiler, expression, source->hex.field);
        expression->b = compile(compiler, source->hex.size);
        break;
    case TEP_PRINT_INT_ARRAY:
        expression->kind = EXPRESSION_ARRAY;
        use_array(compiler, expression, source->int_array.field);
        expression->b = compile(compiler, source->int_array.count);
        expression->c = compile(compiler, source->int_array.el_size);
        break;
    case TEP_PRINT_BITMASK:
    case TEP_PRINT_CPUMASK:
        expression->kind = EXPRESSION_BIT_RANGES;
        use_field(compiler, expression, source->bitmask.bitmask);
        break;
    default:
        compiler->failed = true;
    }
}

static bool is_constant(const struct expression *operand)
{
    return !operand || operand->kind == EXPRESSION_LITERAL;
}

static const struct expression *compile(struct compiler *compiler, const struct tep_print_arg *source)
{
    struct expression *expression = ARENA_NEW(&compiler->tracepoint->arena, struct expression);
    *expression = (struct expression){.type = int_type, .text = ""};
    if (++compiler->depth > MAX_DEPTH)
        compiler->failed = true;
    else if (source)
        compile_parts(compiler, expression, source);
    compiler->depth--;

    /* Masks arrive as the long expansions of the kernel's macros. */
    if ((expression->kind == EXPRESSION_BINARY || expression->kind == EXPRESSION_CAST) &&
        is_constant(expression->a) && is_constant(expression->b)) {
        expression->number = expression_number(expression, NULL);
        expression->kind = EXPRESSION_LITERAL;
    }
    return expression;
}

const struct expression *expression_compile(struct tracepoint *tracepoint, const struct tep_print_arg *source,
                                            uint8_t word_size)
{
    struct compiler compiler = {.tracepoint = tracepoint, .word_size = word_size};
    const struct expression *expression = compile(&compiler, source);
    return compiler.failed ? NULL : expression;
}

uint64_t expression_fields(const struct tracepoint *tracepoint, const struct expression *expression)
{
    return expression
               ? field_bit(tracepoint, expression->field) | expression_fields(tracepoint, expression->a) |
                     expression_fields(tracepoint, expression->b) |
                     expression_fields(tracepoint, expression->c)
               : 0;
}

static uint64_t operate(uint16_t operation, uint64_t a, uint64_t b, bool is_signed)
{
    int32_t order = is_signed ? COMPARE((int64_t)a, (int64_t)b) : COMPARE(a, b);
    /* Dividing the least number by -1 would trap. */
    bool divides_signed = is_signed && a != (uint64_t)INT64_MIN;
    /* clang-format off */
    switch (operation) {
    case '+': return a + b;
    case '-': return a - b;
    case '*': return a * b;
    case '/': return !b ? 0 : divides_signed ? (uint64_t)((int64_t)a / (int64_t)b) : a / b;
    case '%': return !b ? 0 : divides_signed ? (uint64_t)((int64_t)a % (int64_t)b) : a % b;
    case '&': return a & b;
    case '|': return a | b;
    case '^': return a ^ b;
    case '~': return ~b;
    case '!': return !b;
    case '<': return order < 0;
    case '>': return order > 0;
    case OPERATION('<', '='): return order <= 0;
    case OPERATION('>', '='): return order >= 0;
    case OPERATION('=', '='): return a == b;
    case OPERATION('!', '='): return a != b;
    case OPERATION('&', '&'): return a && b;
    case OPERATION('|', '|'): return a || b;
    case OPERATION('<', '<'): return a << (b & 63);
    case OPERATION('>', '>'): return is_signed ? (uint64_t)((int64_t)a >> (b & 63)) : a >> (b & 63);
    default: return 0;
    }
    /* clang-format on */
}

static inline uint64_t convert(uint64_t value, struct number_type type)
{
    return number_narrow(value, type.size, type.is_signed);
}

static uint64_t binary_number(const struct expression *binary, const struct rec_sample *sample)
{
    struct number_type type = binary->operand_type;
    return convert(operate(binary->operation, convert(expression_number(binary->a, sample), type),
                           convert(expression_number(binary->b, sample), type), type.is_signed),
                   type);
}

uint64_t expression_number(const struct expression *expression, const struct rec_sample *sample)
{
    struct cursor bytes;
    switch (expression->kind) {
    case EXPRESSION_FIELD:
        return tracepoint_number(expression->field, sample);
    case EXPRESSION_ELEMENT:
        return tracepoint_element(expression->field, sample, expression_number(expression->a, sample));
    case EXPRESSION_LENGTH:
        bytes = field_bytes(expression->field, sample);
        return cursor_left(&bytes);
    case EXPRESSION_CAST:
        return convert(expression_number(expression->a, sample), expression->type);
    case EXPRESSION_BINARY:
        return binary_number(expression, sample);
    case EXPRESSION_CHOICE:
        return convert(expression_number(
                           expression_number(expression->a, sample) ? expression->b : expression->c, sample),
                       expression->type);
    default:
        return expression->number;
    }
}

static void print_flags(const struct expression *flags, uint64_t value, struct bytes *into)
{
    const char *separator = "";
    for (const struct label *label = flags->labels; label->text && value; label++) {
        if (label->value && (value & label->value) == label->value) {
            append_text(into, separator);
            append_text(into, label->text);
            separator = flags->text;
            value &= ~label->value;
        }
    }
    if (value) {
        append_text(into, separator);
        append_hex(into, "0x", value);
    }
}

static void print_symbolic(const struct expression *symbolic, uint64_t value, struct bytes *into)
{
    const struct label *label = symbolic->labels;
    while (label->text && number_narrow(label->value ^ value, symbolic->a->type.size, false))
        label++;
    if (label->text)
        append_text(into, label->text);
    else
        append_hex(into, "0x", number_narrow(value, symbolic->a->type.size, false));
}

static void print_array(const struct expression *array, const struct rec_sample *sample, const uint8_t *bytes,
                        size_t size, struct bytes *into)
{
    uint64_t count = expression_number(array->b, sample), width = expression_number(array->c, sample);
    if (!width || width > sizeof(uint64_t))
        width = 1;
    append_text(into, "{");
    for (size_t i = 0; i < MIN(count, size / width); i++) {
        uint64_t value = 0;
        memcpy(&value, bytes + i * width, width);
        append_hex(into, i ? ",0x" : "0x", value);
    }
    append_text(into, "}");
}

static void print_bit_ranges(const uint8_t *bytes, size_t size, struct bytes *into)
{
    const char *separator = "";
    for (size_t first = 0, end; first < size * 8; first = end + 1) {
        for (end = first; end < size * 8 && (bytes[end / 8] >> (end % 8) & 1);)
            end++;
        if (end == first)
            continue;
        append_decimal(into, separator, first);
        if (end > first + 1)
            append_decimal(into, "-", end - 1);
        separator = ",";
    }
}

void expression_text(const struct expression *expression, const struct rec_sample *sample, struct bytes *into)
{
    struct cursor field = expression->field ? field_bytes(expression->field, sample) : cursor_over("", 0);
    const uint8_t *bytes = field.at;
    size_t size = cursor_left(&field);
    switch (expression->kind) {
    case EXPRESSION_LITERAL:
        append_text(into, expression->text);
        return;
    case EXPRESSION_CHOICE:
        expression_text(expression_number(expression->a, sample) ? expression->b : expression->c, sample,
                        into);
        return;
    case EXPRESSION_FLAGS:
        print_flags(expression, expression_number(expression->a, sample), into);
        return;
    case EXPRESSION_SYMBOLIC:
        print_symbolic(expression, expression_number(expression->a, sample), into);
        return;
    case EXPRESSION_HEX:
        append_hex_bytes(into, bytes, MIN(size, expression_number(expression->b, sample)), expression->text);
        return;
    case EXPRESSION_ARRAY:
        print_array(expression, sample, bytes, size, into);
        return;
    case EXPRESSION_BIT_RANGES:
        print_bit_ranges(bytes, size, into);
        return;
    default:
        /* A number here points to a string that stayed in the kernel. */
        if (expression->kind == EXPRESSION_FIELD && expression->field &&
            expression->field->kind != TRACEPOINT_NUMBER)
            bytes_append(into, bytes, strnlen((const char *)bytes, size));
        else
            append_hex(into, "", expression_number(expression, sample));
    }
}
