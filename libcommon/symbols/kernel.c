/* Chooses the kallsyms list for a kernel image. This machine's is used only if it is proven the same. */
#include "base/file.h"
#include "kallsyms.h"
#include "state.h"

#include <linux/magic.h>
#include <sys/auxv.h>
#include <sys/vfs.h>

enum {
    MODULES_LIMIT = 4 * 1024 * 1024,
};

struct build_id kernel_build_id(const char *module)
{
    char *path = module ? mem_format("/sys/module/%s/notes/.note.gnu.build-id", module)
                        : mem_string("/sys/kernel/notes");
    struct bytes notes = {0};
    struct err ignored;
    struct build_id id = {0};
    if (file_slurp(path, NOTES_LIMIT, &notes, &ignored))
        id = build_id_in_notes(cursor_over(notes.at, notes.count));
    VEC_FREE(notes);
    free(path);
    return id;
}

const uint8_t *kernel_vdso(size_t *size)
{
    /* The section headers come last. */
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    *size = header ? header->e_shoff + (size_t)header->e_shnum * header->e_shentsize : 0;
    return (const uint8_t *)header;
}

bool is_same_boot(const struct recording *recording)
{
    const char *recorded = recording_info(recording, INFO_BOOT_ID);
    size_t length = strcspn(recorded, "\n");
    struct bytes own = {0};
    struct err ignored;
    bool is_same = length && file_slurp("/proc/sys/kernel/random/boot_id", KIB, &own, &ignored) &&
                   strcspn((char *)own.at, "\n") == length && memcmp(own.at, recorded, length) == 0;
    VEC_FREE(own);
    return is_same;
}

char *recorded_kernel_file(const struct recording *recording, const char *leaf)
{
    const char *folder = recording_info(recording, INFO_KCORE);
    char *path = mem_format("%s/%s", folder, leaf);
    struct statfs status;
    /* What leads to /proc is no copy, and would pass this machine's kernel off as the recorded one. */
    if (*folder && statfs(path, &status) == 0 && status.f_type != PROC_SUPER_MAGIC)
        return path;
    free(path);
    return NULL;
}

static const struct image *kernel_image(const struct recording *recording)
{
    VEC_EACH (image, recording->images)
        if ((*image)->kind == IMAGE_KERNEL && strncmp((*image)->name, "[guest", strlen("[guest")) != 0)
            return *image;
    return NULL;
}

/* Whether the kernel or module that is loaded now is the image. */
static bool is_loaded(const struct image *image, const struct recording *recording, const char *module)
{
    if (!image || !image->build_id_size)
        return is_same_boot(recording);
    struct build_id recorded = image_build_id(image), running = kernel_build_id(module);
    return build_id_equal(&recorded, &running);
}

bool is_running_kernel(const struct recording *recording)
{
    return is_loaded(kernel_image(recording), recording, NULL);
}

const char *kernel_anchor_name(const struct image *image)
{
    const char *bracket = strrchr(image->name, ']');
    return bracket && bracket[1] ? bracket + 1 : "_text";
}

struct kallsyms_file {
    struct kallsyms *list; /* NULL if it could not be read */
};

static struct kallsyms *read_once(struct symbols *symbols, const char *path)
{
    uintptr_t key = (uintptr_t)intern_string(&symbols->strings, path);
    union table_value *value = table_put(&symbols->kallsyms, key, 0);
    struct err ignored;
    if (!value->pointer) {
        struct kallsyms_file *file = value->pointer = ARENA_NEW(&symbols->arena, struct kallsyms_file);
        file->list = kallsyms_read(path, &ignored);
    }
    return ((struct kallsyms_file *)value->pointer)->list;
}

void kernel_names_destroy(struct symbols *symbols)
{
    for (size_t i = 0; i < symbols->kallsyms.capacity; i++)
        if (symbols->kallsyms.slots[i].value.pointer)
            kallsyms_destroy(((struct kallsyms_file *)symbols->kallsyms.slots[i].value.pointer)->list);
    table_deinit(&symbols->kallsyms);
}

