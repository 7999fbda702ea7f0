/* The layer's state, the bytes of an image, and what is wrong with it. */
#include "functions.h"
#include "state.h"
#include "unwind.h"

#include <inttypes.h>

struct symbols *symbols_create(const struct symbols_options *options)
{
    struct symbols *symbols = NEW(struct symbols);
    symbols->options = *options;
    return symbols;
}

void symbols_destroy(struct symbols *symbols)
{
    if (!symbols)
        return;
    VEC_EACH (image, symbols->images) {
        struct image_symbols *state = (*image)->symbols;
        VEC_FREE(state->names);
        VEC_FREE(state->lines);
        VEC_FREE(state->inlines);
        VEC_FREE(state->segments);
        if (state->unwind)
            frames_destroy(state->unwind->frames);
        (*image)->symbols = NULL;
    }
    VEC_FREE(symbols->images);
    VEC_EACH (binary, symbols->binaries)
        binary_destroy(*binary);
    VEC_FREE(symbols->binaries);
    unwinder_destroy(symbols->unwinder);
    debuginfod_destroy(symbols->debuginfod);
    kernel_names_destroy(symbols);
    cores_destroy(symbols);
    table_deinit(&symbols->files);
    table_deinit(&symbols->folders);
    table_deinit(&symbols->functions);
    table_deinit(&symbols->line_answers);
    interner_deinit(&symbols->strings);
    arena_deinit(&symbols->arena);
    free(symbols);
}

struct image_symbols *image_state(struct symbols *symbols, struct image *image)
{
    if (!image->symbols) {
        image->symbols = ARENA_NEW(&symbols->arena, struct image_symbols);
        VEC_PUSH(symbols->images, image);
    }
    return image->symbols;
}

struct origin *image_origin(struct symbols *symbols, struct image *image)
{
    struct image_symbols *state = image_state(symbols, image);
    if (!state->origin)
        state->origin = ARENA_NEW(&symbols->arena, struct origin);
    return state->origin;
}

void note_lacking(struct symbols *symbols, struct image *image, uint32_t had, uint32_t wanted)
{
    uint32_t flags = image_state(symbols, image)->flags, absent = wanted & ~flags;
    if ((flags & had) != had || !absent || *symbols->lacking.text)
        return;
    const char *option = absent & SYMBOLS_WITH_UNUSED    ? "--unused"
                         : absent & SYMBOLS_WITH_INLINES ? "--inlines"
                         : absent & SYMBOLS_WITH_LINES   ? "--lines"
                                                         : "--code";
    err_set(&symbols->lacking,
            "%s: the stream was made without pt-symbolize %s, and the file that has the rest is not here; "
            "symbolize with that option, or use --symfs",
            image->name, option);
}

const struct err *symbols_lacking(const struct symbols *symbols)
{
    return *symbols->lacking.text ? &symbols->lacking : NULL;
}

static const uint8_t *file_code(struct image *image, const struct binary *file, uint64_t offset, size_t *size)
{
    struct cursor code = cursor_over(file->data, file->size);
    if (image->kind == IMAGE_KERNEL)
        code = binary_at(file, offset - image->symbols->origin->shift);
    else
        cursor_take(&code, offset);
    *size = cursor_left(&code);
    return *size ? code.at : NULL;
}

const uint8_t *local_code(struct symbols *symbols, struct image *image, uint64_t offset, size_t *size,
                          struct err *err)
{
    const uint8_t *code;
    *err->text = 0;
    if (image_is_kernel(image) && (code = image_core_code(symbols, image, offset, size, err)))
        return code;
    /* The calls in a module's file lead nowhere until the kernel relocates them. */
    const struct binary *file = image->kind == IMAGE_MODULE ? NULL : image_file(symbols, image);
    if (file && !file->is_debug_only && (code = file_code(image, file, offset, size)))
        return code;

