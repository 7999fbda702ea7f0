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

const struct symbol *finder_in_file(struct finder *finder, const char *path, const char *name,
                                    struct err *err)
{
    struct image *image = symbols_open_file(finder->symbols, finder->recording, path, err);
    const struct symbol *symbol = image ? symbols_lookup(finder->symbols, image, name) : NULL;
    if (image && !symbol)
        err_set(err, "%s has no function %s", path, name);
    return symbol;
}

static uint64_t find_in_map(struct finder *finder, const struct process_map *map, const char *path,
                            const char *name)
{
    struct err err;
    const struct symbol *symbol = finder_in_file(finder, path, name, &err);
    return symbol && symbol->offset - map->offset < map->end - map->start
               ? map->start + symbol->offset - map->offset
               : 0;
}

uint64_t finder_in_process(struct finder *finder, int32_t pid, const char *name)
{
    struct process_maps maps = process_maps_read(pid);
    char *program = mem_format("/proc/%d/exe", pid);
    struct stat status = {0};
    stat(program, &status);
    uint64_t address = 0;
    VEC_EACH (map, maps.all)
        if (!address && map->is_code && map->inode == status.st_ino)
            address = find_in_map(finder, map, program, name);
    VEC_EACH (map, maps.all) {
        if (!address && map->is_code && *map->name == '/') {
            char *path = mem_format("/proc/%d/root%s", pid, map->name);
            address = find_in_map(finder, map, path, name);
            free(path);
        }
    }
    free(program);
    process_maps_deinit(&maps);
    return address;
}
