/* The inside of the symbols layer. */
#pragma once

#include "frames.h"
#include "symbols/symbols.h"

/* What was found on this machine for an image. Each part is sought on first use. */
struct origin {
    struct binary *file, *debug;
    size_t carried_pieces; /* how many had arrived when `file` was sought */
    uint64_t shift;        /* in kernel space: an image offset minus the address in `file` */
    enum symbols_problem problem;
    const char *why; /* the problem in full, or NULL */

    struct ranges *kernel_names; /* from kallsyms */
    uint64_t kernel_shift;       /* an image offset minus the address there */
    enum symbols_problem kernel_problem;
    struct core *core;

    bool file_sought, debug_sought, kernel_names_sought, core_sought;
};

struct carried_unwind {
    struct cursor section;
    uint64_t offset;
    struct frames *frames; /* made on first use */
};

struct image_symbols {
    /* From the stream, by image offset. For lines, `data` is an array of `tag` struct source_line. */
    struct ranges names, lines, inlines;
    struct segments segments;
    struct carried_unwind *unwind;
    uint32_t flags; /* enum symbols_flags */
    enum symbols_problem problem;

    struct origin *origin;
};

struct symbols {
    struct symbols_options options;
    struct arena arena;
    VEC(struct image *) images; /* those with a struct image_symbols */
    struct table functions;     /* an image and an offset, to the struct function_name that starts there */
    struct table line_answers;  /* an image and an offset, to struct line_answers */
    struct interner strings;
    struct table files;            /* a device and an inode, to a struct binary */
    VEC(struct binary *) binaries; /* all that are open */
    size_t mapped_count;
    struct table folders;         /* a path's hash and length, to whether it exists */
    struct table kallsyms, cores; /* an interned path, to what was read there */
    struct debuginfod *debuginfod;
    struct unwinder *unwinder;
    struct err lacking;
    bool is_offline; /* for the moment, nothing is downloaded, and a file that is not found is sought again */
};

/* A function, as the layer knows it. */
struct function_name {
    struct symbol symbol;
    const char *mangled; /* "" if nameless */
};

struct image_symbols *image_state(struct symbols *symbols, struct image *image);
struct origin *image_origin(struct symbols *symbols, struct image *image);
/* Notes it if the stream lacks `wanted` although pt-symbolize `had` the means; both are enum symbols_flags.
 */
void note_lacking(struct symbols *symbols, struct image *image, uint32_t had, uint32_t wanted);
const char *problem_text(enum symbols_problem problem);
/* What this machine's files lack, whatever the stream carries. */
enum symbols_problem local_problem(struct symbols *symbols, struct image *image);
/* As symbols_problem(). */
enum symbols_problem image_problem(struct symbols *symbols, struct image *image);
/* As symbols_code() and symbols_each_function(), from this machine's files alone. */
const uint8_t *local_code(struct symbols *symbols, struct image *image, uint64_t offset, size_t *size,
                          struct err *err);
void local_functions(struct symbols *symbols, struct image *image,
                     void (*visit)(void *context, const struct symbol *symbol), void *context);
/* The symbols of image_file(), or NULL. */
struct functions *image_functions(struct symbols *symbols, struct image *image);
/* A name as it is to be shown. */
const char *shown_name(struct symbols *symbols, const char *name);

static inline bool image_is_kernel(const struct image *image)
{
    return image->kind == IMAGE_KERNEL || image->kind == IMAGE_MODULE || image->kind == IMAGE_KSYMBOL;
}

static inline struct build_id image_build_id(const struct image *image)
{
    return build_id_from(image->build_id, image->build_id_size);
}

/* files.c: opens a file once. NULL with errno set if it cannot be read, or ENOEXEC if it is no ELF file. */
struct binary *open_binary(struct symbols *symbols, const char *path, struct err *err);
/* Likewise, and closes `fd`, which may be -1. */
struct binary *open_descriptor(struct symbols *symbols, int fd, bool may_be_packed);
/* Has `binary`, which may be NULL, destroyed with the layer. */
struct binary *keep_binary(struct symbols *symbols, struct binary *binary);
/* Whether the folders that lead to `path` exist. Most places for debug files do not, and are tried only once.
 */
bool has_folders(struct symbols *symbols, char *path);

/* locate.c: the image's ELF file, and the one that has its DWARF or symbols; NULL if there is none. */
struct binary *image_file(struct symbols *symbols, struct image *image);
struct binary *image_debug_file(struct symbols *symbols, struct image *image);
/* The file that dwz made to hold what `debug` shares with others. */
struct binary *shared_debug_file(struct symbols *symbols, const char *name, const struct build_id *id);
/* Between image offsets and addresses in image_file(), which is known to exist. */
bool image_to_address(const struct image *image, uint64_t offset, uint64_t *address);
bool image_to_offset(const struct image *image, uint64_t address, uint64_t *offset);
/* The path of `leaf` in perf's cache of the build ID. The caller frees it. */
char *perf_cache_path(const struct symbols *symbols, const struct build_id *id, const char *leaf);

/* debuginfod.c: a descriptor for the file or its debug file, or -1. */
int debuginfod_fetch(struct symbols *symbols, const struct build_id *id, bool wants_debug);
void debuginfod_destroy(struct debuginfod *debuginfod);

/* kernel.c */
bool is_running_kernel(const struct recording *recording);
/* The symbol that `image->anchor` is the address of. */
const char *kernel_anchor_name(const struct image *image);
/* The image's symbols from a kallsyms list, or NULL. */
struct ranges *image_kernel_names(struct symbols *symbols, struct image *image);
void kernel_names_destroy(struct symbols *symbols);
bool is_same_boot(const struct recording *recording);
/* The path of `leaf` in the recording's own kcore folder, or NULL. The caller frees it. */
char *recorded_kernel_file(const struct recording *recording, const char *leaf);

/* core.c: the kernel's memory, from a kcore file. NULL with `err` untouched if there is no such file. */
const uint8_t *image_core_code(struct symbols *symbols, struct image *image, uint64_t address, size_t *size,
                               struct err *err);
bool image_has_core(struct symbols *symbols, struct image *image);
void cores_destroy(struct symbols *symbols);