/* Where a list like /proc/modules says that the module starts, or 0. */
static uint64_t module_start(const char *path, const char *module)
{
    struct bytes text = {0};
    struct err ignored;
    uint64_t start = 0;
    size_t length = strlen(module);
    char *rest = file_slurp(path, MODULES_LIMIT, &text, &ignored) ? (char *)text.at : NULL;
    for (const char *line, *address; !start && (line = strsep(&rest, "\n"));)
        if (strncmp(line, module, length) == 0 && line[length] == ' ' && (address = strstr(line, " 0x")))
            start = strtoull(address, NULL, 16);
    VEC_FREE(text);
    return start;
}

/* "ext4" for "[ext4]". The caller frees it. */
static char *module_name(const struct image *image)
{
    char *name = mem_string(image->short_name + (*image->short_name == '['));
    name[strcspn(name, "]/")] = 0;
    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    return name;
}

static void use_module(struct image *image, const struct kallsyms *list, const char *path)
{
    struct origin *origin = image->symbols->origin;
    char *name = module_name(image), *bracketed = mem_format("[%s]", name);
    char *modules = mem_format("%.*smodules", (int)(basename(path) - path), path);
    uint64_t start = module_start(modules, name);
    origin->kernel_names = kallsyms_group(list, bracketed);
    origin->kernel_shift = start ? image->start - start : 0;
    free(modules);
    free(bracketed);
    free(name);
}

/* Takes `path` over. With `must_place`, the list may be from another boot, and only an anchor can place it.
 */
static void try_list(struct symbols *symbols, struct image *image, char *path, bool must_place)
{
    struct origin *origin = image->symbols->origin;
    const struct kallsyms *list = origin->kernel_names ? NULL : read_once(symbols, path);
    if (list && image->kind == IMAGE_MODULE) {
        use_module(image, list, path);
    } else if (list) {
        uint64_t listed = image->anchor ? kallsyms_address(list, kernel_anchor_name(image)) : 0;
        origin->kernel_shift = listed ? image->anchor - listed : 0;
        if (listed || !must_place)
            origin->kernel_names = kallsyms_group(list, "");
    }
    free(path);
}

static void try_this_machine(struct symbols *symbols, struct image *image)
{
    struct origin *origin = image->symbols->origin;
    struct build_id id = image_build_id(image);
    /* perf's copy is read ten times as fast as the kernel prints the list. */
    if (image->kind == IMAGE_KERNEL && id.size)
        try_list(symbols, image, perf_cache_path(symbols, &id, "/kallsyms"), true);
    char *module = image->kind == IMAGE_MODULE ? module_name(image) : NULL;
    bool is_guest = strncmp(image->name, "[guest", strlen("[guest")) == 0;
    if (!origin->kernel_names && !is_guest && is_loaded(image, image->recording, module)) {
        try_list(symbols, image, mem_string("/proc/kallsyms"), !is_same_boot(image->recording));
        origin->kernel_problem = PROBLEM_HIDDEN;
    }
    free(module);
}

struct ranges *image_kernel_names(struct symbols *symbols, struct image *image)
{
    if (image->kind != IMAGE_KERNEL && image->kind != IMAGE_MODULE)
        return NULL;
    struct origin *origin = image_origin(symbols, image);
    if (origin->kernel_names_sought)
        return origin->kernel_names;
    origin->kernel_names_sought = true;
    origin->kernel_problem = PROBLEM_OTHER_KERNEL;

    const struct symbols_options *options = &symbols->options;
    if (options->kallsyms)
        try_list(symbols, image, mem_string(options->kallsyms), false);
    if (!origin->kernel_names && image->kind == IMAGE_KERNEL && options->vmlinux &&
        image_file(symbols, image))
        return NULL;
    if (options->kcore)
        try_list(symbols, image, mem_format("%s/kallsyms", options->kcore), false);
    char *recorded = recorded_kernel_file(image->recording, "kallsyms");
    if (recorded)
        try_list(symbols, image, recorded, false);
    try_this_machine(symbols, image);
    return origin->kernel_names;
}
