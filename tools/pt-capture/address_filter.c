#include "address_filter.h"

#include "base/parse.h"
#include "finder.h"
#include "pmu.h"
#include "symbols/kernel.h"

#include <inttypes.h>
#include <sys/stat.h>

#define SPACE " \t\n"

/* One filter as written. */
struct clause {
    const char *action, *start;
    const char *size, *file; /* NULL if absent */
};

struct resolver {
    const char *at;
    struct arena words;
    const char *proc;
    struct finder *finder;
    struct kallsyms *kallsyms;
    struct err *err;
};

static const char *take_word(struct resolver *resolver, const char *delimiters)
{
    const char *word = resolver->at + strspn(resolver->at, SPACE);
    size_t size = strcspn(word, delimiters);
    resolver->at = word + size + strspn(word + size, SPACE);
    return arena_copy(&resolver->words, word, size);
}

static const char *take_after(struct resolver *resolver, char mark, const char *delimiters)
{
    if (*resolver->at != mark)
        return NULL;
    resolver->at++;
    return take_word(resolver, delimiters);
}

static bool find_in_kernel(struct resolver *resolver, const char *name, struct extent *found)
{
    char *path = mem_format("%s/kallsyms", resolver->proc);
    if (!resolver->kallsyms)
        resolver->kallsyms = kallsyms_read(path, resolver->err);
    free(path);
    found->start = resolver->kallsyms ? kallsyms_address(resolver->kallsyms, name) : 0;
    if (!found->start)
        return err_set(resolver->err, "no kernel function %s can be seen; for a program's, add @FILE", name);
    struct bytes record = {0};
    kallsyms_append(resolver->kallsyms, found->start, found->start + 1, 0, 0, &record);
    found->size =
        record.count ? REC_ARRAY(struct symbol_entry, REC_AS(symbols, record.at), entries)->size : 0;
    VEC_FREE(record);
    return true;
}

/* A number has no size. */
static bool find(struct resolver *resolver, const char *word, const char *file, struct extent *found)
{
    struct stat status;
    *found = (struct extent){0};
    if (parse_number(word, &found->start))
        return true;
    if (!file)
        return find_in_kernel(resolver, word, found);
    if (strcmp(word, "*") == 0 && stat(file, &status) == 0) {
        *found = (struct extent){0, (uint64_t)status.st_size};
        return true;
    }
    struct extents all = finder_in_file(resolver->finder, file, word, resolver->err);
    size_t count = all.count;
    if (count == 1)
        *found = all.at[0];
    else if (count)
        err_set(resolver->err, "%s has %zu functions %s; give a mangled name or an offset", file, count,
                word);
    VEC_FREE(all);
    return count == 1;
}

static bool find_extent(struct resolver *resolver, const struct clause *clause, const char *file,
                        struct extent *extent)
{
    struct extent last;
    if (!find(resolver, clause->start, file, extent))
        return false;
    if (!clause->size || parse_number(clause->size, &extent->size))
        return true;
    if (!find(resolver, clause->size, file, &last))
        return false;
    extent->size = last.start + last.size - extent->start;
    return last.start >= extent->start ||
           err_set(resolver->err, "%s comes before %s", clause->size, clause->start);
}

static bool translate(struct resolver *resolver, const struct clause *clause, struct bytes *into)
{
    bool stops_in_range = strcmp(clause->action, "tracestop") == 0;
    bool is_range = stops_in_range || strcmp(clause->action, "filter") == 0;
    if ((!is_range && strcmp(clause->action, "start") != 0 && strcmp(clause->action, "stop") != 0) ||
        !*clause->start)
        return err_set(resolver->err,
                       "expected filter, start, stop or tracestop, then START [/ SIZE] [@ FILE]");
    char *file = clause->file ? realpath(clause->file, NULL) : NULL;
    if (clause->file && !file)
        return err_set(resolver->err, "%s: %m", clause->file);
    struct extent extent;
    bool good = find_extent(resolver, clause, file, &extent);
    if (good && is_range && !extent.size)
        good = err_set(resolver->err, "%s has no size; add / SIZE", clause->start);
    if (good && file && strpbrk(file, SPACE ","))
        good = err_set(resolver->err, "%s: the kernel takes no space or comma in a filter's path", file);
    if (good) {
        char *size = is_range || clause->size ? mem_format("/0x%" PRIx64, extent.size) : mem_string("");
        char *text = mem_format("%s%s 0x%" PRIx64 "%s%s%s", into->count ? "," : "",
                                stops_in_range ? "stop" : clause->action, extent.start, size, file ? "@" : "",
                                file ? file : "");
        bytes_append(into, text, strlen(text));
        free(text);
        free(size);
    }
    free(file);
    return good;
}

bool address_filter(struct event_spec *event, const char *text, const char *proc, struct err *err)
{
    struct resolver resolver = {.at = text, .proc = proc, .finder = finder_create(), .err = err};
    struct bytes result = {0};
    int64_t count = 0, limit = pmu_number(event->pmu, "nr_addr_filters", 10, 0);
    bool good;
    do {
        struct clause clause = {.action = take_word(&resolver, SPACE ",")};
        clause.start = take_word(&resolver, SPACE ",/@");
        clause.size = take_after(&resolver, '/', SPACE ",@");
        clause.file = take_after(&resolver, '@', SPACE ",");
        good = translate(&resolver, &clause, &result) &&
               (++count <= limit || err_set(err, "%s has %" PRId64 " address filters", event->pmu, limit));
        resolver.at += strspn(resolver.at, SPACE ",");
    } while (good && *resolver.at);
    VEC_PUSH(result, 0);
    event->filter = (char *)result.at;
    finder_destroy(resolver.finder);
    kallsyms_destroy(resolver.kallsyms);
    arena_deinit(&resolver.words);
    return good;
}
