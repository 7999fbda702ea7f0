#include "labels.h"

#include <inttypes.h>

void labels_init(struct labels *labels, struct profile *profile, struct rows *rows,
                 const struct report_options *options)
{
    *labels =
        (struct labels){.profile = profile, .rows = rows, .full_source_path = options->full_source_path};
    for (size_t i = 0; i < options->keys.count; i++)
        labels->shows_dso[options->keys.at[i].end] |= options->keys.at[i].kind == KEY_DSO;
}

void labels_deinit(struct labels *labels)
{
    for (size_t i = 0; i < COUNT_OF(labels->caches); i++)
        VEC_FREE(labels->caches[i]);
}

static const char **cache_slot(struct label_cache *cache, uint32_t index)
{
    VEC_EXTEND(*cache, (size_t)index + 1);
    return &cache->at[index];
}

/* Frees `text`. */
static const char *keep(struct labels *labels, char *text)
{
    const char *kept = rows_text(labels->rows, text).text;
    free(text);
    return kept;
}

/* An offset alone says nothing, and may occur in several files. */
static char *full_name(const struct function *function)
{
    return function->is_unknown && strcmp(function->dso, "[unknown]") != 0
               ? mem_format("%s+%s", function->dso, function->name)
               : mem_string(function->name);
}

struct cell label_function(struct labels *labels, const struct key *key, const struct function *function)
{
    bool is_full = key->kind == KEY_SYM && !labels->shows_dso[key->end];
    size_t cache = is_full ? COUNT_OF(labels->caches) - 1 : key->kind - KEY_DSO;
    const char **text = cache_slot(&labels->caches[cache], function->index);
    if (!*text && is_full)
        *text = keep(labels, full_name(function));
    else if (!*text)
        *text = rows_text(labels->rows, key->kind == KEY_DSO ? function->dso : function->name).text;
    return (struct cell){.kind = CELL_TEXT, .text = *text};
}

const char *source_name(const char *path, bool full_source_path)
{
    const char *slash = strrchr(path, '/');
    return slash && !full_source_path ? slash + 1 : path;
}

static char *describe_place(struct labels *labels, enum key_kind kind, const struct place *place)
{
    const struct function *function = place->function;
    if (kind == KEY_SYMOFF)
        return place->symbol
                   ? mem_format("%s+0x%" PRIx64, function->name, place->offset - place->symbol->offset)
                   : full_name(function);

    const struct source_line *line;
    if (!place->image || !symbols_lines(labels->profile->symbols, place->image, place->offset, false, &line))
        return mem_format("%s (no lines)",
                          kind == KEY_SRCLINE && place->symbol ? function->name : function->dso);
    const char *file = source_name(line->file, labels->full_source_path);
    return kind == KEY_SRCLINE ? mem_format("%s:%" PRIu32, file, line->line) : mem_string(file);
}

struct cell label_place(struct labels *labels, const struct key *key, const struct place *place)
{
    if (KEY_BIT(key->kind) & FUNCTION_KEYS)
        return label_function(labels, key, place->function);
    const char **text = cache_slot(&labels->caches[key->kind - KEY_DSO], place->index);
    if (!*text)
        *text = keep(labels, describe_place(labels, key->kind, place));
    return (struct cell){.kind = CELL_TEXT, .text = *text};
}
