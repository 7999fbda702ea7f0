#include "elf_files.h"

#include "base/tool.h"
#include "elf_image.h"
#include "process/recording.h"
#include "stream/writer.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

struct elf_files {
    const char *folder;
    struct recordings recordings;
    struct table names;   /* an image to the name of its first symbol */
    struct table written; /* images */
    struct arena arena;
    bool has_failed, saw_trace;
};

struct elf_files *elf_files_create(const char *folder, struct err *err)
{
    struct stat status;
    if ((mkdir(folder, 0777) < 0 && errno != EEXIST) || stat(folder, &status) < 0) {
        err_set(err, "cannot make the folder %s: %m", folder);
        return NULL;
    }
    if (!S_ISDIR(status.st_mode)) {
        err_set(err, "cannot write ELF files to %s: %s", folder, strerror(ENOTDIR));
        return NULL;
    }
    struct elf_files *files = NEW(struct elf_files);
    files->folder = folder;
    return files;
}

static void make_build_id(uint64_t key, struct elf_image *elf)
{
    uint64_t words[] = {key, hash_bytes(elf->bytes, elf->size, key), hash_pair(elf->address, key)};
    memcpy(elf->build_id, words, sizeof elf->build_id);
}

/* Code from a perf map has no bytes, and so no file. */
static void write_image(struct elf_files *files, const struct image *image, uint64_t address)
{
    const struct rec_header *header = &image->recording->header;
    struct elf_image elf = {.machine = header->machine ? header->machine : header_create(0).machine,
                            .is_32_bit = header->word_size == 4,
                            .name = table_get(&files->names, image->key, 0).pointer,
                            .address = address};
    if (image->kind != IMAGE_JIT || files->has_failed || table_get(&files->written, image->key, 0).number ||
        !elf.name || !(elf.bytes = image_carried(image, 0, &elf.size)))
        return;
    table_put(&files->written, image->key, 0)->number = 1;
    make_build_id(image->key, &elf);

    struct err err;
    char *path = mem_format("%s/jitted-%016" PRIx64 ".so", files->folder, image->key);
    int fd =
        open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, S_IRUSR | S_IWUSR);
    files->has_failed = fd < 0 ? !err_set(&err, "%m") : !elf_image_write(&elf, fd, &err);
    if (files->has_failed)
        tool_warn("cannot write %s: %s", path, err.text);
    if (fd >= 0 && files->has_failed)
        unlink(path);
    if (fd >= 0)
        close(fd);
    free(path);
}

static void hit(struct elf_files *files, struct recording *recording, const struct rec *rec, uint64_t address)
{
    const struct mapping *mapping = recording_find(recording, rec->pid, MODE_USER, address, rec->time);
    if (mapping)
        write_image(files, mapping->image, mapping->bias);
}

static void observe_sample(struct elf_files *files, struct recording *recording,
                           const struct rec_sample *sample)
{
    hit(files, recording, &sample->head, sample->ip);
    for (size_t i = 0; i < REC_COUNT(uint64_t, sample, chain); i++)
        hit(files, recording, &sample->head, REC_ARRAY(uint64_t, sample, chain)[i]);
    for (size_t i = 0; i < REC_COUNT(struct branch_entry, sample, branches); i++)
        hit(files, recording, &sample->head, REC_ARRAY(struct branch_entry, sample, branches)[i].from);
}

static void observe_symbols(struct elf_files *files, const struct rec_symbols *symbols)
{
    const struct symbol_entry *first = REC_ARRAY(struct symbol_entry, symbols, entries);
    if (!symbols->entries.size || first->name >= symbols->strings.size)
        return;
    const char *name = REC_STRING(symbols, strings) + first->name;
    table_put(&files->names, symbols->image, 0)->pointer = arena_copy(&files->arena, name, strlen(name));
}

void elf_files_observe(struct elf_files *files, const struct rec *rec)
{
    struct recording *recording = recordings_apply(&files->recordings, rec);
    if (rec->type == REC_SAMPLE)
        observe_sample(files, recording, REC_AS(sample, rec));
    else if (rec->type == REC_SYMBOLS)
        observe_symbols(files, REC_AS(symbols, rec));
    else if (rec->type == REC_REGION)
        write_image(files, recording_image(recording, REC_AS(region, rec)->image), REC_AS(region, rec)->bias);
    files->saw_trace |= rec->type == REC_AUX;
}

bool elf_files_finish(struct elf_files *files)
{
    bool is_good = !files->has_failed;
    if (files->saw_trace)
        tool_warn("--emit-elf cannot see what undecoded trace ran: run pt-jit-inject --emit-elf after "
                  "pt-aux-decode");
    else if (is_good && !files->written.count)
        tool_warn("--emit-elf wrote no files: no code from a jitdump was hit");
    recordings_deinit(&files->recordings);
    table_deinit(&files->names);
    table_deinit(&files->written);
    arena_deinit(&files->arena);
    free(files);
    return is_good;
}
