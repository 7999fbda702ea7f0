#include "timeless.h"

enum {
    LONGEST_CANDIDATE = 200
};

struct edge {
    uint64_t address;
    size_t piece;
    bool is_start;
};

struct name_use {
    size_t pieces;
    size_t position; /* in `names` */
};

/* The pieces that cover the address which a sweep has reached. */
struct cover {
    size_t count;
    size_t pieces; /* the exclusive-or of their indexes: when there is one, its index */
    VEC(uint32_t) names;
    struct name_use *uses; /* by name */
};

void timeless_add(struct timeless *code, uint64_t address, uint64_t size, uint64_t image, const char *name)
{
    VEC_PUSH(code->pieces,
             (struct timeless_piece){address, size, image, intern(&code->names, name, strlen(name))});
}

static int compare_edges(const void *a, const void *b)
{
    const struct edge *first = a, *second = b;
    return first->address != second->address ? COMPARE(first->address, second->address)
                                             : COMPARE(first->piece, second->piece);
}

static void cross(struct cover *cover, const struct edge *edge, uint32_t name)
{
    struct name_use *use = &cover->uses[name];
    cover->pieces ^= edge->piece;
    cover->count = edge->is_start ? cover->count + 1 : cover->count - 1;
    if (edge->is_start && !use->pieces++) {
        use->position = cover->names.count;
        VEC_PUSH(cover->names, name);
    } else if (!edge->is_start && !--use->pieces && cover->names.count) {
        uint32_t moved = cover->names.at[--cover->names.count];
        cover->names.at[use->position] = moved;
        cover->uses[moved].position = use->position;
    }
}

/* An image that has only a name, for a range that several pieces cover. */
static uint64_t define_shared(const struct timeless *code, const struct cover *cover,
                              struct code_writer *writer, uint64_t size)
{
    const char *first = code->names.keys.at[cover->names.at[0]].data;
    if (cover->names.count == 1)
        return code_define(writer, &(struct code){.name = first, .size = size});
    const char *second = code->names.keys.at[cover->names.at[1]].data;
    char *name =
        cover->names.count == 2
            ? mem_format("[ambiguous: %.*s or %.*s]", LONGEST_CANDIDATE, first, LONGEST_CANDIDATE, second)
            : mem_format("[ambiguous: %.*s or %zu others]", LONGEST_CANDIDATE, first, cover->names.count - 1);
    uint64_t image = code_define(writer, &(struct code){.name = name, .size = size});
    free(name);
    return image;
}

uint64_t timeless_place(const struct timeless *code, struct code_writer *writer, int32_t pid, uint64_t time)
{
    VEC(struct edge) edges = {0};
    for (size_t i = 0; i < code->pieces.count; i++) {
        VEC_PUSH(edges, (struct edge){code->pieces.at[i].address, i, true});
        VEC_PUSH(edges, (struct edge){code->pieces.at[i].address + code->pieces.at[i].size, i, false});
    }
    VEC_SORT(edges, compare_edges);

    struct cover cover = {.uses = NEW_ARRAY(struct name_use, code->names.keys.count + 1)};
    uint64_t ambiguous = 0;
    for (size_t i = 0; i + 1 < edges.count; i++) {
        const struct edge *edge = &edges.at[i];
        cross(&cover, edge, code->pieces.at[edge->piece].name);
        struct placement placement = {
            .time = time, .address = edge->address, .size = edge[1].address - edge->address, .pid = pid};
        if (!cover.names.count || !placement.size)
            continue;
        if (cover.count == 1) {
            placement.image = code->pieces.at[cover.pieces].image;
            placement.offset = edge->address - code->pieces.at[cover.pieces].address;
        } else {
            placement.image = define_shared(code, &cover, writer, placement.size);
        }
        ambiguous += cover.names.count > 1;
        code_place(writer, &placement);
    }
    free(cover.uses);
    VEC_FREE(cover.names);
    VEC_FREE(edges);
    return ambiguous;
}

void timeless_deinit(struct timeless *code)
{
    VEC_FREE(code->pieces);
    interner_deinit(&code->names);
}
