#include "kernel.h"

#include "base/cursor.h"
#include "base/hash.h"
#include "base/tool.h"
#include "kcore.h"
#include "perfdata/convert.h"
#include "symbols/kernel.h"
#include "sysfile.h"

#include <unistd.h>

#define KERNEL_HALF (UINT64_C(1) << 63)
enum {
    LIST_START_SIZE = 8192,
    GENERATED_CODE_LIMIT = 1024 * 1024, /* kallsyms gives no size, only the next symbol */
};

struct region {
    uint64_t start, end, image;
};

struct kernel {
    const char *proc;
    uint64_t image;
    uint64_t text;              /* 0 if addresses are hidden */
    VEC(struct region) modules; /* by address */
    bool is_traced;
    struct kcore *kcore;

    struct kallsyms *symbols;
    bool needs_no_symbols;
    struct table addresses, written;
};

struct kernel *kernel_create(const struct plan *plan)
{
    bool is_seen = false;
    VEC_EACH (event, plan->events)
        is_seen |=
            !event->attr.exclude_kernel || event->kind == EVENT_TRACEPOINT || event->attr.branch_sample_type;
    if (!is_seen)
        return NULL;
    struct kernel *kernel = NEW(struct kernel);
    kernel->proc = plan->calls->proc;
    kernel->is_traced = plan->traces_kernel;
    return kernel;
}

void kernel_destroy(struct kernel *kernel)
{
    if (!kernel)
        return;
    kcore_close(kernel->kcore);
    kallsyms_destroy(kernel->symbols);
    table_deinit(&kernel->addresses);
    table_deinit(&kernel->written);
    VEC_FREE(kernel->modules);
    free(kernel);
}

/* The list begins with the kernel's code, or in some builds with a few hundred per-CPU offsets. */
static uint64_t find_text(const char *proc, const char **anchor)
{
    static const char *const names[] = {"_text", "_stext"};
    char *path = mem_format("%s/kallsyms", proc);
    struct err err;
    struct bytes text = {0};
    uint64_t address = 0;
    int fd = file_open_regular(path, &err);
    for (ssize_t count = 1; fd >= 0 && count > 0 && !*anchor;) {
        size_t from = text.count - MIN(text.count, strlen(" _stext\n"));
        VEC_RESERVE(text, LIST_START_SIZE);
        count = file_read_some(fd, text.at + text.count, LIST_START_SIZE);
        text.count += (size_t)MAX(count, 0);
        if (!memmem(text.at + from, text.count - from, " _stext\n", strlen(" _stext\n")))
            continue;
        struct kallsyms *start = kallsyms_parse((const char *)text.at, text.count, &err);
        for (size_t i = 0; i < COUNT_OF(names) && !address; i++)
            address = start ? kallsyms_address(start, *anchor = names[i]) : 0;
        kallsyms_destroy(start);
        break;
    }
    if (fd >= 0)
        close(fd);
    VEC_FREE(text);
    free(path);
    return address;
}

static struct rec_map map_of(uint64_t start, uint64_t size, const char *module)
{
    struct build_id id = kernel_build_id(module);
    struct rec_map map = {
        .head = rec_head(REC_MAP, 0, 0), .start = start, .size = size, .build_id_size = id.size};
    memcpy(map.build_id, id.bytes, sizeof map.build_id);
    return map;
}

static int compare_regions(const void *a, const void *b)
{
    return COMPARE(((const struct region *)a)->start, ((const struct region *)b)->start);
}

