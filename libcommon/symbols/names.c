#include "names.h"

#include <libiberty/demangle.h>

enum {
    /* Back references let a short name stand for an enormous one. */
    DEMANGLED_LIMIT = 64 * 1024
};

static void collect(const char *text, size_t size, void *context)
{
    struct bytes *into = context;
    if (into->count <= DEMANGLED_LIMIT)
        bytes_append(into, text, size);
}

char *name_demangle(const char *name)
{
    if (name[0] != '_' || (name[1] != 'Z' && name[1] != 'R'))
        return NULL;
    /* "@plt" and symbol versions are not part of the mangling. */
    const char *suffix = strchrnul(name, '@');
    char *mangled = mem_string(name);
    mangled[suffix - name] = 0;

    /* Rust's legacy names are also valid C++ names, so they are tried first. */
    struct bytes text = {0};
    bool is_done = rust_demangle_callback(mangled, DMGL_NO_OPTS, collect, &text);
    if (!is_done) {
        text.count = 0;
        is_done = cplus_demangle_v3_callback(mangled, DMGL_NO_OPTS, collect, &text);
    }
    free(mangled);
    if (!is_done || !text.count || text.count > DEMANGLED_LIMIT)
        VEC_FREE(text);
    else
        bytes_append(&text, suffix, strlen(suffix) + 1);
    return (char *)text.at;
}

/* Greater for fewer leading underscores, then for a longer name. */
static uint64_t spelling_rank(const char *name)
{
    char *plain = name_demangle(name);
    const char *shown = plain ?: name;
    uint64_t rank = (uint64_t)(UINT32_MAX - range_size(strspn(shown, "_"))) << 32 | range_size(strlen(shown));
    free(plain);
    return rank;
}

const struct range *names_choose(const struct ranges *names, const struct range *last)
{
    const struct range *best = last;
    for (const struct range *alias = last; alias > names->at && (--alias)->start == last->start;)
        if (alias->tag > best->tag ||
            (alias->tag == best->tag && spelling_rank(alias->name) >= spelling_rank(best->name)))
            best = alias;
    return best;
}