    const struct origin *origin = image_state(symbols, image)->origin;
    if (*err->text)
        return NULL;
    if (file && !file->is_debug_only)
        err_set(err, "%s: no code at %#" PRIx64, image->name, offset);
    else if (image->kind == IMAGE_MODULE || image->kind == IMAGE_KSYMBOL)
        err_set(err, "%s: no copy of the kernel's memory; give one with --kcore", image->short_name);
    else if (origin && origin->why)
        err_set(err, "%s", origin->why);
    else
        err_set(err, "%s: its code is not in the recording%s", image->name,
                image->kind == IMAGE_ANON ? "; for JIT code, run pt-jit-inject first" : "");
    return NULL;
}

const uint8_t *symbols_code(struct symbols *symbols, struct image *image, uint64_t offset, size_t *size,
                            struct err *err)
{
    const uint8_t *code = image_carried(image, offset, size) ?: local_code(symbols, image, offset, size, err);
    if (!code)
        note_lacking(symbols, image, SYMBOLS_HAD_CODE, SYMBOLS_WITH_CODE);
    return code;
}

const char *problem_text(enum symbols_problem problem)
{
    static const char *const texts[] = {
        [PROBLEM_STRIPPED] = "stripped",
        [PROBLEM_NOT_FOUND] = "not found",
        [PROBLEM_UNREADABLE] = "not a readable ELF file",
        [PROBLEM_BUILD_ID] = "build ID differs",
        [PROBLEM_OTHER_FILE] = "not the file that was recorded; --symfs / uses it all the same",
        [PROBLEM_OTHER_KERNEL] = "not known to be this machine's kernel; use --kallsyms or --vmlinux",
        [PROBLEM_HIDDEN] = "the kernel hides its addresses; see kernel.kptr_restrict",
    };
    return problem < COUNT_OF(texts) ? texts[problem] : "unusable";
}

enum symbols_problem local_problem(struct symbols *symbols, struct image *image)
{
    if (image_kernel_names(symbols, image))
        return PROBLEM_NONE;
    const struct functions *functions = image_functions(symbols, image);
    if (functions)
        return functions->is_stripped ? PROBLEM_STRIPPED : PROBLEM_NONE;
    const struct origin *origin = image_state(symbols, image)->origin;
    if (!origin)
        return PROBLEM_NONE;
    return image->kind == IMAGE_KERNEL && origin->problem == PROBLEM_NOT_FOUND ? origin->kernel_problem
                                                                               : origin->problem;
}

enum symbols_problem image_problem(struct symbols *symbols, struct image *image)
{
    const struct image_symbols *state = image_state(symbols, image);
    bool was_sought = state->flags & SYMBOLS_SOUGHT;
    if (was_sought ? state->problem == PROBLEM_NONE : state->names.count > 0)
        return PROBLEM_NONE;
    enum symbols_problem problem = local_problem(symbols, image);
    return was_sought && problem > PROBLEM_STRIPPED ? state->problem : problem;
}

const char *symbols_problem(struct symbols *symbols, struct image *image)
{
    return problem_text(image_problem(symbols, image));
}

const struct segment_entry *symbols_segment(struct symbols *symbols, struct image *image, uint64_t offset)
{
    const struct segment_entry *carried = segments_find(&image_state(symbols, image)->segments, offset);
    const struct binary *file = carried || image_is_kernel(image) ? NULL : image_file(symbols, image);
    return file ? segments_find(&file->segments, offset) : carried;
}

uint64_t symbols_file_address(struct symbols *symbols, struct image *image, uint64_t offset)
{
    const struct segment_entry *segment = symbols_segment(symbols, image, offset);
    return segment ? offset - segment->offset + segment->address : offset;
}

struct image *symbols_open_file(struct symbols *symbols, struct recording *recording, const char *path,
                                struct err *err)
{
    struct binary *file = open_binary(symbols, path, err);
    if (!file)
        return NULL;
    struct image *image =
        recording_image(recording, image_key(path, file->build_id.bytes, file->build_id.size, 0));
    if (!*image->name) {
        image->name = intern_string(&symbols->strings, path);
        image->short_name = basename(image->name);
        image->build_id_size = file->build_id.size;
        memcpy(image->build_id, file->build_id.bytes, BUILD_ID_MAX);
    }
    image_origin(symbols, image)->file = file;
    return image;
}
