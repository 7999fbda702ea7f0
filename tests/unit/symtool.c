/*
 * Asks the symbols layer about one image:  symtool [OPTION]... COMMAND NAME [ARGUMENT]...
 *
 *   functions        "ADDRESS SIZE NAME" of each
 *   lines            "ADDRESS FILE:LINE..." of every third byte of each function, with inlined calls
 *   rows             "ADDRESS FILE:LINE" of each row of the line table
 *   find OFFSET...   "NAME+DISTANCE", or "?" and the problem
 *   lookup NAME...   the function's address
 *   code OFFSET...   four bytes, or the error
 */
#include "base/parse.h"
#include "base/tool.h"
#include "support/check.h"
#include "symbols/symbols.h"

struct subject {
    struct symbols_options options;
    struct rec_map map;
    char *info_key, *info_value;
    char **arguments;
    size_t argument_count;
    struct symbols *symbols;
    struct image *image;
};

static uint64_t number_of(const char *text)
{
    uint64_t value;
    CHECK(parse_number(text, &value));
    return value;
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct subject *subject = state->input;
    struct rec_map *map = &subject->map;
    if (key == ARGP_KEY_INIT) {
        state->child_inputs[0] = &subject->options;
    } else if (key == 'k') {
        map->kind = (uint8_t)number_of(argument);
    } else if (key == 's') {
        map->start = map->anchor = number_of(argument);
    } else if (key == 'b') {
        for (; *argument && map->build_id_size < BUILD_ID_MAX; argument += 2)
            map->build_id[map->build_id_size++] =
                (uint8_t)strtol((char[]){argument[0], argument[1], 0}, NULL, 16);
    } else if (key == 'i') {
        subject->info_key = strsep(&argument, "=");
        subject->info_value = argument;
    } else if (key == ARGP_KEY_ARGS) {
        subject->arguments = state->argv + state->next;
        subject->argument_count = (size_t)(state->argc - state->next);
    } else {
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static uint64_t address_of(struct subject *subject, uint64_t offset)
{
    return symbols_file_address(subject->symbols, subject->image, offset);
}

static void print_function(void *context, const struct symbol *symbol)
{
    printf("%" PRIx64 " %" PRIx64 " %s\n", address_of(context, symbol->offset), symbol->size, symbol->name);
}

static void print_lines(void *context, const struct symbol *symbol)
{
    struct subject *subject = context;
    for (uint64_t offset = symbol->offset; offset < symbol->offset + symbol->size; offset += 3) {
        const struct source_line *lines;
        size_t count = symbols_lines(subject->symbols, subject->image, offset, true, &lines);
        if (count)
            printf("%" PRIx64, address_of(subject, offset));
        for (size_t i = 0; i < count; i++)
            printf(" %s:%" PRIu32 "%s", basename(lines[i].file), lines[i].line, i + 1 == count ? "\n" : "");
    }
}

static void print_row(void *context, const struct line_row *row)
{
    printf("%" PRIx64 " %s:%" PRIu32 "\n", address_of(context, row->offset), row->file, row->line);
}

static void answer(struct subject *subject, const char *command, const char *argument)
{
    struct symbols *symbols = subject->symbols;
    if (strcmp(command, "lookup") == 0) {
        const struct symbol *symbol = symbols_lookup(symbols, subject->image, argument);
        printf("%" PRIx64 "\n", symbol ? address_of(subject, symbol->offset) : 0);
    } else if (strcmp(command, "find") == 0) {
        const struct symbol *symbol = symbols_find(symbols, subject->image, number_of(argument));
        if (symbol)
            printf("%s+%" PRIx64 "\n", symbol->name, number_of(argument) - symbol->offset);
        else
            printf("? %s\n", symbols_problem(symbols, subject->image) ?: "no symbol");
    } else {
        size_t size;
        struct err err;
        const uint8_t *code = symbols_code(symbols, subject->image, number_of(argument), &size, &err);
        for (size_t i = 0; code && i < MIN(size, 4); i++)
            printf("%02x", code[i]);
        puts(code ? "" : err.text);
    }
}

int main(int argc, char **argv)
{
    static const struct argp_option options[] = {{"kind", 'k', "NUMBER", 0, "enum image_kind", 0},
                                                 {"start", 's', "ADDRESS", 0, "Also the kernel's anchor", 0},
                                                 {"build-id", 'b', "HEX", 0, "As recorded", 0},
                                                 {"info", 'i', "KEY=VALUE", 0, "Of the recording", 0},
                                                 {0}};
    static const struct argp_child children[] = {{.argp = &symbols_argp}, {0}};
    struct subject subject = {.map = {.head = rec_head(REC_MAP, 0, 0), .size = 0x1000, .image = 1}};
    tool_parse(&(struct argp){options, parse_option, .children = children}, argc, argv, 0, &subject);
    CHECK(subject.argument_count >= 2);

    struct recordings recordings = {0};
    struct bytes buffer = {0};
    struct rec_header header = {.head = rec_head(REC_HEADER, 0, 0), .shard = 1, .shards = 1};
    struct rec_info info = {.head = rec_head(REC_INFO, 0, 0)};
    struct recording *recording = recordings_apply(&recordings, REC_APPEND_FIXED(&buffer, header));
    recordings_apply(&recordings, REC_APPEND(&buffer, info, rec_string_part(&info.key, subject.info_key),
                                             rec_string_part(&info.value, subject.info_value)));
    recordings_apply(&recordings, REC_APPEND(&buffer, subject.map,
                                             rec_string_part(&subject.map.name, subject.arguments[1])));
    subject.symbols = symbols_create(&subject.options);
    subject.image = recording_image(recording, 1);

    const char *command = subject.arguments[0];
    if (strcmp(command, "functions") == 0)
        symbols_each_function(subject.symbols, subject.image, print_function, &subject);
    else if (strcmp(command, "lines") == 0)
        symbols_each_function(subject.symbols, subject.image, print_lines, &subject);
    else if (strcmp(command, "rows") == 0)
        symbols_each_line(subject.symbols, subject.image, print_row, &subject);
    for (size_t i = 2; i < subject.argument_count; i++)
        answer(&subject, command, subject.arguments[i]);
    symbols_destroy(subject.symbols);
    recordings_deinit(&recordings);
    VEC_FREE(buffer);
    return 0;
}
