/* The page flamegraph.html, with the call tree in it as JSON. The page says how that is laid out. */
#include "stacks.h"

#include <inttypes.h>

#define DATA_PLACE "@PROFILE@"

__asm__(".pushsection .rodata\n"
        "flamegraph_page: .incbin \"tools/pt-export/flamegraph.html\"\n"
        ".byte 0\n"
        ".popsection");
extern const char flamegraph_page[] __attribute__((visibility("hidden")));

/* As KINDS in the page. */
enum frame_kind {
    FRAME_ROOT,
    FRAME_USER,
    FRAME_KERNEL,
    FRAME_INLINED,
    FRAME_UNKNOWN,
};

/* What all nodes of one function have in common. */
struct frame_look {
    uint32_t name, dso, kind;
};

static struct frame_look look_of(struct stacks *stacks, const struct calltree_node *node)
{
    uint32_t name = stacks_label(stacks, node);
    if (node->kind != NODE_FUNCTION && node->kind != NODE_INLINED)
        return (struct frame_look){name, name, FRAME_ROOT};
    const struct function *function = node->function;
    return (struct frame_look){name, stacks_text(stacks, function->dso),
                               node->kind == NODE_INLINED ? FRAME_INLINED
                               : function->is_kernel      ? FRAME_KERNEL
                               : function->is_unknown     ? FRAME_UNKNOWN
                                                          : FRAME_USER};
}

static void put_triple(struct out *out, bool is_first, uint64_t a, uint64_t b, uint64_t c)
{
    out_text(out, is_first ? "" : ",");
    out_decimal(out, a, 0, 0);
    out_char(out, ',');
    out_decimal(out, b, 0, 0);
    out_char(out, ',');
    out_decimal(out, c, 0, 0);
}

static void put_tree(struct stacks *stacks, struct out *out)
{
    struct interner looks = {0};
    out_text(out, "\"nodes\":[");
    for (size_t i = 1; i < stacks->nodes.count; i++) {
        const struct calltree_node *node = &stacks->nodes.at[i];
        struct frame_look look = look_of(stacks, node);
        put_triple(out, i == 1, intern(&looks, &look, sizeof look), node->depth - 1, node->self);
    }
    out_text(out, "],\n\"frames\":[");
    VEC_EACH (key, looks.keys) {
        const struct frame_look *look = key->data;
        put_triple(out, key == looks.keys.at, look->name, look->dso, look->kind);
    }
    out_text(out, "],\n\"names\":[");
    VEC_EACH (label, stacks->labels.keys) {
        out_text(out, label == stacks->labels.keys.at ? "" : ",");
        out_json_string(out, label->data);
    }
    out_text(out, "],\n\"units\":[");
    CALLTREE_EACH_CHILD (event, stacks->nodes, 0)
        out_format(out, "%s\"%s\"", event == 1 ? "" : ",", stacks_unit(stacks, &stacks->nodes.at[event]));
    out_char(out, ']');
    interner_deinit(&looks);
}

/* The page travels without the messages that came with it. */
static void put_notes(const struct profile *profile, struct out *out)
{
    struct err how;
    out_text(out, "\"notes\":[");
    out_json_string(out, profile_command_failed(profile, &how) ? how.text : "");
    if (profile_damaged(profile))
        out_text(out, ",\"the recording is cut short or damaged\"");
    if (profile->gaps)
        out_format(out, ",\"gaps in the trace: %" PRIu64 "\"", profile->gaps);
    if (profile->lost)
        out_format(out, ",\"events lost while recording: %" PRIu64 "\"", profile->lost);
    out_char(out, ']');
}

static void write_flamegraph(struct exporter *exporter)
{
    struct stacks stacks;
    struct out *out = &exporter->out;
    if (stacks_collect(&stacks, exporter)) {
        const char *place = strstr(flamegraph_page, DATA_PLACE);
        out_bytes(out, flamegraph_page, (size_t)(place - flamegraph_page));
        out_char(out, '{');
        put_notes(exporter->profile, out);
        out_text(out, ",\n");
        put_tree(&stacks, out);
        out_char(out, '}');
        out_text(out, place + strlen(DATA_PLACE));
    }
    stacks_deinit(&stacks);
}

const struct export_format flamegraph_format = {"flamegraph", FORMAT_HAS_TREE | FORMAT_ALL_COUNTERS, 0,
                                                write_flamegraph};