/* Lines of "NAME SIZE USERS DEPENDANTS STATE 0xADDRESS". */
static void describe_modules(struct kernel *kernel, struct bytes *into)
{
    char *text = sysfile_text("%s/modules", kernel->proc), *rest = text;
    for (char *line; (line = strsep(&rest, "\n"));) {
        const char *name = strsep(&line, " "), *address = line ? strstr(line, " 0x") : NULL;
        uint64_t start = address ? strtoull(address, NULL, 16) : 0;
        /* Until it is mapped, `image` is where its name is in the text. */
        if (start)
            VEC_PUSH(kernel->modules,
                     (struct region){start, start + strtoull(line, NULL, 10), (uint64_t)(name - text)});
    }
    VEC_SORT(kernel->modules, compare_regions);
    VEC_EACH (module, kernel->modules) {
        /* The size includes data, which newer kernels keep elsewhere. */
        if (module != &VEC_LAST(kernel->modules))
            module->end = MIN(module->end, module[1].start);
        const char *name = text + module->image;
        char *bracketed = mem_format("[%s]", name);
        struct rec_map map = map_of(module->start, module->end - module->start, name);
        map_append(into, &map, bracketed);
        module->image = map.image;
        free(bracketed);
    }
    free(text);
}

void kernel_describe(struct kernel *kernel, struct bytes *into)
{
    if (!kernel)
        return;
    const char *anchor = NULL;
    kernel->text = find_text(kernel->proc, &anchor);
    /* It stands for all that no module covers: BPF programs and trampolines are in its list too. */
    struct rec_map map = map_of(KERNEL_HALF, UINT64_MAX - KERNEL_HALF, NULL);
    map.offset = kernel->text;
    char *name = mem_format("[kernel.kallsyms]%s", kernel->text ? anchor : "_text");
    map_append(into, &map, name);
    free(name);
    kernel->image = map.image;
    describe_modules(kernel, into);
}

static bool read_symbols(struct kernel *kernel)
{
    if (kernel->symbols || kernel->needs_no_symbols)
        return !kernel->needs_no_symbols;
    struct err err;
    char *path = mem_format("%s/kallsyms", kernel->proc);
    kernel->symbols = kernel->text ? kallsyms_read(path, &err) : NULL;
    free(path);
    kernel->needs_no_symbols = !kernel->symbols;
    if (!kernel->symbols)
        tool_warn("kernel functions will have no names: %s",
                  kernel->text ? err.text
                               : "their addresses are hidden; run as root, or lower kernel.kptr_restrict");
    return kernel->symbols;
}

static bool is_generated(const char *name)
{
    return strncmp(name, "bpf_", strlen("bpf_")) == 0 || strncmp(name, "ftrace_", strlen("ftrace_")) == 0;
}

/* Writes the symbols between two modules, and lists the generated code among them. */
static void write_between_modules(const struct kernel *kernel, struct region gap, struct region text,
                                  struct record_outlet outlet)
{
    struct bytes *into = outlet.buffer(outlet.context);
    size_t start = into->count;
    kallsyms_append(kernel->symbols, gap.start, gap.end, 0, kernel->image, into);
    if (into->count == start || !kernel->kcore)
        return;
    VEC(struct region) code = {0};
    const struct rec_symbols *rec = (const struct rec_symbols *)(into->at + start);
    const struct symbol_entry *entries = REC_ARRAY(struct symbol_entry, rec, entries);
    for (const struct symbol_entry *at = entries; at < entries + REC_COUNT(struct symbol_entry, rec, entries);
         at++)
        if (at->offset >= gap.start && (at->offset < text.start || at->offset >= text.end) &&
            is_generated(REC_STRING(rec, strings) + at->name))
            VEC_PUSH(code,
                     (struct region){at->offset,
                                     MIN(at->offset + MIN(at->size, GENERATED_CODE_LIMIT), gap.end), 0});
    if (text.start >= gap.start && text.start < gap.end)
        VEC_PUSH(code, text);
    VEC_SORT(code, compare_regions);
    uint64_t done = 0;
    VEC_EACH (piece, code) {
        kcore_carry(kernel->kcore, kernel->image, MAX(piece->start, done), piece->end, outlet);
        done = MAX(done, piece->end);
    }
    VEC_FREE(code);
}

