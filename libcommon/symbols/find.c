/* Finds the functions of an image: among those that the stream carries, or else in this machine's files. */
#include "functions.h"
#include "names.h"
#include "state.h"

#include <inttypes.h>
#include <stdio.h>

const char *shown_name(struct symbols *symbols, const char *name)
{
    char *plain = symbols->options.no_demangle ? NULL : name_demangle(name);
    if (plain)
        name = intern_string(&symbols->strings, plain);
    free(plain);
    return name;
}

/* The one struct symbol at `offset`. With `aliases`, `range` is the last of a group in them. */
static const struct symbol *symbol_at(struct symbols *symbols, struct image *image, uint64_t offset,
                                      const struct range *range, const struct ranges *aliases)
{
    const char *known_by = aliases ? NULL : range->name;
    struct function_name *function = table_get(&symbols->functions, (uintptr_t)image, offset).pointer;
    /* A later stage may have named what an earlier one could not. */
    if (function && !(function->symbol.is_nameless && (!known_by || *known_by)))
        return &function->symbol;

    function = ARENA_NEW(&symbols->arena, struct function_name);
    function->mangled = known_by ?: names_choose(aliases, range)->name;
    function->symbol =
        (struct symbol){shown_name(symbols, function->mangled), offset, range->size, !*function->mangled};
    if (function->symbol.is_nameless) {
        char name[sizeof "sub_" + 16];
        int length =
            snprintf(name, sizeof name, "sub_%" PRIx64, symbols_file_address(symbols, image, offset));
        function->symbol.name = arena_copy(&symbols->arena, name, (size_t)length);
    }
    table_put(&symbols->functions, (uintptr_t)image, offset)->pointer = function;
    return &function->symbol;
}

struct functions *image_functions(struct symbols *symbols, struct image *image)
{
    struct binary *file = image_file(symbols, image);
    if (!file || file->functions)
        return file ? file->functions : NULL;
    /* A file that has a symbol table is worth no download. */
    symbols->is_offline = binary_section_of_type(file, SHT_SYMTAB);
    const struct binary *debug = image_debug_file(symbols, image);
    symbols->is_offline = false;
    return binary_functions(file, debug);
}

static const struct symbol *find_locally(struct symbols *symbols, struct image *image, uint64_t offset)
{
    if (image->kind == IMAGE_KSYMBOL) {
        struct range whole = {image->start, range_size(image->size), .name = image->name};
        return range_holds(&whole, offset) ? symbol_at(symbols, image, whole.start, &whole, NULL) : NULL;
    }
    struct ranges *names = image_kernel_names(symbols, image);
    struct functions *functions = names ? NULL : image_functions(symbols, image);
    uint64_t address;
    if (names)
        address = offset - image->symbols->origin->kernel_shift;
    else if (functions && image_to_address(image, offset, &address))
        names = &functions->names;
    else
        return NULL;

    const struct range *listed = ranges_find(names, address);
    struct range unlisted;
    if (listed)
        return symbol_at(symbols, image, offset - (address - listed->start), listed, names);
    if (functions && binary_unlisted_function(image->symbols->origin->file, address, &unlisted))
        return symbol_at(symbols, image, offset - (address - unlisted.start), &unlisted, NULL);
    return NULL;
}

const struct symbol *symbols_find(struct symbols *symbols, struct image *image, uint64_t offset)
{
    struct image_symbols *state = image_state(symbols, image);
    const struct range *carried = ranges_find(&state->names, offset);
    bool is_final = carried && (*carried->name || state->problem == PROBLEM_NONE);
    const struct symbol *local = is_final ? NULL : find_locally(symbols, image, offset);
    if (!carried || (local && !local->is_nameless))
        return local;
    return symbol_at(symbols, image, carried->start, carried, NULL);
}

/* Adds the symbols of this machine's files to `all`, by image offset. False if there are no such files. */
static bool list_locally(struct symbols *symbols, struct image *image, bool with_nameless, struct ranges *all)
{
    const struct ranges *names = image_kernel_names(symbols, image);
    if (names) {
        VEC_EACH (name, *names)
            VEC_PUSH(*all,
                     (struct range){name->start + image->symbols->origin->kernel_shift, .name = name->name});
        return true;
    }
    const struct functions *functions = image_functions(symbols, image);
    if (!functions)
        return false;
    struct binary *file = image->symbols->origin->file;
    const struct ranges *lists[] = {&functions->names, binary_stubs(file),
                                    with_nameless ? &binary_frames(file)->entries : NULL};
    uint64_t offset;
    for (size_t i = 0; i < COUNT_OF(lists) && lists[i]; i++)
        VEC_EACH (range, *lists[i])
            if (image_to_offset(image, range->start, &offset))
                VEC_PUSH(*all, (struct range){offset, .name = i < 2 ? range->name : ""});
    return true;
}

/* Visits the function at each start in `all`, and frees it. */
static void visit_all(struct symbols *symbols, struct image *image, struct ranges *all,
                      void (*visit)(void *context, const struct symbol *symbol), void *context)
{
    ranges_sort(all);
    const struct symbol *previous = NULL;
    VEC_EACH (range, *all) {
        const struct symbol *symbol = symbols_find(symbols, image, range->start);
        if (symbol && symbol != previous)
            visit(context, previous = symbol);
    }
    VEC_FREE(*all);
}

void local_functions(struct symbols *symbols, struct image *image,
                     void (*visit)(void *context, const struct symbol *symbol), void *context)
{
    struct ranges all = {0};
    list_locally(symbols, image, true, &all);
    visit_all(symbols, image, &all, visit, context);
}

void symbols_each_function(struct symbols *symbols, struct image *image,
                           void (*visit)(void *context, const struct symbol *symbol), void *context)
{
    struct ranges all = {0};
    VEC_EACH (carried, image_state(symbols, image)->names)
        VEC_PUSH(all, *carried);
    if (!list_locally(symbols, image, true, &all) && image->symbols->problem <= PROBLEM_STRIPPED)
        note_lacking(symbols, image, SYMBOLS_SOUGHT, SYMBOLS_WITH_UNUSED);
    visit_all(symbols, image, &all, visit, context);
}

/* Whether `text` is `name`, but for a symbol version. */
static bool is_version_of(const char *text, const char *name)
{
    size_t length = strlen(name);
    return strncmp(text, name, length) == 0 && (!text[length] || strncmp(text + length, "@@", 2) == 0);
}

static const struct range *range_named(const struct ranges *ranges, const char *name)
{
    VEC_EACH (range, *ranges)
        if (is_version_of(range->name, name))
            return range;
    VEC_EACH (range, *ranges) {
        char *plain = name_demangle(range->name);
        bool is_match = plain && is_version_of(plain, name);
        free(plain);
        if (is_match)
            return range;
    }
    return NULL;
}

const struct symbol *symbols_lookup(struct symbols *symbols, struct image *image, const char *name)
{
    if (!*name)
        return NULL;
    struct ranges local = {0};
    const struct range *found = range_named(&image_state(symbols, image)->names, name);
    if (!found && list_locally(symbols, image, false, &local))
        found = range_named(&local, name);
    const struct symbol *symbol = found ? symbols_find(symbols, image, found->start) : NULL;
    VEC_FREE(local);
    return symbol;
}
