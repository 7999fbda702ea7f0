/* Names a process's code from its perf map, once the process can add no more to it. */
#include "source.h"

#include "base/tool.h"
#include "perfmap.h"
#include "timeless.h"

#include <inttypes.h>
#include <unistd.h>

struct map_reader {
    struct source *source;
    int32_t pid;
    uint64_t time;
    struct timeless code;
};

bool maps_identify(struct named_file *file, struct err *err)
{
    int fd = file_open_regular(file->path, err);
    if (fd < 0)
        return err_prefix(err, "cannot read the perf map");
    close(fd);
    if (!file->is_exact)
        file->pid = pid_in_name(file->path, "perf-", ".map");
    return true;
}

static void add_entry(void *context, uint64_t address, uint64_t size, const char *name)
{
    struct map_reader *reader = context;
    struct source *source = reader->source;
    /* Runtimes also list code that is compiled into them, which has better names in its file. */
    const struct mapping *mapping =
        recording_find(source->recording, reader->pid, MODE_USER, address, reader->time);
    if (mapping && mapping->image->kind != IMAGE_ANON && mapping->image->kind != IMAGE_JIT)
        return;
    name = code_name(&source->code, name);
    timeless_add(&reader->code, address, size,
                 code_define(&source->code, &(struct code){.name = name, .size = size}), name);
}

static void read_map(struct map_reader *reader, const char *path)
{
    struct bytes text = {0};
    struct err err;
    size_t before = reader->code.pieces.count;
    struct perf_map_damage damage = {0};
    if (file_slurp(path, PERF_MAP_LIMIT, &text, &err))
        damage = perf_map_parse((char *)text.at, text.count, &(struct perf_map_visitor){add_entry, reader});
    else
        source_fail(reader->source, "cannot read the perf map: %s", err.text);
    VEC_FREE(text);

    if (damage.is_utf16)
        source_fail(reader->source, "cannot read %s: it is in UTF-16 or UTF-32; convert it to UTF-8", path);
    else if (damage.count)
        source_fail(reader->source,
                    "%s is damaged: line %" PRIu64 " is not START SIZE NAME (%" PRIu64
                    " such in all); the other lines are used",
                    path, damage.first, damage.count);
    if (reader->source->options->verbose)
        tool_warn("%s: %zu pieces of code for process %d", path, reader->code.pieces.count - before,
                  reader->pid);
}

static void read_maps_of(struct map_reader *reader, const struct process *owner)
{
    struct source *source = reader->source;
    bool is_named = false;
    VEC_EACH (file, source->options->maps) {
        if (file->pid == ID_NONE ? owner->pid == reader->pid
                                 : named_file_is_of(file, source, owner, reader->time)) {
            is_named = file->is_used = true;
            read_map(reader, file->path);
        }
    }
    char *path = is_named || source->is_injected ? NULL : host_find_perf_map(source, owner, reader->time);
    if (path)
        read_map(reader, path);
    free(path);
}

void maps_place(struct source *source, struct process *process, uint64_t time)
{
    VEC(const struct process *) lineage = {0};
    for (const struct process *owner = process; owner; owner = owner->parent)
        VEC_PUSH(lineage, owner);
    /* A child's own map comes last, and so wins. */
    for (size_t i = lineage.count; i--;) {
        struct map_reader reader = {.source = source, .pid = process->pid, .time = time};
        read_maps_of(&reader, lineage.at[i]);
        uint64_t ambiguous =
            timeless_place(&reader.code, &source->code, process->pid, MAX(source->floor, process->start));
        if (ambiguous)
            tool_warn("the perf map of process %d gives %" PRIu64
                      " address range%s to more than one function, and has no "
                      "times to tell them apart: they are named [ambiguous: ...]; a jitdump would be exact",
                      lineage.at[i]->pid, ambiguous, ambiguous == 1 ? "" : "s");
        timeless_deinit(&reader.code);
    }
    VEC_FREE(lineage);
}
