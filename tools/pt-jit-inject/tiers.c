/* How runtimes mark the compiler tier in a function's name. */
#include "code.h"

/* V8's kinds of code, old and new, that are followed by a mark: ~ interpreted, ^ baseline, + and * optimized.
 */
static const char *const v8_kinds[] = {
    "JS:", "LazyCompile:", "Function:", "InterpretedFunction:", "Script:", "Eval:"};
/* SpiderMonkey. */
static const char *const prefixes[] = {"Baseline: ", "Ion: ", "Interpreter: "};
/* V8's WebAssembly, then .NET. */
static const char *const suffixes[] = {
    "-liftoff",
    "-turbofan",
    "[MinOptJitted]",
    "[Optimized]",
    "[QuickJitted]",
    "[OptimizedTier1]",
    "[OptimizedTier1OSR]",
    "[InstrumentedTier]",
    "[InstrumentedTierOptimized]",
    "[ReadyToRun]",
    "[PreJIT]",
};

static size_t prefix_size(const char *name, const char *const *list, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (*name == *list[i] && !strncmp(name, list[i], strlen(list[i])))
            return strlen(list[i]);
    return 0;
}

void name_without_tier(const char *name, struct bytes *into)
{
    size_t kind = prefix_size(name, v8_kinds, COUNT_OF(v8_kinds));
    if (kind) {
        bytes_append(into, v8_kinds[0], strlen(v8_kinds[0]));
        name += kind;
        /* An apostrophe after the mark stands for code that is specialized to one context. */
        if (*name && strchr("~^+*", *name))
            name += name[1] == '\'' ? 2 : 1;
    } else {
        name += prefix_size(name, prefixes, COUNT_OF(prefixes));
    }
    size_t size = strlen(name);
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        size_t suffix = strlen(suffixes[i]);
        if (size > suffix && name[size - suffix] == *suffixes[i] &&
            !strcmp(name + size - suffix, suffixes[i])) {
            size -= suffix;
            break;
        }
    }
    bytes_append(into, name, size);
    VEC_PUSH(*into, 0);
}
