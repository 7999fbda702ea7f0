/* A line for each distinct stack: its frames from the outermost, joined by semicolons, then its weight. */
#include "stacks.h"

/* Folded text has no quoting, so a semicolon is written as other unsafe bytes are. */
static void add_frame(struct bytes *line, const struct interned *label)
{
    const char *at = label->data, *end = at + label->size;
    for (const char *separator; (separator = memchr(at, ';', (size_t)(end - at))); at = separator + 1) {
        bytes_append(line, at, (size_t)(separator - at));
        bytes_append(line, "\\x3b", strlen("\\x3b"));
    }
    bytes_append(line, at, (size_t)(end - at));

    /* flamegraph.pl would take the end of a name like "worker 2" for a weight. */
    VEC_PUSH(*line, ';');
    size_t word = line->count - 1;
    while (word && strchr("0123456789.", line->at[word - 1]))
        word--;
    if (word && word < line->count - 1 && line->at[word - 1] == ' ')
        line->at[word - 1] = '_';
}

static void write_lines(struct stacks *stacks, struct out *out)
{
    struct bytes line = {0};
    VEC(size_t) ends = {0}; /* by depth: where the frames up to there end in `line` */
    VEC_RESERVE(line, 1);
    VEC_EXTEND(ends, 1);
    for (size_t i = 1; i < stacks->nodes.count && !out->sink.failed; i++) {
        const struct calltree_node *node = &stacks->nodes.at[i];
        ends.count = node->depth;
        line.count = VEC_LAST(ends);
        /* Weights of different events must never add up in one frame. */
        if (node->kind != NODE_EVENT || stacks->event_count > 1) {
            uint32_t label = stacks_label(stacks, node);
            add_frame(&line, &stacks->labels.keys.at[label]);
        }
        VEC_PUSH(ends, line.count);
        if (!node->self || !line.count)
            continue;
        out_bytes(out, line.at, line.count - 1);
        out_char(out, ' ');
        out_decimal(out, node->self, 0, 0);
        out_char(out, '\n');
    }
    VEC_FREE(line);
    VEC_FREE(ends);
}

static void write_folded(struct exporter *exporter)
{
    struct stacks stacks;
    if (stacks_collect(&stacks, exporter))
        write_lines(&stacks, &exporter->out);
    stacks_deinit(&stacks);
}

const struct export_format folded_format = {"folded", FORMAT_HAS_TREE | FORMAT_ALL_COUNTERS, 0, write_folded};
