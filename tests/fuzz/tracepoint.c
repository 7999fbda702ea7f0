/*
 * The parts of tracepoints that are ours. An input is a print format's conversions, a zero byte, and a
 * sample. The sample also chooses the layout of the fields and the arguments, so that libtraceevent gets good
 * syntax.
 */
#include "profile/tracepoint.h"
#include "base/cursor.h"
#include "base/out.h"
#include "fuzz.h"

enum {
    ARGUMENTS = 6,
    DEPTH = 4,
};

#define PICK(choices, array) (array)[cursor_u8(choices) % COUNT_OF(array)]

/* Each @ in a form stands for a further expression. */
static void put_expression(struct out *text, struct cursor *choices, uint32_t depth)
{
    static const char *const leaves[] = {"REC->a",
                                         "REC->b",
                                         "REC->c",
                                         "REC->d",
                                         "REC->e",
                                         "0",
                                         "1U",
                                         "63",
                                         "0xffffffffffffffffULL",
                                         "'x'",
                                         "\"text\"",
                                         "NAME",
                                         "__get_str(d)",
                                         "__get_rel_str(e)",
                                         "__get_dynamic_array(d)",
                                         "__get_dynamic_array_len(d)",
                                         "__get_bitmask(d)"};
    static const char *const forms[] = {"(@ + @)",
                                        "(@ - @)",
                                        "(@ * @)",
                                        "(@ / @)",
                                        "(@ % @)",
                                        "(@ << @)",
                                        "(@ >> @)",
                                        "(@ & @)",
                                        "(@ < @)",
                                        "(@ == @)",
                                        "(@ || @)",
                                        "(~@)",
                                        "(!@)",
                                        "(-@)",
                                        "(@ ? @ : @)",
                                        "((s8)@)",
                                        "((void *)@)",
                                        "((other_t)@)",
                                        "REC->c[@]",
                                        "__print_flags(@, \"|\", {1, \"A\"}, {6, \"B\"})",
                                        "__print_symbolic(@, {-1, \"A\"}, {6, \"B\"})",
                                        "__print_hex(@, @)",
                                        "__print_array(@, @, @)"};
    if (!depth || cursor_u8(choices) % 2 == 0) {
        out_text(text, PICK(choices, leaves));
        return;
    }
    for (const char *at = PICK(choices, forms); *at; at++)
        if (*at == '@')
            put_expression(text, choices, depth - 1);
        else
            out_char(text, *at);
}

static void put_format(struct out *text, const char *conversions, struct cursor choices)
{
    static const char *const fields[] = {"long a", "void * b", "u16 c[4]", "__data_loc char[] d",
                                         "__rel_loc u32[] e"};
    out_text(text, "name: t\nID: 1\nformat:\n\tfield:int common_pid;\toffset:0;\tsize:4;\tsigned:1;\n\n");
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        uint32_t layout = cursor_u16(&choices);
        out_format(text, "\tfield:%s;\toffset:%u;\tsize:%u;\tsigned:%u;\n", fields[i], layout & 255,
                   layout >> 8 & 31, layout >> 15);
    }
    out_text(text, "\nprint fmt: \"");
    for (const char *at = conversions; *at; at++) {
        bool needs_escape = *at == '"' || (*at == '\\' && (!at[1] || !strchr("nt", at[1])));
        out_text(text, needs_escape ? "\\" : "");
        out_char(text, *at);
    }
    out_char(text, '"');
    for (size_t i = 0; i < ARGUMENTS; i++) {
        out_text(text, ", ");
        put_expression(text, &choices, DEPTH);
    }
    out_bytes(text, "\n", sizeof "\n");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size);
    const char *conversions = cursor_string(&input);
    struct out text = {.is_memory = true};
    put_format(&text, conversions, input);
    static struct parse_trial trial;
    struct tracepoint *tracepoint = tracepoint_create(&trial, (const char *)text.buffer.at, size % 2 ? 4 : 8);

    /* In a block of its exact size, so that a read past the end is seen. */
    size_t raw_size = cursor_left(&input);
    struct rec_sample *sample = mem_zeroed(1, sizeof *sample + raw_size);
    sample->raw = (struct span){.offset = sizeof *sample, .size = (uint32_t)raw_size};
    if (input.at)
        memcpy(sample + 1, input.at, raw_size);
    if (tracepoint) {
        tracepoint_print(tracepoint, sample, NULL, &text.buffer);
        tracepoint_print_fields(tracepoint, sample, NULL, &text.buffer);
    }
    tracepoint_destroy(tracepoint);
    free(sample);
    VEC_FREE(text.buffer);
    return 0;
}
