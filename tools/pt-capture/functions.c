#include "functions.h"

#include "stream/writer.h"
#include "tasks.h"

#include <sys/stat.h>

struct functions {
    struct recordings recordings;
    struct recording *recording;
    struct symbols_options options;
    struct symbols *symbols;
};

struct functions *functions_create(void)
{
    struct functions *functions = NEW(struct functions);
    struct rec_header header = header_create(0);
    functions->recording = recordings_apply(&functions->recordings, &header.head);
    functions->symbols = symbols_create(&functions->options);
    return functions;
}

void functions_destroy(struct functions *functions)
{
    symbols_destroy(functions->symbols);
    recordings_deinit(&functions->recordings);
    free(functions);
}

const struct symbol *functions_find(struct functions *functions, const char *path, const char *name,
                                    struct err *err)
{
    struct image *image = symbols_open_file(functions->symbols, functions->recording, path, err);
    const struct symbol *symbol = image ? symbols_lookup(functions->symbols, image, name) : NULL;
    if (image && !symbol)
        err_set(err, "%s has no function %s", path, name);
    return symbol;
}

static uint64_t find_in_map(struct functions *functions, const struct process_map *map, const char *path,
                            const char *name)
{
    struct err err;
    const struct symbol *symbol = functions_find(functions, path, name, &err);
    return symbol && symbol->offset - map->offset < map->end - map->start
               ? map->start + symbol->offset - map->offset
               : 0;
}

uint64_t functions_find_mapped(struct functions *functions, int32_t pid, const char *name)
{
    struct process_maps maps = process_maps_read(pid);
    char *program = mem_format("/proc/%d/exe", pid);
    struct stat status = {0};
    stat(program, &status);
    uint64_t address = 0;
    VEC_EACH (map, maps.all)
        if (!address && map->is_code && map->inode == status.st_ino)
            address = find_in_map(functions, map, program, name);
    VEC_EACH (map, maps.all) {
        if (!address && map->is_code && *map->name == '/') {
            char *path = mem_format("/proc/%d/root%s", pid, map->name);
            address = find_in_map(functions, map, path, name);
            free(path);
        }
    }
    free(program);
    process_maps_deinit(&maps);
    return address;
}