void kernel_carry_all(struct kernel *kernel, struct record_outlet outlet)
{
    if (!kernel || !kernel->is_traced || !read_symbols(kernel))
        return;
    struct err err;
    if (!(kernel->kcore = kcore_open(kernel->proc, &err)))
        tool_warn("the kernel's code is not recorded, so decode with --vmlinux or trace user code only: %s",
                  err.text);
    struct region text = {kernel->text, kallsyms_address(kernel->symbols, "_etext"), 0},
                  gap = {KERNEL_HALF, 0, 0};
    VEC_EACH (module, kernel->modules) {
        gap.end = module->start;
        if (gap.start < gap.end)
            write_between_modules(kernel, gap, text, outlet);
        kallsyms_append(kernel->symbols, module->start, module->end, 0, module->image,
                        outlet.buffer(outlet.context));
        if (kernel->kcore)
            kcore_carry(kernel->kcore, module->image, module->start, module->end, outlet);
        gap.start = module->end;
    }
    gap.end = UINT64_MAX;
    write_between_modules(kernel, gap, text, outlet);
    kernel->needs_no_symbols = true;
}

void kernel_carry_new(const struct kernel *kernel, const struct rec_map *map, struct record_outlet outlet)
{
    if (kernel && kernel->kcore && map->kind == IMAGE_KSYMBOL && !(map->flags & MAP_IS_REMOVAL))
        kcore_carry(kernel->kcore, map->image, map->start, map->start + map->size, outlet);
}

static uint64_t image_at(const struct kernel *kernel, uint64_t address)
{
    VEC_EACH (module, kernel->modules)
        if (address >= module->start && address < module->end)
            return module->image;
    return kernel->image;
}

static void write_symbol(struct kernel *kernel, uint64_t address, struct writer *writer)
{
    if (!read_symbols(kernel))
        return;
    struct bytes *into = writer_buffer(writer);
    size_t start = into->count;
    uint64_t image = image_at(kernel, address);
    kallsyms_append(kernel->symbols, address, address + 1, 0, image, into);
    if (into->count == start)
        return;
    const struct rec_symbols *rec = (const struct rec_symbols *)(into->at + start);
    if (table_put(&kernel->written, REC_ARRAY(struct symbol_entry, rec, entries)->offset, image)->number++)
        into->count = start;
}

static inline void need_address(struct kernel *kernel, uint64_t address, struct writer *writer)
{
    if (address < KERNEL_HALF || address >= PERF_CONTEXT_MAX ||
        table_get(&kernel->addresses, address, 0).number)
        return;
    table_put(&kernel->addresses, address, 0)->number = 1;
    write_symbol(kernel, address, writer);
    /* A return address is looked up by the byte before it. */
    write_symbol(kernel, address - 1, writer);
}

/* A tracepoint's field may point at code, as call_site does. Pointers to other things are far from it. */
static void need_fields(struct kernel *kernel, const struct rec_sample *sample, struct writer *writer)
{
    const uint64_t near = 2 * GIB;
    for (size_t at = 0; at + sizeof(uint64_t) <= sample->raw.size; at += sizeof(uint64_t)) {
        uint64_t word = load_u64(REC_ARRAY(uint8_t, sample, raw) + at);
        if (word - (kernel->text - near) < 2 * near)
            need_address(kernel, word, writer);
    }
}

static void need_sample(struct kernel *kernel, const struct rec_sample *sample, struct writer *writer)
{
    need_address(kernel, sample->ip, writer);
    const uint64_t *chain = REC_ARRAY(uint64_t, sample, chain);
    for (size_t i = 0; i < REC_COUNT(uint64_t, sample, chain) && chain[i] != PERF_CONTEXT_USER; i++)
        need_address(kernel, chain[i], writer);
    const struct branch_entry *branches = REC_ARRAY(struct branch_entry, sample, branches);
    for (size_t i = 0; i < REC_COUNT(struct branch_entry, sample, branches); i++) {
        need_address(kernel, branches[i].from, writer);
        need_address(kernel, branches[i].to, writer);
    }
    need_fields(kernel, sample, writer);
}

void kernel_write_symbols(struct kernel *kernel, const uint8_t *records, size_t size, struct writer *writer)
{
    for (size_t at = 0; kernel && !kernel->needs_no_symbols && at < size;) {
        const struct rec *rec = (const struct rec *)(records + at);
        if (rec->type == REC_SAMPLE)
            need_sample(kernel, REC_AS(sample, rec), writer);
        at += rec->size;
    }
}
