#include "finder.h"

#include "stream/writer.h"
#include "tasks.h"

#include <sys/stat.h>

struct finder {
    struct recordings recordings;
    struct recording *recording;
    struct symbols_options options;
    struct symbols *symbols;
};

struct finder *finder_create(void)
{
    struct finder *finder = NEW(struct finder);
    struct rec_header header = header_create(0);
    finder->recording = recordings_apply(&finder->recordings, &header.head);
    finder->symbols = symbols_create(&finder->options);
    return finder;
}

void finder_destroy(struct finder *finder)
{
    symbols_destroy(finder->symbols);
    recordings_deinit(&finder->recordings);
    free(finder);
}

struct search {
    const char *name;
    const struct symbol *exact; /* by any of its aliases, or its mangled name */
    struct extents found;
};

/* A clone is NAME.KIND.N, and two kinds are only pieces of the function. */
static bool is_entry_of(const char *symbol, const char *name)
{
    size_t length = strlen(name);
    if (strncmp(symbol, name, length) != 0)
        return false;
    const char *rest = symbol + length;
    return !*rest || (*rest == '.' && !strstr(rest, ".cold") && !strstr(rest, ".part"));
}

static void consider(void *context, const struct symbol *symbol)
{
    struct search *search = context;
    VEC_EACH (known, search->found)
        if (known->start == symbol->offset)
            return;
    if (symbol == search->exact || is_entry_of(symbol->name, search->name))
        VEC_PUSH(search->found, (struct extent){symbol->offset, symbol->size});
}

struct extents finder_in_file(struct finder *finder, const char *path, const char *name, struct err *err)
{
    struct image *image = symbols_open_file(finder->symbols, finder->recording, path, err);
    if (!image)
        return (struct extents){0};
    struct search search = {.name = name, .exact = symbols_lookup(finder->symbols, image, name)};
    symbols_each_function(finder->symbols, image, consider, &search);
    if (!search.found.count)
        err_set(err, "%s has no function %s", path, name);
    return search.found;
}

static void find_in_map(struct finder *finder, const struct process_map *map, const char *path,
                        const char *name, struct extents *into)
{
    struct err err;
    struct extents in_file = finder_in_file(finder, path, name, &err);
    VEC_EACH (each, in_file)
        if (each->start - map->offset < map->end - map->start)
            VEC_PUSH(*into, (struct extent){map->start + each->start - map->offset, each->size});
    VEC_FREE(in_file);
}

struct extents finder_in_process(struct finder *finder, int32_t pid, const char *name)
{
    struct process_maps maps = process_maps_read(pid);
    char *program = mem_format("/proc/%d/exe", pid);
    struct stat status = {0};
    stat(program, &status);
    struct extents found = {0};
    VEC_EACH (map, maps.all)
        if (map->is_code && map->inode == status.st_ino)
            find_in_map(finder, map, program, name, &found);
    VEC_EACH (map, maps.all) {
        if (!found.count && map->is_code && *map->name == '/') {
            char *path = mem_format("/proc/%d/root%s", pid, map->name);
            find_in_map(finder, map, path, name, &found);
            free(path);
        }
    }
    free(program);
    process_maps_deinit(&maps);
    return found;
}
